//! The partial synopses of a fold.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;
use weirstat_job::Job;
use weirstat_record::Reject;
use weirstat_record::time::Time;
use weirstat_service::{AnySummary, Event, FORESEEN, prefetch_line};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Partial;
use crate::cell::{Cell, Group};

/// About so many partials stay in the processor's cache.
const CACHED: usize = 4096;
const RECENT_BITS: u32 = 9;

/// A pane and a group in a few words. It holds a group of one short value whole, and of any other only a hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Print {
    pane: i64,
    low: u64,
    /// Its top byte is the value's length, unless it is `HASHED`.
    high: u64,
}

impl Print {
    const HASHED: u64 = u64::MAX;

    #[inline(always)]
    fn of(pane: i64, first: Option<&[u8]>, rest: &[u8]) -> Self {
        let (low, high) = match first {
            Some(value) if value.len() < 16 && rest.is_empty() => {
                let length = value.len();
                // Its two ends overlap. Reading them takes no loop, as copying it would.
                let (low, high) = if let (Some(low), Some(high)) = (value.first_chunk(), value.last_chunk()) {
                    (u64::from_le_bytes(*low), u64::from_le_bytes(*high) >> 8)
                } else if let (Some(low), Some(high)) = (value.first_chunk(), value.last_chunk()) {
                    (u32::from_le_bytes(*low).into(), u32::from_le_bytes(*high).into())
                } else if let (Some(low), Some(high)) = (value.first(), value.last()) {
                    (u16::from_le_bytes([*low, value[length / 2]]).into(), u64::from(*high))
                } else {
                    (0, 0)
                };
                (low, high | (length as u64) << 56)
            }
            None if rest.is_empty() => (0, Self::HASHED),
            value => (xxh3_64_with_seed(value.unwrap_or_default(), xxh3_64(rest)), Self::HASHED),
        };
        Self { pane, low, high }
    }

    #[inline]
    fn is_whole(self) -> bool {
        self.high != Self::HASHED
    }

    /// A clash only costs a search of the index, so this need not be a good hash.
    #[inline]
    fn recent_slot(self) -> usize {
        let mixed = self.low ^ self.high.rotate_left(29) ^ self.pane.cast_unsigned().rotate_left(43);
        (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - RECENT_BITS)) as usize
    }
}

/// A partial's print and place.
type Entry = (Print, usize);

#[derive(Default)]
pub struct Cells {
    partials: Vec<Partial>,
    index: HashTable<Entry>,
    /// While partials are few, the entries last found. Looking here spares hashing them for the index.
    recent: Vec<Option<Entry>>,
    hasher: DefaultHashBuilder,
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
        let print = Print::of(self.pane.0, first.flatten().map(str::as_bytes), &self.rest);
        let at = match self.recent.get(print.recent_slot()) {
            Some(Some(entry)) if self.is_of(entry, print, first) => entry.1,
            _ => self.find_or_add(print, first, summary),
        };
        let cell = &mut self.partials[at].cell;
        self.bytes = self.bytes.wrapping_add_signed(summary.update(&mut cell.synopsis, event)?);
        cell.events += if job.shed.is_some() { u64::from(event.factor as u32) } else { 1 };
        cell.live |= live;
        Ok(at)
    }

    #[inline(always)]
    fn is_of(&self, &(other, at): &Entry, print: Print, first: Option<Option<&str>>) -> bool {
        other == print && (print.is_whole() || first.is_none_or(|first| self.partials[at].group.is(first, &self.rest)))
    }

    #[inline(never)]
    fn find_or_add(&mut self, print: Print, first: Option<Option<&str>>, summary: &dyn AnySummary) -> usize {
        let (hash, pane) = (self.hasher.hash_one(print), print.pane);
        let found = self.index.find(hash, |entry| self.is_of(entry, print, first)).map(|(_, at)| *at);
        let at = found.unwrap_or_else(|| {
            let partial = Partial { pane, group: Group::of(first, &mut self.rest), cell: Cell::new(summary.empty()) };
            self.bytes += partial.cell.bytes(&partial.group, summary) + 2 * size_of::<Entry>();
            self.panes = Some(self.panes.map_or((pane, pane), |(first, last)| (first.min(pane), last.max(pane))));
            self.index.insert_unique(hash, (print, self.partials.len()), |(print, _)| self.hasher.hash_one(print));
            self.partials.push(partial);
            self.partials.len() - 1
        });
        if self.outgrows_cache() {
            self.recent.clear();
        } else if found.is_some() {
            self.recent.resize(1 << RECENT_BITS, None);
            self.recent[print.recent_slot()] = Some((print, at));
        }
        at
    }

    #[inline]
    pub fn outgrows_cache(&self) -> bool {
        self.partials.len() > CACHED
    }

    /// Brings the partials of these groups of one value, in the last record's pane, into the cache. Each step depends on
    /// the last, so each is taken for all of them in a loop of its own.
    pub fn foresee<'a>(&self, values: impl Iterator<Item = &'a [u8]>) {
        let hashes: SmallVec<_, FORESEEN> =
            values.map(|value| self.hasher.hash_one(Print::of(self.pane.0, Some(value), &[]))).collect();
        let entries: SmallVec<_, FORESEEN> =
            hashes.iter().filter_map(|&hash| self.index.find(hash, |_| true)).collect();
        entries.iter().for_each(|entry| prefetch_line(*entry));
        let cells = || entries.iter().map(|(_, at)| &self.partials[*at].cell);
        cells().for_each(|cell| prefetch_line(&cell.synopsis));
        cells().for_each(|cell| cell.synopsis.prefetch());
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
        self.recent.clear();
        (self.bytes, self.panes) = (0, None);
        let mut partials = std::mem::take(&mut self.partials);
        // A cell stays empty if the record that it was made for is rejected.
        partials.retain(|partial| partial.cell.events > 0);
        partials.sort_by_key(|partial| partial.pane);
        partials
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn values_that_differ_in_one_byte_or_in_length_have_different_prints() {
        let changed = |length: usize, at| (0..length).map(|here| if here == at { '\u{7f}' } else { '\0' }).collect();
        let values: Vec<String> = (0..16).flat_map(|length| (0..=length).map(move |at| changed(length, at))).collect();
        let prints: HashSet<_> = values.iter().map(|value| Print::of(0, Some(value.as_bytes()), &[])).collect();
        assert_eq!(prints.len(), values.len());
        assert!(values.iter().all(|value| Print::of(0, Some(value.as_bytes()), &[]).is_whole()));
        for (first, rest) in [(None, &b""[..]), (Some("sixteen letters!"), b""), (Some("a"), b"b\xFF")] {
            assert!(!Print::of(0, first.map(str::as_bytes), rest).is_whole());
        }
    }
}
