//! A Haar wavelet synopsis (Matias, Vitter and Wang, 1998). In an orthonormal basis the largest coefficients give
//! the least squared error, which is the sum of the squares of the others.
//!
//! Coefficient 0 is for the total. From 1 on they form a binary tree, the children of i being 2i and 2i + 1, and
//! each is for the left half of its cells less the right half.

use std::ops::Range;

use serde::Serialize;
use weirstat_service::{Figure, Sum};

#[derive(Serialize)]
pub struct Coefficient {
    index: usize,
    value: Figure,
}

pub struct Synopsis {
    /// Not yet divided by the root of their number of cells, so that whole counts stay exact.
    differences: Vec<Sum>,
    /// Those that are not zero, largest first.
    order: Vec<usize>,
    keep: usize,
}

impl Synopsis {
    /// The number of cells is a power of two.
    pub fn new(cells: &[Sum], keep: usize) -> Self {
        let (mut differences, mut sums) = (cells.to_vec(), cells.to_vec());
        while sums.len() > 1 {
            let pairs = || sums.as_chunks::<2>().0.iter();
            differences[sums.len() / 2..].iter_mut().zip(pairs()).for_each(|(it, pair)| *it = pair[0] + -pair[1]);
            sums = pairs().map(|pair| pair[0] + pair[1]).collect();
        }
        differences[0] = sums[0];
        let mut order: Vec<_> = (0..cells.len()).filter(|&index| differences[index] != Sum::ZERO).collect();
        let mut synopsis = Self { differences, order: Vec::new(), keep: keep.min(order.len()) };
        order.sort_by(|&a, &b| synopsis.value(b).abs().total_cmp(&synopsis.value(a).abs()));
        synopsis.order = order;
        synopsis
    }

    fn cells(&self, index: usize) -> Range<usize> {
        let level = index.max(1).ilog2();
        let (length, place) = (self.differences.len() >> level, index.max(1) - (1 << level));
        place * length..(place + 1) * length
    }

    fn value(&self, index: usize) -> f64 {
        self.differences[index].to_f64() / (self.cells(index).len() as f64).sqrt()
    }

    pub fn coefficients(&self) -> Vec<Coefficient> {
        self.order[..self.keep].iter().map(|&index| Coefficient { index, value: self.value(index).into() }).collect()
    }

    pub fn l2_error(&self) -> f64 {
        self.order[self.keep..].iter().fold(0.0, |error, &index| self.value(index).hypot(error))
    }

    /// The runs of cells over which the kept coefficients are level, each with the weight that they give it.
    pub fn pieces(&self) -> Vec<(Range<usize>, Sum)> {
        let mut kept = vec![Sum::ZERO; self.differences.len()];
        self.order[..self.keep].iter().for_each(|&index| kept[index] = self.differences[index]);
        let mut sums = vec![kept[0]];
        while sums.len() < kept.len() {
            let halves = sums
                .iter()
                .zip(&kept[sums.len()..])
                .flat_map(|(&sum, &difference)| [sum + difference, sum + -difference].map(|twice| twice * 0.5.into()));
            sums = halves.collect();
        }
        let mut end = 0;
        let piece = |run: &[Sum]| {
            end += run.len();
            (end - run.len()..end, run.iter().copied().sum())
        };
        sums.chunk_by(|a, b| a.to_f64() == b.to_f64()).map(piece).collect()
    }
}
