//! What each of another job's results adds to a cell, so that its next revision can take its place.
//!
//! Synopses cannot be subtracted, so a cell that loses a part is merged anew from the rest when it is next looked at.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_bytes::Bytes;
use weirstat_record::time::Time;
use weirstat_service::{AnySummary, Map};

use super::Merge;
use super::memory::TurnedAway;
use super::state::{State, summary};
use crate::cell::{Cell, Group};
use crate::stored::{Op, Revised, Unreadable};
use crate::{Outbox, Partial};

pub struct Mix {
    /// All in the cell that cannot be replaced.
    pub base: Cell,
    pub parts: BTreeMap<u128, Cell>,
    is_stale: bool,
}

#[derive(Default)]
pub struct Parts {
    pub mixes: BTreeMap<i64, BTreeMap<Group, Mix>>,
    places: Map<u128, (i64, Group)>,
    /// Whether some parts have been merged into their bases for good.
    pub is_sealed: bool,
    pub bytes: usize,
}

impl Parts {
    pub fn mix(&self, pane: i64, group: &Group) -> Option<&Mix> {
        self.mixes.get(&pane)?.get(group)
    }

    pub fn add_to_base(&mut self, Partial { pane, group, cell }: &Partial, summary: &dyn AnySummary) {
        if let Some(mix) = self.mixes.get_mut(pane).and_then(|mixes| mixes.get_mut(group)) {
            self.bytes -= mix.base.bytes(group, summary);
            mix.base.merge(cell, summary);
            self.bytes += mix.base.bytes(group, summary);
        }
    }

    pub fn forget(&mut self, panes: Range<i64>, is_gone: impl Fn(&i64) -> bool, summary: &dyn AnySummary) {
        let gone: Vec<_> = self.mixes.extract_if(panes, |pane, _| is_gone(pane)).flat_map(|(_, mixes)| mixes).collect();
        gone.into_iter().for_each(|(group, mix)| self.release(&group, &mix, summary));
    }

    pub fn forget_group(&mut self, pane: i64, group: &Group, summary: &dyn AnySummary) {
        if let Some(mix) = self.mixes.get_mut(&pane).and_then(|mixes| mixes.remove(group)) {
            self.release(group, &mix, summary);
        }
    }

    fn release(&mut self, group: &Group, mix: &Mix, summary: &dyn AnySummary) {
        self.bytes -= mix.parts.values().chain([&mix.base]).map(|cell| cell.bytes(group, summary)).sum::<usize>();
        mix.parts.keys().for_each(|id| drop(self.places.remove(id)));
    }
}

impl State {
    pub(super) fn revise(&mut self, id: u128, partial: Option<Partial>, at: Time) {
        self.take_back(id, at);
        let (Some(mut partial), job) = (partial, self.job.clone()) else { return };
        let (summary, group) = (summary(&job), &partial.group);
        let held = self.panes.get(&partial.pane).and_then(|pane| pane.cells.get(group));
        let mix = self.parts.mixes.entry(partial.pane).or_default().entry(group.clone()).or_insert_with(|| {
            let base = held.map_or_else(|| Cell::new(summary.empty()), |cell| cell.clone());
            self.parts.bytes += base.bytes(group, summary);
            Mix { base, parts: BTreeMap::new(), is_stale: false }
        });
        partial.cell.touched = at;
        self.parts.bytes += mix.parts.entry(id).or_insert(partial.cell.clone()).bytes(group, summary);
        self.parts.places.insert(id, (partial.pane, group.clone()));
        self.add_to_pane(partial, at);
    }

    fn take_back(&mut self, id: u128, at: Time) {
        let (Some((number, group)), job) = (self.parts.places.remove(&id), self.job.clone()) else { return };
        let summary = summary(&job);
        let mix =
            self.parts.mixes.get_mut(&number).and_then(|mixes| mixes.get_mut(&group)).expect("a part is in its mix");
        let (part, pane) = (
            mix.parts.remove(&id).expect("a part is in its mix"),
            self.panes.get_mut(&number).expect("a mix has a pane"),
        );
        let cell = pane.cells.get_mut(&group).expect("a mix has a cell");
        (cell.events, mix.is_stale) = (cell.events - part.events, true);
        self.parts.bytes -= part.bytes(&group, summary);
        if cell.events == 0 {
            let freed = pane.cells.remove(&group).map_or(0, |cell| cell.bytes(&group, summary));
            (pane.bytes, self.pane_bytes) = (pane.bytes - freed, self.pane_bytes - freed);
            self.parts.forget_group(number, &group, summary);
        }
        self.blocks.forget(number, &group, summary);
        self.make_due(job.windows.covering(number), &group, Some(at));
    }

    /// Merges anew those of a group's cells in a window that have lost a part.
    pub(super) fn refresh(&mut self, window: i64, group: &Group) {
        for (number, mixes) in self.parts.mixes.range_mut(self.job.windows.panes(window)) {
            let (Some(mix), Some(pane)) = (mixes.get_mut(group).filter(|mix| mix.is_stale), self.panes.get_mut(number))
            else {
                continue;
            };
            let (summary, cell) = (summary(&self.job), pane.cells.get_mut(group).expect("a mix has a cell"));
            let before = cell.bytes(group, summary);
            (cell.synopsis, mix.is_stale) = (mix.base.synopsis.clone(), false);
            mix.parts.values().for_each(|part| summary.merge(&mut cell.synopsis, &part.synopsis));
            let after = cell.bytes(group, summary);
            (pane.bytes, self.pane_bytes) = (pane.bytes + after - before, self.pane_bytes + after - before);
        }
    }

    pub(super) fn seal(&mut self, before: Time) {
        let (Parts { mixes, places, is_sealed, bytes }, summary) = (&mut self.parts, summary(&self.job));
        *is_sealed = true;
        for (group, mix) in mixes.values_mut().flatten() {
            *bytes -= mix.base.bytes(group, summary);
            for (id, part) in mix.parts.extract_if(.., |_, part| part.touched < before) {
                places.remove(&id);
                *bytes -= part.bytes(group, summary);
                mix.base.merge(&part, summary);
            }
            *bytes += mix.base.bytes(group, summary);
        }
    }
}

impl Merge {
    pub(super) fn take_revised(
        &mut self,
        place: usize,
        revised: Revised<'_>,
        turned_away: &mut TurnedAway,
        outbox: &mut Outbox,
    ) -> Result<(), Unreadable> {
        let Revised { id, is_first, cell } = revised;
        if self.may_evict && self.is_crowded() {
            self.evict(outbox);
        }
        let partial = cell.map(|cell| cell.restore(summary(&self.job))).transpose()?;
        let state = &self.shards[place].state;
        let is_known = state.parts.places.contains_key(&id);
        let Some(partial) = partial else {
            self.shards[place].perform_if(is_known, |at| Op::Revise { id, cell: None, at });
            return Ok(());
        };
        let is_evicted = state.evicted.overlaps(&self.job.windows.covering(partial.pane));
        let may_be_counted =
            !is_first && !is_known && (is_evicted || state.parts.is_sealed || state.overflowed.contains(&partial.pane));
        if may_be_counted {
            // Its last revision may be where it cannot be taken back, and to count both would be worse than to miss one.
            outbox.tally.dropped += 1;
            let group = Some(Bytes::new(partial.group.bytes()));
            self.shards[place].perform_if(!is_evicted, |_| Op::Cut { pane: partial.pane, group });
        } else if is_known || (!is_evicted && self.has_room_for(place, &partial)) {
            self.shards[place].perform_if(true, |at| Op::Revise { id, cell, at });
        } else {
            self.admit(place, partial, cell.map(|cell| cell.synopsis), turned_away, outbox);
        }
        Ok(())
    }

    /// To make room: the results that have gone longest without a revision are taken as final.
    pub(super) fn seal_older_revisions(&mut self) {
        for shard in &mut self.shards {
            let parts = shard.state.parts.mixes.values().flat_map(BTreeMap::values).flat_map(|mix| mix.parts.values());
            let mut times: Vec<_> = parts.map(|part| part.touched).collect();
            if let Some(middle) = times.len().checked_sub(1).map(|last| last / 2) {
                shard.perform(Op::Seal { before: *times.select_nth_unstable(middle).1 + 1 });
                self.may_evict = true;
            }
        }
    }
}
