//! Where points gather: k-median and k-means in one pass.

mod cloud;
mod coreset;
mod nearest;
mod solve;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_service::{
    Builder, Columns, EXACT_UP_TO, Event, Expr, Figure, Problem, Reject, Service, Summary, Weighing, Work,
};

use coreset::{Coreset, Shape};

const MAX_K: usize = 1000;
const MAX_FIELDS: usize = 1024;

/// Finds `k` centres that lie near the records, from a small set of weighted points that stands for them all.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The coordinates, which are numbers. Distance is Euclidean, so give them like scales, as in `[x, y / 1000]`.
    fields: Columns,
    /// How many centres to find, up to 1000.
    k: NonZeroUsize,
    /// What to make small: `median` the sum of distances to the nearest centre, and `mean` that of their squares.
    #[serde(default)]
    objective: Objective,
    /// Another seed makes other random choices.
    #[serde(default)]
    seed: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Objective {
    #[default]
    Median,
    Mean,
}

impl Objective {
    /// What a point costs at this squared distance from its centre.
    #[inline]
    fn cost(self, squared: f64) -> f64 {
        match self {
            Self::Median => squared.sqrt(),
            Self::Mean => squared,
        }
    }
}

impl Service for Settings {
    const NAME: &str = "cluster";
    const TRIALS: &[&str] = &["fields: [amount, change], k: 3", "fields: change, k: 2, objective: mean"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let (k, dimensions) = (self.k.get(), self.fields.0.len());
        if k > MAX_K {
            return Err(Problem::new("k", format!("{k} is too many; the most is {MAX_K}")));
        }
        if !(1..=MAX_FIELDS).contains(&dimensions) {
            return Err(Problem::new("fields", format!("name from 1 to {MAX_FIELDS} fields")));
        }
        let fields = self.fields.0.iter().map(|sql| job.expr("fields", &sql.0)).collect::<Result<_, _>>()?;
        let shape = Shape { dimensions, keep: (16 * k).max(EXACT_UP_TO), objective: self.objective, seed: self.seed };
        Ok(Work::Summarize(Box::new(Cluster { fields, k, shape })))
    }
}

struct Cluster {
    fields: Vec<Expr>,
    k: usize,
    shape: Shape,
}

#[derive(Serialize)]
struct Answer {
    centers: Vec<Center>,
    cost: Figure,
}

#[derive(Serialize)]
struct Center {
    at: Vec<Figure>,
    weight: Figure,
}

impl Summary for Cluster {
    type Synopsis = Coreset;

    #[inline]
    fn update(&self, coreset: &mut Coreset, event: &Event<'_>) -> Result<(), Reject> {
        let point = event.record.arena.alloc_slice_fill_copy(self.fields.len(), 0.0);
        for (coordinate, field) in point.iter_mut().zip(&self.fields) {
            let Some(number) = field.number(&event.record)? else { return Ok(()) };
            // The addition makes zero of minus zero.
            *coordinate = number.to_f64() + 0.0;
        }
        coreset.update(point, event.factor, self.shape);
        Ok(())
    }

    fn merge(&self, coreset: &mut Coreset, other: &Coreset) {
        coreset.merge(other, self.shape);
    }

    fn answer(&self, coreset: &Coreset) -> impl Serialize {
        let (centers, cost) = solve::best(&coreset.canonical(self.shape), self.k, self.shape);
        let center = |(at, weight): (Vec<f64>, f64)| Center {
            at: at.into_iter().map(Figure::from).collect(),
            weight: weight.into(),
        };
        Answer { centers: centers.into_iter().map(center).collect(), cost: cost.into() }
    }

    #[inline]
    fn heap_bytes(&self, coreset: &Coreset) -> usize {
        coreset.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        self.shape.full_length() * size_of::<f64>()
    }

    fn accuracy(&self) -> String {
        let exact = self.shape.keep;
        format!("the best of several searches; `cost` is exact up to {exact} different points, then an upper bound")
    }

    /// Both cover the same weight, which is too much to be kept exactly, at a like cost.
    fn agree(&self, one: &Json, other: &Json) -> bool {
        let weight = |answer: &Json| -> f64 {
            answer["centers"].as_array().into_iter().flatten().filter_map(|center| center["weight"].as_f64()).sum()
        };
        let near = |a: f64, b: f64, share: f64| (a - b).abs() <= share * a.max(b);
        let costs = one["cost"].as_f64().zip(other["cost"].as_f64());
        weight(one) > self.shape.keep as f64
            && near(weight(one), weight(other), 1e-12)
            && costs.is_some_and(|(a, b)| near(a, b, 0.1))
    }

    fn allows(&self, weighing: Weighing) -> bool {
        weighing == Weighing::Decay
    }

    fn scale(&self, coreset: &mut Coreset, factor: f64) {
        coreset.scale(factor, self.shape);
    }
}
