//! Lossy counting (Manku and Motwani, 2002), weighted and mergeable.
//!
//! Each counter holds the weight seen since its key was admitted, and the most that the key can have had before.
//! A key with no counter has at most `floor`. The paper raises the floor on a schedule; here it rises only when the
//! counters run out, as in Misra and Gries's summary, which gives a fixed size and survives merging (Agarwal and
//! others, 2012): the upper bounds' excess over the floor, plus `keep` times the floor, never exceeds the total.
//! So the floor, and the width of any key's bounds, is at most the total divided by `keep`.

use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weirstat_service::{FORESEEN, Sum, prefetch_line};
use xxhash_rust::xxh3::xxh3_128;

/// A key with its lower and upper bound.
pub type Bounded<'a> = (&'a str, Sum, Sum);

pub(crate) type Hash = (u64, u64);

#[inline]
pub(crate) fn hash(key: &str) -> Hash {
    let bits = xxh3_128(key.as_bytes());
    (bits as u64, (bits >> 64) as u64)
}

#[derive(Clone, Copy)]
struct Counter {
    seen: Sum,
    missed: f64,
    /// Stands for the key in comparisons, which spares fetching that from memory.
    hash: Hash,
    key_start: usize,
    key_end: usize,
}

impl Counter {
    fn upper(&self) -> Sum {
        self.seen + self.missed.into()
    }
}

#[derive(Clone, Default)]
pub struct LossyCounts {
    total: Sum,
    floor: f64,
    /// All keys end to end, so that a new one costs no allocation.
    keys: String,
    counters: Vec<Counter>,
    /// Empty until a counter is to change, as most restored summaries are only read.
    index: HashTable<u32>,
}

impl LossyCounts {
    pub fn total(&self) -> Sum {
        self.total
    }

    #[inline]
    pub fn update(&mut self, key: &str, weight: Sum, keep: usize) {
        self.update_hashed(key, hash(key), weight, keep);
    }

    #[inline]
    pub(crate) fn update_hashed(&mut self, key: &str, hash: Hash, weight: Sum, keep: usize) {
        self.total += weight;
        self.counter(key, hash, self.floor).seen += weight;
        if self.counters.len() >= 2 * keep {
            self.prune(keep);
        }
    }

    pub fn merge(&mut self, other: &Self, keep: usize) {
        // Every key is first charged as if the other side had no counter for it.
        self.counters.iter_mut().for_each(|counter| counter.missed += other.floor);
        self.floor += other.floor;
        self.total += other.total;
        for theirs in other.counters.chunks(FORESEEN) {
            self.foresee(theirs.iter().map(|theirs| theirs.hash));
            for theirs in theirs {
                let counter = self.counter(other.key(theirs), theirs.hash, self.floor);
                counter.seen += theirs.seen;
                counter.missed = (counter.missed - other.floor + theirs.missed).max(0.0);
            }
        }
        if self.counters.len() > keep {
            self.prune(keep);
            self.counters.shrink_to_fit();
            self.keys.shrink_to_fit();
            self.index = HashTable::new();
        }
    }

    pub fn scale(&mut self, factor: f64) {
        (self.total, self.floor) = (self.total * factor.into(), self.floor * factor);
        for counter in &mut self.counters {
            (counter.seen, counter.missed) = (counter.seen * factor.into(), counter.missed * factor);
        }
    }

    /// Any key's bounds, whether it has a counter or not.
    pub fn bounds<'a>(&self, key: &'a str) -> Bounded<'a> {
        match self.counters.iter().find(|counter| self.key(counter) == key) {
            Some(counter) => (key, counter.seen, counter.upper()),
            None => (key, Sum::ZERO, self.floor.into()),
        }
    }

    /// At most `top` of the keys that may have `threshold`, by their lower bounds and then by key.
    pub fn heaviest(&self, threshold: f64, top: usize) -> Vec<Bounded<'_>> {
        let all = self.counters.iter().map(|counter| (self.key(counter), counter.seen, counter.upper()));
        let mut heavy: Vec<_> = all.filter(|(.., upper)| upper.to_f64() >= threshold && *upper > Sum::ZERO).collect();
        let order = |a: &Bounded<'_>, b: &Bounded<'_>| b.1.to_f64().total_cmp(&a.1.to_f64()).then_with(|| a.0.cmp(b.0));
        if heavy.len() > top {
            heavy.select_nth_unstable_by(top, order);
            heavy.truncate(top);
        }
        heavy.sort_unstable_by(order);
        heavy
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.keys.capacity() + self.counters.capacity() * size_of::<Counter>() + self.index.allocation_size()
    }

    fn key(&self, counter: &Counter) -> &str {
        &self.keys[counter.key_start..counter.key_end]
    }

    /// Brings these keys' counters into the cache.
    #[inline]
    pub(crate) fn foresee(&self, hashes: impl Iterator<Item = Hash>) {
        for &at in hashes.filter_map(|hash| self.index.find(hash.0, |_| true)) {
            prefetch_line(&self.counters[at as usize].hash);
        }
    }

    /// Leaves room for one more. The table's own way to grow would read the counters in no order.
    #[cold]
    fn fill_index(&mut self) {
        let hash_of = |&at: &u32| self.counters[at as usize].hash.0;
        self.index.clear();
        self.index.reserve(self.counters.len() + 1, hash_of);
        for at in 0..self.counters.len() as u32 {
            self.index.insert_unique(hash_of(&at), at, hash_of);
        }
    }

    #[inline]
    fn counter(&mut self, key: &str, hash: Hash, missed: f64) -> &mut Counter {
        if self.index.len() < self.counters.len() || self.index.len() == self.index.capacity() {
            self.fill_index();
        }
        let found = self.index.find(hash.0, |&at| self.counters[at as usize].hash == hash);
        let at = found.copied().unwrap_or_else(|| {
            let (at, key_start) = (self.counters.len() as u32, self.keys.len());
            self.keys.push_str(key);
            self.counters.push(Counter { seen: Sum::ZERO, missed, hash, key_start, key_end: self.keys.len() });
            self.index.insert_unique(hash.0, at, |&at| self.counters[at as usize].hash.0);
            at
        });
        &mut self.counters[at as usize]
    }

    /// Drops all but the `keep` counters with the highest upper bounds.
    #[cold]
    fn prune(&mut self, keep: usize) {
        let upper = |counter: &Counter| counter.seen.to_f64() + counter.missed;
        let (_, best_dropped, _) = self.counters.select_nth_unstable_by(keep, |a, b| upper(b).total_cmp(&upper(a)));
        self.floor = self.floor.max(upper(best_dropped));
        self.counters.truncate(keep);
        let room = String::with_capacity(self.keys.len());
        let old_keys = std::mem::replace(&mut self.keys, room);
        self.index.clear();
        for counter in &mut self.counters {
            let key = &old_keys[counter.key_start..counter.key_end];
            (counter.key_start, counter.key_end) = (self.keys.len(), self.keys.len() + key.len());
            self.keys.push_str(key);
        }
    }
}

/// The total, the floor, and each key with the weight seen and missed.
type Stored<'a> = (Sum, Sum, Vec<(&'a str, Sum, Sum)>);

impl Serialize for LossyCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let counters = self.counters.iter().map(|counter| (self.key(counter), counter.seen, counter.missed.into()));
        Stored::serialize(&(self.total, self.floor.into(), counters.collect()), serializer)
    }
}

impl<'de> Deserialize<'de> for LossyCounts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (total, floor, stored) = Stored::deserialize(deserializer)?;
        let mut keys = String::with_capacity(stored.iter().map(|(key, ..)| key.len()).sum());
        let counter = |&(key, seen, missed): &(&str, Sum, Sum)| {
            let key_start = keys.len();
            keys.push_str(key);
            Counter { seen, missed: missed.to_f64(), hash: hash(key), key_start, key_end: keys.len() }
        };
        let counters = stored.iter().map(counter).collect();
        Ok(Self { total, floor: floor.to_f64(), keys, counters, index: HashTable::new() })
    }
}
