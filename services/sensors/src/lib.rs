//! One value for an array of sensors: reduced over time and merged across sensors, in either order.
//!
//! It is exact. It keeps a few numbers for each sensor, and for a median each different value.

mod accumulator;
mod array;
mod ticks;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Columns, Problem, Service, Span, Sql, Work};

use accumulator::Function;
use array::Array;

/// Combines the readings of several sensors into one value.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// What tells the sensors apart.
    sensor: Columns,
    /// The reading. A record in which it or `sensor` is null is skipped.
    field: Sql,
    /// `[reduce, merge]`, `[merge, reduce]`, `[reduce, normalize, merge]` or `[normalize, merge, reduce]`.
    #[serde(default = "reduce_then_merge")]
    steps: Vec<Step>,
    /// How values are combined over the window: `avg`, `min`, `max` or `median`.
    #[serde(default)]
    reduce: Function,
    /// How values are combined across sensors: `avg`, `min`, `max` or `median`.
    #[serde(default)]
    merge: Function,
    /// For `normalize`: each sensor's thresholds, such as `{heat: [40, 60], smoke: [0.1, 0.3]}`. A value's level is
    /// the number of them at or below it. A reading from any other sensor is rejected.
    #[serde(default)]
    levels: BTreeMap<String, Vec<f64>>,
    /// When merging comes first: readings are merged in periods of this length, aligned to 1970. By default those of
    /// equal times are.
    tick: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Step {
    Reduce,
    Merge,
    Normalize,
}

fn reduce_then_merge() -> Vec<Step> {
    vec![Step::Reduce, Step::Merge]
}

impl Service for Settings {
    const NAME: &str = "sensors";
    const TRIALS: &[&str] = &[
        "sensor: key, field: change, reduce: median",
        "sensor: key, field: change, steps: [merge, reduce], merge: max, tick: 2s",
        "sensor: amount > 4, field: change, steps: [normalize, merge, reduce], merge: median, \
         levels: {'true': [-100, 0, 100], 'false': [1]}",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let tick = self.merges_first()?.then(|| self.tick.map_or(1, |tick| tick.0));
        let ascending = |(sensor, mut thresholds): (String, Vec<f64>)| {
            thresholds.sort_by(f64::total_cmp);
            (sensor, thresholds)
        };
        Ok(Work::Summarize(Box::new(Array {
            sensor: job.key("sensor", &self.sensor)?,
            field: job.column("field", &self.field)?,
            reduce: self.reduce,
            merge: self.merge,
            tick,
            levels: self.levels.into_iter().map(ascending).collect(),
        })))
    }
}

impl Settings {
    /// Refuses `steps` that are no known order, or that the other settings do not fit.
    fn merges_first(&self) -> Result<bool, Problem> {
        use Step::{Merge, Normalize, Reduce};
        let merges_first = match self.steps[..] {
            [Reduce, Merge] | [Reduce, Normalize, Merge] => false,
            [Merge, Reduce] | [Normalize, Merge, Reduce] => true,
            _ => {
                let orders = "[reduce, merge], [merge, reduce], [reduce, normalize, merge], [normalize, merge, reduce]";
                return Err(Problem::new("steps", format!("use one of: {orders}")));
            }
        };
        let (setting, message) = match (self.steps.contains(&Normalize), self.levels.is_empty()) {
            (true, true) => ("levels", "`normalize` needs each sensor's thresholds, such as {heat: [40, 60]}"),
            (false, false) => ("levels", "it has no effect unless `steps` has `normalize`"),
            _ if self.tick.is_some() && !merges_first => {
                ("tick", "it has no effect unless `steps` has `merge` before `reduce`")
            }
            _ => return Ok(merges_first),
        };
        Err(Problem::new(setting, message))
    }
}
