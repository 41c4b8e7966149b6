//! A fair few of many records.

mod reservoir;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Columns, Event, Gate, Key, Problem, Reject, Service, Sql, Work};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use reservoir::Reservoirs;

/// Keeps a random sample of each window and group (`size`), or lets a share of the records through (`fraction`).
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many records to keep.
    size: Option<NonZeroUsize>,
    /// With `size`: records are drawn in proportion to this, without replacement.
    weight: Option<Sql>,
    /// The share of records to let through, above 0 and at most 1.
    fraction: Option<f64>,
    /// With `fraction`: choose by this key, so that all records of a chosen key pass.
    by: Option<Columns>,
    /// Another seed gives another sample.
    #[serde(default)]
    seed: u64,
}

impl Service for Settings {
    const NAME: &str = "sample";
    const TRIALS: &[&str] = &["size: 3", "size: 2, weight: amount", "fraction: 0.5, by: key"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let seed = self.seed;
        match (self.size, self.fraction) {
            (Some(_), None) if self.by.is_some() => Err(Problem::new("by", "it goes with `fraction`, not `size`")),
            (Some(size), None) => {
                let weight = job.weight(self.weight.as_ref())?;
                Ok(Work::Summarize(Box::new(Reservoirs { size: size.get(), weight, seed })))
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
