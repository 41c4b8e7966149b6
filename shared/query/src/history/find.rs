//! Finds the pieces that a question needs, and gets them.

use std::collections::BTreeMap;
use std::ops::Range;

use weirstat_engine::history::Archive;
use weirstat_engine::{Cell, Group};
use weirstat_job::Job;
use weirstat_record::time::Time;
use weirstat_service::AnySummary;

use super::timeline::Timeline;
use super::{History, Place, unreadable};
use crate::limits::Limits;
use crate::question::Period;
use crate::{Fault, Store};

/// A start and an end.
pub type Window = (Time, Time);

/// A piece that is needed. There may be very many.
pub struct Found<'a> {
    /// The number of the result that it is for.
    pub result: u32,
    pub stored_bytes: u32,
    offset: i64,
    cell: Option<&'a Cell>,
}

/// Gives the number of the result that a group's events in a window are for, if they are wanted.
type ResultOf<'a> = &'a mut dyn FnMut(Window, &Group) -> Result<Option<u32>, Fault>;

/// What one question looks through, and for what.
pub struct Search<'a> {
    pub job: &'a Job,
    pub store: &'a dyn Store,
    pub limits: &'a Limits,
    pub result_of: ResultOf<'a>,
}

impl History {
    /// By partition.
    pub fn find(&self, period: Period, mut search: Search<'_>) -> Result<Vec<Vec<Found<'_>>>, Fault> {
        let (job, coverages) = (search.job, self.partitions.iter().map(|partition| &partition.coverage));
        let mut stored = coverages.clone().filter(|coverage| !coverage.first.is_empty());
        if let Some(change) = stored.find_map(|coverage| job.changes_since(&coverage.meaning).into_iter().next()) {
            return Err(Fault::Unavailable(format!(
                "the history of `{}` was stored under other settings: {change}",
                job.name
            )));
        }
        let timeline = Timeline::new(&job.history, coverages, period);
        let spans = self.buckets.keys().filter_map(|place| timeline.span_of(place.level, place.bucket));
        // A single window ends where history does, however far it was asked to go.
        let held = match period.step {
            Some(_) => None,
            None => spans.reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)),
        };
        let held = held.unwrap_or(Time::MIN..Time::MAX);

        let (mut all, mut count) = (Vec::new(), 0);
        for (partition, known) in (0..).zip(&self.partitions) {
            let (mut found, mut unindexed) = (Vec::new(), Vec::new());
            for (place, bucket) in self.buckets.iter().filter(|(place, _)| place.partition == partition) {
                let Some(window) = timeline.window_of(place.level, place.bucket, &known.coverage) else { continue };
                let window = (window.start.max(held.start), window.end.min(held.end));
                unindexed.extend(bucket.entries.is_none().then_some((*place, window)));
                for entry in bucket.entries.iter().flat_map(BTreeMap::values) {
                    let (offset, stored_bytes, cell) = (entry.offset, entry.stored_bytes, entry.cell.as_deref());
                    let result = (search.result_of)(window, &entry.group)?;
                    found.extend(result.map(|result| Found { result, stored_bytes, offset, cell }));
                    search.limits.allow_pieces(count + found.len())?;
                }
            }
            found.extend(self.scan(partition, &unindexed, count + found.len(), &mut search)?);
            count += found.len();
            all.push(found);
        }
        Ok(all)
    }

    /// Looks through the stored messages for the pieces of these buckets, which are in order.
    fn scan<'c>(
        &self,
        partition: u32,
        buckets: &[(Place, Window)],
        found_before: usize,
        Search { job, store, limits, result_of }: &mut Search<'_>,
    ) -> Result<impl Iterator<Item = Found<'c>> + use<'c>, Fault> {
        // Where a message's slot is among the buckets, and its piece if that is wanted.
        let mut look_at = |offset, key: Option<&[u8]>, value: Option<&[u8]>| {
            let (slot, group) = match Archive::read(key, value).map_err(|it| unreadable(job, partition, offset, it))? {
                Archive::Piece(slot, piece) => (slot, Some(piece.group())),
                Archive::Emptied(slot) => (slot, None),
                Archive::Coverage(_) => return Ok(None),
            };
            let place = Place { level: slot.level, bucket: slot.bucket, partition };
            let at = buckets.binary_search_by_key(&place, |(place, _)| *place).ok();
            let Some(at) = at.filter(|_| slot.number <= self.buckets[&place].last_slot) else { return Ok(None) };
            let result = group.map(|group| result_of(buckets[at].1, &group)).transpose()?.flatten();
            let stored_bytes = value.map_or(0, <[u8]>::len) as u32;
            Ok(Some((
                (at as u32, slot.number),
                result.map(|result| Found { result, stored_bytes, offset, cell: None }),
            )))
        };
        let mut slots = BTreeMap::new();
        let offsets = buckets.iter().map(|(place, _)| self.buckets[place].offsets.clone());
        if let Some(offsets) = offsets.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end)) {
            store.read(job, partition, offsets, &mut |offset, key, value| {
                match look_at(offset, key, value)? {
                    Some((slot, Some(piece))) => drop(slots.insert(slot, piece)),
                    Some((slot, None)) => drop(slots.remove(&slot)),
                    None => {}
                }
                limits.allow_pieces(found_before + slots.len()).and(limits.allow_time()).map(|()| offset + 1)
            })?;
            // A piece that has been replaced since catching up may also have been compacted away, and gone unseen.
            store.read(job, partition, self.unread(job, *store, partition)?, &mut |offset, key, value| {
                let replaced = look_at(offset, key, value)?.filter(|(_, piece)| piece.is_some() || value.is_none());
                if replaced.is_some_and(|(slot, _)| !slots.contains_key(&slot)) {
                    Err(Fault::Moved)
                } else {
                    Ok(offset + 1)
                }
            })?;
        }
        Ok(slots.into_values())
    }

    fn unread(&self, job: &Job, store: &dyn Store, partition: u32) -> Result<Range<i64>, Fault> {
        let extent = store.extent(job)?;
        let offsets = extent.partitions.get(partition as usize).filter(|_| extent.id == self.id).ok_or(Fault::Moved)?;
        Ok(self.partitions[partition as usize].next.unwrap_or(offsets.start)..offsets.end)
    }
}

impl Found<'_> {
    /// Shows `take` the result and the cell of each of a partition's pieces, in the order in which they are stored.
    pub fn get_all(
        (partition, pieces): (u32, &mut [Self]),
        (job, summary): (&Job, &dyn AnySummary),
        store: &dyn Store,
        mut take: impl FnMut(u32, &Cell) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        pieces.sort_unstable_by_key(|piece| piece.offset);
        let (end, mut pieces) = (pieces.last().map_or(0, |last| last.offset + 1), pieces.iter().peekable());
        // Takes the piece just read and the cached ones after it, and gives the next offset to read.
        let mut advance = |mut read: Option<&Cell>| {
            while let Some(piece) = pieces.peek() {
                let Some(cell) = piece.cell.or_else(|| read.take()) else { return Ok(piece.offset) };
                take(piece.result, cell)?;
                pieces.next();
            }
            Ok(end)
        };
        let mut wanted = advance(None)?;
        if wanted < end {
            store.read(job, partition, wanted..end, &mut |offset, key, value| {
                let cell = match Archive::read(key, value) {
                    Ok(Archive::Piece(_, piece)) if offset == wanted => piece.restore(summary),
                    Ok(_) => return Err(Fault::Moved),
                    Err(why) => Err(why),
                };
                wanted = advance(Some(&cell.map_err(|why| unreadable(job, partition, offset, why))?))?;
                Ok(wanted)
            })?;
        }
        if wanted == end { Ok(()) } else { Err(Fault::Moved) }
    }
}
