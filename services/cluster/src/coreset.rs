//! Weighted points that stand for many more, after Guha and others (2003): fill a chunk, cluster it into far more
//! groups than are wanted, and carry on with those in place of the chunk.
//!
//! A group is kept as its weight, its mean, and its spread: the root mean square distance of its records from that
//! mean. These combine exactly, however often groups are merged, and give the squared distances to any centre.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::Objective;
use crate::cloud::Cloud;
use crate::nearest::Nearest;

/// A row is a weight, a spread, and from here on the coordinates.
pub const COORDINATES: usize = 2;
pub const WEIGHT: usize = 0;
pub const SPREAD: usize = 1;

#[derive(Clone, Copy)]
pub struct Shape {
    pub dimensions: usize,
    /// How many points a full chunk is reduced to.
    pub keep: usize,
    pub objective: Objective,
    pub seed: u64,
}

impl Shape {
    pub fn row_length(self) -> usize {
        COORDINATES + self.dimensions
    }

    pub fn full_length(self) -> usize {
        4 * self.keep * self.row_length()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Coreset {
    /// End to end.
    rows: Vec<f64>,
}

impl Coreset {
    #[inline]
    pub fn update(&mut self, point: &[f64], weight: f64, shape: Shape) {
        self.make_room(shape.row_length(), shape);
        self.rows.extend([weight, 0.0]);
        self.rows.extend_from_slice(point);
        self.reduce_if_full(shape);
    }

    pub fn merge(&mut self, other: &Self, shape: Shape) {
        self.make_room(other.rows.len(), shape);
        self.rows.extend_from_slice(&other.rows);
        self.reduce_if_full(shape);
    }

    pub fn scale(&mut self, factor: f64, shape: Shape) {
        self.rows.iter_mut().step_by(shape.row_length()).for_each(|weight| *weight *= factor);
        self.rows = self.rows(shape).filter(|row| row[WEIGHT] > 0.0).flatten().copied().collect();
        self.rows.shrink_to_fit();
    }

    /// The points in order, and equal ones as one, so that an exact answer does not depend on how they arrived.
    pub fn canonical(&self, shape: Shape) -> Cloud {
        let mut sorted: Vec<_> = self.rows(shape).collect();
        sorted.sort_by(|a, b| a[SPREAD..].partial_cmp(&b[SPREAD..]).unwrap_or(std::cmp::Ordering::Equal));
        let mut rows = Vec::with_capacity(self.rows.len());
        for equals in sorted.chunk_by(|a, b| a[SPREAD..] == b[SPREAD..]) {
            rows.push(equals.iter().map(|row| row[WEIGHT]).sum());
            rows.extend_from_slice(&equals[0][SPREAD..]);
        }
        Cloud::new(&rows, shape)
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.rows.capacity() * size_of::<f64>()
    }

    fn rows(&self, shape: Shape) -> impl Iterator<Item = &[f64]> {
        self.rows.chunks_exact(shape.row_length())
    }

    /// Doubles as a vector does, but not past a full chunk.
    #[inline]
    fn make_room(&mut self, more: usize, shape: Shape) {
        let length = self.rows.len();
        if length + more > self.rows.capacity() {
            self.rows.reserve_exact(length.min(shape.full_length().saturating_sub(length)).max(more));
        }
    }

    #[inline]
    fn reduce_if_full(&mut self, shape: Shape) {
        if self.rows.len() >= shape.full_length() {
            self.reduce(shape);
        }
    }

    /// Draws seeds as k-means++ does, and merges each point into the nearest. Few different points lose nothing.
    #[cold]
    fn reduce(&mut self, shape: Shape) {
        let cloud = Cloud::new(&self.rows, shape);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(shape.seed ^ cloud.total_weight().to_bits());
        let (mut nearest, mut seeds) = (Nearest::new(&cloud), Vec::with_capacity(shape.keep * shape.dimensions));
        while nearest.centers() < shape.keep
            && let Some(seed) = nearest.draw(&mut rng)
        {
            nearest.add(cloud.point(seed));
            seeds.extend_from_slice(cloud.point(seed));
        }

        // A mean is found as an offset from the seed, which keeps its digits where points are far from zero.
        let (mut weights, mut offsets) = (vec![0.0; nearest.centers()], vec![0.0; seeds.len()]);
        let place = |group: usize| group * shape.dimensions..(group + 1) * shape.dimensions;
        for (point, group, _) in nearest.members() {
            weights[group] += cloud.weight(point);
            let pairs = cloud.point(point).iter().zip(&seeds[place(group)]);
            for (offset, (at, seed)) in offsets[place(group)].iter_mut().zip(pairs) {
                *offset += cloud.weight(point) * (at - seed);
            }
        }
        let mut means = seeds;
        for (at, (mean, offset)) in means.iter_mut().zip(offsets).enumerate() {
            *mean += offset / weights[at / shape.dimensions];
        }
        let mut scatters = vec![0.0; weights.len()];
        for (point, group, _) in nearest.members() {
            scatters[group] += cloud.weight(point) * cloud.mean_square(point, &means[place(group)]);
        }

        self.rows = Vec::with_capacity(weights.len() * shape.row_length());
        for (group, (weight, scatter)) in weights.into_iter().zip(scatters).enumerate() {
            self.rows.extend([cloud.true_weight(weight), cloud.true_length((scatter / weight).sqrt())]);
            self.rows.extend(means[place(group)].iter().map(|&mean| cloud.true_coordinate(mean)));
        }
    }
}
