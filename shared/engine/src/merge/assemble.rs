//! Makes a window's synopsis from its panes.

use std::collections::BTreeMap;
use std::ops::Range;

use weirstat_job::Windows;
use weirstat_service::{AnySummary, Map};

use super::state::{Pane, State, summary};
use crate::cell::{Cell, Group};

/// Merged runs of panes, which neighbouring windows share. A window of n panes then takes about 2√n merges, not n.
/// They are never stored, and can be dropped at any time.
pub struct Blocks {
    /// Panes in each; 0 if windows are too short for blocks to pay.
    length: i64,
    merged: BTreeMap<i64, Map<Group, Cell>>,
    bytes: usize,
}

impl Blocks {
    pub fn new(windows: &Windows) -> Self {
        let length = if windows.windows_per_pane() < 8 { 0 } else { windows.panes_per_window().isqrt() as i64 };
        Self { length, merged: BTreeMap::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// To be called when a cell changes.
    pub fn forget(&mut self, pane: i64, group: &Group, summary: &dyn AnySummary) {
        let block = pane.checked_div_euclid(self.length).and_then(|block| self.merged.get_mut(&block));
        if let Some(cell) = block.and_then(|block| block.remove(group)) {
            self.bytes -= cell.bytes(group, summary);
        }
    }

    pub fn forget_before(&mut self, pane: i64, summary: &dyn AnySummary) {
        let Some(first_kept) = pane.checked_div_euclid(self.length) else { return };
        let dropped = self.merged.extract_if(..first_kept, |_, _| true).flat_map(|(_, block)| block);
        self.bytes -= dropped.map(|(group, cell)| cell.bytes(&group, summary)).sum::<usize>();
    }

    /// The blocks that lie wholly inside `panes`.
    fn inside(&self, panes: &Range<i64>) -> Range<i64> {
        if self.length == 0 {
            return 0..0;
        }
        (panes.start + self.length - 1).div_euclid(self.length)..panes.end.div_euclid(self.length)
    }
}

fn cells_of<'a>(panes: &'a BTreeMap<i64, Pane>, range: Range<i64>, group: &'a Group) -> impl Iterator<Item = &'a Cell> {
    panes.range(range).filter_map(|(_, pane)| pane.cells.get(group))
}

fn merge_into<'a>(total: &mut Option<Cell>, cells: impl IntoIterator<Item = &'a Cell>, summary: &dyn AnySummary) {
    for cell in cells {
        match total {
            Some(total) => total.merge(cell, summary),
            None => *total = Some(cell.clone()),
        }
    }
}

impl State {
    /// Visits each group that has events in a window, with how many.
    pub fn for_each_group(&self, window: i64, mut visit: impl FnMut(&Group, u64)) {
        let cells = self.panes.range(self.job.windows.panes(window)).flat_map(|(_, pane)| &pane.cells);
        if self.job.windows.panes_per_window() == 1 {
            return cells.for_each(|(group, cell)| visit(group, cell.events));
        }
        let mut events = Map::<&Group, u64>::default();
        cells.for_each(|(group, cell)| *events.entry(group).or_default() += cell.events);
        events.into_iter().for_each(|(group, events)| visit(group, events));
    }

    /// Shows `view` a group's cell for a whole window, and whether memory may have cut it short.
    /// `has_room` says whether there is memory to spare for blocks.
    pub fn view<T>(
        &mut self,
        window: i64,
        group: &Group,
        has_room: bool,
        view: impl FnOnce(&Cell, bool) -> T,
    ) -> Option<T> {
        self.refresh(window, group);
        let (panes, summary) = (self.job.windows.panes(window), summary(&self.job));
        let lacks = self.overflowed.range(panes.clone()).any(|&pane| self.cell(pane, group.bytes()).is_none());
        let view = |cell: &Cell| view(cell, cell.cut || lacks);
        if self.job.windows.panes_per_window() == 1 {
            return self.cell(panes.start, group.bytes()).map(view);
        }
        let (mut total, mut next, length) = (None, panes.start, self.blocks.length);
        for block in self.blocks.inside(&panes) {
            merge_into(&mut total, cells_of(&self.panes, next..block * length, group), summary);
            next = (block + 1) * length;
            let merged = self.blocks.merged.entry(block).or_default();
            let parts = || cells_of(&self.panes, block * length..next, group);
            if has_room && !merged.contains_key(group) && parts().nth(1).is_some() {
                let mut cell = None;
                merge_into(&mut cell, parts(), summary);
                self.blocks.bytes += cell.as_ref().map_or(0, |cell| cell.bytes(group, summary));
                merged.extend(cell.map(|cell| (group.clone(), cell)));
            }
            match merged.get(group) {
                Some(cell) => merge_into(&mut total, [cell], summary),
                None => merge_into(&mut total, parts(), summary),
            }
        }
        merge_into(&mut total, cells_of(&self.panes, next..panes.end, group), summary);
        total.as_ref().map(view)
    }
}
