//! Weighted points, made ready for measuring distances.
//!
//! Lengths and weights are scaled by powers of two, which is exact, so that no square or sum overflows and as few as
//! possible vanish, whether coordinates are near 1e308 or 1e-308.

use crate::Objective;
use crate::coreset::{COORDINATES, SPREAD, Shape, WEIGHT};

/// How many points are measured at once.
pub const LANES: usize = 8;
pub type Lanes = [f64; LANES];

/// With coordinates under 2^505, a squared distance in 1024 dimensions is under 2^1022.
const LARGEST_EXPONENT: i32 = 505;

pub struct Cloud {
    pub objective: Objective,
    dimensions: usize,
    rows: Vec<f64>,
    /// For each block of points, each coordinate of all of them, which is what vector instructions want.
    blocks: Vec<Lanes>,
    length_scale: f64,
    weight_scale: f64,
}

/// The power of two that brings `largest` to just under 2^`exponent`, as far as a float allows.
fn scale_for(largest: f64, exponent: i32) -> f64 {
    let present = (largest.to_bits() >> 52) as i32 - 1022;
    f64::from_bits((((exponent - present).clamp(-1000, 1000) + 1023) as u64) << 52)
}

impl Cloud {
    pub fn new(rows: &[f64], shape: Shape) -> Self {
        let (dimensions, each) = (shape.dimensions, || rows.chunks_exact(shape.row_length()));
        let largest = each().flat_map(|row| &row[SPREAD..]).fold(0.0, |largest, length| length.abs().max(largest));
        let length_scale = scale_for(largest, LARGEST_EXPONENT);
        let weight_scale = scale_for(each().map(|row| row[WEIGHT]).sum(), 0);
        let mut scaled = rows.to_vec();
        let mut blocks = vec![[0.0; LANES]; each().len().div_ceil(LANES) * dimensions];
        for (point, row) in scaled.chunks_exact_mut(shape.row_length()).enumerate() {
            row[WEIGHT] = (row[WEIGHT] * weight_scale).max(f64::MIN_POSITIVE);
            row[SPREAD..].iter_mut().for_each(|length| *length *= length_scale);
            for (lanes, coordinate) in blocks[point / LANES * dimensions..].iter_mut().zip(&row[COORDINATES..]) {
                lanes[point % LANES] = *coordinate;
            }
        }
        Self { objective: shape.objective, dimensions, rows: scaled, blocks, length_scale, weight_scale }
    }

    pub fn len(&self) -> usize {
        self.rows.len() / (COORDINATES + self.dimensions)
    }

    #[inline]
    fn row(&self, point: usize) -> &[f64] {
        let length = COORDINATES + self.dimensions;
        &self.rows[point * length..][..length]
    }

    #[inline]
    pub fn point(&self, point: usize) -> &[f64] {
        &self.row(point)[COORDINATES..]
    }

    #[inline]
    pub fn weight(&self, point: usize) -> f64 {
        self.row(point)[WEIGHT]
    }

    #[inline]
    pub fn squared_spread(&self, point: usize) -> f64 {
        self.row(point)[SPREAD].powi(2)
    }

    /// The mean squared distance from `center` of the records that a point stands for.
    pub fn mean_square(&self, point: usize, center: &[f64]) -> f64 {
        let squares = self.point(point).iter().zip(center).map(|(at, center)| (at - center).powi(2));
        squares.sum::<f64>() + self.squared_spread(point)
    }

    /// The squared distances of all points from `center`, a block at a time. The last block is padded.
    #[inline]
    pub fn distances(&self, center: &[f64]) -> impl Iterator<Item = Lanes> {
        self.blocks.chunks_exact(self.dimensions).map(move |block| {
            let mut squares = [0.0; LANES];
            for (lanes, center) in block.iter().zip(center) {
                for lane in 0..LANES {
                    squares[lane] += (lanes[lane] - center) * (lanes[lane] - center);
                }
            }
            squares
        })
    }

    pub fn total_weight(&self) -> f64 {
        self.true_weight((0..self.len()).map(|point| self.weight(point)).sum())
    }

    pub fn true_weight(&self, weight: f64) -> f64 {
        weight / self.weight_scale
    }

    pub fn true_length(&self, length: f64) -> f64 {
        length / self.length_scale
    }

    /// Rounding may not carry a mean past the largest float.
    pub fn true_coordinate(&self, coordinate: f64) -> f64 {
        self.true_length(coordinate).clamp(f64::MIN, f64::MAX)
    }

    pub fn true_cost(&self, cost: f64) -> f64 {
        self.true_weight(match self.objective {
            Objective::Median => self.true_length(cost),
            Objective::Mean => self.true_length(self.true_length(cost)),
        })
    }
}
