//! Reads a topic with librdkafka's batch call, which rdkafka does not wrap.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::c_void;

use anyhow::{Result, bail, ensure};
use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;

use crate::kafka;

const BATCH: usize = 1024;
const WAIT_MS: i32 = 10;

pub struct Record<'a> {
    pub partition: i32,
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Reads the committed records of every partition of a topic, from the start.
pub struct Reader {
    queue: *mut sys::rd_kafka_queue_t,
    messages: Vec<*mut sys::rd_kafka_message_t>,
    unfinished: BTreeSet<i32>,
    _consumer: BaseConsumer,
}

impl Reader {
    pub fn open(brokers: &str, topic: &str) -> Result<Self> {
        let mut config = kafka::config(brokers);
        config
            .set("enable.partition.eof", "true")
            .set("check.crcs", "true")
            .set("queued.min.messages", "30000")
            .set("fetch.max.bytes", "1000000");
        let consumer = kafka::consumer(&mut config, topic)?;
        let unfinished = (0..consumer.assignment()?.count().try_into()?).collect();
        // Batching on the consumer's own queue would swallow rebalances, but this one is in no group.
        // SAFETY: the client is alive, and `drop` releases the queue before it.
        let queue = unsafe { sys::rd_kafka_queue_get_consumer(consumer.client().native_ptr()) };
        ensure!(!queue.is_null(), "the consumer has no queue");
        Ok(Self { queue, messages: Vec::with_capacity(BATCH), unfinished, _consumer: consumer })
    }

    /// Passes the next batch to `each`. The batch is empty if nothing comes within a few milliseconds.
    pub fn next_batch(&mut self, mut each: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        self.release();
        // SAFETY: `messages` has room for `BATCH` pointers, and librdkafka sets the first `count`.
        unsafe {
            let count = sys::rd_kafka_consume_batch_queue(self.queue, WAIT_MS, self.messages.as_mut_ptr(), BATCH);
            self.messages.set_len(count.try_into()?);
        }
        for &message in &self.messages {
            // SAFETY: a message, its key and its payload live until `release`.
            let message = unsafe { &*message };
            match message.err {
                RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => each(Record {
                    partition: message.partition,
                    offset: message.offset,
                    // SAFETY: as above.
                    key: unsafe { bytes(message.key, message.key_len) },
                    value: unsafe { bytes(message.payload, message.len) },
                })?,
                RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF => {
                    self.unfinished.remove(&message.partition);
                }
                error => bail!("cannot read: {}", RDKafkaErrorCode::from(error)),
            }
        }
        Ok(())
    }

    /// Whether every partition has been read to its end.
    pub fn at_end(&self) -> bool {
        self.unfinished.is_empty()
    }

    fn release(&mut self) {
        for message in self.messages.drain(..) {
            // SAFETY: each message is ours, and leaves the list as it is destroyed.
            unsafe { sys::rd_kafka_message_destroy(message) };
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.release();
        // SAFETY: the queue is ours, and the consumer is dropped after it.
        unsafe { sys::rd_kafka_queue_destroy(self.queue) };
    }
}

/// # Safety
/// `start` is null, or points to `len` bytes that outlive `'a`.
unsafe fn bytes<'a>(start: *const c_void, len: usize) -> Option<&'a [u8]> {
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), len) })
}
