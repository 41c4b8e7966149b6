//! Merges the pieces that a question needs into its results.
//!
//! The pieces of a result are merged in the order in which they are stored, whichever of them are cached. So replicas
//! agree even where that order matters.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use weirstat_engine::{Cell, Group};
use weirstat_job::{Job, Size};
use weirstat_service::AnySummary;

use crate::history::{Found, History};
use crate::question::Question;
use crate::results::Results;
use crate::{Fault, Store};

const MAX_STORED_BYTES: usize = 4 << 30;
const MAX_TIME: Duration = Duration::from_secs(30);
/// How many of the job's groups a question remembers its verdict on.
const MAX_REMEMBERED: usize = 1 << 14;

/// What one question may take.
pub struct Limits {
    pieces: usize,
    merging_bytes: usize,
    answer_bytes: usize,
    deadline: Instant,
}

fn too_large(what: impl std::fmt::Display) -> Fault {
    Fault::TooLarge(format!(
        "the question {what}; narrow it with `from`, `to` or `where`, or ask for fewer results with `step` and `group_by`"
    ))
}

impl Limits {
    const RESULTS: usize = 100_000;

    /// From the service's `memory`.
    pub fn new(memory: usize) -> Self {
        Self {
            pieces: (memory / 1024).max(Self::RESULTS),
            merging_bytes: (memory / 32).max(2 << 20),
            answer_bytes: (memory / 8).max(8 << 20),
            deadline: Instant::now() + MAX_TIME,
        }
    }

    pub fn allow_pieces(&self, count: usize) -> Result<(), Fault> {
        Self::allow(count <= self.pieces, || format!("needs over {} stored synopses", self.pieces))
    }

    pub fn allow_time(&self) -> Result<(), Fault> {
        Self::allow(Instant::now() < self.deadline, || format!("takes over {} seconds", MAX_TIME.as_secs()))
    }

    pub fn allow_answer(&self, results: usize, bytes: usize) -> Result<(), Fault> {
        Self::allow(results <= Self::RESULTS, || format!("has over {} results", Self::RESULTS))?;
        Self::allow(bytes <= self.answer_bytes, || format!("has an answer of over {}", Size(self.answer_bytes)))
    }

    pub fn allow(is_within: bool, what: impl FnOnce() -> String) -> Result<(), Fault> {
        if is_within { Ok(()) } else { Err(too_large(what())) }
    }
}

/// A JSON array of results, by window and then group.
pub fn answer(
    (job, summary): (&Job, &dyn AnySummary),
    history: &History,
    store: &dyn Store,
    question: &Question,
    limits: &Limits,
) -> Result<Vec<u8>, Fault> {
    let mut found = find(job, history, store, question, limits)?;
    found.sort_unstable_by(|a, b| (a.window, &a.group).cmp(&(b.window, &b.group)));
    let wanted: Vec<_> = found.chunk_by(|a, b| a.window == b.window && a.group == b.group).collect();
    let stored_bytes = |pieces: &[Found<'_>]| pieces.iter().map(|piece| piece.stored_bytes).sum::<usize>();
    limits.allow_answer(wanted.len(), 0)?;
    Limits::allow(stored_bytes(&found) <= MAX_STORED_BYTES, || format!("needs over {}", Size(MAX_STORED_BYTES)))?;
    let overflows: BTreeSet<_> = found.iter().filter(|it| it.is_overflow).map(|it| it.window).collect();

    // Decoded synopses are a few times larger than stored ones, until they are full.
    let merged_bytes = |pieces: &[Found<'_>]| {
        let largest = pieces.iter().map(|piece| piece.stored_bytes).max().unwrap_or(0);
        200 + (4 * stored_bytes(pieces)).min(summary.full_bytes().max(2 * largest))
    };
    let (mut results, mut rest) = (Results::new(job, summary, question, limits), &wanted[..]);
    while !rest.is_empty() {
        let mut bytes = 0;
        let fits = |pieces: &&&[Found<'_>]| {
            bytes += merged_bytes(pieces);
            bytes <= limits.merging_bytes
        };
        let (batch, later) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        for (pieces, cell) in batch.iter().zip(merge(batch, (job, summary), store, limits)?) {
            let Found { window, group, .. } = &pieces[0];
            results.push(*window, group, &cell, cell.cut || overflows.contains(window))?;
        }
        rest = later;
    }
    results.finish()
}

fn find<'a>(
    job: &Job,
    history: &'a History,
    store: &dyn Store,
    question: &Question,
    limits: &Limits,
) -> Result<Vec<Found<'a>>, Fault> {
    let (mut sorter, mut remembered) = (question.columns.of_groups(), HashMap::<Group, _>::new());
    let found = history.find(job, store, question.period, limits, |group| {
        // Nobody knows which groups its events were of.
        if group.is_overflow() && question.columns.tells_groups_apart() {
            return Some(group.clone());
        }
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.entry(group.clone()).or_insert_with(|| sorter.sort(group)).clone()
    })?;
    sorter.verdict().map(|()| found)
}

/// A cell for each run of pieces.
fn merge(
    batch: &[&[Found<'_>]],
    (job, summary): (&Job, &dyn AnySummary),
    store: &dyn Store,
    limits: &Limits,
) -> Result<Vec<Cell>, Fault> {
    let mut pieces: Vec<_> = (0..).zip(batch).flat_map(|(at, run)| run.iter().map(move |piece| (at, piece))).collect();
    pieces.sort_unstable_by_key(|(_, piece)| (piece.partition, piece.offset));
    let mut merged: Vec<Option<Cell>> = batch.iter().map(|_| None).collect();
    Found::get_all(&pieces, (job, summary), store, |at: &usize, cell| {
        match &mut merged[*at] {
            Some(merged) => merged.merge(cell, summary),
            none => *none = Some(cell.copy(summary)),
        }
        limits.allow_time()
    })?;
    Ok(merged.into_iter().flatten().collect())
}
