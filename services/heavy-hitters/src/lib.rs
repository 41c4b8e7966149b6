//! Which keys are the heaviest.

mod lossy;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_service::{
    Builder, Columns, EXACT_UP_TO, Event, Figure, Key, Problem, Reject, Service, Share, Sql, Summary, Weight, Work,
};

use lossy::LossyCounts;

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
        Ok(Work::Summarize(Box::new(HeavyHitters { key, weight, support, top, error, keep })))
    }
}

struct HeavyHitters {
    key: Key,
    weight: Weight,
    support: f64,
    top: Option<usize>,
    error: Share,
    keep: usize,
}

#[derive(Serialize)]
struct Answer {
    total: Figure,
    items: Vec<Item>,
}

#[derive(Serialize)]
struct Item {
    key: Json,
    estimate: Figure,
    lower: Figure,
    upper: Figure,
}

impl Summary for HeavyHitters {
    type Synopsis = LossyCounts;

    #[inline]
    fn update(&self, counts: &mut LossyCounts, event: &Event<'_>) -> Result<(), Reject> {
        if let (Some(key), Some(weight)) = (self.key.of(&event.record)?, self.weight.positive(event)?) {
            counts.update(key, weight, self.keep);
        }
        Ok(())
    }

    fn merge(&self, counts: &mut LossyCounts, other: &LossyCounts) {
        counts.merge(other, self.keep);
    }

    fn answer(&self, counts: &LossyCounts) -> impl Serialize {
        // 0.1 times 30 is a hair over 3, and a key with 3 must not be missed for that.
        let threshold = self.support * counts.total().to_f64() * (1.0 - 1e-15);
        let item = |(key, lower, upper): lossy::Bounded<'_>| {
            let parts = (self.key.parts() > 1).then(|| serde_json::from_str(key).ok()).flatten();
            Item { key: parts.unwrap_or(key.into()), estimate: lower.into(), lower: lower.into(), upper: upper.into() }
        };
        let items = counts.heaviest(threshold, self.top.unwrap_or(usize::MAX)).into_iter().map(item).collect();
        Answer { total: counts.total().into(), items }
    }

    #[inline]
    fn heap_bytes(&self, counts: &LossyCounts) -> usize {
        counts.heap_bytes()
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
        let below = |a: &Json, b: &Json| a["upper"].as_f64() < b["lower"].as_f64();
        let clash = |a: &Json| items(other).iter().any(|b| a["key"] == b["key"] && (below(a, b) || below(b, a)));
        let inexact = [one, other].into_iter().flat_map(items).any(|item| item["lower"] != item["upper"]);
        inexact && one["total"] == other["total"] && !items(one).iter().any(clash)
    }
}
