//! A reservoir by Efraimidis and Spirakis's method (2006): each record waits an exponential time whose rate is its
//! weight, and the first `size` to arrive are kept.
//!
//! A wait depends only on the seed and the record's place in its input. So reservoirs merge fairly whatever their
//! streams' lengths, and a record that is read again after a crash has the same luck.

use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};
use weirstat_service::{Event, Question, Reject, Summary, Weighing, Weight};

use crate::uniform;

pub struct Reservoirs {
    pub size: usize,
    pub weight: Weight,
    pub seed: u64,
    /// Whether waits are kept as logarithms, which no age can make overflow.
    pub decays: bool,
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

impl Reservoir {
    #[inline]
    pub fn offer(&mut self, size: usize, wait: u64, record: impl FnOnce() -> Box<str>) {
        if self.kept.len() >= size {
            if self.kept.peek().is_some_and(|(longest, _)| *longest <= wait) {
                return;
            }
            self.record_bytes -= self.kept.pop().map_or(0, |(_, dropped)| dropped.len());
        }
        let record = record();
        self.record_bytes += record.len();
        self.kept.push((wait, record));
    }

    pub fn merge(&mut self, other: &Self, size: usize) {
        other.kept.iter().for_each(|(wait, record)| self.offer(size, *wait, || record.clone()));
    }

    pub fn in_order_drawn(&self) -> Vec<&str> {
        let mut kept: Vec<_> = self.kept.iter().collect();
        kept.sort_unstable();
        kept.into_iter().map(|(_, json)| &**json).collect()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        // The allocator rounds a size up by at most a quarter.
        self.kept.capacity() * size_of::<(u64, Box<str>)>() + self.record_bytes / 4 * 5
    }

    pub fn full_bytes(size: usize) -> usize {
        size.saturating_mul(256).min(usize::MAX / 2)
    }
}

/// Records for a result, as they were written.
pub fn raw(records: Vec<&str>) -> Vec<&RawValue> {
    records.into_iter().filter_map(|json| serde_json::from_str(json).ok()).collect()
}

/// The records that a question keeps, or `None` if it is not one for a sample.
pub fn values(mut records: Vec<&str>, question: &Question<'_>) -> Option<Json> {
    records.retain(|record| question.keeps.is_none_or(|keeps| keeps(record)));
    // A record that a `Json` cannot hold, such as one with 1e999 in it, is given as its text.
    let value = |json| serde_json::from_str::<Json>(json).unwrap_or_else(|_| json.into());
    (question.key.is_none() && question.quantiles.is_none()).then(|| records.into_iter().map(value).collect())
}

/// Added to the logarithm of a wait, which is no less than -1000, so that its bits keep their order.
const LOGARITHM_OFFSET: f64 = 1024.0;

#[derive(Serialize)]
struct Answer<'a> {
    records: Vec<&'a RawValue>,
}

impl Summary for Reservoirs {
    type Synopsis = Reservoir;

    #[inline]
    fn update(&self, reservoir: &mut Reservoir, event: &Event<'_>) -> Result<(), Reject> {
        if let Some(weight) = self.weight.positive(event)? {
            let (luck, weight) = (-uniform(event.random(self.seed)).ln(), weight.to_f64());
            let wait = if self.decays { luck.ln() - weight.ln() + LOGARITHM_OFFSET } else { luck / weight };
            reservoir.offer(self.size, wait.to_bits(), || event.record.to_json().into());
        }
        Ok(())
    }

    fn merge(&self, reservoir: &mut Reservoir, other: &Reservoir) {
        reservoir.merge(other, self.size);
    }

    fn answer(&self, reservoir: &Reservoir) -> impl Serialize {
        Answer { records: raw(reservoir.in_order_drawn()) }
    }

    #[inline]
    fn heap_bytes(&self, reservoir: &Reservoir) -> usize {
        reservoir.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        Reservoir::full_bytes(self.size)
    }

    fn accuracy(&self) -> String {
        format!("a fair draw of {} records without replacement", self.size)
    }

    /// A record that has left the reservoir cannot come back in the place of one that is taken back.
    fn allows(&self, weighing: Weighing) -> bool {
        weighing != Weighing::Retraction
    }

    /// Records whose weight has vanished stay, in their order, until any other comes.
    fn scale(&self, reservoir: &mut Reservoir, factor: f64) {
        let (delay, kept) = (-factor.max(f64::MIN_POSITIVE).ln(), std::mem::take(&mut reservoir.kept));
        let delayed = kept.into_iter().map(|(wait, record)| ((f64::from_bits(wait) + delay).to_bits(), record));
        reservoir.kept = delayed.collect();
    }

    fn answer_sampled(&self, reservoir: &Reservoir, _: f64) -> Json {
        json!(self.ask(reservoir, &Question::default()))
    }

    fn ask(&self, reservoir: &Reservoir, question: &Question<'_>) -> Option<Json> {
        Some(json!({ "records": values(reservoir.in_order_drawn(), question)? }))
    }

    fn records<'a>(&self, reservoir: &'a Reservoir) -> Option<Vec<&'a str>> {
        Some(reservoir.in_order_drawn())
    }
}
