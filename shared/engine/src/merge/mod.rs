//! The second stage: merges partial synopses, closes windows, and publishes and revises their results.

mod assemble;
mod gauges;
mod intervals;
mod memory;
mod publish;
mod shard;
mod state;

use std::sync::Arc;

use weirstat_job::Job;
use weirstat_record::time::{SECOND, Time};

use crate::stored::{Exchanged, Head, Unreadable, unseal};
use crate::{Outbox, Partial};
use memory::Spill;
use publish::Publisher;
pub(crate) use shard::Shard;
pub(crate) use state::PANE_BYTES;

/// The shards that one worker owns.
pub struct Merge {
    job: Arc<Job>,
    pub(crate) shards: Vec<Shard>,
    /// What the job's other shards hold. The budget is for all of them, so that any worker can take them over.
    pub(crate) bytes_elsewhere: usize,
    publisher: Publisher,
    keep: Time,
    emitted_at: Time,
    swept_at: Option<Time>,
    /// False while a search for windows to evict is known to be in vain.
    may_evict: bool,
}

impl Merge {
    pub(crate) fn new(job: &Arc<Job>, shards: Vec<Shard>, now: Time) -> Self {
        let publisher = Publisher::new(job, now);
        let (job, keep) = (Arc::clone(job), job.keep);
        Self { job, shards, bytes_elsewhere: 0, publisher, keep, emitted_at: now, swept_at: None, may_evict: true }
    }

    /// For a run with no Kafka: one shard, which stores nothing and keeps closed windows while memory allows.
    pub fn alone(job: &Arc<Job>, now: Time) -> Self {
        Self { keep: Time::MAX, ..Self::new(job, vec![Shard::new(0, job, Head::default())], now) }
    }

    /// For a merge that is [`alone`](Self::alone).
    pub fn absorb(&mut self, partials: impl IntoIterator<Item = Partial>, outbox: &mut Outbox) {
        let mut spill = Spill::new();
        partials.into_iter().for_each(|partial| self.admit(0, partial, None, &mut spill, outbox));
        self.overflow(0, spill, outbox);
    }

    /// For a merge that is [`alone`](Self::alone): windows that end by `time` may close, or with `None`, all.
    pub fn advance(&mut self, time: Option<Time>) {
        self.shards[0].watermark = time.map_or(i64::MAX, |time| self.job.windows.pane(time));
    }

    /// To make room: the older half of the open windows may close if they end by `time`, and then go at once.
    pub fn retire_older_half(&mut self, time: Time) {
        self.keep = 0;
        let (windows, shard) = (&self.job.windows, &mut self.shards[0]);
        let middle = shard.state.open.iter().nth(shard.state.open.len().saturating_sub(1) / 2);
        shard.watermark = middle.map_or(i64::MIN, |&middle| windows.panes(middle).end.min(windows.pane(time)));
    }

    /// Takes in a message from the exchange partition of the shard at `place`.
    pub(crate) fn receive(
        &mut self,
        place: usize,
        offset: i64,
        sealed: Option<&[u8]>,
        outbox: &mut Outbox,
    ) -> Result<(), Unreadable> {
        let shard = &mut self.shards[place];
        (shard.bookmark.offset, shard.changed) = (offset + 1, true);
        match unseal(sealed)? {
            Exchanged::Cells(cells) => {
                let mut spill = Spill::new();
                for cell in cells {
                    let partial = cell.restore(state::summary(&self.job))?;
                    self.admit(place, partial, Some(cell.synopsis), &mut spill, outbox);
                }
                self.overflow(place, spill, outbox);
            }
            Exchanged::Progress { partitions, marks } => shard.mark(&partitions, &marks),
            Exchanged::Gap { before, partitions } => shard.note_gap(before, &partitions),
            Exchanged::Drain => (shard.bookmark.drain_wanted, shard.emitting) = (Some(offset), Some(i64::MIN)),
        }
        Ok(())
    }

    /// Lets the job's running time pass, which brings `emit`, `keep` and `expire` about.
    pub fn tick(&mut self, now: Time, outbox: &mut Outbox) {
        // A clock that jumps, or a process that was frozen, is not running time.
        let elapsed = (now - self.publisher.now).clamp(0, 10 * SECOND);
        self.publisher.now = now;
        let is_due = |since: Time, period: Time| !(0..period).contains(&(now - since));
        let emits = self.job.emit.is_some_and(|emit| is_due(self.emitted_at, emit));
        for shard in &mut self.shards {
            shard.bookmark.uptime += elapsed;
            shard.emitting = if emits { Some(i64::MIN) } else { shard.emitting };
        }
        self.emitted_at = if emits { now } else { self.emitted_at };
        let sweep_period = (self.keep.min(self.job.expire.unwrap_or(Time::MAX)) / 8).min(10 * SECOND);
        if self.swept_at.is_none_or(|at| is_due(at, sweep_period)) || (self.may_evict && self.is_crowded()) {
            self.swept_at = Some(now);
            self.evict(outbox);
        }
    }

    pub fn has_output(&self) -> bool {
        self.shards.iter().any(Shard::has_output)
    }

    /// Publishes what is due, by window and then group, until that is done or the outbox or a journal is full.
    pub fn publish(&mut self, outbox: &mut Outbox) {
        for place in 0..self.shards.len() {
            while !outbox.is_full() && !self.shards[place].is_journal_full() {
                let has_room = self.has_room();
                if !self.publisher.step(&mut self.shards[place], has_room, outbox) {
                    break;
                }
                self.may_evict = true;
            }
        }
        if self.may_evict && (self.is_crowded() || self.keep == 0) {
            self.evict(outbox);
        }
    }
}
