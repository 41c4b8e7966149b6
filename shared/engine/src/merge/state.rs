//! A shard's synopses and windows. They change only by [`Op`]s, so replaying its journal gives them back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_bytes::Bytes;
use smallvec::SmallVec;
use weirstat_job::{Fading, Job};
use weirstat_record::time::Time;
use weirstat_service::{AnySummary, FORESEEN, Map, Weighing};

use super::intervals::Intervals;
use super::parts::Parts;
use crate::Partial;
use crate::cell::{Cell, Group};
use crate::stored::{Op, Unreadable};

/// What bookkeeping takes: for a pane, a published window, one that waits, and a group in a published one.
pub const PANE_BYTES: usize = 400;
const STARTED_BYTES: usize = 600;
const OPEN_BYTES: usize = 24;
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub struct Pane {
    pub cells: Map<Group, Cell>,
    pub(super) bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Revision {
    pub number: u32,
    /// False if `having` kept it back.
    pub shown: bool,
}

/// A window that has been published, or is about to be.
#[derive(Default)]
pub struct Started {
    /// The groups that have changed since.
    pub due: BTreeSet<Group>,
    pub revisions: Map<Group, Revision>,
    pub touched: Time,
}

pub struct State {
    pub job: Arc<Job>,
    pub panes: BTreeMap<i64, Pane>,
    /// Panes in which some group found no room.
    pub overflowed: BTreeSet<i64>,
    /// Windows that have events and are not closed.
    pub open: BTreeSet<i64>,
    pub started: BTreeMap<i64, Started>,
    /// Started windows whose due groups are to be published now.
    pub ready: BTreeSet<i64>,
    pub evicted: Intervals,
    pub blocks: super::assemble::Blocks,
    pub parts: Parts,
    /// The panes for which records were shed, and one in how many was read, at the least.
    pub thinned: BTreeMap<i64, u32>,
    /// In a decaying window: the newest event's time, and whether that has moved since all groups were last due.
    pub newest: Option<Time>,
    pub has_aged: bool,
    pub(super) pane_bytes: usize,
    entries: usize,
}

impl State {
    pub fn new(job: Arc<Job>) -> Self {
        Self {
            blocks: super::assemble::Blocks::new(&job.windows),
            job,
            panes: BTreeMap::new(),
            overflowed: BTreeSet::new(),
            open: BTreeSet::new(),
            started: BTreeMap::new(),
            ready: BTreeSet::new(),
            evicted: Intervals::default(),
            parts: Parts::default(),
            thinned: BTreeMap::new(),
            newest: None,
            has_aged: false,
            pane_bytes: 0,
            entries: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        let windows = self.started.len() * STARTED_BYTES + self.open.len() * OPEN_BYTES + self.entries * ENTRY_BYTES;
        self.pane_bytes + self.panes.len() * PANE_BYTES + windows + self.blocks.bytes() + self.parts.bytes
    }

    pub fn cell(&self, pane: i64, group: &[u8]) -> Option<&Cell> {
        self.panes.get(&pane)?.cells.get(group)
    }

    /// Brings the cells of the first few of these panes and groups into the cache.
    pub fn foresee<'a>(&self, arriving: impl Iterator<Item = (i64, &'a [u8])>) {
        let held: SmallVec<_, FORESEEN> =
            arriving.take(FORESEEN).filter_map(|(pane, group)| self.cell(pane, group)).collect();
        held.iter().for_each(|cell| cell.synopsis.prefetch());
    }

    /// What a new cell adds. With `emit`, a new group also takes an entry in each of the open windows over it.
    pub fn cost_of_new(&self, partial: &Partial) -> usize {
        let slides_open = self.job.emit.is_some() && self.job.windows.windows_per_pane() > 1;
        let entries = match slides_open && self.cell(partial.pane - 1, partial.group.bytes()).is_none() {
            true => self.job.windows.windows_per_pane(),
            false => 0,
        };
        partial.cell.bytes(&partial.group, summary(&self.job)) + entries * ENTRY_BYTES
    }

    pub fn apply(&mut self, op: Op<'_>) -> Result<(), Unreadable> {
        match op {
            Op::Add { cell, at } => self.add(cell.restore(summary(&self.job))?, at),
            Op::Cut { pane, group } => self.cut(pane, group),
            Op::Start { window, closed, all_due, at } => self.start(window, closed, all_due, at),
            Op::Published { window, group, revision, shown } => {
                self.published(window, group, Revision { number: revision, shown })
            }
            Op::Due { window, group } => self.make_due(window..=window, &self.shared(window, group), None),
            Op::Evict { windows } => self.evict(&windows),
            Op::Expire { group } => self.expire(group),
            Op::Revise { id, cell, at } => {
                self.revise(id, cell.map(|cell| cell.restore(summary(&self.job))).transpose()?, at)
            }
            Op::Seal { before } => self.seal(before),
            Op::Thin { pane, factor } => self.thin(pane, factor),
            Op::Order(_) | Op::History(_) => return Err(Unreadable::Damaged("it is another kind of job's")),
        }
        Ok(())
    }

    pub fn add(&mut self, partial: Partial, at: Time) {
        self.parts.add_to_base(&partial, summary(&self.job));
        self.add_to_pane(partial, at);
    }

    pub(super) fn add_to_pane(&mut self, mut partial: Partial, at: Time) {
        if self.job.weighing == Some(Weighing::Decay)
            && let newest = partial.cell.synopsis.get::<Fading>().at
            && newest > self.newest
        {
            (self.newest, self.has_aged) = (newest, true);
        }

        let (job, covering) = (Arc::clone(&self.job), self.job.windows.covering(partial.pane));
        let cost_of_new = self.cost_of_new(&partial);
        let pane = self.panes.entry(partial.pane).or_insert_with(|| {
            let is_new = |window: &i64| !self.started.contains_key(window) && !self.evicted.contains(*window);
            self.open.extend(covering.clone().filter(is_new));
            Pane::default()
        });
        partial.cell.touched = at;
        let (group, growth) = match pane.cells.get_key_value_mut(&partial.group) {
            Some((group, cell)) => {
                let before = cell.bytes(group, summary(&job));
                cell.merge(&partial.cell, summary(&job));
                (group.clone(), cell.bytes(group, summary(&job)) as isize - before as isize)
            }
            None => {
                pane.cells.insert(partial.group.clone(), partial.cell);
                (partial.group, cost_of_new as isize)
            }
        };
        pane.bytes = pane.bytes.wrapping_add_signed(growth);
        self.pane_bytes = self.pane_bytes.wrapping_add_signed(growth);
        self.blocks.forget(partial.pane, &group, summary(&job));
        self.make_due(covering, &group, Some(at));
    }

    /// One record in how many was read for a window, at the least.
    pub fn thinning(&self, window: i64) -> u32 {
        self.thinned.range(self.job.windows.panes(window)).map(|(_, factor)| *factor).max().unwrap_or(1)
    }

    /// Even a group of which nothing was read may have lost records, so all are revised.
    fn thin(&mut self, pane: i64, factor: u32) {
        self.thinned.insert(pane, factor);
        let published = self.started.range(self.job.windows.covering(pane));
        let due: Vec<_> =
            published.flat_map(|(&window, it)| it.revisions.keys().map(move |group| (window, group.clone()))).collect();
        due.into_iter().for_each(|(window, group)| self.make_due(window..=window, &group, None));
    }

    pub(super) fn make_due(&mut self, windows: RangeInclusive<i64>, group: &Group, at: Option<Time>) {
        for (window, started) in self.started.range_mut(windows) {
            self.entries += usize::from(started.due.insert(group.clone()));
            started.touched = at.unwrap_or(started.touched);
            if !self.open.contains(window) {
                self.ready.insert(*window);
            }
        }
    }

    /// The started windows over `pane` that have published a result for `group`.
    pub fn windows_with(&self, pane: i64, group: &[u8]) -> Vec<i64> {
        let over = self.started.range(self.job.windows.covering(pane));
        over.filter(|(_, started)| started.revisions.contains_key(group)).map(|(window, _)| *window).collect()
    }

    fn cut(&mut self, pane: i64, group: Option<&Bytes>) {
        self.overflowed.insert(pane);
        let Some(group) = group.map(|group| Group::new(group)) else { return };
        if let Some(cell) = self.panes.get_mut(&pane).and_then(|pane| pane.cells.get_mut(&group)) {
            cell.cut = true;
            self.blocks.forget(pane, &group, summary(&self.job));
        }
        for window in self.windows_with(pane, group.bytes()) {
            self.make_due(window..=window, &group, None);
        }
    }

    fn start(&mut self, window: i64, closed: bool, all_due: bool, at: Time) {
        let mut due = Vec::new();
        if all_due {
            self.has_aged = false;
            self.for_each_group(window, |group, _| due.push(group.clone()));
            // A group whose every event was taken back has no cell, and is yet to be retracted.
            due.extend(self.started.get(&window).into_iter().flat_map(|started| started.due.iter().cloned()));
        }
        let started = self.started.entry(window).or_default();
        self.entries -= started.due.len();
        (started.due, started.touched) = (due.into_iter().collect(), at);
        self.entries += started.due.len();
        if closed {
            self.open.remove(&window);
            self.ready.insert(window);
        } else {
            // In a snapshot it may have no cells left that would open it.
            self.open.insert(window);
        }
    }

    /// The group as the state already holds it. A key is counted once, so its windows must share it after a restore too.
    fn shared(&self, window: i64, group: &[u8]) -> Group {
        let before = self.started.get(&(window - 1)).and_then(|started| started.revisions.get_key_value(group));
        let mut cells =
            self.panes.range(self.job.windows.panes(window)).filter_map(|(_, pane)| pane.cells.get_key_value(group));
        let in_window_before = before.filter(|_| self.job.windows.windows_per_pane() > 1).map(|(group, _)| group);
        in_window_before.or_else(|| Some(cells.next()?.0)).cloned().unwrap_or_else(|| Group::new(group))
    }

    fn published(&mut self, window: i64, group: &[u8], revision: Revision) {
        let due = self.started.get_mut(&window).and_then(|started| started.due.take(&Group::new(group)));
        self.entries -= usize::from(due.is_some());
        let group = due.unwrap_or_else(|| self.shared(window, group));
        if let Some(started) = self.started.get_mut(&window) {
            self.entries += usize::from(started.revisions.insert(group, revision).is_none());
        }
    }

    fn evict(&mut self, windows: &RangeInclusive<i64>) {
        self.evicted.insert(windows);
        for (window, started) in self.started.extract_if(windows.clone(), |_, _| true) {
            self.entries -= started.due.len() + started.revisions.len();
            self.ready.remove(&window);
        }
        let shape = &self.job.windows;
        let under = shape.panes(*windows.start()).start..shape.panes(*windows.end()).end;
        let is_useless = |pane: &i64| self.evicted.covers(&shape.covering(*pane));
        self.overflowed.extract_if(under.clone(), is_useless).for_each(drop);
        self.thinned.extract_if(under.clone(), |pane, _| is_useless(pane)).for_each(drop);
        self.parts.forget(under.clone(), is_useless, summary(&self.job));
        self.pane_bytes -=
            self.panes.extract_if(under, |pane, _| is_useless(pane)).map(|(_, pane)| pane.bytes).sum::<usize>();
    }

    /// Only whole-stream jobs expire groups, and they have one pane and one window.
    fn expire(&mut self, group: &[u8]) {
        let (Some(pane), group) = (self.panes.get_mut(&0), Group::new(group)) else { return };
        let freed = pane.cells.remove(&group).map_or(0, |cell| cell.bytes(&group, summary(&self.job)));
        self.parts.forget_group(0, &group, summary(&self.job));
        pane.bytes -= freed;
        self.pane_bytes -= freed;
        if let Some(started) = self.started.get_mut(&0) {
            self.entries -=
                usize::from(started.due.remove(&group)) + usize::from(started.revisions.remove(&group).is_some());
        }
    }
}

pub fn summary(job: &Job) -> &dyn AnySummary {
    job.summary().expect("only jobs with synopses merge")
}
