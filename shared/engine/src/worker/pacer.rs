use std::collections::BTreeMap;

use weirstat_service::Map;
use xxhash_rust::xxh3::xxh3_64;

use crate::cell::Group;

/// Smaller synopses are too many to keep track of.
const LARGE: usize = 4096;

/// Decides when partitions that run ahead must wait for the slowest.
///
/// What a fold sends for panes beyond the slowest partition's stays in memory until that one catches up. While it is
/// little, skew costs nothing and nothing waits.
#[derive(Default)]
pub struct Pacer {
    /// Bytes sent for each such pane.
    ahead: BTreeMap<i64, usize>,
    /// Of those, the bytes of each large synopsis, by the hash of its group.
    large: BTreeMap<i64, Map<u64, usize>>,
    holding: bool,
}

impl Pacer {
    pub fn sent(&mut self, pane: i64, bytes: usize) {
        *self.ahead.entry(pane).or_default() += bytes;
    }

    /// However many partials a synopsis is merged from, it stops growing at about `full` bytes.
    pub fn sent_partial(&mut self, pane: i64, group: &Group, bytes: usize, full: usize) {
        if bytes < LARGE {
            return self.sent(pane, bytes);
        }
        let held = self.large.entry(pane).or_default().entry(xxh3_64(group.bytes())).or_default();
        let growth = bytes.min(full.max(bytes).saturating_sub(*held));
        *held += growth;
        self.sent(pane, growth);
    }

    pub fn must_hold(&mut self, slowest: i64, allowance: usize) -> bool {
        self.ahead = self.ahead.split_off(&slowest.saturating_add(1));
        self.large = self.large.split_off(&slowest.saturating_add(1));
        let limit = if self.holding { allowance / 2 } else { allowance };
        self.holding = self.ahead.values().sum::<usize>() > limit;
        self.holding
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_synopsis_counts_once_however_often_it_is_sent() {
        let mut pacer = Pacer::default();
        (0..100).for_each(|_| pacer.sent_partial(7, &Group::new(b"a"), 30_000, 65_000));
        assert!(!pacer.must_hold(0, 65_000));
        pacer.sent_partial(7, &Group::new(b"b"), 30_000, 65_000);
        assert!(pacer.must_hold(0, 65_000));
        assert!(!pacer.must_hold(7, 65_000));
    }
}
