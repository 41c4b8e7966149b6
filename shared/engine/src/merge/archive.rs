//! A shard's side of `history`: gathers every partial into a bucket of each level, writes those, and deletes old ones.
//!
//! What memory cannot hold is written and forgotten, and later events go into a new piece. So history lacks nothing,
//! whatever became of a partial among the windows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weirstat_job::Job;
use weirstat_record::time::{SECOND, Time};
use weirstat_service::Map;

use super::publish::follows_gap;
use super::shard::{Recording, Shard, recording};
use super::state::{PANE_BYTES, summary};
use crate::cell::{Cell, Group};
use crate::stored::history::{Archive as Message, Coverage, Deed, Piece, Slot};
use crate::stored::{Op, StoredCell, Unreadable};
use crate::{Outbox, Partial};

/// How often the buckets that are still filling are written.
pub const WRITE_OPEN_EVERY: Time = 10 * SECOND;
/// For how long a bucket that has ended takes late events into the pieces that it has.
const LINGER: Time = 600 * SECOND;
const BUCKET_BYTES: usize = 200;
const PIECES_AT_ONCE: usize = 8;

#[derive(Default)]
struct Bucket {
    slots: u32,
    pieces: Map<Group, (u32, Cell)>,
    changed: BTreeSet<Group>,
    touched: Time,
}

pub struct Archive {
    job: Arc<Job>,
    /// Every bucket that has slots, by level and number, and those of them that hold pieces.
    buckets: BTreeMap<(usize, i64), Bucket>,
    held: BTreeSet<(usize, i64)>,
    /// The grain's panes of the two newest events. Ages count from the second, so that one stray time deletes nothing.
    latest: [i64; 2],
    coverage: Coverage,
    piece_bytes: usize,
    /// Whether readers have been told of every change.
    is_announced: bool,
    /// Whether a round of writing is under way, and if so, whether it takes in the finest buckets that have not ended.
    pub round: Option<bool>,
}

impl Archive {
    pub fn new(job: &Arc<Job>) -> Self {
        let none = vec![i64::MIN; job.history.len()];
        let (buckets, held, coverage) = (
            BTreeMap::new(),
            BTreeSet::new(),
            Coverage { first: none.clone(), unfinished: none, meaning: job.meaning.clone() },
        );
        Self {
            job: Arc::clone(job),
            buckets,
            held,
            latest: [i64::MIN; 2],
            coverage,
            piece_bytes: 0,
            is_announced: false,
            round: None,
        }
    }

    pub fn bytes(&self) -> usize {
        self.piece_bytes + self.held.len() * PANE_BYTES + self.buckets.len() * BUCKET_BYTES
    }

    pub fn add(&mut self, Partial { pane, group, cell }: &Partial, at: Time) {
        for _ in 0..cell.events.min(2) {
            self.latest = [self.latest[0].max(*pane), self.latest[1].max(self.latest[0].min(*pane))];
        }
        let summary = summary(&self.job);
        for (level, shape) in self.job.history.iter().enumerate() {
            let number = shape.buckets.pane_over(&self.job.grain, *pane);
            if number >= self.coverage.first[level] {
                let bucket = self.buckets.entry((level, number)).or_default();
                let (_, piece) = bucket.pieces.entry(group.clone()).or_insert_with(|| {
                    let empty = Cell::new(summary.empty());
                    (bucket.slots, self.piece_bytes) =
                        (bucket.slots + 1, self.piece_bytes + empty.bytes(group, summary));
                    (bucket.slots - 1, empty)
                });
                self.piece_bytes -= piece.bytes(group, summary);
                piece.merge(cell, summary);
                self.piece_bytes += piece.bytes(group, summary);
                bucket.changed.insert(group.clone());
                bucket.touched = at;
                self.held.insert((level, number));
            }
        }
    }

    pub fn apply(&mut self, deed: Deed<'_>) -> Result<(), Unreadable> {
        let job = Arc::clone(&self.job);
        match deed {
            Deed::Add { cell, at } => self.add(&cell.restore(summary(&job))?, at),
            Deed::Written { level, bucket, count } => {
                let changed = &mut self.buckets.entry((level, bucket)).or_default().changed;
                (0..count.min(changed.len())).for_each(|_| drop(changed.pop_first()));
            }
            Deed::Release { level, bucket } => {
                let Bucket { pieces, changed, .. } = self.buckets.entry((level, bucket)).or_default();
                let freed =
                    std::mem::take(pieces).into_iter().map(|(group, (_, cell))| cell.bytes(&group, summary(&job)));
                self.piece_bytes -= freed.sum::<usize>();
                changed.clear();
                self.held.remove(&(level, bucket));
            }
            Deed::Cover(coverage) => self.coverage = coverage,
            Deed::Emptied { level, bucket, count } => {
                let slots = &mut self.buckets.entry((level, bucket)).or_default().slots;
                *slots = slots.saturating_sub(count);
                if *slots == 0 {
                    self.buckets.remove(&(level, bucket));
                }
            }
            Deed::Latest(latest) => self.latest = latest,
            Deed::Bucket { level, bucket, slots, at } => {
                drop(self.buckets.insert((level, bucket), Bucket { slots, touched: at, ..Bucket::default() }))
            }
            Deed::Piece { level, slot, is_changed, cell } => {
                let Partial { pane, group, cell } = cell.restore(summary(&job))?;
                let bucket = self.buckets.entry((level, pane)).or_default();
                self.piece_bytes += cell.bytes(&group, summary(&job));
                bucket.changed.extend(is_changed.then(|| group.clone()));
                bucket.pieces.insert(group, (slot, cell));
                self.held.insert((level, pane));
            }
        }
        Ok(())
    }

    pub fn snapshot(&self) -> impl Iterator<Item = Recording<'_>> {
        let buckets = self.buckets.iter().flat_map(move |(&(level, number), bucket)| {
            let pieces = bucket.pieces.iter().map(move |(group, (slot, cell))| -> Recording<'_> {
                Box::new(move |journal| {
                    let saved = summary(&self.job).save(&cell.synopsis);
                    let (cell, is_changed) =
                        (StoredCell::new(number, group, cell, &saved), bucket.changed.contains(group));
                    journal.record(&Op::History(Deed::Piece { level, slot: *slot, is_changed, cell }));
                })
            });
            [recording(Op::History(Deed::Bucket { level, bucket: number, slots: bucket.slots, at: bucket.touched }))]
                .into_iter()
                .chain(pieces)
        });
        [Deed::Latest(self.latest), Deed::Cover(self.coverage.clone())]
            .map(Op::History)
            .map(recording)
            .into_iter()
            .chain(buckets)
    }

    /// What is to be kept once every input has passed this pane of the grain.
    fn coverage_at(&self, passed: i64) -> Coverage {
        let (job, mut coverage, pane) = (&self.job, self.coverage.clone(), passed.min(self.latest[1]));
        for (index, level) in job.history.iter().enumerate().filter(|_| pane > i64::MIN) {
            let (now, coarser) = (job.grain.times(pane).start, job.history.get(index + 1).unwrap_or(level));
            let oldest = coarser.buckets.times(coarser.buckets.pane(now - level.keep)).start;
            coverage.first[index] = coverage.first[index].max(level.buckets.pane(oldest));
            coverage.unfinished[index] = coverage.unfinished[index].max(level.buckets.pane(now));
        }
        coverage
    }

    fn has_ended(&self, (level, number): (usize, i64), passed: i64) -> bool {
        self.job.history[level].buckets.pane_over(&self.job.grain, passed) > number
    }
}

impl Shard {
    fn archive(&self) -> &Archive {
        self.archive.as_ref().expect("the job has history")
    }

    /// Goes on with a round of writing until it is done or the outbox is full. `room` is what its pieces may take.
    pub fn write_history(&mut self, room: usize, outbox: &mut Outbox) {
        let Some(archive) = self.archive.as_ref().filter(|archive| archive.round.is_some()) else { return };
        let (with_open, coverage) = (archive.round == Some(true), archive.coverage_at(self.passed));
        if coverage != archive.coverage {
            self.note(Deed::Cover(coverage.clone()));
        }
        // Coarse buckets go last when memory is short, as they take in the most.
        for place @ (level, bucket) in self.archive().held.clone() {
            let (archive, is_kept) = (self.archive(), bucket >= coverage.first[level]);
            let (has_ended, must_go) =
                (archive.has_ended(place, self.passed), archive.piece_bytes > room / 2 && self.is_relieving);
            let may_go = has_ended && self.bookmark.uptime - archive.buckets[&place].touched >= LINGER;
            let is_needed = if level == 0 { with_open || has_ended } else { bucket < coverage.unfinished[level] };
            if is_kept && (is_needed || must_go || may_go) && !self.write_bucket(place, outbox) {
                return;
            }
            if !is_kept || must_go || may_go {
                self.note(Deed::Release { level, bucket });
            }
        }
        self.announce(outbox);
        for (level, &first) in coverage.first.iter().enumerate() {
            while let Some((&(_, bucket), old)) = self.archive().buckets.range((level, i64::MIN)..(level, first)).next()
            {
                if outbox.is_full() {
                    return;
                }
                let numbers = old.slots.saturating_sub(1000)..old.slots;
                numbers
                    .clone()
                    .for_each(|number| Message::Emptied(Slot { level, bucket, number }).send(self.index, outbox));
                self.note(Deed::Emptied { level, bucket, count: numbers.len() as u32 });
            }
        }
        self.announce(outbox);
        self.is_relieving = false;
        self.archive.iter_mut().for_each(|archive| archive.round = None);
    }

    pub fn history_is_crowded(&self, room: usize) -> bool {
        self.archive.as_ref().is_some_and(|archive| archive.piece_bytes > room)
    }

    /// False if the outbox filled first.
    fn write_bucket(&mut self, place @ (level, bucket): (usize, i64), outbox: &mut Outbox) -> bool {
        let job = Arc::clone(&self.state.job);
        let after_gap = follows_gap(&self.bookmark, Some(job.history[level].buckets.times(bucket).start));
        while let held = &self.archive().buckets[&place]
            && !held.changed.is_empty()
        {
            if outbox.is_full() {
                return false;
            }
            for group in held.changed.iter().take(PIECES_AT_ONCE) {
                let (number, cell) = &held.pieces[group];
                let saved = summary(&job).save(&cell.synopsis);
                let piece = Piece(StoredCell { cut: after_gap, ..StoredCell::new(bucket, group, cell, &saved) });
                Message::Piece(Slot { level, bucket, number: *number }, piece).send(self.index, outbox);
            }
            self.note(Deed::Written { level, bucket, count: PIECES_AT_ONCE });
        }
        true
    }

    fn note(&mut self, deed: Deed<'_>) {
        let is_seen = !matches!(deed, Deed::Release { .. });
        self.archive.iter_mut().for_each(|archive| archive.is_announced &= !is_seen);
        self.spoke |= is_seen;
        self.perform(Op::History(deed));
    }

    fn announce(&mut self, outbox: &mut Outbox) {
        if let Some(archive) =
            self.archive.as_mut().filter(|archive| !archive.is_announced && archive.latest[0] > i64::MIN)
        {
            Message::Coverage(archive.coverage.clone()).send(self.index, outbox);
            (archive.is_announced, self.spoke) = (true, true);
        }
    }
}
