//! Makes partitions with a backlog take turns.
//!
//! Fetches are kept small, to bound memory, and whenever its queue has been full librdkafka starts the next one with the
//! same partition. That one would be read to its end before any other, the exchange included.

use std::collections::BTreeMap;

use weirstat_engine::Partition;

/// How far one partition may get ahead of one that waits. A change of turn wastes up to one fetch.
const LEAD_BYTES: u64 = 64 << 20;
const REVIEW_BYTES: u64 = LEAD_BYTES / 8;
/// A partition that is being served and is this near its end is keeping up.
const NEAR_END: i64 = 1000;

struct Turn {
    next: i64,
    served: u64,
    served_at_review: u64,
    resting: bool,
}

#[derive(Default)]
pub struct Turns {
    partitions: BTreeMap<Partition, Turn>,
    since_review: u64,
}

impl Turns {
    /// Partitions that were being read keep their standing.
    pub fn replace(&mut self, from: &[(Partition, i64)]) {
        let served = |partition| self.partitions.get(partition).map_or(self.most_served(), |turn| turn.served);
        let turn = |partition, next| Turn {
            next,
            served: served(partition),
            served_at_review: served(partition),
            resting: false,
        };
        self.partitions = from.iter().map(|(partition, next)| (*partition, turn(partition, *next))).collect();
    }

    fn most_served(&self) -> u64 {
        self.partitions.values().map(|turn| turn.served).max().unwrap_or(0)
    }

    /// The partitions whose turn it is, and where each has got to.
    pub fn active(&self) -> Vec<(Partition, i64)> {
        self.partitions
            .iter()
            .filter(|(_, turn)| !turn.resting)
            .map(|(partition, turn)| (*partition, turn.next))
            .collect()
    }

    pub fn delivered(&mut self, partition: Partition, next: i64, bytes: u64) {
        if let Some(turn) = self.partitions.get_mut(&partition) {
            (turn.next, turn.served) = (next, turn.served + bytes);
            self.since_review += bytes;
        }
    }

    /// How many offsets are known to be unread.
    pub fn backlog(&self, known_end: impl Fn(Partition) -> Option<i64>) -> i64 {
        self.partitions.iter().filter_map(|(partition, turn)| Some((known_end(*partition)? - turn.next).max(0))).sum()
    }

    /// Whether the active partitions have changed. `ran_dry` says that they had nothing more to give.
    pub fn review(&mut self, ran_dry: bool, known_end: impl Fn(Partition) -> Option<i64>) -> bool {
        let any_resting = self.partitions.values().any(|turn| turn.resting);
        if self.since_review < REVIEW_BYTES && !(ran_dry && any_resting) {
            return false;
        }
        self.since_review = 0;
        let most = self.most_served();
        for (partition, turn) in &mut self.partitions {
            let allowed = if turn.served > turn.served_at_review { NEAR_END } else { 0 };
            let keeps_up = ran_dry || known_end(*partition).is_none_or(|end| end - turn.next <= allowed);
            // One with nothing to read saves up no claim for later.
            turn.served = if keeps_up && !turn.resting { most } else { turn.served };
            turn.served_at_review = turn.served;
        }
        let least = self.partitions.values().map(|turn| turn.served).min().unwrap_or(0);
        let mut changed = false;
        for turn in self.partitions.values_mut() {
            let rests = !ran_dry && turn.served - least > if turn.resting { LEAD_BYTES / 2 } else { LEAD_BYTES };
            changed |= std::mem::replace(&mut turn.resting, rests) != rests;
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use weirstat_job::Topic;

    use super::*;

    /// Serves a mebibyte at a time, always from the first active partition that has any. Gives the widest gap between
    /// two that were unfinished, and the changes of turn.
    fn drain(ends: &[i64]) -> (i64, u32) {
        let partition = |index: usize| Partition { topic: Topic::Source(0), index: index as u32 };
        let (mut turns, mut read, mut widest, mut changes) = (Turns::default(), vec![0; ends.len()], 0, 0);
        turns.replace(&(0..ends.len()).map(|index| (partition(index), 0)).collect::<Vec<_>>());
        while read != ends {
            let first = turns.active().into_iter().find(|(it, next)| *next < ends[it.index as usize]);
            if let Some((it, next)) = first {
                read[it.index as usize] = next + 5000;
                turns.delivered(it, next + 5000, 1 << 20);
            }
            changes += u32::from(turns.review(first.is_none(), |it| Some(ends[it.index as usize])));
            let unfinished = || read.iter().zip(ends).filter(|(read, end)| read < end).map(|(read, _)| *read);
            widest = widest.max(unfinished().max().unwrap_or(0) - unfinished().min().unwrap_or(0));
        }
        (widest / 5000, changes)
    }

    #[test]
    fn a_fetcher_that_favours_one_partition_still_reads_all_evenly() {
        let (widest_mebibytes, changes) = drain(&[5_000_000, 5_000_000, 0, 2_000_000, 5_000_000]);
        assert!(widest_mebibytes <= 72, "{widest_mebibytes}");
        assert!(changes < 100, "{changes}");
    }

    #[test]
    fn a_lone_backlog_is_never_interrupted() {
        assert_eq!(drain(&[0, 5_000_000, 0]).1, 0);
    }
}
