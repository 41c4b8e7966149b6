//! A small Kafka in memory: partitions, transactions, and one consumer group with eager rebalances.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rand::prelude::*;
use weirstat_engine::{Message, Partition};
use weirstat_job::Topic;
use weirstat_record::Envelope;
use weirstat_record::time::{SECOND, Time};

pub const SESSION_TIMEOUT: Time = 10 * SECOND;
const TRANSACTION_TIMEOUT: Time = 12 * SECOND;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Record {
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.iter().find(|(known, _)| known == name.as_bytes())?.1.as_ref()?).ok()
    }
}

/// An offset's content. A transaction's marker, or what compaction removed, has no record.
#[derive(Clone)]
pub struct Slot {
    pub record: Option<Rc<Record>>,
    pub transaction: Option<usize>,
}

#[derive(Clone, Default)]
pub struct PartitionLog {
    pub start: i64,
    pub slots: Vec<Slot>,
    /// It gives readers nothing until then.
    pub slow_until: Time,
}

pub struct Transaction {
    pub committed: Option<bool>,
    began: Time,
    partitions: BTreeSet<Partition>,
    pub offsets: Vec<(Partition, i64)>,
}

#[derive(Default)]
pub struct Member {
    pub seen_at: Time,
    /// Whether it holds an assignment that it must give up before the next generation.
    pub holds: bool,
    /// An assignment that it has not yet been told of, and its generation.
    pub news: Option<(u32, Vec<Partition>)>,
}

/// A guarantee that the broker fails to give, to show that the simulator notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    NoFencing,
    PositionsLost,
    ReadsStopAtOpenTransactions,
    ChunksLost,
}

pub struct World {
    pub now: Time,
    pub rng: StdRng,
    pub logs: BTreeMap<Partition, PartitionLog>,
    pub transactions: Vec<Transaction>,
    pub members: BTreeMap<usize, Member>,
    pub generation: u32,
    pub rebalancing: bool,
    pub group_offsets: BTreeMap<Partition, i64>,
    /// How likely a call is to fail or stall.
    pub flakiness: f64,
    pub sabotage: Option<Sabotage>,
}

impl World {
    pub fn new(seed: u64, now: Time, topics: &[(Topic, u32)]) -> Self {
        let partitions =
            topics.iter().flat_map(|&(topic, count)| (0..count).map(move |index| Partition { topic, index }));
        Self {
            now,
            rng: StdRng::seed_from_u64(seed),
            logs: partitions.map(|partition| (partition, PartitionLog::default())).collect(),
            transactions: Vec::new(),
            members: BTreeMap::new(),
            generation: 0,
            rebalancing: false,
            group_offsets: BTreeMap::new(),
            flakiness: 0.0,
            sabotage: None,
        }
    }

    pub fn partitions(&self, topic: Topic) -> u32 {
        self.logs.keys().filter(|partition| partition.topic == topic).count() as u32
    }

    pub fn begin(&mut self) -> usize {
        self.transactions.push(Transaction {
            committed: None,
            began: self.now,
            partitions: BTreeSet::new(),
            offsets: Vec::new(),
        });
        self.transactions.len() - 1
    }

    pub fn append(&mut self, partition: Partition, record: Record, transaction: Option<usize>) {
        // A partition that has been added comes to exist with its first record.
        self.logs.entry(partition).or_default().slots.push(Slot { record: Some(Rc::new(record)), transaction });
        if let Some(transaction) = transaction {
            self.transactions[transaction].partitions.insert(partition);
        }
    }

    /// False if it had ended already.
    pub fn end(&mut self, id: usize, commit: bool) -> bool {
        let transaction = &mut self.transactions[id];
        if transaction.committed.is_some() {
            return false;
        }
        transaction.committed = Some(commit);
        self.group_offsets.extend(transaction.offsets.iter().filter(|_| commit).copied());
        for partition in &transaction.partitions {
            self.logs.get_mut(partition).unwrap().slots.push(Slot { record: None, transaction: None });
        }
        true
    }

    /// Whether the slot's record is committed, or `None` while that is undecided.
    pub fn fate(&self, slot: &Slot) -> Option<bool> {
        slot.transaction.map_or(Some(true), |id| self.transactions[id].committed)
    }

    pub fn stable_end(&self, partition: Partition) -> i64 {
        let slots = &self.logs[&partition].slots;
        slots.iter().position(|slot| self.fate(slot).is_none()).unwrap_or(slots.len()) as i64
    }

    pub fn committed(&self, topic: Topic) -> impl Iterator<Item = &Record> {
        let slots =
            self.logs.iter().filter(move |(partition, _)| partition.topic == topic).flat_map(|(_, log)| &log.slots);
        slots.filter(|slot| self.fate(slot) == Some(true)).filter_map(|slot| slot.record.as_deref())
    }

    /// Keeps only the last record of each key in the state topic.
    pub fn compact(&mut self) {
        for partition in (0..self.partitions(Topic::State)).map(|index| Partition { topic: Topic::State, index }) {
            let (mut seen, end) = (BTreeSet::new(), self.stable_end(partition) as usize);
            let mut slots = std::mem::take(&mut self.logs.get_mut(&partition).unwrap().slots);
            for slot in slots[..end].iter_mut().rev() {
                let is_committed = self.fate(slot) == Some(true);
                slot.record.take_if(|record| !is_committed || !seen.insert(record.key.clone()));
            }
            self.logs.get_mut(&partition).unwrap().slots = slots;
        }
    }

    pub fn leave(&mut self, member: usize) {
        self.rebalancing |= self.members.remove(&member).is_some();
    }

    /// Does what the coordinators would have by now.
    pub fn coordinate(&mut self) {
        let recent = self.transactions.len().saturating_sub(200)..self.transactions.len();
        for id in recent {
            if self.transactions[id].committed.is_none() && self.now - self.transactions[id].began > TRANSACTION_TIMEOUT
            {
                self.end(id, false);
            }
        }
        let before = self.members.len();
        self.members.retain(|_, member| self.now - member.seen_at < SESSION_TIMEOUT);
        self.rebalancing |= self.members.len() < before;
        if self.rebalancing && !self.members.is_empty() && self.members.values().all(|member| !member.holds) {
            (self.generation, self.rebalancing) = (self.generation + 1, false);
            let mut shares = vec![Vec::new(); self.members.len()];
            for partition in self.logs.keys().filter(|it| matches!(it.topic, Topic::Source(_) | Topic::Exchange)) {
                shares.choose_mut(&mut self.rng).unwrap().push(*partition);
            }
            for (member, share) in self.members.values_mut().zip(shares) {
                (member.holds, member.news) = (true, Some((self.generation, share)));
            }
        }
    }
}

pub struct Delivery {
    pub partition: Partition,
    pub offset: i64,
    /// `None` for the end of a partition.
    pub record: Option<Rc<Record>>,
}

impl Envelope for Delivery {
    fn key(&self) -> Option<&[u8]> {
        self.record.as_ref()?.key.as_deref()
    }

    fn header_at(&self, index: usize) -> Option<(&[u8], Option<&[u8]>)> {
        self.record.as_ref()?.headers.get(index).map(|(name, value)| (&name[..], value.as_deref()))
    }
}

impl Message for Delivery {
    fn partition(&self) -> Partition {
        self.partition
    }

    fn offset(&self) -> i64 {
        self.offset
    }

    fn is_end(&self) -> bool {
        self.record.is_none()
    }

    fn value(&self) -> Option<&[u8]> {
        self.record.as_ref()?.value.as_deref()
    }
}
