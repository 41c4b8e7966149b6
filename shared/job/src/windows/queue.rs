//! The merge of a sliding run of panes, in a few merges for each pane however long the run is.
//!
//! It is the two-stacks method (Tangwongsan, Hirzel and Schneider, 2017), with the older stack kept only at every
//! √n-th pane and filled in as its turn comes. So n panes take their saved bytes and 2√n synopses.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weirstat_service::{AnySummary, Nested};

/// A run this short is one block, which spares each pane a merge.
const SHORT_BYTES: usize = 512;

#[derive(Default, Serialize, Deserialize)]
pub struct Queue {
    panes: VecDeque<Nested>,
    pane_bytes: usize,
    #[serde(skip)]
    stacks: Stacks,
}

#[derive(Default)]
struct Stacks {
    /// How many panes are older ones. While there are none, nothing else here is kept up.
    older: usize,
    block: usize,
    /// The merges of the last `block` older panes, of the last two blocks, and so on.
    far: Vec<Nested>,
    /// For each pane of the first block, last first, the merge of the older panes from it on.
    near: Vec<Nested>,
    newer: Nested,
    /// In a short run, the panes that `newer` is made of, so that they need not be opened again.
    opened: Vec<Nested>,
    /// What `far`, `near` and `opened` take.
    bytes: usize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.panes.len()
    }

    pub fn bytes(&self, summary: &dyn AnySummary) -> usize {
        self.pane_bytes
            + self.panes.capacity() * size_of::<Nested>()
            + self.stacks.bytes
            + self.stacks.newer.bytes(summary)
    }

    pub fn push(&mut self, pane: Nested, summary: &dyn AnySummary) {
        let stacks = &mut self.stacks;
        if stacks.older > 0 {
            let opened = Nested::Open(pane.copy(summary));
            stacks.newer.merge(&opened, summary);
            if self.pane_bytes <= SHORT_BYTES && stacks.opened.len() == self.panes.len() - stacks.older {
                stacks.bytes += opened.bytes(summary);
                stacks.opened.push(opened);
            }
        }
        let pane = pane.saved();
        self.pane_bytes += pane.bytes(summary);
        self.panes.push_back(pane);
    }

    pub fn pop(&mut self, summary: &dyn AnySummary) {
        if self.stacks.older > 0 {
            self.fill_near(false, summary);
            self.stacks.older -= 1;
            self.stacks.bytes -= self.stacks.near.pop().map_or(0, |merged| merged.bytes(summary));
        } else {
            self.stacks = Stacks::default();
        }
        self.pane_bytes -= self.panes.pop_front().map_or(0, |pane| pane.bytes(summary));
    }

    /// Merges them one by one.
    pub fn merged(&self, panes: Range<usize>, summary: &dyn AnySummary) -> Nested {
        let mut total = Nested::Empty;
        self.panes.range(panes).for_each(|pane| total.merge(pane, summary));
        total
    }

    pub fn total(&mut self, summary: &dyn AnySummary) -> Nested {
        let is_first = self.stacks.older == 0;
        if is_first {
            let older = self.len();
            let block = if self.pane_bytes <= SHORT_BYTES { older } else { older.isqrt() }.max(1);
            let mut opened = std::mem::take(&mut self.stacks.opened);
            opened.truncate(if block == older { older } else { 0 });
            self.stacks = Stacks { older, block, opened, ..Stacks::default() };
            for end in (block + 1..=older).rev().step_by(block) {
                let mut merged = self.merged(end - block..end, summary);
                merged.merge(self.stacks.far.last().unwrap_or(&Nested::Empty), summary);
                self.stacks.bytes += merged.bytes(summary);
                self.stacks.far.push(merged);
            }
        }
        self.fill_near(is_first, summary);
        let mut total = self.stacks.near.last().cloned().unwrap_or_default();
        total.merge(&self.stacks.newer, summary);
        total
    }

    /// `is_first` says that the older panes have just become so, and begin with those that are `opened`.
    fn fill_near(&mut self, is_first: bool, summary: &dyn AnySummary) {
        let Stacks { older, block, far, near, opened, bytes, .. } = &mut self.stacks;
        if !near.is_empty() || *older == 0 {
            return;
        }
        if far.len() * *block == *older {
            *bytes -= far.pop().map_or(0, |merged| merged.bytes(summary));
        }
        for (at, pane) in self.panes.range(..*older - far.len() * *block).enumerate().rev() {
            let is_opened = is_first && at + 1 == opened.len();
            let mut merged = opened.pop_if(|_| is_opened).unwrap_or_else(|| Nested::Open(pane.copy(summary)));
            merged.merge(near.last().or(far.last()).unwrap_or(&Nested::Empty), summary);
            *bytes += merged.bytes(summary);
            near.push(merged);
        }
    }
}
