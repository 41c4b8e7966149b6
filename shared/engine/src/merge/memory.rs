//! Keeps the merged state within its share of `memory`: evicts closed windows first, and then turns groups away.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_bytes::Bytes;

use super::Merge;
use super::state::summary;
use crate::cell::{Cell, Group};
use crate::stored::{Op, Shipper};
use crate::{Outbox, Partial};

/// Shares of the budget, in percent. Eviction begins early, so that replicas make room for each other in time.
const EVICT_DOWN_TO: usize = 75;
const EVICT_ABOVE: usize = 85;
const GROUPS_UP_TO: usize = 95;
/// Past this many runs of evicted windows, the shorter gaps between them count as evicted too.
const MAX_EVICTED_RUNS: usize = 4096;
/// The shard that holds the overflow group of all.
const OVERFLOW_SHARD: u32 = 0;

/// What found no room, merged by pane.
pub type TurnedAway = BTreeMap<i64, Cell>;

impl Merge {
    pub fn bytes(&self) -> usize {
        self.shards.iter().map(|shard| shard.bytes()).sum()
    }

    pub(super) fn fits(&self, more: usize, percent: usize) -> bool {
        self.bytes() + self.bytes_elsewhere + more <= self.job.memory.state() / 100 * percent
    }

    /// What the folds may use meanwhile.
    pub fn spare_bytes(&self) -> usize {
        let budget = self.job.memory.state();
        (budget / 100 * EVICT_ABOVE).saturating_sub(self.bytes() + self.bytes_elsewhere).min(budget / 4)
    }

    pub fn is_crowded(&self) -> bool {
        !self.fits(0, EVICT_ABOVE)
    }

    pub fn has_room(&self) -> bool {
        self.fits(0, EVICT_DOWN_TO)
    }

    /// Merges a partial into the shard at `place`, or if there is no room, into `turned_away`.
    pub(super) fn admit(
        &mut self,
        place: usize,
        mut partial: Partial,
        saved: Option<&[u8]>,
        turned_away: &mut TurnedAway,
        outbox: &mut Outbox,
    ) {
        if self.may_evict && self.is_crowded() {
            self.evict(outbox);
        }
        let covering = self.job.windows.covering(partial.pane);
        let evicted = &self.shards[place].state.evicted;
        let (is_late, is_wanted) = (evicted.overlaps(&covering), !evicted.covers(&covering));
        let has_room = is_wanted && self.has_room_for(place, &partial);
        let shard = &mut self.shards[place];
        if is_late {
            // The overflow is in all windows over its pane, so it cannot take what only some of them still want.
            let windows: Vec<_> =
                covering.filter(|window| !has_room || shard.state.evicted.contains(*window)).collect();
            windows.into_iter().for_each(|window| self.publisher.supplement(shard, window, &partial, outbox));
        }
        if has_room {
            // Earlier events of a new group may be among those turned away.
            let is_new = || shard.state.cell(partial.pane, partial.group.bytes()).is_none();
            partial.cell.cut |= shard.state.overflowed.contains(&partial.pane) && is_new();
            shard.add(partial, saved);
        } else if is_wanted && (is_late || !partial.group.is_overflow()) {
            shard.cut(&partial);
            if !is_late {
                turned_away
                    .entry(partial.pane)
                    .or_insert_with(|| Cell::new(summary(&self.job).empty()))
                    .merge(&partial.cell, summary(&self.job));
            }
        } else if is_wanted {
            // Even the overflow's synopsis cannot grow. Its events are still counted.
            partial.cell.synopsis = summary(&self.job).empty();
            shard.add(partial, None);
        }
    }

    pub(super) fn has_room_for(&self, place: usize, partial: &Partial) -> bool {
        let (summary, state) = (summary(&self.job), &self.shards[place].state);
        let percent = if partial.group.is_overflow() { 100 } else { GROUPS_UP_TO };
        let (arriving, largest) = (summary.bytes(&partial.cell.synopsis), self.job.memory.synopsis());
        let Some(cell) = state.cell(partial.pane, partial.group.bytes()) else {
            return arriving <= largest && self.fits(state.cost_of_new(partial), percent);
        };
        let held = summary.bytes(&cell.synopsis);
        let may_grow = |growth| held + growth <= largest && self.fits(growth, percent);
        // Most synopses stop growing, so near a limit it is worth trying the merge on a copy.
        may_grow(arriving) || {
            let mut merged = cell.clone();
            merged.merge(&partial.cell, summary);
            let growth = summary.bytes(&merged.synopsis).saturating_sub(held);
            growth == 0 || may_grow(growth)
        }
    }

    /// Hands what found no room to the overflow group.
    pub(super) fn overflow(&mut self, place: usize, turned_away: TurnedAway, outbox: &mut Outbox) {
        let job = self.job.clone();
        let mut shipper = Shipper::new(&job, OVERFLOW_SHARD);
        for (pane, cell) in turned_away {
            let partial = Partial { pane, group: Group::overflow(), cell };
            if self.shards[place].index == OVERFLOW_SHARD {
                self.admit(place, partial, None, &mut TurnedAway::new(), outbox);
            } else {
                shipper.push(&partial, outbox);
                self.shards[place].spoke = true;
            }
        }
        shipper.flush(outbox);
    }

    /// Drops what has outlived `keep` or `expire`, and if memory is crowded, the closed windows longest unchanged.
    pub(super) fn evict(&mut self, outbox: &mut Outbox) {
        if self.is_crowded() {
            self.shards.iter_mut().for_each(|shard| shard.state.blocks.forget_before(i64::MAX, summary(&self.job)));
        }
        let mut settled = Vec::new();
        for (place, shard) in self.shards.iter().enumerate() {
            let closed = shard
                .state
                .started
                .iter()
                .filter(|(window, it)| it.due.is_empty() && !shard.state.open.contains(window));
            settled.extend(closed.map(|(&window, it)| (it.touched - shard.bookmark.uptime, window, place)));
        }
        let crowded = self.is_crowded();
        settled.retain(|(since, ..)| crowded || -since >= self.keep);
        settled.sort_unstable();
        let mut settled = settled.into_iter().peekable();
        while let Some((_, window, place)) = settled.next_if(|(since, ..)| -since >= self.keep || !self.has_room()) {
            self.shards[place].perform(Op::Evict { windows: window..=window });
        }
        self.may_evict = !crowded || settled.peek().is_some();
        if self.is_crowded() {
            self.seal_older_revisions();
        }
        for place in 0..self.shards.len() {
            self.join_evicted_runs(place);
            self.expire(place, outbox);
        }
    }

    fn join_evicted_runs(&mut self, place: usize) {
        let shard = &mut self.shards[place];
        let (state, runs) = (&shard.state, || shard.state.evicted.runs());
        if runs().len() > MAX_EVICTED_RUNS {
            let gaps = runs().zip(runs().skip(1)).map(|(before, after)| before.end() + 1..=after.start() - 1);
            let is_vacant = |gap: &RangeInclusive<i64>| {
                state.started.range(gap.clone()).next().is_none() && state.open.range(gap.clone()).next().is_none()
            };
            let mut vacant: Vec<_> = gaps.filter(is_vacant).collect();
            vacant.sort_by_key(|gap| gap.end() - gap.start());
            vacant.truncate(runs().len() - MAX_EVICTED_RUNS / 2);
            vacant.into_iter().for_each(|windows| shard.perform(Op::Evict { windows }));
        }
    }

    fn expire(&mut self, place: usize, outbox: &mut Outbox) {
        let shard = &mut self.shards[place];
        let (Some(expire), Some(pane), Some(started)) =
            (self.job.expire, shard.state.panes.get(&0), shard.state.started.get(&0))
        else {
            return;
        };
        // A group goes only after its last events have been published.
        let old = pane
            .cells
            .iter()
            .filter(|(group, cell)| shard.bookmark.uptime - cell.touched >= expire && !started.due.contains(*group));
        let shown = |group| {
            started.revisions.get::<Group>(group).filter(|revision| revision.shown).map(|revision| revision.number)
        };
        for (group, shown) in old.map(|(group, _)| (group.clone(), shown(group))).collect::<Vec<_>>() {
            if outbox.is_full() {
                self.swept_at = None;
                return;
            }
            if let Some(revision) = shown {
                self.publisher.retract(&group, revision + 1, outbox);
            }
            shard.perform(Op::Expire { group: Bytes::new(group.bytes()) });
            shard.spoke = true;
        }
    }
}
