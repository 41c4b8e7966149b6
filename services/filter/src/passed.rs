//! The keys that have passed lately: in a table while they fit, and beyond that in Bloom filters that take turns.
//!
//! A new key always enters the table. A full table is emptied into the filters, and those are dropped as they age, so
//! the answer is exact again once a burst is over. A filter does not know when each key passed. It is dropped when its
//! first would be free to pass again, so that a key may be forgotten early but is never blocked for too long.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weirstat_service::{Map, Time};

use crate::bloom::{Bloom, Shape};
use crate::members::table_capacity;

/// Each takes a tenth of the room, has an eighth of the error, and spans at most an eighth of `within`.
const FILTERS: usize = 8;
const ENTRY: usize = size_of::<(Hash, Time)>();

type Hash = [u8; 16];

pub struct Limits {
    pub within: Time,
    pub error: f64,
    pub room: usize,
}

#[derive(Serialize, Deserialize)]
struct Filter {
    bloom: Bloom,
    /// When its first key passed.
    since: Time,
    keys: usize,
    capacity: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Passed {
    table: Map<Hash, Time>,
    /// The table is swept when it has this many keys, or once this time has passed.
    capacity: usize,
    sweep_after: Time,
    /// Oldest first.
    filters: VecDeque<Filter>,
}

impl Passed {
    pub fn heap_bytes(&self) -> usize {
        self.capacity / 7 * 8 * (ENTRY + 1) + self.filter_bytes()
    }

    fn filter_bytes(&self) -> usize {
        self.filters.iter().map(|filter| filter.bloom.shape.bytes()).sum()
    }

    /// Whether the key passes. `dropped` counts the keys that are forgotten for want of room.
    #[inline]
    pub fn admit(&mut self, hash: Hash, time: Time, limits: &Limits, dropped: &mut u64) -> bool {
        let horizon = time.saturating_sub(limits.within);
        if self.table.len() >= self.capacity || time > self.sweep_after {
            self.sweep(time, limits, dropped);
        }
        while self.filters.pop_front_if(|oldest| oldest.since < horizon).is_some() {}
        let is_filtered = || self.filters.iter().any(|filter| filter.bloom.contains(u128::from_le_bytes(hash)));
        if self.table.get(&hash).map_or_else(is_filtered, |passed| *passed >= horizon) {
            return false;
        }
        self.table.insert(hash, time);
        true
    }

    /// Makes the table anew, with the keys that still block and room for more.
    #[cold]
    fn sweep(&mut self, now: Time, limits: &Limits, dropped: &mut u64) {
        let horizon = now.saturating_sub(limits.within);
        let live = std::mem::take(&mut self.table).into_iter().filter(|(_, passed)| *passed >= horizon);
        let mut live: Vec<_> = live.collect();
        let most = |passed: &Self| table_capacity(limits.room.saturating_sub(passed.filter_bytes()), ENTRY);
        // A table that is left fuller than this would be swept again too soon.
        if live.len() > most(self) / 8 * 7 {
            live.sort_unstable_by_key(|&(hash, passed)| (passed, u128::from_le_bytes(hash)));
            live.drain(..).for_each(|(hash, passed)| self.spill(hash, passed, limits, dropped));
        }
        self.capacity = ((live.len() / 4 + 1).next_power_of_two() * 7).min(most(self));
        self.table.reserve(self.capacity);
        self.table.extend(live);
        self.sweep_after = now.saturating_add(4 * limits.within);
    }

    fn spill(&mut self, hash: Hash, passed: Time, limits: &Limits, dropped: &mut u64) {
        let span = limits.within / FILTERS as Time;
        let takes = |newest: &Filter| newest.keys < newest.capacity && passed <= newest.since.saturating_add(span);
        if !self.filters.back().is_some_and(takes) {
            if self.filters.len() == FILTERS {
                *dropped += self.filters.pop_front().map_or(0, |oldest| oldest.keys as u64);
            }
            let (shape, capacity) = Shape::filling(limits.room / 10, limits.error / FILTERS as f64);
            // A late record must not put a filter out of order.
            let since = self.filters.back().map_or(passed, |newest| newest.since.max(passed));
            self.filters.push_back(Filter { bloom: Bloom::new(shape), since, keys: 0, capacity });
        }
        let newest = self.filters.back_mut().expect("there is one now");
        newest.bloom.insert(u128::from_le_bytes(hash));
        newest.keys += 1;
    }
}
