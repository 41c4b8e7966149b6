//! Merging first: each tick's readings become one value, and those values are reduced.

use serde::{Deserialize, Serialize};

use crate::accumulator::{Accumulator, Function};

#[derive(Clone, Serialize, Deserialize)]
struct Tick {
    number: i64,
    readings: Accumulator,
}

/// A run of ticks. Those at its ends stay open, as the runs before and after it may hold more of their readings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ticks {
    first: Option<Tick>,
    between: Accumulator,
    last: Option<Tick>,
}

impl Ticks {
    /// The readings of a tick that is no earlier than any so far.
    #[inline]
    pub fn readings_of(&mut self, number: i64, reduce: Function) -> &mut Accumulator {
        let open = || Tick { number, readings: Accumulator::Empty };
        if self.first.get_or_insert_with(open).number == number {
            return &mut self.first.get_or_insert_with(open).readings;
        }
        if let Some(value) = self.last.take_if(|last| last.number != number).and_then(|last| last.readings.value()) {
            self.between.add(reduce, value);
        }
        &mut self.last.get_or_insert_with(open).readings
    }

    pub fn append(&mut self, later: &Self, reduce: Function) {
        for tick in [&later.first, &later.last].into_iter().flatten() {
            self.readings_of(tick.number, reduce).merge(&tick.readings);
        }
        self.between.merge(&later.between);
    }

    pub fn value(&self, reduce: Function) -> Option<f64> {
        let mut all = self.between.clone();
        self.ends().filter_map(Accumulator::value).for_each(|value| all.add(reduce, value));
        all.value()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.between.heap_bytes() + self.ends().map(Accumulator::heap_bytes).sum::<usize>()
    }

    fn ends(&self) -> impl Iterator<Item = &Accumulator> {
        self.first.iter().chain(&self.last).map(|tick| &tick.readings)
    }
}
