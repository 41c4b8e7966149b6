//! Counts values in buckets of equal relative width, as DDSketch does (Masson, Rim and Lee, 2019).
//!
//! A bucket is the leading bits of a float, so finding it takes no logarithm. Buckets only add up weights: the answer
//! does not depend on order, and a weight may be fractional or negative.

use serde::{Deserialize, Serialize};
use weirstat_service::{EXACT_UP_TO, Map, Sum};

const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// From here on a float stands for several integers.
const INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// How many bits of a float's mantissa are dropped.
#[derive(Clone, Copy)]
pub struct Grain(u32);

impl Grain {
    pub const LEAST_ERROR: f64 = 1e-9;

    /// The middle of a bucket is within half its width of all that it holds.
    pub fn for_error(error: f64) -> Self {
        let enough = (0..MANTISSA_BITS).find(|&bits| 0.5 / (1u64 << bits) as f64 <= error * (1.0 - 1e-6));
        Self(MANTISSA_BITS - enough.unwrap_or(MANTISSA_BITS - 1))
    }

    pub fn buckets_per_doubling(self) -> usize {
        1 << (MANTISSA_BITS - self.0)
    }

    /// Buckets order as their values do. A value that loses no bits, as zero and small integers, has an even bucket
    /// to itself.
    #[inline]
    fn bucket(self, value: f64) -> i64 {
        let bits = value.abs().to_bits();
        let is_rounded = bits & ((1 << self.0) - 1) != 0 || value.abs() >= INEXACT;
        let bucket = ((bits >> self.0) << 1 | u64::from(is_rounded)) as i64;
        if value < 0.0 { -bucket } else { bucket }
    }

    fn edges(self, bucket: i64) -> (f64, f64) {
        let edge = |number: u64| f64::from_bits(number << self.0).min(f64::MAX);
        let (inner, outer) = (edge(bucket.unsigned_abs() / 2), edge(bucket.unsigned_abs().div_ceil(2)));
        let inner = if inner >= INEXACT { inner.next_down() } else { inner };
        if bucket < 0 { (-outer, -inner) } else { (inner, outer) }
    }
}

/// A value and its weight.
type Point = (Sum, Sum);

/// Weight that lies from `lower` to `upper`.
#[derive(Clone, Copy)]
pub struct Step {
    pub lower: Sum,
    pub upper: Sum,
    pub weight: Sum,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Sketch {
    /// In order, while they are few.
    Exact(Vec<Point>),
    Rounded(Buckets),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Buckets {
    weights: Map<i64, Sum>,
    /// The extremes of all that came, though their weights may since have been taken back.
    least: Point,
    most: Point,
}

impl Buckets {
    #[inline]
    fn add(&mut self, point: Point, grain: Grain) {
        let value = point.0.to_f64();
        *self.weights.entry(grain.bucket(value)).or_default() += point.1;
        if value <= self.least.0.to_f64() || value >= self.most.0.to_f64() {
            self.widen(point, point);
        }
    }

    fn widen(&mut self, least: Point, most: Point) {
        for (is_beyond, end, point) in
            [(least.0 < self.least.0, &mut self.least, least), (most.0 > self.most.0, &mut self.most, most)]
        {
            if is_beyond {
                *end = point;
            } else if end.0 == point.0 {
                end.1 += point.1;
            }
        }
    }

    /// An extreme that still has weight is a step of its own, and so is known exactly.
    fn steps(&self, grain: Grain) -> Vec<Step> {
        let ends = [self.least, self.most];
        let ends = &ends[..if self.least.0 == self.most.0 { 1 } else { 2 }];
        let clamp = |edge: f64| match Sum::from(edge) {
            edge if edge < self.least.0 => self.least.0,
            edge if edge > self.most.0 => self.most.0,
            edge => edge,
        };
        let mut weights = self.weights.clone();
        ends.iter().for_each(|(value, weight)| *weights.entry(grain.bucket(value.to_f64())).or_default() += -*weight);
        let mut weights: Vec<_> = weights.into_iter().collect();
        weights.sort_unstable_by_key(|(bucket, _)| *bucket);
        let between = weights.into_iter().map(|(bucket, weight)| {
            let (lower, upper) = grain.edges(bucket);
            Step { lower: clamp(lower), upper: clamp(upper), weight }
        });
        ends[..1].iter().map(exact).chain(between).chain(ends[1..].iter().map(exact)).collect()
    }
}

fn exact(&(value, weight): &Point) -> Step {
    Step { lower: value, upper: value, weight }
}

impl Default for Sketch {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Sketch {
    #[inline]
    pub fn update(&mut self, value: Sum, weight: Sum, grain: Grain) {
        let points = match self {
            Self::Rounded(buckets) => return buckets.add((value, weight), grain),
            Self::Exact(points) => points,
        };
        // Comparing floats alone needs no branch. Only integers beyond their precision are left for the second search.
        let mut at = points.partition_point(|(known, _)| known.to_f64() < value.to_f64());
        at += points[at..].iter().take_while(|(known, _)| *known < value).count();
        match points.get_mut(at).filter(|(known, _)| *known == value) {
            Some((_, held)) if *held == -weight => drop(points.remove(at)),
            Some((_, held)) => *held += weight,
            None => {
                if points.len() < EXACT_UP_TO {
                    return points.insert(at, (value, weight));
                }
                let nothing = (value, Sum::ZERO);
                self.take_over(Buckets { weights: Map::default(), least: nothing, most: nothing }, grain);
                self.update(value, weight, grain);
            }
        }
    }

    #[cold]
    fn take_over(&mut self, buckets: Buckets, grain: Grain) {
        let old = std::mem::replace(self, Self::Rounded(buckets));
        self.merge(&old, grain);
    }

    pub fn merge(&mut self, other: &Self, grain: Grain) {
        match (&mut *self, other) {
            (_, Self::Exact(points)) => points.iter().for_each(|&(value, weight)| self.update(value, weight, grain)),
            (Self::Exact(_), Self::Rounded(theirs)) => self.take_over(theirs.clone(), grain),
            (Self::Rounded(ours), Self::Rounded(theirs)) => {
                theirs.weights.iter().for_each(|(&at, &weight)| *ours.weights.entry(at).or_default() += weight);
                ours.weights.retain(|_, weight| *weight != Sum::ZERO);
                ours.widen(theirs.least, theirs.most);
            }
        }
    }

    /// What is left with no weight is forgotten.
    pub fn scale(&mut self, factor: f64) {
        let lasts = |weight: &mut Sum| {
            *weight = *weight * factor.into();
            *weight != Sum::ZERO
        };
        match self {
            Self::Exact(points) => points.retain_mut(|(_, weight)| lasts(weight)),
            Self::Rounded(Buckets { weights, least, most }) => {
                weights.retain(|_, weight| lasts(weight));
                lasts(&mut least.1);
                lasts(&mut most.1);
                if weights.is_empty() {
                    *self = Self::default();
                }
            }
        }
    }

    /// In order. Some may have no weight, or less.
    pub fn steps(&self, grain: Grain) -> Vec<Step> {
        match self {
            Self::Exact(points) => points.iter().map(exact).collect(),
            Self::Rounded(buckets) => buckets.steps(grain),
        }
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Exact(points) => points.capacity() * size_of::<Point>(),
            Self::Rounded(buckets) => buckets.weights.allocation_size(),
        }
    }
}
