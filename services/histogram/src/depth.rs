//! Buckets of equal weight, which end at quantiles.

use serde_json::Value as Json;
use weirstat_service::{EXACT_UP_TO, Estimate, Event, Figure, Share, Sum};

use crate::kll::{Kll, Point, Width};
use crate::summary::{Answer, Bucket, Method};

/// Standard deviations to either side of a count. The sketch's own is a bound, mostly twice the real one.
const SPREAD: f64 = 2.0;

pub struct Depth {
    pub buckets: usize,
    pub width: Width,
    pub error: Share,
}

impl Method for Depth {
    type Counts = Kll;

    #[inline]
    fn update(&self, sketch: &mut Kll, value: Sum, weight: Sum, event: &Event<'_>) {
        sketch.update(Point { value, weight }, self.width, || event.random(0));
    }

    fn merge(&self, sketch: &mut Kll, other: &Kll) {
        sketch.merge(other, self.width);
    }

    fn scale(&self, sketch: &mut Kll, factor: f64) {
        sketch.scale(factor);
    }

    fn answer(&self, sketch: &Kll, widen: &dyn Fn(Estimate) -> Estimate) -> Answer {
        let mut answer = Answer::default();
        let Some((points, (least, most))) = sketch.sorted() else { return answer };
        let total: Sum = points.iter().map(|point| point.weight).sum();
        if total <= Sum::ZERO {
            return answer;
        }
        let (mut ends, mut rank, mut filled) = (Vec::new(), Sum::ZERO, 0);
        for point in points {
            rank += point.weight;
            // A third of 9 must not come to a hair over 3.
            let reached = (rank.to_f64() / total.to_f64() * self.buckets as f64 * (1.0 + 1e-15)) as usize;
            if reached > filled && reached < self.buckets {
                filled = reached;
                ends.push((point.value, rank));
            }
        }
        let margin = SPREAD * 2f64.sqrt() * sketch.deviation();
        let (mut from, mut before) = (least, Sum::ZERO);
        for (to, rank) in ends.into_iter().chain([(most, total)]) {
            let count = rank + -before;
            let (lower, upper) = ((count.to_f64() - margin).max(0.0), (count.to_f64() + margin).min(total.to_f64()));
            let count =
                if margin > 0.0 { Estimate::roughly(lower, count.into(), upper) } else { Estimate::exact(count) };
            answer.buckets.push(Bucket::new(from, to, widen(count)));
            (from, before) = (to, rank);
        }
        answer
    }

    #[inline]
    fn heap_bytes(&self, sketch: &Kll) -> usize {
        sketch.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        self.width.full_bytes()
    }

    fn accuracy(&self) -> String {
        let error = self.error.percent();
        format!("exact up to {EXACT_UP_TO} values, then each count within {error} of the total at 95% confidence")
    }

    /// The totals are equal, and the weight up to each bucket's end fits between the other's ends around it.
    fn agree(&self, one: &Json, other: &Json) -> bool {
        let [(one, one_margin), (other, other_margin)] = [one, other].map(ranks);
        let (total, margin) = (|ranks: &[(f64, f64)]| ranks.last().map_or(0.0, |end| end.1), one_margin + other_margin);
        let fits = |&(value, rank): &(f64, f64)| {
            let least = other.iter().rfind(|end| end.0 <= value).map_or(0.0, |end| end.1);
            let most = other.iter().find(|end| end.0 >= value).map_or(total(&other), |end| end.1);
            (least - margin..=most + margin).contains(&rank)
        };
        margin > 0.0 && Figure::is_about(total(&one), total(&other)) && one.iter().all(fits)
    }
}

/// Where an answer's buckets end, with the weight up to there, and how far apart its widest bounds are.
fn ranks(answer: &Json) -> (Vec<(f64, f64)>, f64) {
    let (mut ends, mut rank, mut widest) = (Vec::new(), 0.0, 0.0f64);
    for bucket in answer["buckets"].as_array().into_iter().flatten() {
        let [to, count, lower, upper] =
            ["to", "count", "lower", "upper"].map(|name| bucket[name].as_f64().unwrap_or(0.0));
        (rank, widest) = (rank + count, widest.max(upper - lower));
        ends.push((to, rank));
    }
    (ends, widest)
}
