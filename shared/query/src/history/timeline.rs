//! Which windows a question gets, and which buckets make them up.
//!
//! A window's edges must be edges of buckets that every partition still has. So where the finer levels are gone, a
//! window is widened to a coarse bucket.

use std::ops::Range;

use weirstat_engine::history::Coverage;
use weirstat_job::Level;
use weirstat_record::time::{DAY, Time, VALID};

use crate::question::Period;

pub struct Timeline<'a> {
    levels: &'a [Level],
    /// By level, the first bucket that every partition has.
    first: Vec<i64>,
    range: Range<Time>,
    /// In buckets of the finest level, so that days are the job's own: where steps count from, and their length.
    steps: Option<(i64, i64)>,
}

impl<'a> Timeline<'a> {
    pub fn new<'c>(levels: &'a [Level], all: impl Iterator<Item = &'c Coverage> + Clone, period: Period) -> Self {
        let first = |level| all.clone().filter_map(|it| it.first.get(level).copied()).max().unwrap_or(i64::MIN);
        let (finest, coarsest) = (&levels[0].buckets, &levels[levels.len() - 1].buckets);
        let steps = period.step.map(|step| {
            let length = finest.step().unwrap_or(DAY);
            (period.from.map_or(0, |from| finest.pane(from)), (step + length - 1) / length)
        });
        let mut timeline = Self { levels, first: (0..levels.len()).map(first).collect(), range: VALID, steps };
        let oldest = timeline.first[levels.len() - 1].clamp(coarsest.pane(VALID.start), coarsest.pane(VALID.end));
        let start = timeline.grain(period.from.unwrap_or(VALID.start)).start.max(coarsest.times(oldest).start);
        timeline.range = start..timeline.grain(period.to.unwrap_or(VALID.end) - 1).end;
        timeline
    }

    /// The finest level that every partition has at this time.
    fn finest_at(&self, time: Time) -> usize {
        let is_kept = |(level, first): (&Level, &i64)| level.buckets.pane(time) >= *first;
        self.levels.iter().zip(&self.first).position(is_kept).unwrap_or(self.levels.len() - 1)
    }

    /// The shortest span around this time that can be answered for.
    fn grain(&self, time: Time) -> Range<Time> {
        let buckets = &self.levels[self.finest_at(time)].buckets;
        buckets.times(buckets.pane(time))
    }

    /// The window that a time is in, if any.
    fn window(&self, time: Time) -> Option<Range<Time>> {
        self.range.contains(&time).then(|| {
            let Some((origin, length)) = self.steps else { return self.range.clone() };
            let finest = &self.levels[0].buckets;
            // A bucket that several steps meet goes to the last of them.
            let step = (finest.pane(self.grain(time).end - 1) - origin).div_euclid(length);
            let edge = |step: i64| self.grain(finest.times(origin + step * length).start).start;
            edge(step).max(self.range.start)..edge(step + 1).min(self.range.end)
        })
    }

    /// The window that a partition's bucket counts in. It has none if it is not whole, or if a coarser one will do.
    pub fn window_of(&self, level: usize, bucket: i64, coverage: &Coverage) -> Option<Range<Time>> {
        let start = self.levels.get(level)?.buckets.times(bucket).start;
        let window = self.window(start)?;
        let will_do = |level: usize| {
            let buckets = &self.levels[level].buckets;
            let bucket = buckets.pane(start);
            let is_whole = Some(&bucket) >= coverage.first.get(level)
                && (level == 0 || Some(&bucket) < coverage.unfinished.get(level));
            let times = buckets.times(bucket);
            is_whole && window.start <= times.start && times.end <= window.end
        };
        (will_do(level) && !(level + 1..self.levels.len()).any(will_do)).then_some(window)
    }

    /// As closely as can be told, when the events of a stored bucket were. `None` if finer ones tell it better.
    pub fn span_of(&self, level: usize, bucket: i64) -> Option<Range<Time>> {
        let start = self.levels.get(level)?.buckets.times(bucket).start;
        (level <= self.finest_at(start)).then(|| self.grain(start))
    }
}
