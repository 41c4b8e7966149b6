//! Each point's nearest centre, as centres are added one by one.

use rand::{Rng, RngExt};

use crate::cloud::{Cloud, LANES, Lanes};

pub struct Nearest<'a> {
    cloud: &'a Cloud,
    centers: usize,
    weights: Vec<Lanes>,
    /// Zero for padding, which no centre can then improve on.
    squares: Vec<Lanes>,
    owners: Vec<[u64; LANES]>,
    /// What each block costs. Few change when a centre is added, and only those are worked out again.
    costs: Vec<Option<f64>>,
}

impl<'a> Nearest<'a> {
    pub fn new(cloud: &'a Cloud) -> Self {
        let blocks = cloud.len().div_ceil(LANES);
        let (mut weights, mut squares) = (vec![[0.0; LANES]; blocks], vec![[0.0; LANES]; blocks]);
        (0..cloud.len()).for_each(|point| weights.as_flattened_mut()[point] = cloud.weight(point));
        squares.as_flattened_mut()[..cloud.len()].fill(f64::INFINITY);
        Self { cloud, centers: 0, weights, squares, owners: vec![[0; LANES]; blocks], costs: vec![None; blocks] }
    }

    pub fn centers(&self) -> usize {
        self.centers
    }

    pub fn add(&mut self, center: &[f64]) {
        let blocks = self.squares.iter_mut().zip(&mut self.owners).zip(&mut self.costs);
        for (new, ((squares, owners), cost)) in self.cloud.distances(center).zip(blocks) {
            if any_nearer(&new, squares) {
                for lane in 0..LANES {
                    let is_nearer = new[lane] < squares[lane];
                    owners[lane] = std::hint::select_unpredictable(is_nearer, self.centers as u64, owners[lane]);
                    squares[lane] = if is_nearer { new[lane] } else { squares[lane] };
                }
                *cost = None;
            }
        }
        self.centers += 1;
    }

    /// What all points would cost if this centre were added.
    pub fn cost_with(&self, center: &[f64]) -> f64 {
        let cost = |((new, old), weights): ((Lanes, &Lanes), &Lanes)| -> f64 {
            self.lane_costs(weights, &std::array::from_fn(|lane| new[lane].min(old[lane]))).iter().sum()
        };
        self.cloud.distances(center).zip(&self.squares).zip(&self.weights).map(cost).sum()
    }

    /// A point at random: the first by weight, and others by what they cost. `None` once every point is a centre.
    pub fn draw(&mut self, rng: &mut impl Rng) -> Option<usize> {
        if self.centers == 0 {
            let weights = self.weights.as_flattened().iter().copied();
            return pick(weights.clone(), weights.sum(), rng);
        }
        let mut total = 0.0;
        for block in 0..self.costs.len() {
            let cost = self.costs[block].unwrap_or_else(|| self.block_costs(block).iter().sum());
            self.costs[block] = Some(cost);
            total += cost;
        }
        let block = pick(self.costs.iter().flatten().copied(), total, rng)?;
        Some(block * LANES + pick(self.block_costs(block).into_iter(), self.costs[block]?, rng)?)
    }

    /// Each point with its centre and its squared distance from that.
    pub fn members(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let (owners, squares) = (self.owners.as_flattened(), self.squares.as_flattened());
        (0..self.cloud.len()).map(move |point| (point, owners[point] as usize, squares[point]))
    }

    #[inline]
    fn block_costs(&self, block: usize) -> Lanes {
        self.lane_costs(&self.weights[block], &self.squares[block])
    }

    #[inline]
    fn lane_costs(&self, weights: &Lanes, squares: &Lanes) -> Lanes {
        std::array::from_fn(|lane| weights[lane] * self.cloud.objective.cost(squares[lane]))
    }
}

/// Without a branch for each lane.
#[inline]
fn any_nearer(new: &Lanes, old: &Lanes) -> bool {
    new.iter().zip(old).fold(false, |any, (new, old)| any | (new < old))
}

/// A position, with a chance in proportion to its share of `total`.
fn pick(shares: impl Iterator<Item = f64>, total: f64, rng: &mut impl Rng) -> Option<usize> {
    let (mut left, mut picked) = (total * rng.random::<f64>(), None);
    for (at, share) in shares.enumerate().filter(|(_, share)| *share > 0.0) {
        (left, picked) = (left - share, Some(at));
        if left < 0.0 {
            break;
        }
    }
    picked
}
