//! `shed`: reads only a sample of the input while the job is too far behind.

use std::collections::BTreeSet;

use weirstat_record::time::{SECOND, Time, has_passed};

/// Past this, reading is all of the cost, and a smaller sample would gain nothing.
const MAX_THINNING: u32 = 64;

pub struct Shedder {
    /// One record in this many is kept. It is a power of two.
    pub thinning: u32,
    /// The most that it has been since the last commit, and between the two before.
    most: [u32; 2],
    /// The panes that records may have been shed from since the last commit.
    pub panes: BTreeSet<i64>,
    reviewed: (Time, Time),
}

impl Shedder {
    pub fn new(now: Time) -> Self {
        Self { thinning: 1, most: [1; 2], panes: BTreeSet::new(), reviewed: (now, 0) }
    }

    /// A record's luck is its own, whatever rhythm its producer has.
    #[inline]
    pub fn keeps(&self, source: usize, partition: u32, offset: i64) -> bool {
        let place = (source as u64) << 32 | u64::from(partition);
        self.thinning == 1
            || xxhash_rust::xxh3::xxh3_64_with_seed(&offset.to_le_bytes(), place) & u64::from(self.thinning - 1) == 0
    }

    /// `waited` is how long the oldest unread record has, and `helps` whether folding takes enough of the time for a
    /// smaller sample to be worth its error.
    pub fn review(&mut self, waited: Time, limit: Time, helps: bool, now: Time) {
        let (at, waited_before) = self.reviewed;
        if has_passed(SECOND, at, now) {
            if waited > limit && waited > waited_before - SECOND / 4 && (helps || self.thinning == 1) {
                self.thinning = (2 * self.thinning).min(MAX_THINNING);
            } else if waited < limit / 2 {
                self.thinning = (self.thinning / 2).max(1);
            }
            (self.most[0], self.reviewed) = (self.most[0].max(self.thinning), (now, waited));
        }
    }

    /// What the panes of this commit must be told. Those of the commit after shedding ends are told too, as the last
    /// records that were shed may have been their first.
    pub fn commit(&mut self) -> Option<(Vec<i64>, u32)> {
        let (panes, factor) = (std::mem::take(&mut self.panes), self.most[0].max(self.most[1]));
        self.most = [self.thinning, self.most[0]];
        (factor > 1 && !panes.is_empty()).then(|| (panes.into_iter().collect(), factor))
    }
}
