//! Exact weights in cells of equal width, shown as they are or as a wavelet synopsis.

use serde_json::Map as JsonMap;
use weirstat_service::{Estimate, Event, Map, Sum};

use crate::haar::Synopsis;
use crate::summary::{Answer, Bucket, Method, Outside, Wavelet};

pub struct Grid {
    /// One more than there are cells.
    edges: Vec<f64>,
    cells_per_unit: f64,
    /// For a wavelet: how many to keep.
    coefficients: Option<usize>,
}

impl Grid {
    /// `None` if floats cannot tell the cells apart.
    pub fn new([from, to]: [f64; 2], cells: usize, coefficients: Option<usize>) -> Option<Self> {
        let (length, count) = (to - from, cells as f64);
        // The third of ten edges from 0.1 must be the 0.3 that records hold, not a hair beside it.
        let scale = 10f64.powi(13 - from.abs().max(to.abs()).log10().floor() as i32);
        let can_round = (1.0..=1e22).contains(&scale) && length / count * scale > 1e6;
        let edge = |at: usize| match from + length * at as f64 / count {
            edge if can_round && ((edge * scale).round() - edge * scale).abs() < 0.1 => (edge * scale).round() / scale,
            edge => edge,
        };
        let edges: Vec<_> = [from].into_iter().chain((1..cells).map(edge)).chain([to]).collect();
        let is_sound = length.is_finite() && edges.is_sorted_by(|a, b| a < b);
        is_sound.then_some(Self { edges, cells_per_unit: count / length, coefficients })
    }

    /// How many edges are at or below the value: 0 is below the range, and cells count from 1.
    #[inline]
    fn place(&self, value: Sum) -> u32 {
        let guess = (((value.to_f64() - self.edges[0]) * self.cells_per_unit + 1.0) as usize).min(self.edges.len());
        let is_reached = |edge: &f64| Sum::from(*edge) <= value;
        let is_right =
            self.edges[..guess].last().is_none_or(is_reached) && !self.edges.get(guess).is_some_and(is_reached);
        (if is_right { guess } else { self.edges.partition_point(is_reached) }) as u32
    }
}

impl Method for Grid {
    type Counts = Map<u32, Sum>;

    #[inline]
    fn update(&self, weights: &mut Self::Counts, value: Sum, weight: Sum, _: &Event<'_>) {
        *weights.entry(self.place(value)).or_default() += weight;
    }

    fn merge(&self, weights: &mut Self::Counts, others: &Self::Counts) {
        others.iter().for_each(|(&place, &weight)| *weights.entry(place).or_default() += weight);
    }

    fn scale(&self, weights: &mut Self::Counts, factor: f64) {
        weights.values_mut().for_each(|weight| *weight = *weight * factor.into());
    }

    fn answer(&self, weights: &Self::Counts, widen: &dyn Fn(Estimate) -> Estimate) -> Answer {
        let weight = |place: usize| weights.get(&(place as u32)).copied().unwrap_or_default();
        let cells: Vec<_> = (1..self.edges.len()).map(weight).collect();
        let bucket = |from: usize, to: usize, count| Bucket::new(self.edges[from], self.edges[to], widen(count));
        let (buckets, wavelet) = match self.coefficients {
            None => ((0..cells.len()).map(|at| bucket(at, at + 1, Estimate::exact(cells[at]))).collect(), None),
            Some(keep) => {
                let synopsis = Synopsis::new(&cells, keep);
                let buckets = synopsis.pieces().into_iter().map(|(range, count)| {
                    let truth: Sum = cells[range.clone()].iter().copied().sum();
                    let (lower, upper) = if truth < count { (truth, count) } else { (count, truth) };
                    bucket(range.start, range.end, Estimate::certain(lower, count, upper))
                });
                let l2_error = synopsis.l2_error().into();
                (buckets.collect(), Some(Wavelet { coefficients: synopsis.coefficients(), l2_error }))
            }
        };
        let [below, above] = [0, self.edges.len()].map(|place| widen(Estimate::exact(weight(place))));
        let inexact = [("below", below), ("above", above)].into_iter().filter(|(_, count)| count.lower != count.upper);
        let bounds: JsonMap<_, _> = inexact.map(|(name, count)| (name.to_owned(), count.bounds())).collect();
        Answer { buckets, outside: Some(Outside { below: below.estimate, above: above.estimate }), wavelet, bounds }
    }

    #[inline]
    fn heap_bytes(&self, weights: &Self::Counts) -> usize {
        weights.allocation_size()
    }

    fn full_bytes(&self) -> usize {
        self.edges.len() * 50
    }

    fn accuracy(&self) -> String {
        match self.coefficients {
            None => "exact".to_owned(),
            Some(keep) => format!("the least squared error that {keep} coefficients allow; each result gives it"),
        }
    }
}
