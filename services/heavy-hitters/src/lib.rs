//! Which keys are the heaviest.

mod batched;
mod lossy;
mod shed;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use weirstat_service::{
    Builder, Columns, EXACT_UP_TO, Estimate, Event, Figure, Key, Problem, Question, Reject, Service, Share, Sql,
    Summary, Weighing, Weight, Work, scalar_text,
};

use batched::Batched;
pub use lossy::{Bounded, LossyCounts};
use shed::Shed;

const MAX_KEYS: usize = 10_000_000;

/// Finds the heaviest keys by lossy counting. Set `support`, `top` or both.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The key to count by.
    field: Columns,
    /// What each record adds to its key, if not 1. It may not be negative.
    weight: Option<Sql>,
    /// Report every key with at least this share of the total.
    support: Option<Share>,
    /// Report at most this many keys.
    top: Option<NonZeroUsize>,
    /// How far apart a key's bounds may be, as a share of the total. By default a tenth of `support`, or 0.0001.
    error: Option<Share>,
}

impl Service for Settings {
    const NAME: &str = "heavy-hitters";
    const TRIALS: &[&str] = &["field: key, support: 0.05", "field: key, weight: amount, top: 3, error: 0.003"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        if self.support.is_none() && self.top.is_none() {
            return Err(Problem::new("", "set `top` (such as 10), `support` (such as 0.01) or both"));
        }
        let error = self.error.unwrap_or(Share(self.support.map_or(0.0001, |support| support.0 / 10.0)));
        if self.support.is_some_and(|support| error.0 >= support.0) {
            return Err(Problem::new("error", "it must be smaller than `support`, or a heavy key could be missed"));
        }
        let top = self.top.map(NonZeroUsize::get);
        let keep = ((1.0 / error.0).ceil() as usize).max(EXACT_UP_TO).max(top.unwrap_or(0));
        if keep > MAX_KEYS {
            return Err(Problem::new("", format!("this needs over {MAX_KEYS} counters; raise `error` or lower `top`")));
        }
        let (key, weight) = (job.key("field", &self.field)?, job.weight(self.weight.as_ref())?);
        let support = self.support.map_or(0.0, |support| support.0);
        let sheds = job.weighing == Some(Weighing::Shedding);
        Ok(Work::Summarize(Box::new(HeavyHitters { key, weight, support, top, error, keep, sheds })))
    }
}

struct HeavyHitters {
    key: Key,
    weight: Weight,
    support: f64,
    top: Option<usize>,
    error: Share,
    keep: usize,
    sheds: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Counts {
    keys: Batched,
    /// It stays last, as state may end before it.
    #[serde(skip_serializing_if = "Shed::is_unused", deserialize_with = "Shed::if_there")]
    shed: Shed,
}

#[derive(Serialize)]
struct Answer {
    total: Figure,
    items: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bounds: Option<Json>,
}

#[derive(Serialize)]
struct Item {
    key: Json,
    estimate: Figure,
    lower: Figure,
    upper: Figure,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
}

impl HeavyHitters {
    /// For one key, or else for the heaviest.
    fn answer_with(&self, counts: &Counts, key: Option<&str>, largest: f64) -> Answer {
        let keys = counts.keys.settled();
        // 0.1 times 30 is a hair over 3, and a key with 3 must not be missed for that.
        let threshold = self.support * keys.total().to_f64() * (1.0 - 1e-15);
        let heaviest = || keys.heaviest(threshold, self.top.unwrap_or(usize::MAX));
        let items = key.map_or_else(heaviest, |key| vec![keys.bounds(key)]);
        let item = |(key, lower, upper): Bounded<'_>| {
            let parts = (self.key.parts() > 1).then(|| serde_json::from_str(key).ok()).flatten();
            let Estimate { estimate, lower, upper, confidence } =
                counts.shed.widen(Estimate::certain(lower, lower, upper), largest);
            let confidence = (confidence < 1.0).then_some(confidence);
            Item { key: parts.unwrap_or(key.into()), estimate, lower, upper, confidence }
        };
        let total = counts.shed.widen(Estimate::exact(keys.total()), largest);
        let bounds = (total.confidence < 1.0).then(|| json!({ "total": total.bounds() }));
        Answer { total: total.estimate, items: items.into_iter().map(item).collect(), bounds }
    }

    /// A compound key is a JSON array, however it is spaced and whether or not its numbers are quoted.
    fn spell(&self, key: &str) -> String {
        let parts = serde_json::from_str::<Vec<Json>>(key).ok().filter(|_| self.key.parts() > 1);
        let texts = parts.and_then(|parts| parts.into_iter().map(scalar_text).collect::<Option<Json>>());
        texts.map_or_else(|| key.to_owned(), |texts| texts.to_string())
    }
}

impl Summary for HeavyHitters {
    type Synopsis = Counts;

    #[inline]
    fn update(&self, counts: &mut Counts, event: &Event<'_>) -> Result<(), Reject> {
        if let (Some(key), Some(weight)) = (self.key.of(&event.record)?, self.weight.positive(event)?) {
            counts.keys.update(key, weight, self.keep);
            if self.sheds {
                counts.shed.merge(Shed { largest: event.factor, heaviest: weight.to_f64() / event.factor });
            }
        }
        Ok(())
    }

    fn merge(&self, counts: &mut Counts, other: &Counts) {
        counts.keys.finish().merge(&other.keys.settled(), self.keep);
        counts.shed.merge(other.shed);
    }

    fn answer(&self, counts: &Counts) -> impl Serialize {
        self.answer_with(counts, None, 1.0)
    }

    #[inline]
    fn heap_bytes(&self, counts: &Counts) -> usize {
        counts.keys.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        self.keep * 80
    }

    fn accuracy(&self) -> String {
        let (exact, error) = (self.keep, self.error.percent());
        format!("exact up to {exact} keys, then bounds that always hold and are at most {error} of the total apart")
    }

    /// The totals are equal, and where both report a key its bounds overlap.
    fn agree(&self, one: &Json, other: &Json) -> bool {
        let items = |answer: &Json| answer["items"].as_array().cloned().unwrap_or_default();
        let clash = |a: &Json| items(other).iter().any(|b| a["key"] == b["key"] && !Estimate::overlap(a, b));
        let inexact = [one, other].into_iter().flat_map(items).any(|item| item["lower"] != item["upper"]);
        let totals = one["total"].as_f64().zip(other["total"].as_f64());
        inexact && totals.is_some_and(|(one, other)| Figure::is_about(one, other)) && !items(one).iter().any(clash)
    }

    /// A key that was dropped while others were heavier cannot be found again when those are taken back.
    fn allows(&self, weighing: Weighing) -> bool {
        weighing != Weighing::Retraction
    }

    fn scale(&self, counts: &mut Counts, factor: f64) {
        counts.keys.settle().scale(factor);
    }

    fn answer_sampled(&self, counts: &Counts, largest: f64) -> Json {
        json!(self.answer_with(counts, None, largest))
    }

    fn ask(&self, counts: &Counts, question: &Question<'_>) -> Option<Json> {
        let key = question.key.map(|key| self.spell(key));
        let is_askable = question.quantiles.is_none() && question.keeps.is_none();
        is_askable.then(|| json!(self.answer_with(counts, key.as_deref(), 1.0)))
    }
}
