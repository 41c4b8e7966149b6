//! The rank sketch of Karnin, Lang and Liberty (2016), with weights.
//!
//! A value's level is the logarithm of its weight. When a level is full its values are paired in order, and one of
//! each pair, drawn in proportion to weight, takes the weight of both. That leaves every rank right on average. Only
//! a pair that lies around a value disturbs its rank, so the sketch can add up a bound on the variance as it goes.
//!
//! Weight that is taken back has levels of its own, and cancels where values are equal.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use weirstat_service::{EXACT_UP_TO, Sum};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How many levels below the top have a capacity of their own. All that is lighter shares the last of them.
const DEPTH: usize = 12;

/// The capacity of the top level.
#[derive(Clone, Copy)]
pub struct Width(usize);

impl Width {
    /// The variance of a rank comes to at most 8 (total / width)², and a bucket has two ends.
    pub fn for_error(error: f64) -> Self {
        Self(((8.0 / error).ceil().min(1e12) as usize).max(EXACT_UP_TO))
    }

    pub fn full_bytes(self) -> usize {
        self.0 * 5 * size_of::<Point>()
    }

    fn capacity(self, depth: usize) -> usize {
        (self.0 as f64 * (2.0f64 / 3.0).powi(depth as i32)).max(self.0 as f64 / 16.0) as usize
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub value: Sum,
    pub weight: Sum,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Kll {
    points: Vec<Point>,
    /// How many points the last compaction left.
    settled: usize,
    /// The least and the greatest value that a compaction has met.
    extremes: Option<(Sum, Sum)>,
    /// At least the standard deviation of any value's rank.
    deviation: f64,
    luck: u64,
}

/// Sorts the points, and makes one of those with equal values.
fn sort(points: &mut Vec<Point>) {
    // This sort finds the run that is in order already.
    points.sort_by(|a, b| a.value.partial_cmp(&b.value).unwrap_or(Ordering::Equal));
    points.dedup_by(|next, kept| {
        let is_tie = next.value == kept.value;
        if is_tie {
            kept.weight += next.weight;
        }
        is_tie
    });
    points.retain(|point| point.weight != Sum::ZERO);
}

fn span(one: Option<(Sum, Sum)>, other: Option<(Sum, Sum)>) -> Option<(Sum, Sum)> {
    let Some(((a, b), (c, d))) = one.zip(other) else { return one.or(other) };
    Some((if a < c { a } else { c }, if b > d { b } else { d }))
}

fn ends(sorted: &[Point]) -> Option<(Sum, Sum)> {
    Some((sorted.first()?.value, sorted.last()?.value))
}

fn exponent(weight: f64) -> usize {
    (weight.abs().to_bits() >> (f64::MANTISSA_DIGITS - 1)) as usize
}

impl Kll {
    /// `luck` gives random bits.
    #[inline]
    pub fn update(&mut self, point: Point, width: Width, luck: impl FnOnce() -> u64) {
        self.points.push(point);
        if self.points.len() >= self.limit(width) {
            self.luck ^= luck();
            self.compact(width);
        }
    }

    pub fn merge(&mut self, other: &Self, width: Width) {
        self.points.extend(&other.points);
        self.extremes = span(self.extremes, other.extremes);
        self.deviation = self.deviation.hypot(other.deviation);
        self.luck = xxh3_64_with_seed(&other.luck.to_le_bytes(), self.luck);
        if self.points.len() >= self.limit(width) {
            self.compact(width);
        }
    }

    pub fn scale(&mut self, factor: f64) {
        self.points.iter_mut().for_each(|point| point.weight = point.weight * factor.into());
        self.deviation *= factor;
        if self.points.iter().all(|point| point.weight == Sum::ZERO) {
            *self = Self::default();
        }
    }

    /// The points in order, and a range that holds all values.
    pub fn sorted(&self) -> Option<(Vec<Point>, (Sum, Sum))> {
        let mut points = self.points.clone();
        sort(&mut points);
        let range = span(self.extremes, ends(&points))?;
        Some((points, range))
    }

    pub fn deviation(&self) -> f64 {
        self.deviation
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.points.capacity() * size_of::<Point>()
    }

    #[inline]
    fn limit(&self, width: Width) -> usize {
        self.settled.saturating_add(self.settled.min(width.0 * 3 / 2) + 32)
    }

    #[cold]
    fn compact(&mut self, width: Width) {
        sort(&mut self.points);
        if self.points.len() > width.0 {
            let total: f64 = self.points.iter().map(|point| point.weight.to_f64().abs()).sum();
            let top = exponent(total / width.0 as f64);
            // Levels count down from those too heavy to fill one, and those of negative weights are odd.
            let level = |point: &Point| {
                let weight = point.weight.to_f64();
                2 * (top + 1).saturating_sub(exponent(weight)).min(DEPTH) + usize::from(weight < 0.0)
            };
            let mut counts = [0; 2 * DEPTH + 2];
            self.points.iter().for_each(|point| counts[level(point)] += 1);
            while let Some(full) = (2..counts.len()).rfind(|&at| counts[at] > width.capacity(at / 2 - 1)) {
                self.extremes = span(self.extremes, ends(&self.points));
                self.halve(full, level, &mut counts, total);
            }
        }
        self.settled = self.points.len();
        let limit = self.limit(width);
        self.points.shrink_to(limit + limit / 4);
        self.points.reserve_exact(limit - self.settled);
    }

    fn halve(&mut self, full: usize, level: impl Fn(&Point) -> usize, counts: &mut [usize], total: f64) {
        let (mut waiting, mut variance) = (None, 0.0f64);
        for at in 0..self.points.len() {
            if level(&self.points[at]) != full {
                continue;
            }
            let Some(first) = waiting.take() else {
                waiting = Some(at);
                continue;
            };
            let weights = [first, at].map(|at| self.points[at].weight);
            // As shares of the total, whose products neither overflow nor vanish.
            let [one, other] = weights.map(|weight| weight.to_f64() / total);
            variance = variance.max(one * other);
            self.luck = xxh3_64_with_seed(&(at as u64).to_le_bytes(), self.luck);
            let keeps_first = self.luck as f64 / u64::MAX as f64 * (one + other).abs() < one.abs();
            let (kept, dropped) = if keeps_first { (first, at) } else { (at, first) };
            (self.points[kept].weight, self.points[dropped].weight) = (weights[0] + weights[1], Sum::ZERO);
            counts[full] -= 2;
            counts[level(&self.points[kept])] += 1;
        }
        self.points.retain(|point| point.weight != Sum::ZERO);
        self.deviation = self.deviation.hypot(total * variance.sqrt());
    }
}
