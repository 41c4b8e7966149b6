//! A worker's view of the simulated Kafka. Every call takes time, and others may act meanwhile.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::task::Poll;

use rand::prelude::*;
use weirstat_engine::{Interrupt, Log, Outbox, Outgoing, Partition, Reach, TopicInfo};
use weirstat_job::Topic;
use weirstat_record::Envelope;
use weirstat_record::time::{MILLISECOND, SECOND, Time};

use crate::world::{Delivery, Record, SESSION_TIMEOUT, Sabotage, World};

/// What the schedule can do to a running worker.
#[derive(Default)]
pub struct Controls {
    pub wake_at: Cell<Time>,
    pub stop: Cell<bool>,
    /// How wrong its clock is.
    pub skew: Cell<Time>,
}

pub struct Client {
    id: usize,
    world: Rc<RefCell<World>>,
    controls: Rc<Controls>,
    joined: bool,
    /// The generation of the assignment that it believes it holds.
    fence: Option<u32>,
    /// For each partition being read, the next offset and the last end reported.
    reading: BTreeMap<Partition, (i64, Option<i64>)>,
    known_ends: BTreeMap<Partition, i64>,
    partition_counts: BTreeMap<Topic, u32>,
    /// The transaction that it has written ahead in.
    open: Option<usize>,
}

impl Client {
    pub fn new(id: usize, world: &Rc<RefCell<World>>, controls: &Rc<Controls>) -> Self {
        let (world, controls) = (Rc::clone(world), Rc::clone(controls));
        let (reading, known_ends, partition_counts) = Default::default();
        Self { id, world, controls, joined: false, fence: None, reading, known_ends, partition_counts, open: None }
    }

    async fn sleep(&self, time: Time) {
        self.controls.wake_at.set(self.world.borrow().now + time);
        let mut slept = false;
        std::future::poll_fn(|_| if std::mem::replace(&mut slept, true) { Poll::Ready(()) } else { Poll::Pending })
            .await;
        let world = &mut *self.world.borrow_mut();
        world.members.entry(self.id).and_modify(|member| member.seen_at = world.now);
    }

    fn chance(&self, times_flakiness: f64) -> bool {
        let world = &mut *self.world.borrow_mut();
        world.rng.random_bool((world.flakiness * times_flakiness).min(1.0))
    }

    fn between(&self, range: Range<Time>) -> Time {
        self.world.borrow_mut().rng.random_range(range)
    }

    /// A round trip, which may freeze the whole process past its session, or fail.
    async fn call(&self) -> Result<(), Interrupt> {
        let freezes = self.chance(0.3);
        self.sleep(self.between(if freezes { SECOND..2 * SESSION_TIMEOUT } else { 1..10 * MILLISECOND })).await;
        if self.chance(0.5) { Err(Interrupt::Unavailable("a call failed".to_owned())) } else { Ok(()) }
    }

    fn write(&self, message: &Outgoing<'_>, transaction: usize) {
        let world = &mut *self.world.borrow_mut();
        let is_lost = match (world.sabotage, message.topic, message.partition) {
            (Some(Sabotage::PositionsLost), Topic::State, Some(0)) => {
                message.key.is_some_and(|key| key.starts_with(b"input"))
            }
            (Some(Sabotage::ChunksLost), Topic::State, Some(1..)) => world.rng.random_bool(0.1),
            _ => false,
        };
        if is_lost && world.flakiness > 0.0 {
            return;
        }
        let index = message
            .partition
            .filter(|_| matches!(message.topic, Topic::State | Topic::Exchange | Topic::History))
            .unwrap_or(0);
        let headers = (0..)
            .map_while(|index| message.header_at(index))
            .map(|(name, value)| (name.to_vec(), value.map(<[u8]>::to_vec)));
        let record = Record {
            key: message.key.map(<[u8]>::to_vec),
            value: message.value.map(<[u8]>::to_vec),
            headers: headers.collect(),
        };
        world.append(Partition { topic: message.topic, index }, record, Some(transaction));
    }

    async fn write_all(&self, id: usize, outboxes: &[&Outbox]) -> Result<(), Interrupt> {
        let messages: Vec<_> = outboxes.iter().flat_map(|outbox| outbox.iter()).collect();
        // Other writers get in between the two halves.
        for half in messages.chunks(messages.len().div_ceil(2).max(1)) {
            if self.world.borrow().transactions[id].committed.is_some() {
                return fail("the transaction timed out");
            }
            half.iter().for_each(|message| self.write(message, id));
            self.call().await?;
        }
        Ok(())
    }

    async fn transact(&self, id: usize, outboxes: &[&Outbox], offsets: &[(Partition, i64)]) -> Result<(), Interrupt> {
        self.write_all(id, outboxes).await?;
        if !offsets.is_empty() {
            let world = &mut *self.world.borrow_mut();
            let is_member = world.members.contains_key(&self.id) && self.fence == Some(world.generation);
            if !is_member && world.sabotage != Some(Sabotage::NoFencing) {
                return fail("fenced");
            }
            if world.sabotage.is_none() {
                world.transactions[id].offsets = offsets.to_vec();
            }
        }
        // The most dangerous place to stall: past the fence, and not yet committed.
        if self.chance(1.0) {
            self.sleep(self.between(SESSION_TIMEOUT..SESSION_TIMEOUT + 3 * SECOND)).await;
        }
        self.call().await?;
        if !self.world.borrow_mut().end(id, true) {
            return fail("the transaction timed out");
        }
        self.call().await
    }

    fn fetch(&mut self, batch: &mut Vec<Delivery>) -> Result<(), Interrupt> {
        let world = &mut *self.world.borrow_mut();
        let mut order: Vec<_> = self.reading.iter_mut().collect();
        order.shuffle(&mut world.rng);
        for (&partition, (next, reported)) in order {
            let (most, log) = (batch.len() + world.rng.random_range(1..40), &world.logs[&partition]);
            if world.now < log.slow_until {
                continue;
            }
            if *next < log.start || *next > log.slots.len() as i64 {
                return Err(Interrupt::Changed);
            }
            self.known_ends.insert(partition, log.slots.len() as i64);
            while batch.len() < most {
                let Some((slot, committed)) =
                    log.slots.get(*next as usize).and_then(|slot| Some((slot, world.fate(slot)?)))
                else {
                    batch.extend((reported.replace(*next) != Some(*next)).then_some(Delivery {
                        partition,
                        offset: *next,
                        record: None,
                    }));
                    break;
                };
                let record = slot.record.clone().filter(|_| committed);
                batch.extend(record.map(|record| Delivery { partition, offset: *next, record: Some(record) }));
                *next += 1;
            }
        }
        Ok(())
    }
}

fn fail(why: &str) -> Result<(), Interrupt> {
    Err(Interrupt::Unavailable(why.to_owned()))
}

impl Log for Client {
    type Message = Delivery;

    /// Tiny, so that small states span chunks and transactions, and begin new epochs.
    const CHUNK_BYTES: usize = 300;

    fn now(&self) -> Time {
        self.world.borrow().now + self.controls.skew.get()
    }

    async fn describe(&mut self, topic: Topic) -> Result<TopicInfo, Interrupt> {
        let partitions = self.world.borrow().partitions(topic);
        self.partition_counts.insert(topic, partitions);
        Ok(TopicInfo { id: 1, partitions })
    }

    async fn extent(&mut self, partition: Partition, reach: Reach) -> Result<Range<i64>, Interrupt> {
        self.call().await?;
        let world = self.world.borrow();
        let log = &world.logs[&partition];
        let is_stable = reach == Reach::Stable || world.sabotage == Some(Sabotage::ReadsStopAtOpenTransactions);
        Ok(log.start..if is_stable { world.stable_end(partition) } else { log.slots.len() as i64 })
    }

    async fn written(&mut self, topic: Topic, _: u32) -> Result<i64, Interrupt> {
        let world = self.world.borrow();
        Ok(world
            .logs
            .iter()
            .filter(|(partition, _)| partition.topic == topic)
            .map(|(_, log)| log.slots.len() as i64)
            .sum())
    }

    fn known_end(&self, partition: Partition) -> Option<i64> {
        self.known_ends.get(&partition).copied()
    }

    /// Unlike Kafka, this does not wait for open transactions, as nothing may rest on that.
    async fn group_offsets(&mut self, partitions: &[Partition]) -> Result<BTreeMap<Partition, i64>, Interrupt> {
        self.call().await?;
        let mut offsets = self.world.borrow().group_offsets.clone();
        offsets.retain(|partition, _| partitions.contains(partition));
        Ok(offsets)
    }

    fn join(&mut self) -> Result<(), Interrupt> {
        if !std::mem::replace(&mut self.joined, true) {
            self.release();
        }
        Ok(())
    }

    fn release(&mut self) {
        let world = &mut *self.world.borrow_mut();
        let member = world.members.entry(self.id).or_default();
        (member.holds, member.news, member.seen_at, world.rebalancing, self.fence) =
            (false, None, world.now, true, None);
    }

    fn read(&mut self, from: &[(Partition, i64)]) -> Result<(), Interrupt> {
        self.reading = from.iter().map(|&(partition, offset)| (partition, (offset, None))).collect();
        Ok(())
    }

    async fn poll(&mut self, wait: Time, batch: &mut Vec<Delivery>) -> Result<(), Interrupt> {
        batch.clear();
        if self.controls.stop.get() {
            return Err(Interrupt::Stopping);
        }
        if self.open.is_some() && self.chance(2.0) {
            return fail("a fetch failed");
        }
        // It takes a worker a while to hear of a rebalance, and longer to find that it has been thrown out.
        let (luck, mut is_out) = (self.between(0..8), false);
        {
            let world = &mut *self.world.borrow_mut();
            match world.members.get_mut(&self.id) {
                Some(member) if member.news.is_some() => {
                    let (generation, partitions) = member.news.take().unwrap();
                    self.fence = Some(generation);
                    return Err(Interrupt::Assigned(partitions));
                }
                Some(member) if member.holds && world.rebalancing && luck < 4 => return Err(Interrupt::Revoked),
                Some(_) => {}
                None => is_out = self.joined && luck == 0,
            }
            if is_out {
                return Err(Interrupt::Revoked);
            }
            if self
                .partition_counts
                .extract_if(.., |topic, count| luck == 1 && world.partitions(*topic) != *count)
                .count()
                > 0
            {
                return Err(Interrupt::Changed);
            }
        }
        self.fetch(batch)?;
        // Long sleeps keep a quiet schedule quick to run.
        self.sleep(self.between(if batch.is_empty() && wait > 0 {
            wait..wait + SECOND / 2
        } else {
            1..40 * MILLISECOND
        }))
        .await;
        Ok(())
    }

    async fn write_ahead(&mut self, outbox: &Outbox) -> Result<(), Interrupt> {
        let id = *self.open.get_or_insert_with(|| self.world.borrow_mut().begin());
        self.write_all(id, &[outbox]).await.inspect_err(|_| self.abandon())
    }

    /// A transaction is mostly aborted at once, but may be left to time out.
    fn abandon(&mut self) {
        if let Some(id) = self.open.take()
            && !self.chance(5.0)
        {
            self.world.borrow_mut().end(id, false);
        }
    }

    async fn commit(&mut self, outboxes: &[&Outbox], offsets: &[(Partition, i64)]) -> Result<(), Interrupt> {
        let id = *self.open.get_or_insert_with(|| self.world.borrow_mut().begin());
        self.transact(id, outboxes, offsets).await.inspect_err(|_| self.abandon())?;
        self.open = None;
        Ok(())
    }

    fn trim(&mut self, partition: Partition, offset: i64) {
        self.world.borrow_mut().logs.entry(partition).and_modify(|log| log.start = log.start.max(offset));
    }
}
