//! The sketch of Alon, Matias and Szegedy (1996) in Thorup and Zhang's fast form (2004): each key adds its weight,
//! with a sign of its own, to one counter. The inner product of two sketches estimates that of their streams, with a
//! variance of at most twice the product of their second moments over the number of counters.
//!
//! The bounds are Chebyshev's, so they hold for any stream. A normal curve would allow a fifth of the counters, but
//! fails on a few hundred equally heavy keys. The answer does not depend on order or on how sketches were merged.

use serde::{Deserialize, Serialize};
use weirstat_service::{EXACT_UP_TO, Estimate, Map, Sum};
use xxhash_rust::xxh3::xxh3_64;

pub const MIN_ERROR: f64 = 0.001;

#[derive(Clone, Copy)]
pub struct Shape {
    counters: usize,
    error: f64,
}

impl Shape {
    pub fn for_error(error: f64) -> Option<Self> {
        // 2/44 is under 5%, with some room for a join's bounds resting on estimated moments.
        (error >= MIN_ERROR).then(|| Self { counters: (44.0 / (error * error)).ceil() as usize, error })
    }

    pub fn counters(self) -> usize {
        self.counters
    }

    pub fn bytes(self) -> usize {
        self.counters * size_of::<f64>()
    }

    /// As many as take no more room than the counters would.
    pub fn exact_keys(self) -> usize {
        (self.counters / 8).max(EXACT_UP_TO)
    }

    /// A key's counter and sign.
    #[inline]
    fn place(self, hash: u64) -> (usize, f64) {
        (((u128::from(hash) * self.counters as u128) >> 64) as usize, if hash & 1 == 0 { 1.0 } else { -1.0 })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sketch {
    total: Sum,
    /// Each key's weight by its hash, until they are too many. A key stays when its weight returns to zero.
    exact: Map<u64, Sum>,
    /// Empty until then.
    counters: Vec<f64>,
}

impl Sketch {
    pub fn total(&self) -> Sum {
        self.total
    }

    #[inline]
    pub fn update(&mut self, key: &str, weight: Sum, shape: Shape) {
        self.total += weight;
        self.add(xxh3_64(key.as_bytes()), weight, shape);
    }

    #[inline]
    fn add(&mut self, hash: u64, weight: Sum, shape: Shape) {
        let (at, sign) = shape.place(hash);
        if let Some(counter) = self.counters.get_mut(at) {
            return *counter += sign * weight.to_f64();
        }
        *self.exact.entry(hash).or_default() += weight;
        if self.exact.len() > shape.exact_keys() {
            self.spread(shape);
        }
    }

    /// Moves the exact weights into counters.
    #[cold]
    fn spread(&mut self, shape: Shape) {
        self.counters.resize(shape.counters, 0.0);
        std::mem::take(&mut self.exact).into_iter().for_each(|(hash, weight)| self.add(hash, weight, shape));
    }

    pub fn merge(&mut self, other: &Self, shape: Shape) {
        self.total += other.total;
        if !other.counters.is_empty() {
            self.spread(shape);
            self.counters.iter_mut().zip(&other.counters).for_each(|(counter, other)| *counter += other);
        } else if self.counters.is_empty() {
            self.exact.reserve(other.exact.len().saturating_sub(self.exact.len()));
        }
        other.exact.iter().for_each(|(&hash, &weight)| self.add(hash, weight, shape));
    }

    fn inner_product(&self, other: &Self, shape: Shape) -> Sum {
        if !self.counters.is_empty() && !other.counters.is_empty() {
            return self.counters.iter().zip(&other.counters).map(|(a, b)| a * b).sum::<f64>().into();
        }
        let (exact, other) = if self.counters.is_empty() { (self, other) } else { (other, self) };
        let weight_in_other = |hash: &u64| {
            let (at, sign) = shape.place(*hash);
            let sketched = other.counters.get(at).map(|counter| Sum::from(sign * counter));
            sketched.or_else(|| other.exact.get(hash).copied()).unwrap_or_default()
        };
        exact.exact.iter().map(|(hash, weight)| *weight * weight_in_other(hash)).sum()
    }

    pub fn second_moment(&self, shape: Shape) -> Estimate {
        let moment = self.inner_product(self, shape);
        if self.counters.is_empty() {
            return Estimate::exact(moment);
        }
        let estimate = moment.to_f64();
        outwards(estimate / (1.0 + shape.error), estimate, estimate / (1.0 - shape.error))
    }

    pub fn join_size(&self, other: &Self, shape: Shape) -> Estimate {
        let size = self.inner_product(other, shape);
        let norm = |sketch: &Self| sketch.inner_product(sketch, shape).to_f64().sqrt();
        let margin = shape.error * norm(self) * norm(other);
        if (self.counters.is_empty() && other.counters.is_empty()) || margin == 0.0 {
            return Estimate::exact(size);
        }
        outwards(size.to_f64() - margin, size.to_f64(), size.to_f64() + margin)
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.exact.allocation_size() + self.counters.capacity() * size_of::<f64>()
    }
}

/// A whole estimate, as counts give, gets whole bounds.
pub fn outwards(lower: f64, estimate: f64, upper: f64) -> Estimate {
    let (lower, upper) = if estimate.fract() == 0.0 { (lower.floor(), upper.ceil()) } else { (lower, upper) };
    Estimate::between(lower, estimate, upper)
}
