//! Reads given offsets of any topic, outside any consumer group and from any thread.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};
use weirstat_engine::Interrupt;
use weirstat_record::Envelope;
use weirstat_record::time::{MILLISECOND, Time};

use crate::cluster::{TIMEOUT, extent};
use crate::config::{Connection, Properties, explain};
use crate::context::{Context, failure};

/// About what a seek wastes, so it is worth making only once this much has gone by unwanted.
const SKIP_BYTES: usize = 1 << 20;

const SEEKING: Properties = &[
    // A fetch is unpacked whole, and much of it is wasted by a seek.
    ("fetch.max.bytes", "100000"),
    // Only records that exist are read, and a fetch that waited for more would hold up the next request.
    ("fetch.wait.max.ms", "2"),
];

pub struct Reader {
    connection: Connection,
    /// librdkafka wants a group's name, though it is never joined.
    group: String,
    /// By the group that each names.
    idle: Mutex<HashMap<String, Vec<BaseConsumer<Context>>>>,
}

/// A committed record.
pub struct Stored<'a>(BorrowedMessage<'a>);

impl Stored<'_> {
    pub fn offset(&self) -> i64 {
        self.0.offset()
    }

    pub fn value(&self) -> Option<&[u8]> {
        self.0.payload()
    }
}

impl Envelope for Stored<'_> {
    fn key(&self) -> Option<&[u8]> {
        self.0.key()
    }

    fn timestamp(&self) -> Option<Time> {
        self.0.timestamp().to_millis().map(|milliseconds| milliseconds.saturating_mul(MILLISECOND))
    }

    /// rdkafka panics on a header's name that is not UTF-8, which a rejected record can have.
    fn header_at(&self, index: usize) -> Option<(&[u8], Option<&[u8]>)> {
        crate::native::header_of(&self.0, index)
    }
}

impl Reader {
    pub fn new(connection: Connection, group: String) -> Self {
        Self { connection, group, idle: Mutex::default() }
    }

    fn with_consumer<T>(
        &self,
        group: &str,
        work: impl FnOnce(&BaseConsumer<Context>) -> Result<T, Interrupt>,
    ) -> Result<T, Interrupt> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().get_mut(group).and_then(Vec::pop);
        let consumer = spare
            .map(Ok)
            .unwrap_or_else(|| self.connection.consumer(group, SEEKING).create_with_context(Context::default()));
        let consumer = consumer.map_err(|error| Interrupt::Refused(explain(&error)))?;
        // Errors and log lines would pile up otherwise.
        (0..crate::native::events_waiting(&consumer)).for_each(|_| drop(consumer.poll(Duration::ZERO)));
        // One that has failed may hold on to a topic that has since been made again.
        let outcome = work(&consumer)?;
        idle().entry(group.to_owned()).or_default().push(consumer);
        Ok(outcome)
    }

    /// Forgets what is known of topics, as one has been deleted or made again.
    pub fn reconnect(&self) {
        let idle = std::mem::take(&mut *self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        drop(idle);
    }

    /// The offsets of each partition, up to its first open transaction.
    pub fn extents(&self, topic: &str, partitions: u32) -> Result<Vec<Range<i64>>, Interrupt> {
        self.with_consumer(&self.group, |consumer| {
            (0..partitions).map(|index| extent(consumer.client(), topic, index)).collect()
        })
    }

    /// How many offsets of a topic a group has yet to commit. `None` if it has committed none.
    ///
    /// The admin client could say too, but its request for offsets can crash librdkafka when it times out.
    pub fn lag(&self, group: &str, topic: &str, partitions: u32) -> Result<Option<u64>, Interrupt> {
        let mut all = TopicPartitionList::new();
        all.add_partition_range(topic, 0, partitions as i32 - 1);
        let fail = |error| failure(format_args!("read the offsets of group `{group}`"), &error);
        let committed = self.with_consumer(group, |consumer| consumer.committed_offsets(all, TIMEOUT).map_err(fail))?;
        let offsets: Vec<_> = committed.elements().iter().map(|it| it.offset().to_raw().unwrap_or(-1)).collect();
        let behind = |(held, offset): (Range<i64>, &i64)| (held.end - held.start.max(*offset)).max(0) as u64;
        let lag = self.extents(topic, partitions)?.into_iter().zip(&offsets).map(behind).sum();
        Ok(offsets.iter().any(|offset| *offset >= 0).then_some(lag))
    }

    /// Shows `take` the committed records in a range of offsets. It gives the next offset that it wants, and may be
    /// shown some before that.
    pub fn read(
        &self,
        topic: &str,
        index: u32,
        offsets: Range<i64>,
        mut take: impl FnMut(&Stored<'_>) -> i64,
    ) -> Result<(), Interrupt> {
        if offsets.is_empty() {
            return Ok(());
        }
        let fail = |error| failure(format_args!("read `{topic}` partition {index}"), &error);
        self.with_consumer(&self.group, |consumer| {
            let seek = |offset| {
                let mut list = TopicPartitionList::new();
                list.add_partition_offset(topic, index as i32, Offset::Offset(offset))?;
                consumer.assign(&list)
            };
            let (mut wanted, mut skipped, mut heard_at) = (offsets.start, 0, Instant::now());
            seek(wanted).map_err(fail)?;
            while wanted < offsets.end {
                match consumer.poll(Duration::from_millis(100)) {
                    Some(Ok(message)) if message.offset() < wanted => {
                        skipped += message.payload_len() + 100;
                        if skipped > SKIP_BYTES {
                            skipped = 0;
                            seek(wanted).map_err(fail)?;
                        }
                    }
                    Some(Ok(message)) if message.offset() < offsets.end => {
                        (wanted, skipped) = (take(&Stored(message)), 0);
                        heard_at = Instant::now();
                    }
                    Some(Ok(_) | Err(KafkaError::PartitionEOF(_))) => break,
                    Some(Err(error)) => match error.rdkafka_error_code() {
                        Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => return Err(Interrupt::Changed),
                        Some(Code::GroupAuthorizationFailed) => {}
                        _ if heard_at.elapsed() > TIMEOUT => return Err(fail(error)),
                        _ => match fail(error) {
                            refusal @ Interrupt::Refused(_) => return Err(refusal),
                            _ => continue,
                        },
                    },
                    None if heard_at.elapsed() > 2 * TIMEOUT => {
                        return Err(fail(KafkaError::MessageConsumption(Code::OperationTimedOut)));
                    }
                    None => {}
                }
            }
            consumer.assign(&TopicPartitionList::new()).map_err(fail)
        })
    }
}
