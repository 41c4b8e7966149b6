//! Reports values that are far from the median of their group's last ones. It is exact, and keeps those values.

mod baseline;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use weirstat_service::{
    Builder, Conduct, Emits, Event, Expr, Figure, Order, Output, Problem, Reject, Sequence, Service, Sql, Step,
    Verdict, Work,
};

use baseline::Baseline;

/// There is no verdict on a value with fewer before it.
const FEWEST: usize = 10;
const LONGEST: usize = 1_000_000;
/// Turns a median absolute deviation into the standard deviation of a normal distribution that has it.
const MAD_TO_DEVIATION: f64 = 1.4826;

/// Reports values that are far from the usual: the median of the group's previous values.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The number to judge.
    field: Sql,
    /// Report a value that is more than this many times the usual.
    above: Option<f64>,
    /// Report a value that is less than this many times the usual.
    below: Option<f64>,
    /// Report a value that is more than this many deviations from the usual, on either side. A deviation is 1.4826
    /// times the median distance from the usual.
    deviations: Option<f64>,
    /// How many of the group's previous values make the usual, from 10 to 1,000,000.
    #[serde(default = "a_hundred")]
    baseline: usize,
}

fn a_hundred() -> usize {
    100
}

impl Service for Settings {
    const NAME: &str = "outliers";
    const TRIALS: &[&str] = &[
        "field: amount, above: 1.3, below: 0.5, baseline: 12",
        "field: change, deviations: 0.8, group_by: [amount > 4]",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let rules = [("above", self.above), ("below", self.below), ("deviations", self.deviations)];
        if rules.iter().all(|(_, factor)| factor.is_none()) {
            return Err(Problem::new("", "set `above`, `below` or `deviations`, to say what an outlier is"));
        }
        for (setting, factor) in rules {
            if let Some(factor) = factor.filter(|factor| !factor.is_finite() || *factor <= 0.0) {
                return Err(Problem::new(setting, format!("{factor} is not a number above 0")));
            }
        }
        if self.above.zip(self.below).is_some_and(|(above, below)| above < below) {
            return Err(Problem::new("below", "it is more than `above`, so every value would be an outlier"));
        }
        if !(FEWEST..=LONGEST).contains(&self.baseline) {
            return Err(Problem::new("baseline", format!("{} is not from {FEWEST} to {LONGEST}", self.baseline)));
        }
        Ok(Work::Sequence(Box::new(Outliers { field: job.column("field", &self.field)?, settings: self })))
    }
}

struct Outliers {
    field: Expr,
    settings: Settings,
}

impl Outliers {
    /// The usual, if `value` is far from it.
    fn judge(&self, value: f64, baseline: &Baseline) -> Option<f64> {
        let Settings { above, below, deviations, .. } = self.settings;
        let usual = (baseline.len() >= FEWEST).then(|| baseline.median())?;
        let is_far = above.is_some_and(|factor| value > factor * usual)
            || below.is_some_and(|factor| value < factor * usual)
            || deviations
                .is_some_and(|count| (value - usual).abs() > count * MAD_TO_DEVIATION * baseline.median_deviation());
        is_far.then_some(usual)
    }
}

impl Sequence for Outliers {
    type Item = f64;
    type State = Baseline;

    fn conduct(&self) -> Conduct {
        Conduct {
            order: Order::Strict,
            emits: Emits::Records,
            grouped: true,
            keyed: true,
            reads_records: true,
            needs_time: false,
            shape: json!({ "record": null, "value": null, "usual": null }),
            members: vec![("record".to_owned(), Some(0))],
            accuracy: format!("exact, against the median of each group's previous {} values", self.settings.baseline),
        }
    }

    fn prepare(&self, event: &Event<'_>, _: &mut Vec<u8>) -> Result<Option<f64>, Reject> {
        Ok(self.field.number(&event.record)?.map(|number| number.to_f64()))
    }

    fn step(&self, baseline: &mut Baseline, value: f64, step: &Step<'_>, output: &mut Output) -> Verdict {
        if let Some(usual) = self.judge(value, baseline) {
            let json = output.record(step.time);
            json.extend(br#"{"record":"#);
            json.extend(step.record.as_bytes());
            for (name, number) in [(r#","value":"#, value), (r#","usual":"#, usual)] {
                json.extend(name.as_bytes());
                serde_json::to_writer(&mut *json, &Figure::from(number)).expect("a number is JSON");
            }
            json.push(b'}');
        }
        baseline.push(value, self.settings.baseline);
        Verdict::Used
    }

    /// Each value is there twice, in vectors that may be half empty.
    fn heap_bytes(&self, baseline: &Baseline) -> usize {
        100 + baseline.len() * 4 * size_of::<f64>()
    }
}
