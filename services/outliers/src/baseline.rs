//! A group's last values, in the order they came and in order of size.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// A block is split at twice this length, so that an update moves a few kilobytes however long the baseline is.
const BLOCK: usize = 512;

/// Only the values are stored; their ranks are worked out again.
#[derive(Default, Serialize, Deserialize)]
#[serde(from = "VecDeque<f64>")]
pub struct Baseline {
    recent: VecDeque<f64>,
    /// Sorted, within and between blocks. None is empty.
    #[serde(skip)]
    blocks: Vec<Vec<f64>>,
    /// How many values come before each block.
    #[serde(skip)]
    ranks: Vec<u32>,
}

impl From<VecDeque<f64>> for Baseline {
    fn from(recent: VecDeque<f64>) -> Self {
        let mut sorted = Vec::from(recent.clone());
        sorted.sort_unstable_by(f64::total_cmp);
        let blocks = sorted.chunks(BLOCK).map(<[f64]>::to_vec).collect();
        Self { recent, blocks, ranks: (0..sorted.len() as u32).step_by(BLOCK).collect() }
    }
}

impl Baseline {
    pub fn len(&self) -> usize {
        self.recent.len()
    }

    /// Adds a value, and forgets the oldest if there would be more than `limit`.
    pub fn push(&mut self, value: f64, limit: usize) {
        if self.len() >= limit
            && let Some(oldest) = self.recent.pop_front()
        {
            self.remove(oldest);
        }
        self.recent.push_back(value);
        self.insert(value);
    }

    /// The block in which `value` is or belongs, and its place there.
    fn find(&self, value: f64) -> (usize, usize) {
        let block = self.blocks[..self.blocks.len() - 1].partition_point(|block| block[block.len() - 1] < value);
        (block, self.blocks[block].partition_point(|other| *other < value))
    }

    fn insert(&mut self, value: f64) {
        if self.blocks.is_empty() {
            return (self.blocks, self.ranks) = (vec![vec![value]], vec![0]);
        }
        let (block, place) = self.find(value);
        self.blocks[block].insert(place, value);
        self.ranks[block + 1..].iter_mut().for_each(|rank| *rank += 1);
        if self.blocks[block].len() == 2 * BLOCK {
            let upper = self.blocks[block].split_off(BLOCK);
            self.blocks.insert(block + 1, upper);
            self.ranks.insert(block + 1, self.ranks[block] + BLOCK as u32);
        }
    }

    fn remove(&mut self, value: f64) {
        let (block, place) = self.find(value);
        self.ranks[block + 1..].iter_mut().for_each(|rank| *rank -= 1);
        let values = &mut self.blocks[block];
        values.remove(place);
        if values.is_empty() {
            self.blocks.remove(block);
            self.ranks.remove(block);
        } else if values.len() < values.capacity() / 3 {
            values.shrink_to(values.len() * 2);
        }
    }

    /// The value that has `rank` others before it.
    fn at(&self, rank: usize) -> f64 {
        let block = self.ranks.partition_point(|first| *first as usize <= rank) - 1;
        self.blocks[block][rank - self.ranks[block] as usize]
    }

    /// Of two middle values, the lower.
    pub fn median(&self) -> f64 {
        self.at((self.len() - 1) / 2)
    }

    /// The median distance from the median. The nearer half of the values are neighbours in order of size, so a binary
    /// search finds where they begin.
    pub fn median_deviation(&self) -> f64 {
        let (median, half) = (self.median(), self.len().div_ceil(2));
        let (mut low, mut high) = (0, self.len() - half);
        while low < high {
            let first = low.midpoint(high);
            if median - self.at(first) > self.at(first + half) - median { low = first + 1 } else { high = first }
        }
        (median - self.at(low)).max(self.at(low + half - 1) - median)
    }
}
