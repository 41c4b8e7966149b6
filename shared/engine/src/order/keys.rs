//! Each key's state, and when it is next due.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use weirstat_record::time::Time;
use weirstat_service::{AnySequence, Map, Memo};

use crate::cell::Group;
use crate::stored::order::Standing;

const NEVER: Time = Time::MAX;
/// A slot in a hash table that is half full, the key's allocation, and two timers.
const OVERHEAD: usize = 2 * size_of::<(Group, Entry)>() + 32 + 4 * size_of::<(Time, Group)>();

#[derive(Clone, Copy)]
pub enum Timer {
    Deadline,
    Expiry,
}

pub struct Entry {
    pub memo: Memo,
    pub standing: Standing,
    /// By [`Timer`]: when it is due, and when the heap says so. Times mostly move later, and then the heap is put right
    /// only when it comes to them.
    due: [Time; 2],
    armed: [Time; 2],
    bytes: usize,
}

#[derive(Default)]
pub struct Keys {
    entries: Map<Group, Entry>,
    timers: [BinaryHeap<Reverse<(Time, Group)>>; 2],
    /// Those whose reports have changed since they were published.
    pub due: BTreeSet<Group>,
    pub bytes: usize,
}

impl Keys {
    #[inline]
    pub fn frontier(&self, key: &[u8]) -> Option<Time> {
        self.entries.get(key).map(|entry| entry.standing.frontier)
    }

    /// With no room, the key is the overflow's. A key that begins while that has a state may have had records there.
    #[inline]
    pub fn find_or_add(&mut self, key: &[u8], has_room: bool, sequence: &dyn AnySequence) -> Group {
        if let Some((key, entry)) = self.entries.get_key_value_mut(key) {
            entry.standing.cut |= !has_room;
            if has_room {
                return key.clone();
            }
        }
        let key = if has_room { Group::new(key) } else { Group::overflow() };
        if has_room || !self.entries.contains_key(&key) {
            let cut = self.entries.contains_key(Group::OVERFLOW);
            let standing = Standing { frontier: Time::MIN, events: 0, live: false, cut, revision: 0, shown: false };
            self.add(key.clone(), sequence.empty(), standing);
        }
        key
    }

    fn add(&mut self, key: Group, memo: Memo, standing: Standing) {
        self.bytes += OVERHEAD + key.bytes().len();
        self.entries.insert(key, Entry { memo, standing, due: [NEVER; 2], armed: [NEVER; 2], bytes: 0 });
    }

    pub fn insert(&mut self, key: Group, memo: Memo, standing: Standing, sequence: &dyn AnySequence) {
        self.add(key.clone(), memo, standing);
        self.change(&key, sequence, |_| ());
    }

    pub fn remove(&mut self, key: &Group) {
        self.bytes -= self.entries.remove(key).map_or(0, |entry| entry.bytes + OVERHEAD + key.bytes().len());
        self.due.remove(key);
    }

    #[inline]
    pub fn change<T>(&mut self, key: &Group, sequence: &dyn AnySequence, change: impl FnOnce(&mut Entry) -> T) -> T {
        let entry = self.entries.get_mut(key).expect("the key is known");
        let outcome = change(entry);
        let (deadline, expiry, bytes) = sequence.outlook(&entry.memo);
        self.bytes = self.bytes + bytes - std::mem::replace(&mut entry.bytes, bytes);
        entry.due = [deadline, expiry].map(|time| time.unwrap_or(NEVER));
        for ((due, armed), heap) in entry.due.into_iter().zip(&mut entry.armed).zip(&mut self.timers) {
            if due < *armed {
                *armed = due;
                heap.push(Reverse((due, key.clone())));
            }
        }
        outcome
    }

    #[inline]
    pub fn may_be_due(&self, timer: Timer, before: Time) -> bool {
        self.timers[timer as usize].peek().is_some_and(|Reverse((time, _))| *time < before)
    }

    /// The earliest time before `before` at which a key is due.
    #[inline]
    pub fn first_due(&mut self, timer: Timer, before: Time) -> Option<Time> {
        let (heap, timer) = (&mut self.timers[timer as usize], timer as usize);
        loop {
            let Reverse((time, key)) = heap.peek().filter(|Reverse((time, _))| *time < before)?;
            let entry = self.entries.get_mut(key).filter(|entry| entry.armed[timer] == *time);
            if entry.as_ref().is_some_and(|entry| entry.due[timer] == *time) {
                return Some(*time);
            }
            let Reverse((_, key)) = heap.pop()?;
            if let Some(entry) = entry {
                entry.armed[timer] = entry.due[timer];
                heap.extend((entry.due[timer] < NEVER).then_some(Reverse((entry.due[timer], key))));
            }
        }
    }

    /// Takes that timer off the heap. The key must be [changed](Self::change) next.
    #[inline]
    pub fn take_due(&mut self, timer: Timer, before: Time) -> Option<(Time, Group)> {
        self.first_due(timer, before)?;
        let Reverse((time, key)) = self.timers[timer as usize].pop()?;
        self.entries.get_mut(&key)?.armed[timer as usize] = NEVER;
        Some((time, key))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Group, &Entry)> {
        self.entries.iter()
    }

    pub fn last_first(&self) -> Vec<Group> {
        let mut keys: Vec<_> = self.entries.keys().cloned().collect();
        keys.sort_unstable_by(|a, b| b.cmp(a));
        keys
    }
}
