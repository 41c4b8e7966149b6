//! The search for `k` centres among weighted points: greedy k-means++ seeds, then Lloyd's steps for means or
//! Weiszfeld's for medians, from several starts.
//!
//! A point with a spread costs what its records would at their root mean square distance. For means that is exact,
//! and for medians, by Jensen's inequality, a little too much.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::Objective;
use crate::cloud::Cloud;
use crate::coreset::Shape;
use crate::nearest::Nearest;

const STARTS: usize = 10;
/// Where points, centres and dimensions multiply to more than this over all starts, there are fewer starts.
const EFFORT: usize = 50_000_000;

/// When to stop: after so many steps, or once no centre moves by this share of its points' usual distance.
struct Patience(usize, f64);

const ROUGH: Patience = Patience(25, 0.02);
const FINE: Patience = Patience(100, 1e-7);

type Centers = Vec<Vec<f64>>;

/// The centres in order, each with its weight, and their cost. There are no more centres than different points.
pub fn best(cloud: &Cloud, k: usize, shape: Shape) -> (Vec<(Vec<f64>, f64)>, f64) {
    if cloud.len() == 0 {
        return (Vec::new(), 0.0);
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(shape.seed);
    let starts = if cloud.len() <= k { 1 } else { (EFFORT / (cloud.len() * k * shape.dimensions)).clamp(1, STARTS) };
    let start = |_| {
        let centers = settle(cloud, seeds(cloud, k, &mut rng), ROUGH);
        (tally(cloud, &centers).1, centers)
    };
    let (_, centers) = (0..starts).map(start).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let mut centers = settle(cloud, centers, FINE);
    if cloud.objective == Objective::Median {
        snap(cloud, &mut centers);
    }
    let (weights, cost) = tally(cloud, &centers);
    let unscaled = |(at, weight): (Vec<f64>, f64)| {
        (at.into_iter().map(|at| cloud.true_coordinate(at)).collect(), cloud.true_weight(weight))
    };
    let mut found: Vec<_> =
        centers.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0).map(unscaled).collect();
    found.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    (found, cloud.true_cost(cost))
}

/// Each seed is the best of a few draws (Arthur and Vassilvitskii, 2007).
fn seeds(cloud: &Cloud, k: usize, rng: &mut impl Rng) -> Centers {
    let (mut nearest, mut centers) = (Nearest::new(cloud), Centers::new());
    while centers.len() < k {
        let draws = if centers.is_empty() { 1 } else { 2 + (k as f64).ln() as usize };
        let drawn: Vec<_> = (0..draws).filter_map(|_| nearest.draw(rng)).map(|point| cloud.point(point)).collect();
        let costed = drawn.into_iter().map(|point| (nearest.cost_with(point), point));
        let Some((_, seed)) = costed.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        nearest.add(seed);
        centers.push(seed.to_vec());
    }
    centers
}

fn assign<'a>(cloud: &'a Cloud, centers: &Centers) -> Nearest<'a> {
    let mut nearest = Nearest::new(cloud);
    centers.iter().for_each(|center| nearest.add(center));
    nearest
}

/// Each centre's weight, and the cost of all.
fn tally(cloud: &Cloud, centers: &Centers) -> (Vec<f64>, f64) {
    let (mut weights, mut cost) = (vec![0.0; centers.len()], 0.0);
    for (point, center, square) in assign(cloud, centers).members() {
        weights[center] += cloud.weight(point);
        cost += cloud.weight(point) * cloud.objective.cost(square + cloud.squared_spread(point));
    }
    (weights, cost)
}

/// What a centre's points do to it.
#[derive(Clone, Default)]
struct Pull {
    /// The sum of the offsets to the points, each times its strength.
    toward: Vec<f64>,
    strength: f64,
    /// The sum of the squared distances, each times its strength.
    reach: f64,
    /// The weight right under a median, which resists a pull of up to that much (Vardi and Zhang, 2000).
    anchor: f64,
}

impl Pull {
    /// Says whether the centre moved by more than `tolerance` of its points' usual distance.
    fn apply(&self, center: &mut [f64], tolerance: f64) -> bool {
        if self.strength == 0.0 {
            return false;
        }
        let force = || self.toward.iter().map(|toward| toward * toward).sum::<f64>().sqrt();
        let freedom = if self.anchor > 0.0 { (1.0 - self.anchor / force()).max(0.0) } else { 1.0 };
        let mut moved = 0.0;
        for (at, toward) in center.iter_mut().zip(&self.toward) {
            let before = *at;
            *at += freedom * toward / self.strength;
            moved += (*at - before).powi(2);
        }
        moved > tolerance * tolerance * (self.reach / self.strength)
    }
}

fn settle(cloud: &Cloud, mut centers: Centers, Patience(steps, tolerance): Patience) -> Centers {
    for _ in 0..steps {
        let mut pulls = vec![Pull { toward: vec![0.0; centers[0].len()], ..Pull::default() }; centers.len()];
        for (point, center, square) in assign(cloud, &centers).members() {
            let (pull, weight, square) =
                (&mut pulls[center], cloud.weight(point), square + cloud.squared_spread(point));
            let strength = match cloud.objective {
                Objective::Mean => weight,
                Objective::Median if square > 0.0 => weight / square.sqrt(),
                Objective::Median => {
                    pull.anchor += weight;
                    continue;
                }
            };
            pull.strength += strength;
            pull.reach += strength * square;
            for ((toward, at), from) in pull.toward.iter_mut().zip(cloud.point(point)).zip(&centers[center]) {
                *toward += strength * (at - from);
            }
        }
        if pulls.iter().zip(&mut centers).map(|(pull, center)| pull.apply(center, tolerance)).filter(|it| *it).count()
            == 0
        {
            break;
        }
    }
    centers
}

/// A median often lies on a point, which Weiszfeld's steps approach and never reach. So this tries the nearest.
fn snap(cloud: &Cloud, centers: &mut Centers) {
    let mut clusters = vec![Vec::new(); centers.len()];
    assign(cloud, centers).members().for_each(|(point, center, square)| clusters[center].push((point, square)));
    for (center, members) in centers.iter_mut().zip(clusters) {
        let Some(&(closest, _)) = members.iter().min_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
        let cost = |at: &[f64]| -> f64 {
            members.iter().map(|&(point, _)| cloud.weight(point) * cloud.mean_square(point, at).sqrt()).sum()
        };
        if cost(cloud.point(closest)) <= cost(center) * (1.0 + 1e-14) {
            center.copy_from_slice(cloud.point(closest));
        }
    }
}
