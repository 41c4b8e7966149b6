//! Merges the pieces that a question needs into its results.
//!
//! The pieces of a result are merged in the order in which they are stored, whichever of them are cached. So replicas
//! agree even where that order matters.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use weirstat_engine::{Cell, Group};
use weirstat_job::Job;
use weirstat_service::AnySummary;

use crate::history::{Found, History, Search, Window};
use crate::limits::Limits;
use crate::question::Question;
use crate::results::Results;
use crate::{Fault, Store};

/// How many of the job's groups a question remembers its verdict on.
const MAX_REMEMBERED: usize = 1 << 12;
/// About how many times larger a decoded synopsis is than a stored one, until it is full.
const DECODED: usize = 6;

/// What a question needs.
struct Needs<'a> {
    results: Vec<(Window, Group)>,
    /// By partition, each in the order of the results.
    pieces: Vec<Vec<Found<'a>>>,
    /// The windows with events that had no room in a group of their own.
    overflowed: BTreeSet<Window>,
}

/// A JSON array of results, by window and then group.
pub fn answer(
    (job, summary): (&Job, &dyn AnySummary),
    history: &History,
    store: &dyn Store,
    question: &Question,
    limits: &Limits,
) -> Result<Vec<u8>, Fault> {
    let Needs { results, mut pieces, overflowed } = find(job, history, store, question, limits)?;
    limits.allow_stored(pieces.iter().flatten().map(|piece| piece.stored_bytes as usize).sum())?;
    let mut sizes = vec![0; results.len()];
    for piece in pieces.iter().flatten() {
        let (size, decoded) = (&mut sizes[piece.result as usize], DECODED * piece.stored_bytes as usize);
        *size = (*size + decoded).min(summary.full_bytes()).max(*size).max(piece.stored_bytes as usize);
    }

    let (mut written, mut first) = (Results::new(job, summary, question, limits), 0);
    while first < results.len() {
        let mut bytes = 0;
        let fits = |size: &&usize| {
            bytes += **size + 2 * size_of::<Cell>();
            bytes <= limits.merging_bytes
        };
        let end = first + sizes[first..].iter().take_while(fits).count().max(1);
        let mut cells: Vec<Option<Cell>> = (first..end).map(|_| None).collect();
        for (partition, pieces) in (0..).zip(&mut pieces) {
            let [from, to] = [first, end].map(|result| pieces.partition_point(|it| (it.result as usize) < result));
            Found::get_all((partition, &mut pieces[from..to]), (job, summary), store, |result, cell| {
                match &mut cells[result as usize - first] {
                    Some(merged) => merged.merge(cell, summary),
                    none => *none = Some(cell.clone()),
                }
                limits.allow_time()
            })?;
        }
        for ((window, group), cell) in results[first..end].iter().zip(cells) {
            let Some(cell) = cell else { continue };
            written.push(*window, group, &cell, cell.cut || overflowed.contains(window))?;
        }
        first = end;
    }
    written.finish()
}

fn find<'a>(
    job: &Job,
    history: &'a History,
    store: &dyn Store,
    question: &Question,
    limits: &Limits,
) -> Result<Needs<'a>, Fault> {
    let (mut sorter, mut remembered) = (question.columns.of_groups(), HashMap::<Group, _>::new());
    let (mut numbers, mut overflowed) = (BTreeMap::new(), BTreeSet::new());
    let result_of = &mut |window, group: &Group| {
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        overflowed.extend(group.is_overflow().then_some(window));
        let merged_into = match group.is_overflow() && question.columns.tells_groups_apart() {
            // Nobody knows which groups its events were of.
            true => Some(group.clone()),
            false => remembered.entry(group.clone()).or_insert_with(|| sorter.sort(group)).clone(),
        };
        let next = numbers.len();
        limits.allow_answer(next, 0)?;
        Ok(merged_into.map(|group| *numbers.entry((window, group)).or_insert(next as u32)))
    };
    let mut pieces = history.find(question.period, Search { job, store, limits, result_of })?;
    sorter.verdict()?;

    // Results were numbered as they were met.
    let mut ranks = vec![0; numbers.len()];
    (0..).zip(numbers.values()).for_each(|(rank, number)| ranks[*number as usize] = rank);
    for pieces in &mut pieces {
        pieces.iter_mut().for_each(|piece| piece.result = ranks[piece.result as usize]);
        pieces.sort_unstable_by_key(|piece| piece.result);
    }
    Ok(Needs { results: numbers.into_keys().collect(), pieces, overflowed })
}
