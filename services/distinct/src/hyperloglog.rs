//! HyperLogLog (Flajolet, Fusy, Gandouet and Meunier, 2007), with Ertl's estimator (2017), which needs no bias table.
//!
//! The answer depends only on the set of keys: not on their order, on repeats, or on how sketches were merged.
//! Keys are hashed and registers chosen as in Apache DataSketches, so that those libraries can read it.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use weirstat_service::{EXACT_UP_TO, Estimate};

use crate::datasketches;
use crate::sparse::{MAX_RANK, RANK_BITS, Sparse, zeros};

const HASH_SEED: u32 = 9001;
/// Standard errors to either side. The normal curve gives 97% for it, which leaves room for the skew of the real one.
const SPREAD: f64 = 2.17;

/// The logarithm of the number of registers.
#[derive(Clone, Copy)]
pub struct Precision(u8);

impl Precision {
    /// The error is the least that can be had.
    pub fn for_error(error: f64) -> Result<Self, f64> {
        let finest = Self(24);
        let enough = (8..=finest.0).map(Self).find(|precision| precision.error() / (1.0 - precision.error()) <= error);
        enough.ok_or((finest.error() * 1e4).ceil() / 1e4)
    }

    pub fn registers(self) -> usize {
        1 << self.0
    }

    fn error(self) -> f64 {
        SPREAD * 1.04 / (self.registers() as f64).sqrt()
    }

    /// The register and rank of a fingerprint.
    #[inline]
    fn split(self, fingerprint: u64) -> (u32, u8) {
        ((fingerprint >> RANK_BITS) as u32 & (self.registers() as u32 - 1), fingerprint as u8 & MAX_RANK)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub enum HyperLogLog {
    /// Sorted fingerprints, while they are few. The first take no allocation.
    Exact(SmallVec<u64, 4>),
    Sparse(Sparse),
    Dense(Registers),
}

/// A list pays for longer in storage than in memory, where it has to be sorted.
impl Serialize for HyperLogLog {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let list = if let Self::Dense(dense) = self { Sparse::of_ranks(dense.clone().settle()) } else { None };
        Self::serialize(list.map(Self::Sparse).as_ref().unwrap_or(self), serializer)
    }
}

impl<'de> Deserialize<'de> for HyperLogLog {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Registers {
    #[serde(with = "serde_bytes")]
    ranks: Vec<u8>,
    /// Updates not yet made. A register is rarely in the cache, and a batch waits for memory once, not once each.
    pending: Vec<(u32, u8)>,
}

impl Registers {
    const BATCH: usize = 32;

    #[inline]
    fn raise(&mut self, update: (u32, u8)) {
        self.pending.push(update);
        if self.pending.len() >= Self::BATCH {
            self.settle();
        }
    }

    fn settle(&mut self) -> &[u8] {
        raise_all(&mut self.ranks, self.pending.drain(..));
        &self.ranks
    }
}

fn raise_all(ranks: &mut [u8], updates: impl Iterator<Item = (u32, u8)>) {
    for (register, rank) in updates {
        ranks.get_mut(register as usize).into_iter().for_each(|held| *held = rank.max(*held));
    }
}

impl Default for HyperLogLog {
    fn default() -> Self {
        Self::Exact(SmallVec::new())
    }
}

impl HyperLogLog {
    #[inline]
    pub fn update(&mut self, key: &str, precision: Precision) {
        let (low, high) = mur3::murmurhash3_x64_128(key.as_bytes(), HASH_SEED);
        let rank = u64::from(high.leading_zeros() + 1).min(MAX_RANK.into());
        self.insert(low << RANK_BITS | rank, precision);
    }

    #[inline]
    fn insert(&mut self, fingerprint: u64, precision: Precision) {
        let Self::Exact(known) = self else { return self.raise(precision.split(fingerprint), precision) };
        if let Err(at) = known.binary_search(&fingerprint) {
            if known.len() < EXACT_UP_TO {
                return known.insert(at, fingerprint);
            }
            self.take_over(Self::Sparse(Sparse::default()), precision);
            self.raise(precision.split(fingerprint), precision);
        }
    }

    #[inline]
    fn raise(&mut self, update: (u32, u8), precision: Precision) {
        match self {
            Self::Dense(registers) => registers.raise(update),
            Self::Sparse(list) => {
                if !list.raise(update, precision.registers() / 20) {
                    self.make_dense(precision);
                }
            }
            Self::Exact(_) => unreachable!("it has no registers"),
        }
    }

    #[cold]
    fn make_dense(&mut self, precision: Precision) {
        self.take_over(
            Self::Dense(Registers { ranks: vec![0; precision.registers()], pending: Vec::new() }),
            precision,
        );
    }

    /// Moves into a roomier form.
    #[cold]
    fn take_over(&mut self, roomier: Self, precision: Precision) {
        let old = std::mem::replace(self, roomier);
        self.merge(&old, precision);
    }

    pub fn merge(&mut self, other: &Self, precision: Precision) {
        match (&mut *self, other) {
            (_, Self::Exact(fingerprints)) => fingerprints.iter().for_each(|&one| self.insert(one, precision)),
            (Self::Dense(ours), Self::Dense(theirs)) => {
                ours.ranks.iter_mut().zip(&theirs.ranks).for_each(|(rank, &other)| *rank = other.max(*rank));
                theirs.pending.iter().for_each(|&update| ours.raise(update));
            }
            (Self::Exact(_), _) | (_, Self::Dense(_)) => self.take_over(other.clone(), precision),
            (Self::Dense(ours), Self::Sparse(theirs)) => raise_all(&mut ours.ranks, theirs.ranks()),
            (_, Self::Sparse(theirs)) => theirs.ranks().for_each(|update| self.raise(update, precision)),
        }
    }

    pub fn estimate(&self, precision: Precision) -> Estimate {
        let registers = precision.registers() as f64;
        let (empty, all) = match self {
            Self::Exact(known) => return Estimate::exact(known.len() as f64),
            Self::Sparse(list) => {
                let list = list.settled();
                let empty = registers - list.ranks().len() as f64;
                (empty, empty + list.ranks().map(|(_, rank)| halved(&rank)).sum::<f64>())
            }
            Self::Dense(dense) => {
                let (mut dense, mut lanes) = (dense.clone(), [0.0; 16]);
                // In lanes, so that it is done many at a time.
                for chunk in dense.settle().as_chunks::<16>().0 {
                    lanes.iter_mut().zip(chunk).for_each(|(sum, rank)| *sum += halved(rank));
                }
                (zeros(&dense.ranks) as f64, lanes.iter().sum())
            }
        };
        let filled = all - empty;
        let estimate = registers * registers / (2.0 * 2f64.ln() * (filled + registers * sigma(empty / registers)));
        let at_least = |count: f64| count.max(EXACT_UP_TO as f64 + 1.0);
        let (lower, upper) = (estimate / (1.0 + precision.error()), estimate / (1.0 - precision.error()));
        Estimate::between(at_least(lower.floor()), at_least(estimate.round()), at_least(upper.ceil()))
    }

    /// As an HLL image of Apache DataSketches.
    pub fn export(&self, precision: Precision) -> Vec<u8> {
        match self {
            Self::Exact(known) => {
                let split = |one: &u64| ((one >> RANK_BITS) as u32, *one as u8 & MAX_RANK);
                datasketches::from_keys(precision.0, known.iter().map(split))
            }
            Self::Sparse(list) => datasketches::from_registers(precision.0, list.ranks()),
            Self::Dense(Registers { ranks, pending }) => {
                let settled = (0..).zip(ranks.iter().copied());
                datasketches::from_registers(precision.0, settled.chain(pending.iter().copied()))
            }
        }
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Exact(known) => usize::from(known.spilled()) * known.capacity() * size_of::<u64>(),
            Self::Sparse(list) => list.heap_bytes(),
            Self::Dense(registers) => registers.ranks.capacity() + Registers::BATCH * size_of::<(u32, u8)>(),
        }
    }
}

/// 2 to the power of minus `rank`.
#[inline]
fn halved(rank: &u8) -> f64 {
    f64::from_bits((1023 - u64::from(*rank)) << 52)
}

/// Ertl's correction for empty registers: x + the sum over k from 1 of x^(2^k) 2^(k-1).
fn sigma(share_empty: f64) -> f64 {
    let terms = std::iter::successors(Some((share_empty * share_empty, 1.0)), |(x, scale)| Some((x * x, scale * 2.0)));
    share_empty + terms.take(64).map(|(x, scale)| x * scale).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(keys: impl Iterator<Item = usize>, precision: Precision) -> HyperLogLog {
        let mut sketch = HyperLogLog::default();
        keys.for_each(|key| sketch.update(&key.to_string(), precision));
        sketch
    }

    fn restored(sketch: &HyperLogLog) -> HyperLogLog {
        postcard::from_bytes(&postcard::to_vec(sketch).unwrap()).unwrap()
    }

    #[test]
    fn the_registers_depend_only_on_the_keys_in_every_form() {
        for precision in [8, 12, 16].map(Precision) {
            for count in [257, 511, 513, 1100, 3200, 3400, 7000, 18_000, 20_000] {
                let whole = sketch(0..count, precision);
                let mut merged = restored(&sketch(0..count / 3, precision));
                merged.merge(&restored(&sketch((count / 4..count).rev(), precision)), precision);
                let repeated = sketch((0..count).flat_map(|key| [key, key / 2, key]), precision);
                for other in [restored(&whole), restored(&repeated), repeated, merged] {
                    assert!(other.export(precision) == whole.export(precision), "{count}");
                    assert_eq!(other.estimate(precision).bounds(), whole.estimate(precision).bounds());
                    assert!(other.heap_bytes() <= precision.registers() + 256, "{count}: {}", other.heap_bytes());
                }
            }
        }
    }

    #[test]
    fn a_sketch_with_few_registers_set_is_stored_as_their_distances() {
        let mut ranks = vec![0; 256];
        (ranks[1], ranks[4]) = (3, 1);
        let dense = HyperLogLog::Dense(Registers { ranks, pending: vec![(4, 2), (1, 1)] });
        assert_eq!(postcard::to_vec(&dense).unwrap(), [1, 2, 67, 0xBF, 1]);
    }
}
