//! The partial synopses of a fold.

use std::ops::Range;

use hashbrown::HashTable;
use weirstat_job::Job;
use weirstat_record::Reject;
use weirstat_record::time::Time;
use weirstat_service::Event;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Partial;
use crate::cell::{Cell, Group};

#[derive(Default)]
pub struct Cells {
    partials: Vec<Partial>,
    /// Each partial's hash and place.
    index: HashTable<(u64, usize)>,
    bytes: usize,
    /// The first and last of their panes.
    panes: Option<(i64, i64)>,
    /// The last record's pane and the times in it, which the next record mostly shares.
    pane: (i64, Range<Time>),
    /// The record's group after its first value. Most groups have just one, which is then never copied.
    rest: Vec<u8>,
}

impl Cells {
    /// Gives the place of the cell that it updated.
    #[inline]
    pub fn update(&mut self, job: &Job, event: &Event<'_>, live: bool) -> Result<usize, Reject> {
        let summary = job.summary().expect("a job that passes nothing on keeps synopses");
        let first = match job.groups.split_first() {
            Some(((_, first), others)) => {
                self.rest.clear();
                for (_, column) in others {
                    Group::append(&mut self.rest, column.text(&event.record)?);
                }
                Some(first.text(&event.record)?)
            }
            None => None,
        };
        if !self.pane.1.contains(&event.time) {
            let pane = job.grain.pane(event.time);
            self.pane = (pane, job.grain.times(pane));
        }
        let (pane, rest, partials) = (self.pane.0, &self.rest[..], &mut self.partials);
        let seed = if rest.is_empty() { pane as u64 } else { xxh3_64_with_seed(rest, pane as u64) };
        let hash = xxh3_64_with_seed(first.flatten().unwrap_or_default().as_bytes(), seed);
        let is_it = |&(_, at): &(u64, usize)| {
            partials[at].pane == pane && first.is_none_or(|first| partials[at].group.is(first, rest))
        };
        let found = self.index.find(hash, is_it).map(|(_, at)| *at);
        let at = found.unwrap_or_else(|| {
            let partial = Partial { pane, group: Group::of(first, &mut self.rest), cell: Cell::new(summary.empty()) };
            self.bytes += partial.cell.bytes(&partial.group, summary);
            partials.push(partial);
            self.panes = Some(self.panes.map_or((pane, pane), |(first, last)| (first.min(pane), last.max(pane))));
            self.index.insert_unique(hash, (hash, partials.len() - 1), |(hash, _)| *hash).get().1
        });
        let cell = &mut partials[at].cell;
        self.bytes = self.bytes.wrapping_add_signed(summary.update(&mut cell.synopsis, event)?);
        cell.events += if job.shed.is_some() { event.factor as u64 } else { 1 };
        cell.live |= live;
        Ok(at)
    }

    /// About how many groups it has.
    pub fn per_pane(&self) -> usize {
        self.panes.map_or(0, |(first, last)| self.partials.len() / (last.abs_diff(first) as usize + 1))
    }

    /// For a record that has updated one cell twice.
    pub fn count_once(&mut self, cell: usize) {
        self.partials[cell].cell.events -= 1;
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn take(&mut self) -> Vec<Partial> {
        self.index.clear();
        (self.bytes, self.panes) = (0, None);
        let mut partials = std::mem::take(&mut self.partials);
        // A cell stays empty if the record that it was made for is rejected.
        partials.retain(|partial| partial.cell.events > 0);
        partials.sort_by_key(|partial| partial.pane);
        partials
    }
}
