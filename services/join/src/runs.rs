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

/// Each input's records in time order. A table has at most one.
#[derive(Default, Serialize, Deserialize)]
pub struct Runs {
    runs: Vec<VecDeque<Held>>,
    /// A bit for each input that has a record here.
    pub present: u64,
    bytes: usize,
}

impl Runs {
    pub fn heap_bytes(&self) -> usize {
        self.bytes + self.runs.len() * size_of::<VecDeque<Held>>()
    }

    pub fn oldest(&self, input: usize) -> Option<&Held> {
        self.runs.get(input)?.front()
    }

    #[inline]
    pub fn between(&self, input: usize, times: RangeInclusive<Time>) -> impl Iterator<Item = &Held> {
        let (from, to) = times.into_inner();
        let onwards = self.runs.get(input).map(|run| match run.front() {
            Some(oldest) if oldest.time < from => run.range(run.partition_point(|held| held.time < from)..),
            _ => run.iter(),
        });
        onwards.unwrap_or_default().take_while(move |held| held.time <= to)
    }

    pub fn insert(&mut self, input: usize, inputs: usize, held: Held) {
        if self.runs.is_empty() {
            self.runs = (0..inputs).map(|_| VecDeque::new()).collect();
        }
        self.present |= 1 << input;
        self.bytes += held.bytes();
        let run = &mut self.runs[input];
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
        let run = self.runs.get_mut(input)?;
        let oldest = run.pop_front()?;
        self.bytes -= oldest.bytes();
        self.present &= !(u64::from(run.is_empty()) << input);
        if run.len() < run.capacity() / 3 {
            run.shrink_to(run.len() * 2);
        }
        Some(oldest)
    }

    /// Sets or deletes a table's record.
    pub fn replace(&mut self, input: usize, inputs: usize, held: Option<Held>) {
        self.remove_oldest(input);
        held.into_iter().for_each(|held| self.insert(input, inputs, held));
    }
}
