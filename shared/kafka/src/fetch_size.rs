//! Sizes fetches by what they unpack to.
//!
//! librdkafka unpacks a whole fetch at once, and limits only its packed size. Topics compress from not at all to several
//! thousandfold, so fetches begin small and follow the most that has waited in the queue.

use std::collections::BTreeSet;

use weirstat_job::Topic;

/// A broker sends one producer batch even if that is larger.
const SMALLEST: usize = 2 << 10;
const MOST_GROWTH: usize = 8;
/// What may wait in the queue, of which up to 4 MiB are there before a fetch is asked for.
const AIM_BYTES: usize = 16 << 20;
/// How often the queue is looked at before fetches may grow.
const LOOKS: u32 = 8;
/// Each time so much has been read, a quarter of the peak is forgotten.
const FADE_BYTES: usize = 8 * AIM_BYTES;
/// What the client keeps for each message besides its bytes.
pub const MESSAGE_OVERHEAD: usize = 300;

pub struct FetchSize {
    pub bytes: usize,
    most: usize,
    known: BTreeSet<Topic>,
    seen: Seen,
}

/// Of fetches of the present size.
#[derive(Default)]
struct Seen {
    looks: u32,
    taken: usize,
    /// The most bytes that the queue held.
    peak: usize,
}

impl FetchSize {
    pub fn new(most: usize) -> Self {
        Self { bytes: SMALLEST, most: most.max(SMALLEST), known: BTreeSet::new(), seen: Seen::default() }
    }

    /// One topic says nothing of how another compresses.
    pub fn meet(&mut self, topic: Topic) {
        if self.known.insert(topic) {
            (self.bytes, self.seen) = (SMALLEST, Seen::default());
        }
    }

    /// Whether the size has changed, in which case the queue is to be emptied. Unless `were_full`, the broker had too
    /// little to show what a fetch of this size holds.
    pub fn review(&mut self, taken: usize, waiting: usize, were_full: impl Fn() -> bool) -> bool {
        let (looks, peak) = (self.seen.looks + 1, self.seen.peak.max(taken + waiting));
        self.seen = Seen { looks, taken: self.seen.taken + taken, peak };
        // More than one fetch must have been seen, as the end of a partition or of a segment cuts one short.
        let has_room = looks >= LOOKS && self.seen.taken > peak && peak < AIM_BYTES / 2 && self.bytes < self.most;
        if peak > AIM_BYTES / 2 * 3 || (has_room && were_full()) {
            let fitting = self.bytes.saturating_mul(AIM_BYTES) / peak.max(AIM_BYTES / MOST_GROWTH);
            let before = std::mem::replace(&mut self.bytes, fitting.clamp(SMALLEST, self.most));
            self.seen = Seen::default();
            return self.bytes != before;
        }
        if self.seen.taken >= FADE_BYTES {
            self.seen = Seen { peak: peak / 4 * 3, ..Seen::default() };
        } else if has_room {
            self.seen = Seen { peak, ..Seen::default() };
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes a fetch, a mebibyte at a time, unless the size changes first.
    fn take(size: &mut FetchSize, unpacked: usize, were_full: bool) -> bool {
        let mut lefts = (1..=unpacked).rev().step_by(1 << 20);
        lefts.any(|left| size.review(left.min(1 << 20), left.saturating_sub(1 << 20), || were_full))
    }

    /// Takes a hundred fetches. Gives the largest unpacked, and the changes of size.
    fn read(size: &mut FetchSize, compression: usize, were_full: bool) -> (usize, usize) {
        let (mut largest, mut changes) = (0, 0);
        for _ in 0..100 {
            let unpacked = size.bytes * compression;
            largest = largest.max(unpacked);
            changes += usize::from(take(size, unpacked, were_full));
        }
        (largest, changes)
    }

    #[test]
    fn fetches_soon_settle_at_a_large_size_that_fits() {
        for compression in [1, 5, 20, 200, 1400, 8000] {
            let mut size = FetchSize::new(400_000);
            let (largest, changes) = read(&mut size, compression, true);
            assert!(size.bytes == 400_000 || largest >= AIM_BYTES / 2, "{compression}: {}", size.bytes);
            assert!(largest <= AIM_BYTES && changes <= 3, "{compression}: {largest} bytes, {changes} changes");
        }
    }

    #[test]
    fn short_fetches_among_full_ones_do_not_make_them_grow() {
        let mut size = FetchSize::new(400_000);
        read(&mut size, 1400, true);
        let settled = size.bytes;
        for fetch in 0..1000 {
            let unpacked = if fetch % 7 < 5 { settled * 1400 } else { 3 << 20 };
            assert!(!take(&mut size, unpacked, true), "fetch {fetch}");
        }
    }

    #[test]
    fn fetches_grow_again_once_records_compress_less() {
        let mut size = FetchSize::new(400_000);
        read(&mut size, 500, true);
        (0..40).for_each(|_| _ = read(&mut size, 5, true));
        assert_eq!(size.bytes, 400_000);
    }

    #[test]
    fn what_was_learnt_gives_way_to_denser_records_and_new_topics() {
        let mut size = FetchSize::new(400_000);
        size.meet(Topic::State);
        assert_eq!(read(&mut size, 5, false).1, 0);
        read(&mut size, 5, true);
        assert_eq!((read(&mut size, 500, false).1, size.bytes), (1, AIM_BYTES / 500));
        size.meet(Topic::State);
        assert_eq!(size.bytes, AIM_BYTES / 500);
        size.meet(Topic::Source(0));
        assert_eq!(size.bytes, SMALLEST);
    }
}
