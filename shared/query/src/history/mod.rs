//! One job's history: an index of where each piece is stored, and as many decoded pieces as memory allows.
//!
//! When memory is short, the finest and oldest buckets give up their decoded pieces first, and then their part of the
//! index. All that stays of such a bucket is the range of offsets to look in.

mod find;
mod timeline;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use weirstat_engine::history::{Archive, Coverage, Slot};
use weirstat_engine::{Cell, Group, Unreadable};
use weirstat_job::Job;
use weirstat_service::AnySummary;

use crate::{Fault, Store};
pub use find::{Found, Search, Window};

/// Tombstones are kept for a day. One who has not read for a long time may have missed some.
const STALE_AFTER: Duration = Duration::from_secs(3600);
/// For a bucket's place in its map.
const BUCKET_BYTES: usize = 2 * size_of::<(Place, Bucket)>();

/// They sort in the order in which they give up memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    level: usize,
    bucket: i64,
    partition: u32,
}

struct Entry {
    offset: i64,
    stored_bytes: u32,
    group: Group,
    cell: Option<Box<Cell>>,
}

struct Bucket {
    /// By slot. `None` once there has been no room for them.
    entries: Option<BTreeMap<u32, Entry>>,
    /// Where all that was ever written for it lies.
    offsets: Range<i64>,
    last_slot: u32,
    /// What its entries take, without their cells and in them.
    index_bytes: usize,
    cell_bytes: usize,
}

#[derive(Default)]
struct Partition {
    /// Where reading goes on. `None` before it has begun.
    next: Option<i64>,
    coverage: Coverage,
}

#[derive(Default)]
pub struct History {
    id: u128,
    partitions: Vec<Partition>,
    buckets: BTreeMap<Place, Bucket>,
    read_at: Option<Instant>,
    bytes: usize,
    /// It is trimmed only past this, so that buckets that alone outgrow memory are not gone through for each message.
    trim_above: usize,
}

impl Entry {
    /// What it takes, without its cell and in it.
    fn bytes(&self, summary: &dyn AnySummary) -> (usize, usize) {
        let cell = self.cell.as_ref().map_or(0, |cell| size_of::<Cell>() + summary.bytes(&cell.synopsis) / 8 * 9);
        (2 * size_of::<(u32, Self)>() + self.group.bytes().len() + 32, cell)
    }
}

fn unreadable(job: &Job, partition: u32, offset: i64, why: Unreadable) -> Fault {
    let name = &job.name;
    Fault::Unavailable(format!("the history of `{name}` at offset {offset} of partition {partition} {why}"))
}

impl History {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Reads up to the stable end, so that every replica answers from the same pieces.
    pub fn catch_up(&mut self, job: &Job, store: &dyn Store, budget: usize) -> Result<(), Fault> {
        let (extent, Some(summary)) = (store.extent(job)?, job.summary()) else { return Ok(()) };
        let has_shrunk = self.partitions.len() > extent.partitions.len()
            || self.partitions.iter().zip(&extent.partitions).any(|(it, offsets)| it.next > Some(offsets.end));
        if extent.id != self.id || has_shrunk || self.read_at.is_some_and(|at| at.elapsed() > STALE_AFTER) {
            *self = Self { id: extent.id, ..Self::default() };
        }
        self.partitions.resize_with(extent.partitions.len(), Partition::default);
        for (partition, offsets) in (0..).zip(extent.partitions) {
            let start = self.partitions[partition as usize].next.unwrap_or(offsets.start).max(offsets.start);
            store.read(job, partition, start..offsets.end, &mut |offset, key, value| {
                let taken = Archive::read(key, value).and_then(|message| {
                    self.take(message, partition, offset, value.map_or(0, <[u8]>::len) as u32, summary)
                });
                taken.map_err(|why| unreadable(job, partition, offset, why))?;
                // After a failure this one is taken again, which changes nothing.
                self.partitions[partition as usize].next = Some(offset);
                if self.bytes > budget.max(self.trim_above) {
                    self.trim(budget);
                }
                Ok(offset + 1)
            })?;
            self.partitions[partition as usize].next = Some(offsets.end);
        }
        if self.bytes > budget {
            self.trim(budget);
        }
        self.read_at = Some(Instant::now());
        Ok(())
    }

    fn take(
        &mut self,
        message: Archive<'_>,
        partition: u32,
        offset: i64,
        stored_bytes: u32,
        summary: &dyn AnySummary,
    ) -> Result<(), Unreadable> {
        match message {
            Archive::Piece(slot, piece) => {
                let entry =
                    Entry { offset, stored_bytes, group: piece.group(), cell: Some(piece.restore(summary)?.into()) };
                self.fill(partition, slot, offset, Some(entry), summary);
            }
            Archive::Emptied(slot) => self.fill(partition, slot, offset, None, summary),
            Archive::Coverage(coverage) => {
                let known = &mut self.partitions[partition as usize].coverage;
                if std::mem::replace(known, coverage).first != known.first {
                    let is_gone = |place: &Place, _: &mut Bucket| {
                        place.partition == partition && Some(&place.bucket) < known.first.get(place.level)
                    };
                    let gone = self.buckets.extract_if(.., is_gone);
                    self.bytes -= gone.map(|(_, it)| BUCKET_BYTES + it.index_bytes + it.cell_bytes).sum::<usize>();
                }
            }
        }
        Ok(())
    }

    fn fill(&mut self, partition: u32, slot: Slot, offset: i64, entry: Option<Entry>, summary: &dyn AnySummary) {
        let place = Place { level: slot.level, bucket: slot.bucket, partition };
        let bucket = self.buckets.entry(place).or_insert_with(|| {
            self.bytes += BUCKET_BYTES;
            Bucket {
                entries: Some(BTreeMap::new()),
                offsets: offset..offset,
                last_slot: 0,
                index_bytes: 0,
                cell_bytes: 0,
            }
        });
        (bucket.offsets.end, bucket.last_slot) = (offset + 1, bucket.last_slot.max(slot.number));
        let Some(entries) = &mut bucket.entries else { return };
        let bytes = |entry: &Option<Entry>| entry.as_ref().map_or((0, 0), |entry| entry.bytes(summary));
        let (added, removed) = (bytes(&entry), bytes(&entries.remove(&slot.number)));
        entries.extend(entry.map(|entry| (slot.number, entry)));
        bucket.index_bytes = bucket.index_bytes + added.0 - removed.0;
        bucket.cell_bytes = bucket.cell_bytes + added.1 - removed.1;
        self.bytes = self.bytes + added.0 + added.1 - removed.0 - removed.1;
        if entries.is_empty() {
            self.buckets.remove(&place);
            self.bytes -= BUCKET_BYTES;
        }
    }

    /// Frees a little more than it must, as it goes through all the buckets.
    fn trim(&mut self, budget: usize) {
        let goal = budget - budget / 32;
        for bucket in self.buckets.values_mut().filter(|bucket| bucket.cell_bytes > 0) {
            if self.bytes > goal {
                bucket.entries.iter_mut().flat_map(BTreeMap::values_mut).for_each(|entry| entry.cell = None);
                self.bytes -= std::mem::take(&mut bucket.cell_bytes);
            }
        }
        for bucket in self.buckets.values_mut() {
            if self.bytes > goal {
                bucket.entries = None;
                self.bytes -= std::mem::take(&mut bucket.index_bytes);
            }
        }
        self.trim_above = if self.bytes > goal { self.bytes + self.bytes / 32 } else { 0 };
    }
}
