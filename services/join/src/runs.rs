//! What a join holds under one key.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use weirstat_service::{Captured, Time};

#[derive(Serialize, Deserialize)]
pub struct Held {
    /// When it had its turn. In a whole join that is not its event time.
    pub time: Time,
    pub event_time: Time,
    pub json: Box<str>,
    pub values: Captured,
    /// Whether the rows with nulls that it answers for have been reported, or are known to be none.
    pub settled: Cell<bool>,
}

impl Held {
    #[inline]
    pub fn new(time: Time, event_time: Time, json: &str, values: Captured) -> Self {
        Self { time, event_time, json: json.into(), values, settled: Cell::new(false) }
    }

    /// With what a half-empty run and the allocator's rounding add.
    fn bytes(&self) -> usize {
        2 * size_of::<Self>() + (self.json.len() + self.values.bytes()) * 9 / 8
    }
}

type Run = VecDeque<Held>;

/// Each input's records in time order. A table has at most one.
#[derive(Default, Serialize, Deserialize)]
pub struct Runs {
    /// Most joins have two inputs, and are spared a trip to memory for each record.
    first: [Run; 2],
    others: Vec<Run>,
    /// A bit for each input that has a record here.
    pub present: u64,
    bytes: usize,
}

impl Runs {
    /// For when all are empty.
    pub fn forget_others(&mut self) {
        self.others.clear();
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes + size_of_val(&self.others[..])
    }

    #[inline]
    fn run(&self, input: usize) -> Option<&Run> {
        self.first.get(input).or_else(|| self.others.get(input - self.first.len()))
    }

    #[inline]
    fn run_mut(&mut self, input: usize) -> &mut Run {
        let Some(other) = input.checked_sub(self.first.len()) else { return &mut self.first[input] };
        self.others.resize_with(self.others.len().max(other + 1), Run::new);
        &mut self.others[other]
    }

    pub fn oldest(&self, input: usize) -> Option<&Held> {
        self.run(input)?.front()
    }

    #[inline]
    pub fn between(&self, input: usize, times: RangeInclusive<Time>) -> impl Iterator<Item = &Held> {
        let (from, to) = times.into_inner();
        let onwards = self.run(input).map(|run| match run.front() {
            Some(oldest) if oldest.time < from => run.range(run.partition_point(|held| held.time < from)..),
            _ => run.iter(),
        });
        onwards.unwrap_or_default().take_while(move |held| held.time <= to)
    }

    pub fn insert(&mut self, input: usize, held: Held) {
        self.present |= 1 << input;
        self.bytes += held.bytes();
        let run = self.run_mut(input);
        // Most keys never have a second record.
        run.reserve_exact(if run.len() == run.capacity() { run.len().max(1) } else { 0 });
        match run.back() {
            Some(newest) if newest.time > held.time => {
                run.insert(run.partition_point(|other| other.time <= held.time), held);
            }
            _ => run.push_back(held),
        }
    }

    pub fn remove_oldest(&mut self, input: usize) -> Option<Held> {
        let run = self.run_mut(input);
        let oldest = run.pop_front()?;
        if run.len() < run.capacity() / 3 {
            run.shrink_to(run.len() * 2);
        }
        self.present &= !(u64::from(run.is_empty()) << input);
        self.bytes -= oldest.bytes();
        Some(oldest)
    }

    /// Sets or deletes a table's record.
    pub fn replace(&mut self, input: usize, held: Option<Held>) {
        self.remove_oldest(input);
        held.into_iter().for_each(|held| self.insert(input, held));
    }
}
