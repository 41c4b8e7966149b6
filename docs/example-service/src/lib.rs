//! The typical size of values that vary by factors, such as growth rates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Event, Expr, Figure, Problem, Reject, Service, Sql, Sum, Summary, Value, Work};

/// Computes the geometric mean of a field.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The value, which must be above zero.
    field: Sql,
}

impl Service for Settings {
    const NAME: &str = "geometric-mean";
    const TRIALS: &[&str] = &["field: amount"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        Ok(Work::Summarize(Box::new(GeometricMean { field: job.column("field", &self.field)? })))
    }
}

struct GeometricMean {
    field: Expr,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Logarithms {
    count: u64,
    sum: Sum,
}

#[derive(Serialize)]
struct Answer {
    mean: Figure,
}

impl Summary for GeometricMean {
    type Synopsis = Logarithms;

    fn update(&self, logarithms: &mut Logarithms, event: &Event<'_>) -> Result<(), Reject> {
        let Some(value) = self.field.number(&event.record)? else { return Ok(()) };
        if value.to_f64() <= 0.0 {
            return Err(Value::Number(value).is_not("above zero").at(self.field.source()));
        }
        self.merge(logarithms, &Logarithms { count: 1, sum: value.to_f64().log2().into() });
        Ok(())
    }

    fn merge(&self, logarithms: &mut Logarithms, other: &Logarithms) {
        logarithms.count += other.count;
        logarithms.sum += other.sum;
    }

    fn answer(&self, logarithms: &Logarithms) -> impl Serialize {
        Answer { mean: (logarithms.sum.to_f64() / logarithms.count as f64).exp2().into() }
    }

    fn heap_bytes(&self, _: &Logarithms) -> usize {
        0
    }

    fn full_bytes(&self) -> usize {
        0
    }

    fn accuracy(&self) -> String {
        "exact, but for rounding".to_owned()
    }
}
