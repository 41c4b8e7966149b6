//! A reservoir by Efraimidis and Spirakis's method (2006): each record waits an exponential time whose rate is its
//! weight, and the first `size` to arrive are kept.
//!
//! A wait depends only on the seed and the record's place in its input. So reservoirs merge fairly whatever their
//! streams' lengths, and a record that is read again after a crash has the same luck.

use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weirstat_service::{Event, Reject, Summary, Weight};

use crate::uniform;

pub struct Reservoirs {
    pub size: usize,
    pub weight: Weight,
    pub seed: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Kept")]
pub struct Reservoir {
    kept: Kept,
    #[serde(skip_serializing)]
    record_bytes: usize,
}

/// Each wait as its bits, which order as positive floats do, and the record as JSON.
type Kept = BinaryHeap<(u64, Box<str>)>;

impl From<Kept> for Reservoir {
    fn from(kept: Kept) -> Self {
        Self { record_bytes: kept.iter().map(|(_, record)| record.len()).sum(), kept }
    }
}

impl Reservoirs {
    #[inline]
    fn offer(&self, reservoir: &mut Reservoir, wait: u64, record: impl FnOnce() -> Box<str>) {
        if reservoir.kept.len() == self.size {
            if reservoir.kept.peek().is_some_and(|(longest, _)| *longest <= wait) {
                return;
            }
            reservoir.record_bytes -= reservoir.kept.pop().map_or(0, |(_, dropped)| dropped.len());
        }
        let record = record();
        reservoir.record_bytes += record.len();
        reservoir.kept.push((wait, record));
    }
}

#[derive(Serialize)]
struct Answer<'a> {
    records: Vec<&'a RawValue>,
}

impl Summary for Reservoirs {
    type Synopsis = Reservoir;

    #[inline]
    fn update(&self, reservoir: &mut Reservoir, event: &Event<'_>) -> Result<(), Reject> {
        if let Some(weight) = self.weight.positive(event)? {
            let wait = -uniform(event.random(self.seed)).ln() / weight.to_f64();
            self.offer(reservoir, wait.to_bits(), || event.record.to_json().into());
        }
        Ok(())
    }

    fn merge(&self, reservoir: &mut Reservoir, other: &Reservoir) {
        other.kept.iter().for_each(|(wait, record)| self.offer(reservoir, *wait, || record.clone()));
    }

    fn answer(&self, reservoir: &Reservoir) -> impl Serialize {
        let mut in_order_drawn: Vec<_> = reservoir.kept.iter().collect();
        in_order_drawn.sort_unstable();
        Answer { records: in_order_drawn.into_iter().filter_map(|(_, json)| serde_json::from_str(json).ok()).collect() }
    }

    #[inline]
    fn heap_bytes(&self, reservoir: &Reservoir) -> usize {
        // The allocator rounds a size up by at most a quarter.
        reservoir.kept.capacity() * size_of::<(u64, Box<str>)>() + reservoir.record_bytes / 4 * 5
    }

    fn full_bytes(&self) -> usize {
        self.size.saturating_mul(256).min(usize::MAX / 2)
    }

    fn accuracy(&self) -> String {
        format!("a fair draw of {} records without replacement", self.size)
    }
}
