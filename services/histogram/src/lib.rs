//! How a number is distributed.

mod depth;
mod grid;
mod haar;
mod kll;
mod summary;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Problem, Service, Share, Sql, Work};

use depth::Depth;
use grid::Grid;
use kll::Width;
use summary::Histogram;

const MAX_BUCKETS: usize = 1 << 16;

/// Shows how a number is distributed, in buckets.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The number.
    field: Sql,
    /// What each record adds to its bucket, if not 1. It may not be negative.
    weight: Option<Sql>,
    /// How many buckets; for a wavelet, how many coefficients.
    #[serde(default = "ten")]
    buckets: NonZeroUsize,
    /// Buckets of equal weight (`depth`), of equal `width`, or as the largest Haar coefficients give them (`wavelet`).
    #[serde(default)]
    kind: Kind,
    /// For `width` and `wavelet`: `[from, to]`. Values below `from`, and from `to` on, are counted apart.
    range: Option<Vec<f64>>,
    /// For `wavelet`: into how many cells the range is cut, a power of two. By default 1024.
    cells: Option<usize>,
    /// For `depth`: the largest error of a count, as a share of the total, at 95% confidence.
    #[serde(default = "Share::one_percent")]
    error: Share,
}

fn ten() -> NonZeroUsize {
    const { NonZeroUsize::new(10).unwrap() }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Kind {
    #[default]
    Depth,
    Width,
    Wavelet,
}

impl Service for Settings {
    const NAME: &str = "histogram";
    const TRIALS: &[&str] = &[
        "field: amount * change, weight: amount, buckets: 4, error: 0.05",
        "field: change, kind: width, range: [-1, 3], buckets: 8",
        "field: change, weight: amount, kind: wavelet, range: [-32, 32], cells: 64, buckets: 6",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let (field, weight) = (job.column("field", &self.field)?, job.weight(self.weight.as_ref())?);
        let buckets = self.buckets.get();
        if buckets > MAX_BUCKETS {
            return Err(Problem::new("buckets", format!("it may be at most {MAX_BUCKETS}")));
        }
        if self.cells.is_some() && self.kind != Kind::Wavelet {
            return Err(Problem::new("cells", "it goes with `kind: wavelet`"));
        }
        Ok(Work::Summarize(match (self.kind, &self.range) {
            (Kind::Depth, Some(_)) => return Err(Problem::new("range", "it goes with `kind: width` or `wavelet`")),
            (Kind::Depth, None) => {
                let method = Depth { buckets, width: Width::for_error(self.error.0), error: self.error };
                Box::new(Histogram { field, weight, method })
            }
            _ => Box::new(Histogram { field, weight, method: self.grid()? }),
        }))
    }
}

impl Settings {
    fn grid(&self) -> Result<Grid, Problem> {
        let range = match self.range.as_deref() {
            Some(&[from, to]) if from < to => [from, to],
            Some(_) => return Err(Problem::new("range", "it is two numbers, the smaller first, such as [0, 100]")),
            None => return Err(Problem::new("kind", "this kind needs a `range`, such as [0, 100]")),
        };
        let (cells, coefficients) = match (self.kind, self.cells.unwrap_or(1024)) {
            (Kind::Width, _) => (self.buckets.get(), None),
            (_, cells) if cells.is_power_of_two() && cells <= MAX_BUCKETS => (cells, Some(self.buckets.get())),
            (_, cells) => {
                return Err(Problem::new("cells", format!("{cells} is not a power of two up to {MAX_BUCKETS}")));
            }
        };
        Grid::new(range, cells, coefficients)
            .ok_or_else(|| Problem::new("range", format!("it is too narrow or too wide to cut into {cells} parts")))
    }
}
