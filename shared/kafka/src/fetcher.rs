//! A consumer that is read in batches.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use weirstat_engine::{Interrupt, Message, Partition};
use weirstat_job::Topic;

use crate::config::{Connection, explain};
use crate::context::{Context, failure};
use crate::native::{BatchQueue, Fetched};

const BATCH_MESSAGES: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

pub struct Fetcher {
    queue: BatchQueue,
    topics: Vec<(Topic, String)>,
    /// How many messages to ask for, going by the size of the last ones.
    batch_length: usize,
    is_reading: bool,
}

impl Fetcher {
    pub fn new(connection: &Connection, group: &str, topics: Vec<(Topic, String)>) -> Result<Self, Interrupt> {
        let consumer = connection.consumer(group).create_with_context(Context::default());
        let queue = BatchQueue::new(consumer.map_err(|error| Interrupt::Refused(explain(&error)))?, &topics);
        Ok(Self { queue, topics, batch_length: 1, is_reading: false })
    }

    pub(crate) fn consumer(&self) -> &BaseConsumer<Context> {
        &self.queue.consumer
    }

    pub(crate) fn name(&self, topic: Topic) -> &str {
        self.topics.iter().find(|(known, _)| *known == topic).map_or("", |(_, name)| name)
    }

    pub(crate) fn partition(&self, name: &str, index: u32) -> Option<Partition> {
        self.topics.iter().find(|(_, known)| known == name).map(|(topic, _)| Partition { topic: *topic, index })
    }

    pub(crate) fn list(&self, offsets: &[(Partition, i64)]) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            let _ = list.add_partition_offset(
                self.name(partition.topic),
                partition.index as i32,
                Offset::from_raw(*offset),
            );
        }
        list
    }

    /// Reads just these partitions from now on, from these offsets.
    pub fn read(&mut self, from: &[(Partition, i64)]) -> Result<(), Interrupt> {
        if !std::mem::replace(&mut self.is_reading, !from.is_empty()) && from.is_empty() {
            return Ok(());
        }
        from.iter().for_each(|(partition, _)| self.queue.attach(*partition));
        self.consumer().assign(&self.list(from)).map_err(|error| failure("start reading", &error))
    }

    pub(crate) fn known_end(&self, partition: Partition) -> Option<i64> {
        self.queue.known_end(partition)
    }

    /// Serves the consumer's own queue, which runs the callbacks of its context.
    pub(crate) fn serve(&self) -> Result<(), Interrupt> {
        // One call serves one event, and cannot tell us whether there was one unless it was an error.
        let mut quiet = 0;
        while quiet < 2 {
            match self.consumer().poll(Duration::ZERO) {
                None => quiet += 1,
                // A partition has been replaced by one that is not forwarded to our queue.
                Some(Ok(_) | Err(KafkaError::PartitionEOF(_))) => return Err(Interrupt::Changed),
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => {
                    return Err(Interrupt::Refused(error.to_string()));
                }
                Some(Err(error)) => {
                    if let refusal @ Interrupt::Refused(_) = failure("join the job's consumer group", &error) {
                        return Err(refusal);
                    }
                }
            }
        }
        Ok(())
    }

    /// Replaces `batch` with what comes within `wait`. After an error, call [`read`](Self::read) before going on.
    pub fn fetch(&mut self, wait: Duration, batch: &mut Vec<Fetched>) -> Result<(), Interrupt> {
        batch.clear();
        self.serve()?;
        self.queue.take(wait, self.batch_length, batch);
        let mut bytes = 1;
        for message in &*batch {
            if let Some(code) = message.error() {
                let Partition { topic, index } = message.partition();
                let doing = format!("read `{}` partition {index}", self.name(topic));
                batch.clear();
                return Err(match code {
                    Code::AutoOffsetReset | Code::OffsetOutOfRange => Interrupt::Changed,
                    _ => failure(doing, &KafkaError::MessageConsumption(code)),
                });
            }
            bytes += message.value().map_or(0, <[u8]>::len);
        }
        if !batch.is_empty() {
            self.batch_length = (BATCH_BYTES * batch.len() / bytes).clamp(1, BATCH_MESSAGES).min(4 * self.batch_length);
        }
        Ok(())
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        self.consumer().context().reports().closing = true;
        // A revocation may be waiting for its answer.
        let _ = self.consumer().unassign();
    }
}
