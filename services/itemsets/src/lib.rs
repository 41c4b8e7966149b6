//! Which items occur together, and which suggest others.

mod answer;
mod basket;
mod counts;
mod interner;
mod miner;
mod table;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_service::{Builder, Event, Expr, Problem, Reject, Service, Share, Sql, Summary, Work};

use answer::Wanted;
use counts::{Counts, Shape};

const MAX_SIZE: usize = 10;

/// Finds the sets of items that many records have, by lossy counting, and the association rules among them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The basket: an array of items, or text that holds one as JSON.
    field: Sql,
    /// Report every itemset that at least this share of the baskets have.
    support: Share,
    /// Report a rule if at least this share of the baskets with its `if` also have its `then`.
    #[serde(default = "a_half")]
    #[schemars(range(min = 0, max = 1))]
    confidence: f64,
    /// The most items in an itemset, up to 10.
    #[serde(default = "three")]
    max_size: NonZeroUsize,
    /// How far apart an itemset's bounds may be, as a share of the baskets. By default a tenth of `support`.
    error: Option<Share>,
}

fn a_half() -> f64 {
    0.5
}

fn three() -> NonZeroUsize {
    const { NonZeroUsize::new(3).unwrap() }
}

impl Service for Settings {
    const NAME: &str = "itemsets";
    const TRIALS: &[&str] =
        &[r#"field: "concat('[', amount, ', \"', key, '\", ', floor(change / 50), ']')", support: 0.02"#];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let Self { support, confidence, .. } = self;
        let (error, max_size) = (self.error.unwrap_or(Share(support.0 / 10.0)), self.max_size.get());
        if error.0 >= support.0 {
            return Err(Problem::new("error", "it must be smaller than `support`, or an itemset could be missed"));
        }
        if !(0.0..=1.0).contains(&confidence) {
            return Err(Problem::new("confidence", format!("{confidence} is not from 0 to 1; for 80%, write 0.8")));
        }
        if max_size > MAX_SIZE {
            return Err(Problem::new("max_size", format!("{max_size} is too large; the most is {MAX_SIZE}")));
        }
        let (shape, wanted) = (Shape { error: error.0, max_size }, Wanted { support: support.0, confidence });
        Ok(Work::Summarize(Box::new(Itemsets { field: job.column("field", &self.field)?, shape, wanted })))
    }
}

struct Itemsets {
    field: Expr,
    shape: Shape,
    wanted: Wanted,
}

impl Summary for Itemsets {
    type Synopsis = Counts;

    #[inline]
    fn update(&self, counts: &mut Counts, event: &Event<'_>) -> Result<(), Reject> {
        let arena = event.record.arena;
        let basket = basket::read(self.field.value(&event.record)?, arena);
        if let Some(basket) = basket.map_err(|reject| reject.at(self.field.source()))? {
            counts.update(&basket, arena, self.shape);
        }
        Ok(())
    }

    fn merge(&self, counts: &mut Counts, other: &Counts) {
        counts.merge(other, self.shape);
    }

    fn answer(&self, counts: &Counts) -> impl Serialize {
        answer::of(counts, self.wanted, self.shape)
    }

    #[inline]
    fn heap_bytes(&self, counts: &Counts) -> usize {
        counts.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        self.shape.usual_bytes()
    }

    fn accuracy(&self) -> String {
        let (exact, error) = (self.shape.batch() - 1, Share(self.shape.error).percent());
        format!(
            "exact up to {exact} different baskets of ordinary size, then bounds that always hold and are at most \
             {error} of the total apart"
        )
    }

    /// The totals are equal, and where both report an itemset its bounds overlap.
    fn agree(&self, one: &Json, other: &Json) -> bool {
        let [ones, others] = [one, other].map(|answer| answer["itemsets"].as_array().map_or(&[][..], Vec::as_slice));
        let apart = |a: &Json, b: &Json| a["upper"].as_u64() < b["lower"].as_u64();
        let clashes = |a: &Json| others.iter().any(|b| a["items"] == b["items"] && (apart(a, b) || apart(b, a)));
        one["total"] == other["total"]
            && ones.iter().chain(others).any(|itemset| itemset["lower"] != itemset["upper"])
            && !ones.iter().any(clashes)
    }
}
