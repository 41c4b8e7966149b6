//! The median, the 99th percentile and the like.

mod ranks;
mod sketch;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use weirstat_service::{
    Builder, EXACT_UP_TO, Estimate, Event, Expr, Figure, Problem, Question, Reject, Service, Share, Sql, Summary,
    Weighing, Work,
};

pub use ranks::Ranks;
pub use sketch::{Grain, Sketch};

/// Estimates quantiles of a number, each within a relative error.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The number.
    field: Sql,
    /// Each from 0 to 1. The q-quantile is the smallest value that has at least that share of all at or below it.
    #[serde(default = "usual_quantiles")]
    quantiles: Vec<f64>,
    /// The largest error, relative to the quantile's value.
    #[serde(default = "Share::one_percent")]
    error: Share,
}

fn usual_quantiles() -> Vec<f64> {
    vec![0.5, 0.9, 0.99]
}

impl Service for Settings {
    const NAME: &str = "quantiles";
    const TRIALS: &[&str] = &["field: change", "field: amount * change, quantiles: [0, 0.07, 0.8, 1], error: 0.1"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let Self { field, quantiles, error } = self;
        if quantiles.is_empty() {
            return Err(Problem::new("quantiles", "name at least one, such as [0.5, 0.99]"));
        }
        if let Some(q) = quantiles.iter().find(|q| !(0.0..=1.0).contains(*q)) {
            return Err(Problem::new("quantiles", format!("{q} is not from 0 to 1; for p99, write 0.99")));
        }
        if error.0 < Grain::LEAST_ERROR {
            let message = format!("{} is too small; the least for quantiles is {}", error.0, Grain::LEAST_ERROR);
            return Err(Problem::new("error", message));
        }
        let (field, grain) = (job.column("field", &field)?, Grain::for_error(error.0));
        let sheds = job.weighing == Some(Weighing::Shedding);
        Ok(Work::Summarize(Box::new(Quantiles { field, quantiles, error, grain, sheds })))
    }
}

struct Quantiles {
    field: Expr,
    quantiles: Vec<f64>,
    error: Share,
    grain: Grain,
    sheds: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Values {
    sketch: Sketch,
    /// The largest factor of shed input, so that the answer to a later question allows for it too.
    largest: f64,
}

#[derive(Serialize)]
struct Answer {
    count: Figure,
    min: Figure,
    max: Figure,
    quantiles: Vec<Quantile>,
    /// For those of the first three that are not exact.
    #[serde(skip_serializing_if = "Map::is_empty")]
    bounds: Map<String, Json>,
}

#[derive(Serialize)]
struct Quantile {
    q: f64,
    estimate: Figure,
    lower: Figure,
    upper: Figure,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
}

impl Quantiles {
    fn answer_for(&self, values: &Values, quantiles: &[f64], largest: f64) -> Answer {
        let (ranks, largest) = (Ranks::new(&values.sketch, self.grain), largest.max(values.largest));
        let quantile = |&q: &f64| {
            let Estimate { estimate, lower, upper, confidence } = ranks.sampled_quantile(q, largest);
            Quantile { q, estimate, lower, upper, confidence: (confidence < 1.0).then_some(confidence) }
        };
        let figures = [
            ("count", Estimate::exact(ranks.count()).sampled(largest, 1.0)),
            ("min", ranks.sampled_quantile(0.0, largest)),
            ("max", ranks.sampled_quantile(1.0, largest)),
        ];
        let inexact = figures.into_iter().filter(|(_, figure)| figure.lower != figure.upper);
        Answer {
            count: ranks.count().into(),
            min: ranks.quantile(0.0).lower,
            max: ranks.quantile(1.0).upper,
            quantiles: quantiles.iter().map(quantile).collect(),
            bounds: inexact.map(|(name, figure)| (name.to_owned(), figure.bounds())).collect(),
        }
    }
}

impl Summary for Quantiles {
    type Synopsis = Values;

    #[inline]
    fn update(&self, values: &mut Values, event: &Event<'_>) -> Result<(), Reject> {
        if let Some(value) = self.field.number(&event.record)? {
            values.sketch.update(value.into(), event.factor.into(), self.grain);
            if self.sheds {
                values.largest = values.largest.max(event.factor);
            }
        }
        Ok(())
    }

    fn merge(&self, values: &mut Values, other: &Values) {
        values.sketch.merge(&other.sketch, self.grain);
        values.largest = values.largest.max(other.largest);
    }

    fn answer(&self, values: &Values) -> impl Serialize {
        self.answer_for(values, &self.quantiles, 1.0)
    }

    #[inline]
    fn heap_bytes(&self, values: &Values) -> usize {
        values.sketch.heap_bytes()
    }

    /// For values that span six powers of ten.
    fn full_bytes(&self) -> usize {
        (self.grain.buckets_per_doubling() * 32).max(EXACT_UP_TO * 2) * 25
    }

    fn accuracy(&self) -> String {
        format!("exact up to {EXACT_UP_TO} values, then always within {} of the true value", self.error.percent())
    }

    /// Values that were taken back may have cost one synopsis its exact form and not the other.
    fn agree(&self, one: &Json, other: &Json) -> bool {
        let quantiles = |answer: &Json| answer["quantiles"].as_array().cloned().unwrap_or_default();
        let counts = one["count"].as_f64().zip(other["count"].as_f64());
        counts.is_some_and(|(one, other)| Figure::is_about(one, other))
            && quantiles(one).iter().zip(&quantiles(other)).all(|(one, other)| Estimate::overlap(one, other))
    }

    fn allows(&self, _: Weighing) -> bool {
        true
    }

    fn scale(&self, values: &mut Values, factor: f64) {
        values.sketch.scale(factor);
    }

    fn answer_sampled(&self, values: &Values, largest: f64) -> Json {
        json!(self.answer_for(values, &self.quantiles, largest))
    }

    fn ask(&self, values: &Values, question: &Question<'_>) -> Option<Json> {
        let is_for_us = question.key.is_none() && question.keeps.is_none();
        is_for_us.then(|| json!(self.answer_for(values, question.quantiles.unwrap_or(&self.quantiles), 1.0)))
    }
}
