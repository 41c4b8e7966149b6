//! What a worker needs of Kafka.

use std::collections::BTreeMap;
use std::ops::Range;

use weirstat_job::Topic;
use weirstat_record::Envelope;
use weirstat_record::time::{MILLISECOND, Time};

use crate::Outbox;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: Topic,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopicInfo {
    /// Differs if the topic is deleted and made again.
    pub id: u128,
    pub partitions: u32,
}

/// Where a partition is taken to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Before the first open transaction.
    Stable,
    /// After everything written. Reading this far waits until open transactions are decided.
    Written,
}

/// Why a worker must stop what it is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Interrupt {
    /// The group has given it these input and exchange partitions.
    Assigned(Vec<Partition>),
    /// The group wants them all back. It may still commit, and must then call [`Log::release`].
    Revoked,
    /// A topic is not as it was described, or an offset is out of range.
    Changed,
    Stopping,
    /// Worth trying again. If it was a commit, that may or may not have taken effect.
    Unavailable(String),
    /// Not worth trying again; the message says what to do.
    Refused(String),
}

pub trait Message: Envelope {
    fn partition(&self) -> Partition;
    fn offset(&self) -> i64;
    /// If true, this is no record but the broker's word that the partition ends, for now, at `offset`.
    fn is_end(&self) -> bool;
    fn value(&self) -> Option<&[u8]>;
    /// Says that these will be asked soon.
    fn prefetch(&self) {}
}

/// Partitioned topics with transactions, read at `read_committed`, and a consumer group.
///
/// Only [`poll`](Self::poll) fails with anything but `Unavailable` or `Refused`.
///
/// Methods are `async` only so that the simulator can interleave workers at each call, and crash them there.
/// The real implementation blocks.
#[expect(async_fn_in_trait, reason = "a worker never moves between threads")]
pub trait Log {
    type Message: Message;

    /// How large a piece of state it is sure to take in one message.
    const CHUNK_BYTES: usize;

    fn now(&self) -> Time;

    async fn describe(&mut self, topic: Topic) -> Result<TopicInfo, Interrupt>;

    async fn extent(&mut self, partition: Partition, reach: Reach) -> Result<Range<i64>, Interrupt>;

    /// The sum of the ends of a topic's partitions.
    async fn written(&mut self, topic: Topic, partitions: u32) -> Result<i64, Interrupt>;

    /// Where the partition ended when it was last fetched.
    fn known_end(&self, partition: Partition) -> Option<i64>;

    /// The offsets that workers, and not other tools, have committed for the group.
    async fn group_offsets(&mut self, partitions: &[Partition]) -> Result<BTreeMap<Partition, i64>, Interrupt>;

    /// Joins the group, unless it is in it.
    fn join(&mut self) -> Result<(), Interrupt>;

    fn release(&mut self);

    /// Reads just these partitions from now on, from these offsets, whoever they are assigned to.
    fn read(&mut self, from: &[(Partition, i64)]) -> Result<(), Interrupt>;

    /// Replaces `batch` with what comes within `wait`.
    async fn poll(&mut self, wait: Time, batch: &mut Vec<Self::Message>) -> Result<(), Interrupt>;

    /// Writes messages ahead of the next [`commit`](Self::commit), whose fate they share.
    async fn write_ahead(&mut self, outbox: &Outbox) -> Result<(), Interrupt>;

    /// Sees to it that what was written ahead is never committed.
    fn abandon(&mut self);

    /// Writes all of the messages or none. With any `offsets`, it fails if the group has moved on since the last
    /// [`Interrupt::Assigned`], and the messages are in the log before that is checked. So a new owner that reads
    /// to [`Reach::Written`] sees all that an old one can ever commit.
    async fn commit(&mut self, outboxes: &[&Outbox], offsets: &[(Partition, i64)]) -> Result<(), Interrupt>;

    /// Asks for the records before `offset` to be deleted. Nothing depends on whether they are.
    fn trim(&mut self, partition: Partition, offset: i64);
}

/// Shows `take` the committed records in each range of offsets.
pub async fn read_ranges<L: Log>(
    log: &mut L,
    ranges: impl IntoIterator<Item = (Partition, Range<i64>)>,
    mut take: impl FnMut(&L::Message) -> Result<(), Interrupt>,
) -> Result<(), Interrupt> {
    let mut unread: BTreeMap<_, _> = ranges.into_iter().filter(|(_, range)| !range.is_empty()).collect();
    log.read(&unread.iter().map(|(partition, range)| (*partition, range.start)).collect::<Vec<_>>())?;
    let mut batch = Vec::new();
    while !unread.is_empty() {
        log.poll(10 * MILLISECOND, &mut batch).await?;
        for message in &batch {
            let Some(range) = unread.get_mut(&message.partition()) else { continue };
            if !message.is_end() && range.contains(&message.offset()) {
                take(message)?;
            }
            range.start = range.start.max(message.offset() + i64::from(!message.is_end()));
            if range.is_empty() {
                unread.remove(&message.partition());
            }
        }
    }
    log.read(&[])
}
