//! The groups of one exchange partition: their state, and the journal of its changes.

use std::sync::Arc;

use serde_bytes::Bytes;
use weirstat_job::Job;
use weirstat_record::time::Time;

use super::state::{State, summary};
use crate::Partial;
use crate::stored::{Bookmark, Head, Journal, Mark, Op, StoredCell};

pub struct Shard {
    pub index: u32,
    pub state: State,
    /// A file run keeps none.
    pub journal: Option<Journal>,
    pub bookmark: Bookmark,
    /// As last committed.
    pub head: Head,
    /// Every input partition has passed the panes before this.
    pub watermark: i64,
    /// While open windows are being published, the next to look at.
    pub emitting: Option<i64>,
    /// Whether it has changed since its last commit, and whether others will see that, so that it must be in the next.
    pub changed: bool,
    pub spoke: bool,
}

impl Shard {
    pub fn new(index: u32, job: &Arc<Job>, head: Head) -> Self {
        let bookmark = head.bookmark.clone();
        let (watermark, emitting) =
            (slowest(&bookmark), (bookmark.drain_wanted > bookmark.drained).then_some(i64::MIN));
        let state = State::new(Arc::clone(job));
        Self { index, state, journal: None, bookmark, head, watermark, emitting, changed: false, spoke: false }
    }

    fn record(&mut self, op: &Op<'_>) {
        self.changed = true;
        if let Some(journal) = &mut self.journal {
            journal.record(op);
        }
    }

    pub fn perform(&mut self, op: Op<'_>) {
        self.record(&op);
        self.state.apply(op).expect("only decoding a synopsis can fail");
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
        self.watermark = slowest(&self.bookmark);
    }

    pub fn note_gap(&mut self, before: Time, partitions: &[u32]) {
        self.bookmark.gap_before = self.bookmark.gap_before.max(Some(before));
        self.bookmark.marks.iter_mut().zip(partitions).for_each(|(marks, &count)| marks.truncate(count as usize));
        self.watermark = slowest(&self.bookmark);
    }

    /// The oldest open window, if every partition has passed its end.
    pub fn closable(&self) -> Option<i64> {
        self.state.open.first().copied().filter(|&window| self.state.job.windows.panes(window).end <= self.watermark)
    }

    pub fn is_journal_full(&self) -> bool {
        self.journal.as_ref().is_some_and(Journal::is_full)
    }

    pub fn has_output(&self) -> bool {
        !self.state.ready.is_empty() || self.closable().is_some() || self.emitting.is_some()
    }
}

fn slowest(bookmark: &Bookmark) -> i64 {
    bookmark.marks.iter().flatten().copied().min().unwrap_or(i64::MIN)
}

impl State {
    /// The shortest journal that gives this state, as steps that each record a little of it.
    pub fn snapshot(&self) -> impl Iterator<Item = Box<dyn FnOnce(&mut Journal) + '_>> {
        fn step<'a>(op: Op<'a>) -> Box<dyn FnOnce(&mut Journal) + 'a> {
            Box::new(move |journal| journal.record(&op))
        }
        let cells = self.panes.iter().flat_map(move |(&pane, held)| {
            held.cells.iter().map(move |(group, cell)| -> Box<dyn FnOnce(&mut Journal)> {
                Box::new(move |journal| {
                    let saved = summary(&self.job).save(&cell.synopsis);
                    journal.record(&Op::Add { cell: StoredCell::new(pane, group, cell, &saved), at: cell.touched });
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
        evicted.chain(overflowed).map(step).chain(cells).chain(windows.map(step))
    }
}
