//! Distinct sampling (Gibbons, 2001): the keys with the lowest hashes, each with a few of its records.
//!
//! A key that is in the sample at the end was in it from its first record on, on every partition, so its count of
//! records is exact. How low the hashes reach tells how many keys there are (Beyer and others, 2007).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};
use weirstat_service::{EXACT_UP_TO, Estimate, Event, Key, Question, Reject, Summary};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::reservoir::{Reservoir, raw, values};
use crate::uniform;

/// Standard errors to either side, for 97%. A question's bounds rest on three ends, and so still have 95%.
const SPREAD: f64 = 2.17;
/// A share of a tree's node, which is mostly half full.
const ENTRY_BYTES: usize = 2 * size_of::<(u64, Held)>() + 8;

pub struct KeySamples {
    pub by: Key,
    pub size: usize,
    pub per_key: usize,
    pub seed: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Held {
    /// How many records the key had, kept or not.
    count: u64,
    records: Reservoir,
}

type Keys = BTreeMap<u64, Held>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "(Keys, Vec<u64>)")]
pub struct KeySample {
    /// By hash.
    keys: Keys,
    /// The next lowest hashes in order, which serve only to count keys.
    beyond: Vec<u64>,
    #[serde(skip_serializing)]
    record_bytes: usize,
}

impl From<(Keys, Vec<u64>)> for KeySample {
    fn from((keys, beyond): (Keys, Vec<u64>)) -> Self {
        Self { record_bytes: keys.values().map(|held| held.records.heap_bytes()).sum(), keys, beyond }
    }
}

/// About where a Poisson process of rate 1 has its `nth` arrival, `spread` standard errors late (Wilson and Hilferty).
fn arrival(nth: usize, spread: f64) -> f64 {
    let nth = nth as f64;
    if nth == 0.0 { 0.0 } else { nth * (1.0 - 1.0 / (9.0 * nth) + spread / (3.0 * nth.sqrt())).powi(3) }
}

impl KeySamples {
    /// How many hashes are kept beyond the sample: one more than can be counted exactly.
    fn spare(&self) -> usize {
        EXACT_UP_TO.saturating_sub(self.size) + 1
    }

    /// Lets `change` add to a key's records, if the key belongs in the sample.
    #[inline]
    fn offer(&self, sample: &mut KeySample, hash: u64, change: impl FnOnce(&mut Held)) {
        if sample.beyond.first().is_some_and(|lowest| hash >= *lowest) {
            return self.note(sample, hash);
        }
        if sample.keys.len() >= self.size && sample.keys.last_key_value().is_some_and(|(last, _)| hash > *last) {
            return self.note(sample, hash);
        }
        let held = sample.keys.entry(hash).or_default();
        sample.record_bytes -= held.records.heap_bytes();
        change(held);
        sample.record_bytes += held.records.heap_bytes();
        if sample.keys.len() > self.size
            && let Some((hash, dropped)) = sample.keys.pop_last()
        {
            sample.record_bytes -= dropped.records.heap_bytes();
            self.note(sample, hash);
        }
    }

    #[inline]
    fn note(&self, sample: &mut KeySample, hash: u64) {
        if sample.beyond.get(self.spare() - 1).is_none_or(|highest| hash < *highest)
            && let Err(at) = sample.beyond.binary_search(&hash)
        {
            sample.beyond.truncate(self.spare() - 1);
            sample.beyond.insert(at, hash);
        }
    }

    fn distinct(&self, sample: &KeySample) -> Estimate {
        let known = sample.keys.len() + sample.beyond.len();
        let Some(reach) = sample.beyond.get(self.spare() - 1).map(|highest| uniform(*highest)) else {
            return Estimate::exact(known as f64);
        };
        let [lower, estimate, upper] = [arrival(known, -SPREAD), known as f64 - 1.0, arrival(known, SPREAD)]
            .map(|arrived| (arrived / reach).max(known as f64));
        Estimate::between(lower.floor(), estimate.round(), upper.ceil())
    }

    /// How many keys have a record that `keeps` holds for. One whose records were not all kept may have.
    fn distinct_where(&self, sample: &KeySample, keeps: &dyn Fn(&str) -> bool) -> Estimate {
        let (mut sure, mut possible) = (0, 0);
        for held in sample.keys.values() {
            let records = held.records.in_order_drawn();
            let matches = records.iter().any(|record| keeps(record));
            sure += usize::from(matches);
            possible += usize::from(matches || held.count > records.len() as u64);
        }
        let Some(reach) = sample.beyond.first().map(|lowest| uniform(*lowest)) else {
            return Estimate::certain(sure as f64, sure as f64, possible as f64);
        };
        let (all, sampled) = (self.distinct(sample), sample.keys.len());
        let estimate = (all.estimate.to_f64() * sure as f64 / sampled as f64).round();
        let lower = (arrival(sure, -SPREAD) / reach).max(sure as f64);
        let upper = (arrival(possible + 1, SPREAD) / reach).min(all.upper.to_f64() - (sampled - possible) as f64);
        Estimate::between(lower.floor().min(estimate), estimate, upper.ceil().max(estimate))
    }
}

impl KeySample {
    fn records(&self) -> Vec<&str> {
        self.keys.values().flat_map(|held| held.records.in_order_drawn()).collect()
    }
}

#[derive(Serialize)]
struct Answer<'a> {
    records: Vec<&'a RawValue>,
    distinct: Estimate,
}

impl Summary for KeySamples {
    type Synopsis = KeySample;

    #[inline]
    fn update(&self, sample: &mut KeySample, event: &Event<'_>) -> Result<(), Reject> {
        if let Some(key) = self.by.of(&event.record)? {
            self.offer(sample, xxh3_64_with_seed(key.as_bytes(), self.seed), |held| {
                held.count += 1;
                held.records.offer(self.per_key, event.random(self.seed), || event.record.to_json().into());
            });
        }
        Ok(())
    }

    fn merge(&self, sample: &mut KeySample, other: &KeySample) {
        for (&hash, theirs) in &other.keys {
            self.offer(sample, hash, |held| {
                held.count += theirs.count;
                held.records.merge(&theirs.records, self.per_key);
            });
        }
        // The other side has `size` lower hashes than any of these, so none of them is in the sample now.
        other.beyond.iter().for_each(|&hash| self.note(sample, hash));
    }

    fn answer(&self, sample: &KeySample) -> impl Serialize {
        Answer { records: raw(sample.records()), distinct: self.distinct(sample) }
    }

    #[inline]
    fn heap_bytes(&self, sample: &KeySample) -> usize {
        // A tree's first node has room for eleven.
        let entries = if sample.keys.is_empty() { 0 } else { sample.keys.len().max(6) };
        entries * ENTRY_BYTES + sample.beyond.capacity() * size_of::<u64>() + sample.record_bytes
    }

    fn full_bytes(&self) -> usize {
        let each = Reservoir::full_bytes(self.per_key) + ENTRY_BYTES + 128;
        self.size.saturating_mul(each).min(usize::MAX / 2) + 2 * self.spare() * size_of::<u64>()
    }

    fn accuracy(&self) -> String {
        let (size, exact) = (self.size, self.size.max(EXACT_UP_TO));
        let percent = (1000.0 * SPREAD / (exact as f64).sqrt()).ceil() / 10.0;
        format!(
            "a fair draw of {size} keys; their number is exact up to {exact}, then within {percent}% at 95% confidence"
        )
    }

    fn ask(&self, sample: &KeySample, question: &Question<'_>) -> Option<Json> {
        let distinct = question.keeps.map_or_else(|| self.distinct(sample), |keeps| self.distinct_where(sample, keeps));
        Some(json!({ "records": values(sample.records(), question)?, "distinct": distinct }))
    }

    fn records<'a>(&self, sample: &'a KeySample) -> Option<Vec<&'a str>> {
        Some(sample.records())
    }
}
