//! A set of keys by their 128-bit hashes, exact or as a Bloom filter (Bloom, 1970).

use fastbloom::BloomFilter;
use hashbrown::HashSet;

#[derive(Clone)]
pub enum Members {
    Exact(HashSet<u128>),
    Bloom {
        filter: BloomFilter,
        added: usize,
        /// Bits cannot be cleared, so removed keys are remembered until the filter is built anew.
        removed: HashSet<u128>,
    },
}

impl Members {
    /// The most keys that an exact set can hold in `memory` bytes: a power of two of slots, seven eighths full.
    pub fn exact_capacity(memory: usize) -> usize {
        (1usize << (memory / (size_of::<u128>() + 1)).max(8).ilog2()) / 8 * 7
    }

    /// The size of a Bloom filter. A short list gets more than its share, which costs nothing and errs less.
    pub fn bloom_bytes(keys: usize, error: f64) -> usize {
        let bits = |hashes: u32| -f64::from(hashes) * keys as f64 / (1.0 - error.powf(1.0 / f64::from(hashes))).ln();
        ((bits(hashes_for(error)) / 8.0).ceil() as usize).max(4096)
    }

    pub fn bloom(keys: usize, error: f64) -> Self {
        let filter = BloomFilter::with_num_bits(8 * Self::bloom_bytes(keys, error)).seed(&0).hashes(hashes_for(error));
        Self::Bloom { filter, added: 0, removed: HashSet::new() }
    }

    #[inline]
    pub fn contains(&self, hash: u128) -> bool {
        match self {
            Self::Exact(keys) => keys.contains(&hash),
            Self::Bloom { filter, removed, .. } => filter.contains_hash(hash as u64) && !removed.contains(&hash),
        }
    }

    #[inline]
    pub fn set(&mut self, hash: u128, listed: bool) {
        match self {
            Self::Exact(keys) if listed => drop(keys.insert(hash)),
            Self::Exact(keys) => drop(keys.remove(&hash)),
            Self::Bloom { filter, added, removed } if listed => {
                removed.remove(&hash);
                *added += usize::from(!filter.insert_hash(hash as u64));
            }
            Self::Bloom { filter, removed, .. } => removed.extend(filter.contains_hash(hash as u64).then_some(hash)),
        }
    }

    /// The keys that take up room, and how many of those have been removed.
    pub fn occupancy(&self) -> (usize, usize) {
        match self {
            Self::Exact(keys) => (keys.len(), 0),
            Self::Bloom { added, removed, .. } => (*added, removed.len()),
        }
    }

    /// Its bytes and false-positive rate.
    pub fn cost(&self) -> (usize, f64) {
        match self {
            Self::Exact(keys) => (keys.allocation_size(), 0.0),
            Self::Bloom { filter, added, removed } => {
                (filter.num_bits() / 8 + removed.allocation_size(), filter.expected_false_pos(*added))
            }
        }
    }
}

fn hashes_for(error: f64) -> u32 {
    (-error.log2()).round().max(1.0) as u32
}
