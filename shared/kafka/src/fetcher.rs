//! A consumer that is read in batches.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use weirstat_engine::{Interrupt, Message, Partition};
use weirstat_job::Topic;

use crate::config::{Connection, explain, largest_fetch};
use crate::context::{Context, failure};
use crate::fetch_size::{FetchSize, MESSAGE_OVERHEAD};
use crate::native::{BatchQueue, Fetched, events_waiting};
use crate::turns::Turns;

const BATCH_MESSAGES: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;
/// The most that is taken at once, at a change of turn. Emptying the queue lets another fetch into memory.
const DRAINED_BYTES: usize = 10 << 20;
const BRIEF_WAIT: Duration = Duration::from_millis(1);
/// Transactions' markers alone may leave so many offsets unread.
const FEW: i64 = 100;

pub struct Fetcher {
    queue: BatchQueue,
    topics: Vec<(Topic, String)>,
    /// How many messages to ask for, going by the size of the last ones.
    batch_length: usize,
    size: FetchSize,
    turns: Turns,
    reading: Vec<Partition>,
    /// Whether the queue may hold, or yet receive, a fetch from before the last assignment.
    has_outdated: bool,
    /// librdkafka reports a refusal once, and then stays silent while it lasts.
    refusal: Option<Interrupt>,
}

impl Fetcher {
    /// Kafka's offsets for a partition's start and end, wherever those are.
    pub const BEGINNING: i64 = -2;
    pub const END: i64 = -1;

    pub fn new(connection: &Connection, group: &str, topics: Vec<(Topic, String)>) -> Result<Self, Interrupt> {
        let config = connection.consumer(group, &[]);
        let size = FetchSize::new(largest_fetch(&config));
        let consumer = config.create_with_context(Context::default());
        let queue = BatchQueue::new(consumer.map_err(|error| Interrupt::Refused(explain(&error)))?, &topics);
        Ok(Self {
            queue,
            topics,
            batch_length: 1,
            size,
            turns: Turns::default(),
            reading: Vec::new(),
            has_outdated: false,
            refusal: None,
        })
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
        from.iter().for_each(|(partition, _)| self.size.meet(partition.topic));
        self.turns.replace(from);
        self.assign(self.turns.active())
    }

    fn assign(&mut self, from: Vec<(Partition, i64)>) -> Result<(), Interrupt> {
        let fail = |error| failure("start reading", &error);
        let stopped = std::mem::replace(&mut self.reading, from.iter().map(|(partition, _)| *partition).collect());
        if stopped.is_empty() && from.is_empty() {
            return Ok(());
        }
        self.has_outdated = true;
        self.consumer().assign(&TopicPartitionList::new()).map_err(fail)?;
        // Stopping a partition detaches it from our queue, a moment later. This call is answered after that.
        self.consumer().assignment().map_err(fail)?;
        self.queue.limit_fetches(self.size.bytes);
        // A stopped one may yet receive a fetch, which only our queue would throw away.
        stopped.iter().chain(&self.reading).for_each(|partition| self.queue.attach(*partition));
        self.consumer().assign(&self.list(&from)).map_err(fail)
    }

    pub(crate) fn known_end(&self, partition: Partition) -> Option<i64> {
        self.queue.known_end(partition)
    }

    /// Serves the consumer's own queue, which runs the callbacks of its context.
    pub(crate) fn serve(&mut self) -> Result<(), Interrupt> {
        for _ in 0..=events_waiting(&self.queue.consumer) {
            match self.queue.consumer.poll(Duration::ZERO) {
                None => {}
                // A partition has been replaced by one that is not forwarded to our queue.
                Some(Ok(_) | Err(KafkaError::PartitionEOF(_))) => return Err(Interrupt::Changed),
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => {
                    self.refusal = Some(Interrupt::Refused(error.to_string()))
                }
                Some(Err(error)) => {
                    if let refusal @ Interrupt::Refused(_) = failure("join the job's consumer group", &error) {
                        self.refusal = Some(refusal);
                    }
                }
            }
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// Replaces `batch` with what comes within `wait`. After an error, ignore it and call [`read`](Self::read).
    pub fn fetch(&mut self, wait: Duration, batch: &mut Vec<Fetched>) -> Result<(), Interrupt> {
        batch.clear();
        if self.reading.is_empty() {
            self.assign(self.turns.active())?;
        }
        self.serve()?;
        let bytes = match std::mem::take(&mut self.has_outdated) {
            true => self.take_first(wait, batch)?,
            false => self.take(wait, self.batch_length, batch)?,
        };
        let ran_dry = batch.is_empty() && !wait.is_zero();
        let (waiting, mut each, mut is_resized) = (self.queue.messages_waiting(), 0, false);
        if !batch.is_empty() {
            let were_full = || self.turns.backlog(|partition| self.queue.known_end(partition)) > waiting as i64 + FEW;
            each = bytes / batch.len() + MESSAGE_OVERHEAD;
            is_resized = self.size.review(batch.len() * each, waiting * each, were_full);
            self.batch_length = (BATCH_BYTES * batch.len() / bytes).clamp(1, BATCH_MESSAGES).min(4 * self.batch_length);
        }
        if self.turns.review(ran_dry, |partition| self.queue.known_end(partition)) || is_resized {
            // What is left in the queue is fetched again.
            if (1..=DRAINED_BYTES).contains(&(waiting * each)) {
                self.take(Duration::ZERO, waiting, batch)?;
            }
            // The next turn begins once this batch has gone, or memory would hold two fetches.
            self.assign(Vec::new())?;
        }
        Ok(())
    }

    /// librdkafka frees outdated messages only as a call returns, so in one long wait the next fetch would join them.
    fn take_first(&mut self, wait: Duration, batch: &mut Vec<Fetched>) -> Result<usize, Interrupt> {
        let (began, mut bytes) = (Instant::now(), self.take(Duration::ZERO, self.batch_length, batch)?);
        while batch.is_empty() && began.elapsed() < wait {
            bytes = self.take(BRIEF_WAIT, self.batch_length, batch)?;
        }
        Ok(bytes)
    }

    /// Appends to `batch`, and says how many bytes that took.
    fn take(&mut self, wait: Duration, most: usize, batch: &mut Vec<Fetched>) -> Result<usize, Interrupt> {
        let (start, mut total) = (batch.len(), 0);
        self.queue.take(wait, most, batch);
        for run in batch[start..].chunk_by(|a, b| a.partition() == b.partition() && b.error().is_none()) {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            match first.error() {
                None => {}
                Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => return Err(Interrupt::Changed),
                Some(code) => {
                    let Partition { topic, index } = first.partition();
                    let doing = format!("read `{}` partition {index}", self.name(topic));
                    return Err(failure(doing, &KafkaError::MessageConsumption(code)));
                }
            }
            let bytes: usize = run.iter().map(|message| message.bytes() + 1).sum();
            self.turns.delivered(last.partition(), last.offset() + i64::from(!last.is_end()), bytes as u64);
            total += bytes;
        }
        Ok(total)
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        self.consumer().context().reports().closing = true;
        // A revocation may be waiting for its answer.
        let _ = self.consumer().unassign();
    }
}
