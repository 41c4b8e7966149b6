//! How many different values a field has.

mod datasketches;
mod hyperloglog;
mod sparse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Columns, EXACT_UP_TO, Event, Key, Problem, Reject, Service, Share, Summary, Work};

pub use hyperloglog::{HyperLogLog, Precision};

/// Counts the different values of a field with HyperLogLog.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The value to count.
    field: Columns,
    /// The largest relative error, at 95% confidence.
    #[serde(default = "Share::one_percent")]
    error: Share,
}

impl Service for Settings {
    const NAME: &str = "distinct";
    const TRIALS: &[&str] = &["field: key", "field: [key, amount], error: 0.1"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let precision = Precision::for_error(self.error.0).map_err(|least| {
            Problem::new("error", format!("{} is too small; the least for distinct is {least}", self.error.0))
        })?;
        Ok(Work::Summarize(Box::new(Distinct { key: job.key("field", &self.field)?, precision, error: self.error })))
    }
}

struct Distinct {
    key: Key,
    precision: Precision,
    error: Share,
}

impl Summary for Distinct {
    type Synopsis = HyperLogLog;

    #[inline]
    fn update(&self, sketch: &mut HyperLogLog, event: &Event<'_>) -> Result<(), Reject> {
        if let Some(key) = self.key.of(&event.record)? {
            sketch.update(key, self.precision);
        }
        Ok(())
    }

    fn merge(&self, sketch: &mut HyperLogLog, other: &HyperLogLog) {
        sketch.merge(other, self.precision);
    }

    fn answer(&self, sketch: &HyperLogLog) -> impl Serialize {
        sketch.estimate(self.precision)
    }

    #[inline]
    fn heap_bytes(&self, sketch: &HyperLogLog) -> usize {
        sketch.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        self.precision.registers()
    }

    fn accuracy(&self) -> String {
        format!("exact up to {EXACT_UP_TO} values, then within {} at 95% confidence", self.error.percent())
    }

    fn export(&self, sketch: &HyperLogLog) -> Option<Vec<u8>> {
        Some(sketch.export(self.precision))
    }
}
