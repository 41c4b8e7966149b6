//! One input of a join, as the weight of each combination of its keys: exact while those are few, then sketched.
//!
//! The sketch is Dobra and others' (2002) in the fast form of Heddes and others (2024). Each join of two inputs has a
//! hash of its own. The XOR of a record's hashes gives its counter and its sign, so over a row of the join all cancel.
//! The product of the inputs' Walsh–Hadamard transforms is then as many unbiased, uncorrelated estimates of the
//! join's size as there are counters. Their mean is the estimate, and their variance gives its own.

use serde::{Deserialize, Serialize};
use weirstat_service::{EXACT_UP_TO, Map, Sum};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Relation {
    pub total: Sum,
    /// By the hash of each of the input's keys. A combination stays when its weight returns to zero.
    pub exact: Map<Box<[u64]>, Sum>,
    /// Empty until those are too many. Their number is a power of two.
    counters: Vec<f64>,
}

/// As many as take less room than the counters would.
pub fn exact_keys(counters: usize) -> usize {
    (counters / 10).max(EXACT_UP_TO)
}

#[inline]
fn count(counters: &mut [f64], hashes: &[u64], weight: Sum) {
    let mixed = hashes.iter().fold(0, |mixed, hash| mixed ^ hash);
    counters[mixed as usize & (counters.len() - 1)] += f64::from_bits(weight.to_f64().to_bits() ^ (mixed & 1 << 63));
}

impl Relation {
    pub fn is_exact(&self) -> bool {
        self.counters.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.is_exact() && self.exact.is_empty()
    }

    #[inline]
    pub fn update(&mut self, hashes: &[u64], weight: Sum, counters: usize) {
        self.total += weight;
        self.add(hashes, weight, counters);
    }

    #[inline]
    fn add(&mut self, hashes: &[u64], weight: Sum, counters: usize) {
        if !self.is_exact() {
            count(&mut self.counters, hashes, weight);
        } else if let Some(known) = self.exact.get_mut(hashes) {
            *known += weight;
        } else if self.exact.len() < exact_keys(counters) {
            self.exact.insert(hashes.into(), weight);
        } else {
            self.spread(counters);
            count(&mut self.counters, hashes, weight);
        }
    }

    pub fn merge(&mut self, other: &Self, counters: usize) {
        self.total += other.total;
        if other.is_exact() {
            if self.is_exact() {
                self.exact.reserve(other.exact.len().saturating_sub(self.exact.len()));
            }
            return other.exact.iter().for_each(|(hashes, weight)| self.add(hashes, *weight, counters));
        }
        self.spread(counters);
        self.counters.iter_mut().zip(&other.counters).for_each(|(counter, other)| *counter += other);
    }

    /// Moves any exact weights into counters.
    #[cold]
    fn spread(&mut self, counters: usize) {
        self.counters.resize(counters, 0.0);
        std::mem::take(&mut self.exact).iter().for_each(|(hashes, weight)| count(&mut self.counters, hashes, *weight));
    }

    /// Multiplies `product` by the transform of the sketch.
    pub fn multiply(&self, product: &mut [f64]) {
        let mut sketch = self.clone();
        sketch.spread(product.len());
        transform(&mut sketch.counters);
        product.iter_mut().zip(sketch.counters).for_each(|(product, factor)| *product *= factor);
    }

    /// `keys` is how many the input has.
    #[inline]
    pub fn heap_bytes(&self, keys: usize) -> usize {
        self.exact.allocation_size() + (self.exact.len() * keys + self.counters.capacity()) * size_of::<u64>()
    }
}

/// Walsh and Hadamard's. Going half by half keeps most of the work in the cache.
fn transform(values: &mut [f64]) {
    if let [a, b, c, d] = values {
        let (first, second) = ((*a + *b, *a - *b), (*c + *d, *c - *d));
        (*a, *b, *c, *d) = (first.0 + second.0, first.1 + second.1, first.0 - second.0, first.1 - second.1);
    } else if values.len() > 1 {
        let (low, high) = values.split_at_mut(values.len() / 2);
        transform(low);
        transform(high);
        low.iter_mut().zip(high).for_each(|(low, high)| (*low, *high) = (*low + *high, *low - *high));
    }
}
