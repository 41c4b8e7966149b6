//! The partial synopses of a fold.

use std::ops::Range;

use hashbrown::HashTable;
use weirstat_job::Job;
use weirstat_record::Reject;
use weirstat_record::time::Time;
use weirstat_service::Event;
use xxhash_rust::xxh3::xxh3_64;

use crate::Partial;
use crate::cell::{Cell, Group};

#[derive(Default)]
pub struct Cells {
    partials: Vec<Partial>,
    index: HashTable<u32>,
    bytes: usize,
    /// The last record's pane and the times in it, which the next record mostly shares.
    pane: (i64, Range<Time>),
    group: Vec<u8>,
}

#[inline]
fn hash(pane: i64, group: &[u8]) -> u64 {
    xxh3_64(group) ^ (pane as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Cells {
    #[inline]
    pub fn update(&mut self, job: &Job, event: &Event<'_>, live: bool) -> Result<(), Reject> {
        let summary = job.summary().expect("a job that passes nothing on keeps synopses");
        self.group.clear();
        for (_, column) in &job.groups {
            Group::append(&mut self.group, column.text(&event.record)?);
        }
        if !self.pane.1.contains(&event.time) {
            let pane = job.windows.pane(event.time);
            self.pane = (pane, job.windows.times(pane));
        }
        let (pane, group, partials) = (self.pane.0, &self.group[..], &mut self.partials);
        let is_it = |&at: &u32| partials[at as usize].pane == pane && partials[at as usize].group.bytes() == group;
        let found = self.index.find(hash(pane, group), is_it).copied();
        let at = found.unwrap_or_else(|| {
            let partial = Partial { pane, group: Group::new(group), cell: Cell::new(summary.empty()) };
            self.bytes += partial.cell.bytes(&partial.group, summary);
            partials.push(partial);
            let rehash = |&at: &u32| hash(partials[at as usize].pane, partials[at as usize].group.bytes());
            *self.index.insert_unique(hash(pane, group), partials.len() as u32 - 1, rehash).get()
        });
        let cell = &mut partials[at as usize].cell;
        self.bytes = self.bytes.wrapping_add_signed(summary.update(&mut cell.synopsis, event)?);
        cell.events += 1;
        cell.live |= live;
        Ok(())
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn take(&mut self) -> Vec<Partial> {
        self.index.clear();
        self.bytes = 0;
        let mut partials = std::mem::take(&mut self.partials);
        // A cell stays empty if the record that it was made for is rejected.
        partials.retain(|partial| partial.cell.events > 0);
        partials.sort_by_key(|partial| partial.pane);
        partials
    }
}
