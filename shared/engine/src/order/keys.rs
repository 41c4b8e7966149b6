//! Each key's state, and when it is next due.

use std::collections::BTreeSet;

use hashbrown::HashTable;
use weirstat_record::time::Time;
use weirstat_service::{AnySequence, Memo, prefetch};
use xxhash_rust::xxh3::xxh3_64;

use super::timers::{Timer, Timers};
use crate::cell::Group;
use crate::stored::order::KeyStatus;

const NEVER: Time = Time::MAX;
const LOOK_AHEAD: usize = 4;
const MOST_GONE: usize = 256;

/// An entry in a list that may be half empty, its key's allocation, its place in the index, and two timers.
const OVERHEAD: usize = 2 * size_of::<Entry>() + 16 + 24 + 2 * size_of::<Timer>();

/// Where a key's entry is, until the key is removed.
pub type Slot = u32;

#[derive(Clone, Copy, PartialEq)]
pub enum Due {
    Deadline,
    Expiry,
}

pub struct Entry {
    pub key: Group,
    pub memo: Memo,
    pub standing: KeyStatus,
    /// By [`Due`]: when it is due, and when its timer says so. Times mostly move later, and then the timer is put right
    /// only when it comes round.
    due: [Time; 2],
    armed: [Time; 2],
    bytes: usize,
    hash: u32,
}

#[derive(Default)]
pub struct Keys {
    entries: Vec<Option<Entry>>,
    /// The slot that was filled last.
    cursor: usize,
    /// By slot, the state of a key that has gone, whose memory the next there takes over.
    spent: Vec<Option<Memo>>,
    /// Each slot with its key's hash.
    index: HashTable<(u32, Slot)>,
    /// Those that have just expired. Taken out of the index together, they wait for memory together.
    gone: Vec<(u32, Slot)>,
    timers: [Timers; 2],
    /// Those whose reports have changed since they were published.
    pub unreported: BTreeSet<Group>,
    pub bytes: usize,
}

/// The table takes its tag from the high bits, and its place from the low ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Keys {
    pub fn len(&self) -> usize {
        self.index.len()
    }

    #[inline]
    pub fn entry(&self, slot: Slot) -> &Entry {
        self.entries[slot as usize].as_ref().expect("the slot is in use")
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<Slot> {
        let hash = xxh3_64(key) as u32;
        self.index
            .find(spread(hash), |&(other, slot)| other == hash && self.entry(slot).key.bytes() == key)
            .map(|(_, slot)| *slot)
    }

    /// A key that begins while the overflow has a state may have had records there.
    pub fn begin(&mut self, key: &[u8], sequence: &dyn AnySequence) -> Slot {
        let cut = self.find(Group::OVERFLOW).is_some();
        let standing = KeyStatus { frontier: Time::MIN, events: 0, live: false, cut, revision: 0, shown: false };
        let slot = self.vacancy();
        self.entries.get(slot + LOOK_AHEAD).into_iter().for_each(prefetch);
        self.spent.get(slot + LOOK_AHEAD).into_iter().flatten().for_each(Memo::prefetch);
        let memo = sequence.empty(self.spent[slot].take());
        self.fill(slot, key, memo, standing)
    }

    /// Keys mostly go in the order in which they came. Slots are filled round and round, so that memory is then read in
    /// order too, which the processor foresees. An eighth stay vacant, which keeps the search short.
    fn vacancy(&mut self) -> usize {
        if self.entries.len() - self.len() <= self.entries.len() / 8 {
            self.entries.push(None);
            self.spent.push(None);
            return self.entries.len() - 1;
        }
        while self.entries[self.cursor].is_some() {
            self.cursor = if self.cursor + 1 == self.entries.len() { 0 } else { self.cursor + 1 };
        }
        self.cursor
    }

    /// The key must be [changed](Self::change) next.
    pub fn insert(&mut self, key: &[u8], memo: Memo, standing: KeyStatus) -> Slot {
        let slot = self.vacancy();
        self.fill(slot, key, memo, standing)
    }

    #[inline]
    fn fill(&mut self, slot: usize, key: &[u8], memo: Memo, standing: KeyStatus) -> Slot {
        let (hash, slot) = (xxh3_64(key) as u32, slot as Slot);
        self.entries[slot as usize] =
            Some(Entry { key: Group::new(key), memo, standing, due: [NEVER; 2], armed: [NEVER; 2], bytes: 0, hash });
        self.index.insert_unique(spread(hash), (hash, slot), |(hash, _)| spread(*hash));
        self.bytes += OVERHEAD + key.len();
        slot
    }

    fn remove(&mut self, slot: Slot) {
        let Entry { key, bytes, hash, memo, .. } = self.entries[slot as usize].take().expect("the slot is in use");
        self.gone.push((hash, slot));
        self.bytes -= bytes + OVERHEAD + key.bytes().len();
        // These are not counted, so they are kept only while they are few.
        let left = self.len() - self.gone.len();
        self.spent[slot as usize] = (self.entries.len() - left <= left / 3).then_some(memo);
        self.unreported.remove(&key);
    }

    #[inline]
    pub fn change<T>(&mut self, slot: Slot, sequence: &dyn AnySequence, change: impl FnOnce(&mut Entry) -> T) -> T {
        let entry = self.entries[slot as usize].as_mut().expect("the slot is in use");
        let outcome = change(entry);
        let (deadline, expiry, bytes) = sequence.outlook(&entry.memo);
        self.bytes = self.bytes + bytes - std::mem::replace(&mut entry.bytes, bytes);
        entry.due = [deadline, expiry].map(|time| time.unwrap_or(NEVER));
        for kind in [Due::Deadline, Due::Expiry] {
            if entry.due[kind as usize] < entry.armed[kind as usize] {
                arm(entry, slot, kind, &mut self.timers[kind as usize]);
            }
        }
        outcome
    }

    #[inline]
    pub fn may_be_due(&self, kind: Due, before: Time) -> bool {
        self.timers[kind as usize].first().is_some_and(|timer| timer.time < before)
    }

    /// The earliest time before `before` at which a key is due.
    #[inline]
    pub fn first_due(&mut self, kind: Due, before: Time) -> Option<Time> {
        let (timers, at) = (&mut self.timers[kind as usize], kind as usize);
        loop {
            let Timer { time, key, slot } = timers.first().filter(|timer| timer.time < before)?;
            let is_its_own =
                |entry: &&mut Entry| entry.armed[at] == *time && key.as_ref().is_none_or(|key| *key == entry.key);
            let (entry, slot) = (self.entries[*slot as usize].as_mut().filter(is_its_own), *slot);
            if entry.as_ref().is_some_and(|entry| entry.due[at] == *time) {
                return Some(*time);
            }
            timers.pop();
            entry.into_iter().for_each(|entry| arm(entry, slot, kind, timers));
        }
    }

    /// Takes that timer away. The key must be [changed](Self::change) next.
    #[inline]
    pub fn take_due(&mut self, kind: Due, before: Time) -> Option<(Time, Slot)> {
        self.first_due(kind, before)?;
        let Timer { time, slot, .. } = self.timers[kind as usize].pop()?;
        self.entries[slot as usize].as_mut()?.armed[kind as usize] = NEVER;
        Some((time, slot))
    }

    /// Lets all state that is due before `before` expire, and gives the latest such time.
    pub fn expire(&mut self, before: Time, sequence: &dyn AnySequence) -> Option<Time> {
        let mut latest = None;
        while let Some((expiry, slot)) = self.take_due(Due::Expiry, before) {
            latest = latest.max(Some(expiry));
            let ahead = |count| self.entries.get(self.timers[Due::Expiry as usize].ahead(count)? as usize);
            ahead(2 * LOOK_AHEAD).into_iter().for_each(prefetch);
            ahead(LOOK_AHEAD).into_iter().flatten().for_each(|entry| entry.memo.prefetch());
            match sequence.expire(&mut self.entries[slot as usize].as_mut().expect("it was due").memo) {
                true => self.remove(slot),
                false => self.change(slot, sequence, |_| ()),
            }
            if self.gone.len() == MOST_GONE {
                self.unlist_gone();
            }
        }
        self.unlist_gone();
        latest
    }

    fn unlist_gone(&mut self) {
        for (hash, slot) in self.gone.drain(..) {
            if let Ok(indexed) = self.index.find_entry(spread(hash), |(_, other)| *other == slot) {
                indexed.remove();
            }
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().flatten()
    }
}

#[inline]
fn arm(entry: &mut Entry, slot: Slot, kind: Due, timers: &mut Timers) {
    let time = entry.due[kind as usize];
    entry.armed[kind as usize] = time;
    if time < NEVER {
        timers.push(Timer { time, key: (kind == Due::Deadline).then(|| entry.key.clone()), slot });
    }
}
