//! A set of keys by their 128-bit hashes, exact or as a Bloom filter.

use hashbrown::HashSet;
use xxhash_rust::xxh3::xxh3_128;

use crate::bloom::{Bloom, Shape};

#[inline]
pub fn hash(key: &str, ignore_case: bool) -> u128 {
    hash_bytes(key.as_bytes(), ignore_case)
}

#[inline]
pub fn hash_bytes(key: &[u8], ignore_case: bool) -> u128 {
    if !ignore_case || is_lower_ascii(key) {
        xxh3_128(key)
    } else {
        xxh3_128(String::from_utf8_lossy(key).to_lowercase().as_bytes())
    }
}

#[inline]
fn is_lower_ascii(key: &[u8]) -> bool {
    let check =
        |bytes: &[u8]| bytes.iter().fold(true, |lower, byte| lower & byte.is_ascii() & !byte.is_ascii_uppercase());
    // Eight bytes are checked at once, and the last eight overlap the rest.
    match key.last_chunk::<8>() {
        Some(last) => check(last) && key.as_chunks::<8>().0.iter().all(|chunk| check(chunk)),
        None => check(key),
    }
}

/// The most entries of this size that a hash table can hold in `memory` bytes: a power of two of slots, seven eighths full.
pub fn table_capacity(memory: usize, entry: usize) -> usize {
    (1usize << (memory / (entry + 1)).max(8).ilog2()) / 8 * 7
}

#[derive(Clone)]
pub enum Members {
    Exact(HashSet<u128>),
    Bloom {
        filter: Bloom,
        added: usize,
        /// Bits cannot be cleared, so removed keys are remembered until the filter is built anew.
        removed: HashSet<u128>,
    },
}

impl Members {
    pub fn bloom(shape: Shape) -> Self {
        Self::Bloom { filter: Bloom::new(shape), added: 0, removed: HashSet::new() }
    }

    #[inline]
    pub fn contains(&self, hash: u128) -> bool {
        match self {
            Self::Exact(keys) => keys.contains(&hash),
            Self::Bloom { filter, removed, .. } => filter.contains(hash) && !removed.contains(&hash),
        }
    }

    #[inline]
    pub fn set(&mut self, hash: u128, listed: bool) {
        match self {
            Self::Exact(keys) if listed => drop(keys.insert(hash)),
            Self::Exact(keys) => drop(keys.remove(&hash)),
            Self::Bloom { filter, added, removed } if listed => {
                if !removed.is_empty() {
                    removed.remove(&hash);
                }
                *added += usize::from(filter.insert(hash));
            }
            Self::Bloom { filter, removed, .. } => removed.extend(filter.contains(hash).then_some(hash)),
        }
    }

    pub fn add_all(&mut self, hashes: &[u128]) {
        if let Self::Bloom { filter, .. } = self {
            filter.prefetch(hashes);
        }
        hashes.iter().for_each(|&hash| self.set(hash, true));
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
                (filter.shape.bytes() + removed.allocation_size(), filter.shape.false_positives(*added))
            }
        }
    }
}
