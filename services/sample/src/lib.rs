//! A fair few of many records.

mod keys;
mod reservoir;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Columns, Event, Gate, Key, Problem, Reject, Service, Sql, Weighing, Work};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use keys::KeySamples;
use reservoir::Reservoirs;

/// Keeps a random sample of each window and group (`size`), or lets a share of the records through (`fraction`).
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many records to keep; with `by`, how many keys.
    size: Option<NonZeroUsize>,
    /// With `size`: records are drawn in proportion to this, without replacement.
    weight: Option<Sql>,
    /// The share of records to let through, above 0 and at most 1.
    fraction: Option<f64>,
    /// Choose by this key, so that each is as likely as any other, however many records it has.
    by: Option<Columns>,
    /// With `size` and `by`: how many records to keep of each key. By default 1.
    per_key: Option<NonZeroUsize>,
    /// Another seed gives another sample.
    #[serde(default)]
    seed: u64,
}

impl Service for Settings {
    const NAME: &str = "sample";
    const TRIALS: &[&str] =
        &["size: 3", "size: 2, weight: amount", "fraction: 0.5, by: key", "size: 4, by: key, per_key: 2"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let seed = self.seed;
        if self.per_key.is_some() && (self.size.is_none() || self.by.is_none()) {
            return Err(Problem::new("per_key", "it goes with `size` and `by`"));
        }
        match (self.size, self.fraction) {
            (Some(_), None) if self.by.is_some() && self.weight.is_some() => {
                Err(Problem::new("weight", "with `by`, every key is as likely as any other; leave out one of the two"))
            }
            (Some(size), None) if let Some(by) = &self.by => {
                let (by, per_key) = (job.key("by", by)?, self.per_key.map_or(1, NonZeroUsize::get));
                Ok(Work::Summarize(Box::new(KeySamples { by, size: size.get(), per_key, seed })))
            }
            (Some(size), None) => {
                let (weight, decays) = (job.weight(self.weight.as_ref())?, job.weighing == Some(Weighing::Decay));
                Ok(Work::Summarize(Box::new(Reservoirs { size: size.get(), weight, seed, decays })))
            }
            (None, Some(_)) if self.weight.is_some() => Err(Problem::new("weight", "it goes with `size`")),
            (None, Some(fraction)) if fraction > 0.0 && fraction <= 1.0 => {
                let by = self.by.map(|by| job.key("by", &by)).transpose()?;
                let gate = Box::new(Fraction { fraction, by, seed });
                Ok(Work::Pass { gate, keep_blocked: false, where_blocks: false })
            }
            (None, Some(_)) => Err(Problem::new("fraction", "it must be above 0 and at most 1; for 10%, write 0.1")),
            _ => Err(Problem::new("", "set either `size` (such as 100) or `fraction` (such as 0.1)")),
        }
    }
}

/// Random bits as a number above 0 and below 1.
#[inline]
fn uniform(bits: u64) -> f64 {
    ((bits >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}

#[derive(Clone)]
struct Fraction {
    fraction: f64,
    by: Option<Key>,
    seed: u64,
}

impl Gate for Fraction {
    fn passes(&self, event: &Event<'_>) -> Result<bool, Reject> {
        let bits = match &self.by {
            Some(by) => by.of(&event.record)?.map(|key| xxh3_64_with_seed(key.as_bytes(), self.seed)),
            None => Some(event.random(self.seed)),
        };
        Ok(bits.is_some_and(|bits| uniform(bits) < self.fraction))
    }

    fn fork(&self) -> Box<dyn Gate> {
        Box::new(self.clone())
    }

    fn accuracy(&self) -> String {
        format!("each {} passes with probability {}", if self.by.is_some() { "key" } else { "record" }, self.fraction)
    }
}
