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
use crate::answer::Limits;
use crate::question::Period;
use crate::{Fault, Store};

/// A piece, and the result that it is for.
pub struct Found<'a> {
    pub window: (Time, Time),
    pub group: Group,
    /// Whether it holds events that had no room in a group of their own.
    pub is_overflow: bool,
    pub partition: u32,
    pub offset: i64,
    pub stored_bytes: usize,
    cell: Option<&'a Cell>,
}

impl History {
    /// `sort` gives the result's group for one of the job's, or `None` if that is not wanted.
    pub fn find(
        &self,
        job: &Job,
        store: &dyn Store,
        period: Period,
        limits: &Limits,
        mut sort: impl FnMut(&Group) -> Option<Group>,
    ) -> Result<Vec<Found<'_>>, Fault> {
        let coverages = self.partitions.iter().map(|partition| &partition.coverage);
        if coverages.clone().any(|it| ![0, job.history.len()].contains(&it.first.len())) {
            let why = "was stored under another `history` setting than this job file has";
            return Err(Fault::Unavailable(format!("the history of `{}` {why}", job.name)));
        }
        let timeline = Timeline::new(&job.history, coverages, period);
        let spans = || self.buckets.keys().filter_map(|place| timeline.span_of(place.level, place.bucket));
        // A single window ends where history does, however far it was asked to go.
        let held = match timeline.has_steps() {
            true => None,
            false => spans().reduce(|all, span| all.start.min(span.start)..all.end.max(span.end)),
        };
        let held = held.unwrap_or(Time::MIN..Time::MAX);

        let (mut found, mut unindexed) = (Vec::new(), BTreeMap::<_, (Range<i64>, BTreeMap<_, _>)>::new());
        for (&place @ Place { level, bucket: number, partition }, bucket) in &self.buckets {
            let coverage = &self.partitions[partition as usize].coverage;
            let Some(window) = timeline.window_of(level, number, coverage) else { continue };
            let window = (window.start.max(held.start), window.end.min(held.end));
            let Some(entries) = &bucket.entries else {
                let (offsets, windows) =
                    unindexed.entry(partition).or_insert((bucket.offsets.clone(), BTreeMap::new()));
                *offsets = offsets.start.min(bucket.offsets.start)..offsets.end.max(bucket.offsets.end);
                windows.insert(place, window);
                continue;
            };
            for (entry, group) in entries.values().filter_map(|entry| Some((entry, sort(&entry.group)?))) {
                let (offset, stored_bytes, cell) = (entry.offset, entry.stored_bytes, entry.cell.as_deref());
                found.push(Found {
                    window,
                    group,
                    is_overflow: entry.group.is_overflow(),
                    partition,
                    offset,
                    stored_bytes,
                    cell,
                });
                limits.allow_pieces(found.len())?;
            }
        }
        for (partition, (offsets, windows)) in unindexed {
            // The slot of a message, and its piece if that is wanted.
            let mut look_at = |offset, key: Option<&[u8]>, value: Option<&[u8]>| {
                let (slot, group) =
                    match Archive::read(key, value).map_err(|it| unreadable(job, partition, offset, it))? {
                        Archive::Piece(slot, piece) => (slot, Some(piece.group())),
                        Archive::Emptied(slot) => (slot, None),
                        Archive::Coverage(_) => return Ok(None),
                    };
                let place = Place { level: slot.level, bucket: slot.bucket, partition };
                let sought = windows.get(&place).filter(|_| slot.number <= self.buckets[&place].last_slot);
                Ok(sought.map(|&window| {
                    let is_overflow = group.as_ref().is_some_and(Group::is_overflow);
                    let (group, stored_bytes) = (group.as_ref().and_then(&mut sort), value.map_or(0, <[u8]>::len));
                    (
                        slot,
                        group.map(|group| Found {
                            window,
                            group,
                            is_overflow,
                            partition,
                            offset,
                            stored_bytes,
                            cell: None,
                        }),
                    )
                }))
            };
            let mut slots = BTreeMap::new();
            store.read(job, partition, offsets, &mut |offset, key, value| {
                match look_at(offset, key, value)? {
                    Some((slot, Some(piece))) => drop(slots.insert(slot, piece)),
                    Some((slot, None)) => drop(slots.remove(&slot)),
                    None => {}
                }
                limits.allow_pieces(found.len() + slots.len()).and(limits.allow_time()).map(|()| offset + 1)
            })?;
            // A piece that has been replaced since catching up may also have been compacted away, and gone unseen.
            store.read(
                job,
                partition,
                self.unread(job, store, partition)?,
                &mut |offset, key, value| match look_at(offset, key, value)? {
                    Some((slot, piece)) if (piece.is_some() || value.is_none()) && !slots.contains_key(&slot) => {
                        Err(Fault::Moved)
                    }
                    _ => Ok(offset + 1),
                },
            )?;
            found.extend(slots.into_values());
        }
        Ok(found)
    }

    fn unread(&self, job: &Job, store: &dyn Store, partition: u32) -> Result<Range<i64>, Fault> {
        let extent = store.extent(job)?;
        let offsets = extent.partitions.get(partition as usize).filter(|_| extent.id == self.id).ok_or(Fault::Moved)?;
        Ok(self.partitions[partition as usize].next.unwrap_or(offsets.start)..offsets.end)
    }
}

impl Found<'_> {
    /// Shows `take` the cell of each, in order. They must be sorted by partition and offset.
    pub fn get_all<T>(
        pieces: &[(T, &Self)],
        (job, summary): (&Job, &dyn AnySummary),
        store: &dyn Store,
        mut take: impl FnMut(&T, &Cell) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for pieces in pieces.chunk_by(|a, b| a.1.partition == b.1.partition) {
            let (partition, end) = (pieces[0].1.partition, pieces[pieces.len() - 1].1.offset + 1);
            let mut pieces = pieces.iter().peekable();
            // Takes the piece just read and the cached ones after it, and gives the next offset to read.
            let mut advance = |mut read: Option<&Cell>| {
                while let Some((tag, piece)) = pieces.peek() {
                    let Some(cell) = piece.cell.or_else(|| read.take()) else { return Ok(piece.offset) };
                    take(tag, cell)?;
                    pieces.next();
                }
                Ok(end)
            };
            let mut wanted = advance(None)?;
            store.read(job, partition, wanted..end, &mut |offset, key, value| {
                let cell = match Archive::read(key, value) {
                    Ok(Archive::Piece(_, piece)) if offset == wanted => piece.restore(summary),
                    Ok(_) => return Err(Fault::Moved),
                    Err(why) => Err(why),
                };
                wanted = advance(Some(&cell.map_err(|why| unreadable(job, partition, offset, why))?))?;
                Ok(wanted)
            })?;
            if wanted != end {
                return Err(Fault::Moved);
            }
        }
        Ok(())
    }
}
