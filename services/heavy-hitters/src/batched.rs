//! Counts keys a few at a time. A counter of a large table is rarely in the cache, and a batch waits for memory once.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize, Serializer};
use weirstat_service::{FORESEEN, Sum};

use crate::lossy::{Hash, LossyCounts, hash};

/// The bytes of a table that is updated in batches. A smaller one stays in the cache. A larger one must not be copied, as
/// reading one with updates pending does.
const BATCHED: Range<usize> = 100 << 10..4 << 20;

#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Batched {
    counts: LossyCounts,
    #[serde(skip)]
    pending: Option<Box<Pending>>,
}

/// Updates not yet made.
#[derive(Clone, Default)]
struct Pending {
    keys: String,
    /// Each with where its key ends.
    updates: Vec<(Hash, Sum, usize)>,
    keep: usize,
}

impl Pending {
    /// Longer keys are not worth copying.
    const LONGEST_KEY: usize = 256;
}

impl Batched {
    #[inline]
    pub fn update(&mut self, key: &str, weight: Sum, keep: usize) {
        if !BATCHED.contains(&self.counts.heap_bytes()) || key.len() > Pending::LONGEST_KEY {
            return self.settle().update(key, weight, keep);
        }
        let pending = self.pending.get_or_insert_with(|| Box::new(Pending { keep, ..Pending::default() }));
        pending.keys.push_str(key);
        pending.updates.push((hash(key), weight, pending.keys.len()));
        if pending.updates.len() == FORESEEN {
            self.settle();
        }
    }

    #[inline]
    pub fn settle(&mut self) -> &mut LossyCounts {
        if let Some(Pending { keys, updates, keep }) = self.pending.as_deref_mut() {
            self.counts.foresee(updates.iter().map(|(hash, ..)| *hash));
            let mut start = 0;
            for (hash, weight, end) in updates.drain(..) {
                self.counts.update_hashed(&keys[std::mem::replace(&mut start, end)..end], hash, weight, *keep);
            }
            keys.clear();
        }
        &mut self.counts
    }

    /// Settles for good, as a synopsis that is merged into gets no more updates.
    pub fn finish(&mut self) -> &mut LossyCounts {
        self.settle();
        self.pending = None;
        &mut self.counts
    }

    pub fn settled(&self) -> Cow<'_, LossyCounts> {
        if self.pending.as_ref().is_none_or(|pending| pending.updates.is_empty()) {
            return Cow::Borrowed(&self.counts);
        }
        let mut copy = self.clone();
        copy.settle();
        Cow::Owned(copy.counts)
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        let bytes = |it: &Pending| size_of_val(it) + it.keys.capacity() + FORESEEN * size_of::<(Hash, Sum, usize)>();
        self.counts.heap_bytes() + self.pending.as_deref().map_or(0, bytes)
    }
}

impl Serialize for Batched {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.settled().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stores_what_counting_one_at_a_time_does() {
        let (mut batched, mut plain, keep) = (Batched::default(), LossyCounts::default(), 1500);
        for step in 0..20_000u64 {
            let key = format!("{:é<1$}", step * step % 9973, if step % 101 == 0 { 200 } else { 0 });
            let weight = Sum::from((1 + step % 3) as f64);
            batched.update(&key, weight, keep);
            plain.update(&key, weight, keep);
            if step % 997 == 0 {
                assert_eq!(serde_json::json!(batched), serde_json::json!(plain), "after {step}");
            }
        }
        assert!(batched.pending.is_some() && plain.bounds("none").2 > Sum::ZERO);
    }

    #[test]
    fn a_very_large_table_is_read_without_a_copy() {
        let mut batched = Batched::default();
        (0..100_001).for_each(|key: u32| batched.update(&key.to_string(), Sum::ONE, 1_000_000));
        assert!(matches!(batched.settled(), Cow::Borrowed(_)));
    }
}
