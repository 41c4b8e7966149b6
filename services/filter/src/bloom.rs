//! A Bloom filter (Bloom, 1970) that sizes itself.
//!
//! A large one spends its time waiting for memory, once for each of a key's bits. So where there is room for about a
//! sixth more of it, all of a key's bits go in one cache line (Putze, Sanders and Singler, 2007).

use serde::{Deserialize, Serialize};

const LINE_BITS: usize = 512;
/// A short list gets more than its share, which costs nothing and errs less.
const MIN_BITS: usize = 64 * LINE_BITS;
/// Up to here a filter stays in the cache anyway.
const CACHED_BITS: usize = 8 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shape {
    bits: usize,
    /// The bits that one key's are drawn from: a line, or all.
    block_bits: usize,
    hashes: u32,
}

/// The hashes, and the bits for each key, that give `error`.
fn needs(error: f64) -> (u32, f64) {
    let hashes = (-error.log2()).round().max(1.0);
    (hashes as u32, -hashes / (1.0 - error.powf(1.0 / hashes)).ln())
}

impl Shape {
    /// The fastest shape that holds `keys` at `error` within `memory` bytes, or else the smallest.
    pub fn new(keys: usize, error: f64, memory: usize) -> Self {
        let (hashes, bits_per_key) = needs(error);
        let bits = ((keys as f64 * bits_per_key) as usize).max(MIN_BITS).next_multiple_of(LINE_BITS);
        let classic = Self { bits, block_bits: bits, hashes };
        let larger = (100..130).map(|percent| (bits / 100 * percent).next_multiple_of(LINE_BITS));
        let mut blocked = larger.map(|bits| Self { bits, block_bits: LINE_BITS, ..classic });
        let fastest = blocked.find(|shape| shape.false_positives(keys) <= error);
        fastest.filter(|shape| bits > CACHED_BITS && shape.bytes() <= memory).unwrap_or(classic)
    }

    /// The shape that holds the most keys at `error` in about `memory` bytes, and how many that is.
    pub fn filling(memory: usize, error: f64) -> (Self, usize) {
        let (hashes, bits_per_key) = needs(error);
        let bits = (memory * 8 / LINE_BITS).max(1) * LINE_BITS;
        (Self { bits, block_bits: bits, hashes }, ((bits as f64 / bits_per_key) as usize).max(1))
    }

    pub fn bytes(self) -> usize {
        self.bits / 8
    }

    pub fn false_positives(self, keys: usize) -> f64 {
        let (hashes, bits) = (f64::from(self.hashes), self.block_bits as f64);
        let in_block_of = |keys: f64| {
            let load = hashes * keys / bits;
            let (clear, set) = ((-load).exp(), -(-load).exp_m1());
            // How many bits are set varies in a small block, and fuller ones err more than emptier ones make up for.
            let spread = clear * (1.0 - (1.0 + load) * clear) / (bits * set * set);
            if keys == 0.0 { 0.0 } else { set.powf(hashes) * (1.0 + hashes * (hashes - 1.0) / 2.0 * spread) }
        };
        let mean = keys as f64 * bits / self.bits as f64;
        if !self.is_blocked() || mean > 500.0 {
            return in_block_of(mean);
        }
        // The keys in a line are Poisson-distributed.
        let mut chance = (-mean).exp();
        let weighted = (1..1000).map(f64::from).map(|count| {
            chance *= mean / count;
            chance * in_block_of(count)
        });
        weighted.sum()
    }

    #[inline]
    pub fn is_blocked(self) -> bool {
        self.block_bits < self.bits
    }

    #[inline]
    fn line(self, hash: u128) -> usize {
        below((hash >> 64) as u64, self.bits / LINE_BITS)
    }

    /// Shows `visit` the word and the bit of each of a key's places, for as long as it says true.
    #[inline(always)]
    fn all_places(self, hash: u128, mut visit: impl FnMut(usize, u64) -> bool) -> bool {
        let mut visit = |bit: usize| visit(bit / 64, 1 << (bit % 64));
        if self.is_blocked() {
            let (start, mut random) = (self.line(hash) * LINE_BITS, hash as u64);
            return (0..self.hashes).all(|_| {
                random = random.wrapping_mul(0xD134_2543_DE82_EF95);
                visit(start + below(random, LINE_BITS))
            });
        }
        // `dedup` stores filters of this kind, so these must not change.
        (1..u64::from(self.hashes) + 1).all(|step| {
            let seed = (hash as u64).wrapping_add(step.wrapping_mul(0x9E37_79B9_7F4A_7C15));
            let product = u128::from(seed) * u128::from(seed ^ 0xD6E8_FEB8_6659_FD93);
            visit(below((product >> 64) as u64 ^ product as u64, self.bits))
        })
    }
}

#[inline(always)]
fn below(random: u64, limit: usize) -> usize {
    ((u128::from(random) * limit as u128) >> 64) as usize
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bloom {
    pub shape: Shape,
    words: Vec<u64>,
}

impl Bloom {
    pub fn new(shape: Shape) -> Self {
        Self { shape, words: vec![0; shape.bits / 64] }
    }

    #[inline]
    pub fn contains(&self, hash: u128) -> bool {
        self.shape.all_places(hash, |word, bit| self.words[word] & bit != 0)
    }

    /// Brings these keys' lines into the cache. Only in so short a loop do the waits for them overlap.
    pub fn prefetch(&self, hashes: &[u128]) {
        for &hash in hashes.iter().filter(|_| self.shape.is_blocked()) {
            weirstat_service::prefetch_line(&self.words[self.shape.line(hash) * LINE_BITS / 64]);
        }
    }

    /// Whether the key was new to it.
    #[inline]
    pub fn insert(&mut self, hash: u128) -> bool {
        let mut newly_set = 0;
        self.shape.all_places(hash, |word, bit| {
            newly_set |= bit & !self.words[word];
            self.words[word] |= bit;
            true
        });
        newly_set != 0
    }
}
