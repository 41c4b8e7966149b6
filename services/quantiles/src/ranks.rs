//! Reads quantiles off a sketch.

use weirstat_service::{CONFIDENCE, Estimate, Figure, Sum};

use crate::sketch::{Grain, Sketch, Step};

pub struct Ranks {
    count: Sum,
    /// The steps that have weight, each with all the weight up to its end.
    steps: Vec<(Step, f64)>,
}

impl Ranks {
    pub fn new(sketch: &Sketch, grain: Grain) -> Self {
        let (steps, mut so_far) = (sketch.steps(grain), Sum::ZERO);
        let count = steps.iter().map(|step| step.weight).sum();
        let ranked = steps.into_iter().filter(|step| step.weight > Sum::ZERO).map(|step| {
            so_far += step.weight;
            (step, so_far.to_f64())
        });
        Self { count, steps: ranked.collect() }
    }

    pub fn count(&self) -> Sum {
        self.count
    }

    fn total(&self) -> f64 {
        self.steps.last().map_or(0.0, |(_, rank)| *rank)
    }

    /// The first step with `rank` at or below it.
    fn at(&self, rank: f64) -> Option<&Step> {
        // 0.07 times 100 is a hair over 7, and the seventh value must not be passed for that.
        let rank = rank * (1.0 - 1e-15);
        self.steps.get(self.steps.partition_point(|(_, reached)| *reached < rank)).map(|(step, _)| step)
    }

    /// Null if there are no values.
    pub fn quantile(&self, q: f64) -> Estimate {
        // However light the largest value is beside the total, it is the last.
        match if q < 1.0 { self.at(q * self.total()) } else { self.steps.last().map(|(step, _)| step) } {
            None => Estimate::exact(Figure(None)),
            Some(&Step { lower, upper, .. }) => {
                Estimate::certain(lower, lower + ((upper + -lower).to_f64() / 2.0).into(), upper)
            }
        }
    }

    /// For records kept with a chance of one in `largest` or more. A bound that lies beyond the sample is null.
    pub fn sampled_quantile(&self, q: f64, largest: f64) -> Estimate {
        let (estimate, total) = (self.quantile(q), self.total());
        if largest <= 1.0 {
            return estimate;
        }
        // A record below the quantile adds 1 - q to the error in its rank, and one above it takes q away.
        let margin = |share: f64| Estimate::sampling_margin((largest - 1.0) * total * q * (1.0 - q), largest * share);
        let (least, most) = (q * total - margin(1.0 - q), q * total + margin(q));
        let lower = self.at(least).filter(|_| least > 0.0).map_or(Figure(None), |step| step.lower.into());
        let upper = self.at(most).map_or(Figure(None), |step| step.upper.into());
        Estimate { lower, upper, confidence: CONFIDENCE, ..estimate }
    }
}
