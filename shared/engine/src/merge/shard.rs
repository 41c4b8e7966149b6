//! The groups of one exchange partition: their state, and the journal of its changes.

use std::sync::Arc;

use serde_bytes::Bytes;
use weirstat_job::Job;
use weirstat_record::time::Time;

use super::archive::Archive;
use super::state::{State, summary};
use crate::Partial;
use crate::order::Sequencer;
use crate::stored::history::Deed;
use crate::stored::{Bookmark, Head, Journal, Mark, Op, StoredCell, Unreadable};

/// Records a little of a snapshot.
pub type Recording<'a> = Box<dyn FnOnce(&mut Journal) + 'a>;

pub fn recording(op: Op<'_>) -> Recording<'_> {
    Box::new(move |journal| journal.record(&op))
}

pub struct Shard {
    pub index: u32,
    pub state: State,
    pub archive: Option<Archive>,
    /// In a job that needs order, this has all the state.
    pub sequencer: Option<Sequencer>,
    /// A file run keeps none.
    pub journal: Option<Journal>,
    pub bookmark: Bookmark,
    /// As last committed.
    pub head: Head,
    /// Every input partition has passed the panes before these: of the job's grain, and of its windows.
    pub passed: i64,
    pub watermark: i64,
    /// Whether it is making room, which once begun goes on well past the limit.
    pub is_relieving: bool,
    /// While open windows are being published, the next to look at.
    pub emitting: Option<i64>,
    /// Whether it has changed since its last commit, and whether others will see that, so that it must be in the next.
    pub changed: bool,
    pub spoke: bool,
}

impl Shard {
    pub fn new(index: u32, job: &Arc<Job>, head: Head) -> Self {
        let (bookmark, passed) = (head.bookmark.clone(), slowest(&head.bookmark));
        let mut shard = Self {
            index,
            state: State::new(Arc::clone(job)),
            archive: (!job.history.is_empty()).then(|| Archive::new(job)),
            sequencer: job.conduct.is_some().then(|| Sequencer::new(job)),
            journal: None,
            emitting: (bookmark.drain_wanted > bookmark.drained).then_some(i64::MIN),
            bookmark,
            head,
            passed,
            watermark: i64::MIN,
            is_relieving: false,
            changed: false,
            spoke: false,
        };
        shard.pass(passed);
        shard
    }

    pub fn record(&mut self, op: &Op<'_>) {
        self.changed = true;
        if let Some(journal) = &mut self.journal {
            journal.record(op);
        }
    }

    pub fn perform(&mut self, op: Op<'_>) {
        self.record(&op);
        self.apply(op).expect("only decoding a synopsis can fail");
    }

    /// `op` is given the job's running time.
    pub fn perform_if<'a>(&mut self, is_wanted: bool, op: impl FnOnce(Time) -> Op<'a>) {
        if is_wanted {
            self.perform(op(self.bookmark.uptime));
        }
    }

    pub fn apply(&mut self, op: Op<'_>) -> Result<(), Unreadable> {
        match (op, &mut self.archive, &mut self.sequencer) {
            (Op::History(deed), Some(archive), _) => archive.apply(deed),
            (Op::Order(act), _, Some(sequencer)) => sequencer.apply(act),
            (op, ..) => self.state.apply(op),
        }
    }

    pub fn bytes(&self) -> usize {
        self.state.bytes()
            + self.archive.as_ref().map_or(0, Archive::bytes)
            + self.sequencer.as_ref().map_or(0, Sequencer::bytes)
    }

    /// Gives a partial of the job's grain to the history, and puts it in its windows' pane.
    pub fn archive_and_place(&mut self, partial: &mut Partial, saved: Option<&[u8]>) {
        let Some(archive) = self.archive.as_mut().filter(|_| !partial.group.is_overflow()) else { return };
        archive.add(partial, self.bookmark.uptime);
        if let Some(saved) = saved {
            let cell = StoredCell::new(partial.pane, &partial.group, &partial.cell, saved);
            self.record(&Op::History(Deed::Add { cell, at: self.bookmark.uptime }));
        }
        partial.pane = self.state.job.windows.pane_over(&self.state.job.grain, partial.pane);
    }

    /// For a pane of the job's grain. Only the end of a file closes the whole stream.
    pub fn pass(&mut self, pane: i64) {
        let job = &self.state.job;
        let is_endless = job.windows.is_whole_stream() && pane != i64::MAX;
        (self.passed, self.watermark) =
            (pane, if is_endless { i64::MIN } else { job.windows.pane_over(&job.grain, pane) });
    }

    /// The first offset of its exchange partition that a restore needs.
    pub fn needs_from(&self) -> i64 {
        self.sequencer.as_ref().map_or(self.head.bookmark.offset, |sequencer| sequencer.base)
    }

    pub fn is_draining(&self) -> bool {
        self.bookmark.drain_wanted > self.bookmark.drained
    }

    pub fn snapshot(&self) -> impl Iterator<Item = Recording<'_>> {
        let sequencer = self.sequencer.iter().flat_map(|sequencer| sequencer.snapshot(self.bookmark.offset));
        self.state.snapshot().chain(self.archive.iter().flat_map(Archive::snapshot)).chain(sequencer)
    }

    /// `saved` is the partial's synopsis as it came, which spares saving it again.
    pub fn add(&mut self, partial: Partial, saved: Option<&[u8]>) {
        let at = self.bookmark.uptime;
        if self.journal.is_some() {
            let fresh = saved.is_none().then(|| summary(&self.state.job).save(&partial.cell.synopsis));
            let synopsis = saved.or(fresh.as_deref()).unwrap_or_default();
            self.record(&Op::Add { cell: StoredCell::new(partial.pane, &partial.group, &partial.cell, synopsis), at });
        }
        self.state.add(partial, at);
    }

    /// Notes that a partial found no room, unless that changes nothing.
    pub fn cut(&mut self, Partial { pane, group, .. }: &Partial) {
        let affected = match self.state.cell(*pane, group.bytes()) {
            Some(cell) => !cell.cut,
            None => !self.state.windows_with(*pane, group.bytes()).is_empty(),
        };
        if affected || !self.state.overflowed.contains(pane) {
            self.perform(Op::Cut { pane: *pane, group: affected.then(|| Bytes::new(group.bytes())) });
        }
    }

    pub fn mark(&mut self, partitions: &[u32], marks: &[Mark]) {
        let known = &mut self.bookmark.marks;
        known.resize(partitions.len(), Vec::new());
        for (known, &count) in known.iter_mut().zip(partitions) {
            known.resize(known.len().max(count as usize), i64::MIN);
        }
        for mark in marks {
            if let Some(pane) = known.get_mut(mark.source).and_then(|known| known.get_mut(mark.partition as usize)) {
                *pane = mark.pane;
            }
        }
        self.pass(slowest(&self.bookmark));
    }

    pub fn note_gap(&mut self, before: Time, partitions: &[u32]) {
        self.bookmark.gap_before = self.bookmark.gap_before.max(Some(before));
        self.bookmark.marks.iter_mut().zip(partitions).for_each(|(marks, &count)| marks.truncate(count as usize));
        self.sequencer.iter_mut().for_each(|sequencer| sequencer.clock.truncate(partitions));
        self.pass(slowest(&self.bookmark));
    }

    /// The oldest open window, if every partition has passed its end.
    pub fn closable(&self) -> Option<i64> {
        self.state.open.first().copied().filter(|&window| self.state.job.windows.panes(window).end <= self.watermark)
    }

    pub fn is_journal_full(&self) -> bool {
        self.journal.as_ref().is_some_and(Journal::is_full)
    }

    pub fn has_output(&self) -> bool {
        !self.state.ready.is_empty()
            || self.closable().is_some()
            || self.emitting.is_some()
            || self.is_draining()
            || self.archive.as_ref().is_some_and(|archive| archive.round.is_some())
    }
}

fn slowest(bookmark: &Bookmark) -> i64 {
    bookmark.marks.iter().flatten().copied().min().unwrap_or(i64::MIN)
}

impl State {
    /// The shortest journal that gives this state, as steps that each record a little of it.
    pub fn snapshot(&self) -> impl Iterator<Item = Recording<'_>> {
        let cells = self.panes.iter().flat_map(move |(&pane, held)| {
            held.cells.iter().map(move |(group, cell)| -> Recording<'_> {
                Box::new(move |journal| {
                    let (summary, mix) = (summary(&self.job), self.parts.mix(pane, group));
                    let base = mix.map_or(cell, |mix| &mix.base);
                    let saved = summary.save(&base.synopsis);
                    journal.record(&Op::Add {
                        cell: StoredCell { cut: cell.cut, ..StoredCell::new(pane, group, base, &saved) },
                        at: cell.touched,
                    });
                    for (&id, part) in mix.into_iter().flat_map(|mix| &mix.parts) {
                        let saved = summary.save(&part.synopsis);
                        journal.record(&Op::Revise {
                            id,
                            cell: Some(StoredCell::new(pane, group, part, &saved)),
                            at: part.touched,
                        });
                    }
                })
            })
        });
        let windows = self.started.iter().flat_map(|(&window, started)| {
            let start = Op::Start { window, closed: !self.open.contains(&window), all_due: false, at: started.touched };
            let revisions = started.revisions.iter().map(move |(group, revision)| Op::Published {
                window,
                group: Bytes::new(group.bytes()),
                revision: revision.number,
                shown: revision.shown,
            });
            let due = started.due.iter().map(move |group| Op::Due { window, group: Bytes::new(group.bytes()) });
            [start].into_iter().chain(revisions).chain(due)
        });
        let evicted = self.evicted.runs().map(|windows| Op::Evict { windows });
        let overflowed = self.overflowed.iter().map(|&pane| Op::Cut { pane, group: None });
        let thinned = self.thinned.iter().map(|(&pane, &factor)| Op::Thin { pane, factor });
        let sealed = self.parts.is_sealed.then_some(Op::Seal { before: Time::MIN });
        evicted.chain(overflowed).chain(thinned).chain(sealed).map(recording).chain(cells).chain(windows.map(recording))
    }
}
