//! The second stage: merges partial synopses, closes windows, and publishes and revises their results.

mod archive;
mod assemble;
mod gauges;
mod intervals;
mod memory;
mod ordering;
mod parts;
mod publish;
mod shard;
mod state;

use std::sync::Arc;

use weirstat_job::Job;
use weirstat_record::time::{SECOND, Time, has_passed};
use weirstat_service::FORESEEN;

use crate::order::Voice;
use crate::stored::{Exchanged, Head, Op, Unreadable, unseal};
use crate::{Medium, Outbox, Partial, Place};
use memory::TurnedAway;
use publish::Publisher;
pub(crate) use publish::follows_gap;
pub(crate) use shard::{Recording, Shard, recording};
pub(crate) use state::PANE_BYTES;

/// The shards that one worker owns.
pub struct Merge {
    job: Arc<Job>,
    pub(crate) shards: Vec<Shard>,
    /// What the job's other shards hold. The budget is for all of them, so that any worker can take them over.
    pub(crate) bytes_elsewhere: usize,
    shard_count: usize,
    medium: Medium,
    publisher: Publisher,
    voice: Voice,
    /// On files: the records before this place may take their turns. Once the input has ended, all may.
    released: Place,
    has_ended: bool,
    archived_at: Time,
    keep: Time,
    emitted_at: Time,
    swept_at: Option<Time>,
    /// False while a search for windows to evict is known to be in vain.
    may_evict: bool,
}

impl Merge {
    pub(crate) fn new(job: &Arc<Job>, shards: Vec<Shard>, shard_count: u32, medium: Medium, now: Time) -> Self {
        let (publisher, voice) = (Publisher::new(job, now), Voice::new(job, medium));
        let (job, keep) = (Arc::clone(job), job.keep);
        Self {
            job,
            shards,
            bytes_elsewhere: 0,
            shard_count: shard_count.max(1) as usize,
            medium,
            publisher,
            voice,
            released: Place::first_at(Time::MIN + 1),
            has_ended: false,
            archived_at: now,
            keep,
            emitted_at: now,
            swept_at: None,
            may_evict: true,
        }
    }

    /// For a run with no Kafka: one shard, which stores nothing and keeps closed windows while memory allows.
    pub fn alone(job: &Arc<Job>, medium: Medium, now: Time) -> Self {
        Self { keep: Time::MAX, ..Self::new(job, vec![Shard::new(0, job, Head::default())], 1, medium, now) }
    }

    /// For when only the values of its results are read.
    pub fn omit_keys(&mut self) {
        self.publisher.writer.is_keyed = false;
    }

    /// For a merge that is [`alone`](Self::alone).
    pub fn absorb(&mut self, partials: impl IntoIterator<Item = Partial>, outbox: &mut Outbox) {
        let mut turned_away = TurnedAway::new();
        let mut partials = Vec::from_iter(partials).into_iter();
        while let Some(mut partial) = partials.next() {
            if partials.len().is_multiple_of(FORESEEN) {
                let next = partials.as_slice().iter().inspect(|next| next.cell.synopsis.prefetch());
                self.shards[0].state.foresee(next.map(|next| (next.pane, next.group.bytes())));
            }
            self.shards[0].archive_and_place(&mut partial, None);
            self.admit(0, partial, None, &mut turned_away, outbox);
        }
        self.overflow(0, turned_away, outbox);
    }

    /// For a merge that is [`alone`](Self::alone): windows that end by `time` may close, or with `None`, all.
    pub fn advance(&mut self, time: Option<Time>) {
        self.shards[0].pass(time.map_or(i64::MAX, |time| self.job.grain.pane(time)));
        if time.is_none() {
            self.has_ended = true;
            self.begin_history(true);
        }
    }

    /// To make room: the older half of the open windows may close if they end by `time`, and then go at once.
    pub fn retire_older_half(&mut self, time: Time) {
        self.keep = 0;
        let (windows, shard) = (&self.job.windows, &mut self.shards[0]);
        let middle = shard.state.open.iter().nth(shard.state.open.len().saturating_sub(1) / 2);
        shard.watermark = middle.map_or(i64::MIN, |&middle| windows.panes(middle).end.min(windows.pane(time)));
    }

    /// Takes in a message from the exchange partition of the shard at `place`.
    pub fn receive(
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
                let mut turned_away = TurnedAway::new();
                for (at, cell) in cells.iter().enumerate() {
                    if at.is_multiple_of(FORESEEN) {
                        self.shards[place].state.foresee(cells[at..].iter().map(|next| (next.pane, next.group)));
                    }
                    let mut partial = cell.restore(state::summary(&self.job))?;
                    self.shards[place].archive_and_place(&mut partial, Some(cell.synopsis));
                    self.admit(place, partial, Some(cell.synopsis), &mut turned_away, outbox);
                }
                self.overflow(place, turned_away, outbox);
            }
            Exchanged::Progress { partitions, marks } => shard.mark(&partitions, &marks),
            Exchanged::Gap { before, partitions } => shard.note_gap(before, &partitions),
            Exchanged::Drain => (shard.bookmark.drain_wanted, shard.emitting) = (Some(offset), Some(i64::MIN)),
            Exchanged::Revised(revised) => {
                let mut turned_away = TurnedAway::new();
                revised
                    .into_iter()
                    .try_for_each(|revised| self.take_revised(place, revised, &mut turned_away, outbox))?;
                self.overflow(place, turned_away, outbox);
            }
            Exchanged::Thinned { panes, factor } => {
                for pane in panes {
                    let is_thinner = shard.state.thinned.get(&pane).is_none_or(|known| *known < factor);
                    shard.perform_if(is_thinner, |_| Op::Thin { pane, factor });
                }
            }
            ordered @ (Exchanged::Records(_) | Exchanged::Reached { .. }) => {
                let sequencer = shard.sequencer.as_mut().ok_or(Unreadable::Damaged("it is another kind of job's"))?;
                sequencer.receive(ordered, shard.bookmark.uptime)?;
                self.reckon(place);
            }
        }
        Ok(())
    }

    /// Lets the job's running time pass, which brings `emit`, `keep` and `expire` about.
    pub fn tick(&mut self, now: Time, outbox: &mut Outbox) {
        // A clock that jumps, or a process that was frozen, is not running time.
        let elapsed = (now - self.publisher.writer.now).clamp(0, 10 * SECOND);
        self.publisher.writer.now = now;
        let is_due = |since: Time, period: Time| has_passed(period, since, now);
        let emits =
            self.job.emit.filter(|_| self.job.emits_results()).is_some_and(|emit| is_due(self.emitted_at, emit));
        for shard in &mut self.shards {
            shard.bookmark.uptime += elapsed;
            shard.emitting = if emits { Some(i64::MIN) } else { shard.emitting };
        }
        self.emitted_at = if emits { now } else { self.emitted_at };
        if self.job.conduct.is_some() {
            return (0..self.shards.len()).for_each(|place| self.reckon(place));
        }
        if emits || is_due(self.archived_at, archive::WRITE_OPEN_EVERY) {
            self.archived_at = now;
            self.begin_history(true);
        }
        let sweep_period = (self.keep.min(self.job.expire.unwrap_or(Time::MAX)) / 8).min(10 * SECOND);
        if self.swept_at.is_none_or(|at| is_due(at, sweep_period)) || (self.may_evict && self.is_crowded()) {
            self.swept_at = Some(now);
            self.evict(outbox);
        }
    }

    pub fn has_output(&self) -> bool {
        let room = self.history_room();
        self.shards
            .iter()
            .enumerate()
            .any(|(place, shard)| shard.has_output() || shard.history_is_crowded(room) || self.can_flow(place))
    }

    fn history_room(&self) -> usize {
        self.job.memory.state() / 4 / self.shard_count
    }

    fn begin_history(&mut self, with_open: bool) {
        for archive in self.shards.iter_mut().filter_map(|shard| shard.archive.as_mut()) {
            archive.round = archive.round.max(Some(with_open));
        }
    }

    /// Publishes what is due, by window and then group, until that is done or the outbox or a journal is full.
    pub fn publish(&mut self, outbox: &mut Outbox) {
        for place in 0..self.shards.len() {
            let is_done = if self.job.conduct.is_some() {
                self.let_flow(place, outbox)
            } else {
                self.publish_windows(place, outbox)
            };
            let shard = &mut self.shards[place];
            if is_done && shard.is_draining() {
                (shard.bookmark.drained, shard.spoke) = (shard.bookmark.drain_wanted, true);
            }
        }
        if self.job.conduct.is_none() && self.may_evict && (self.is_crowded() || self.keep == 0) {
            self.evict(outbox);
        }
    }

    /// False if there is more. History goes with the results, so that a question finds what they say.
    fn publish_windows(&mut self, place: usize, outbox: &mut Outbox) -> bool {
        let (mut has_published, room) = (false, self.history_room());
        loop {
            let has_room = self.has_room();
            let shard = &mut self.shards[place];
            let is_full = outbox.is_full() || shard.is_journal_full();
            if !is_full && self.publisher.step(shard, has_room, outbox) {
                (self.may_evict, has_published) = (true, true);
                continue;
            }
            shard.is_relieving |= shard.history_is_crowded(room);
            let round = (has_published || shard.is_relieving || shard.is_draining()).then_some(shard.is_draining());
            shard.archive.iter_mut().for_each(|archive| archive.round = archive.round.max(round));
            shard.write_history(room, outbox);
            return !is_full && shard.archive.as_ref().is_none_or(|archive| archive.round.is_none());
        }
    }
}
