//! What is kept of values that count for more or less than one record.
//!
//! Weights may be negative, and a part's may add up to nothing, so nothing here divides until it answers.

use serde::{Deserialize, Serialize};
use weirstat_service::{Estimate, Figure, Sum};

/// An overflow would outlast the value that caused it. Up to here, a weighted square is finite.
pub const LARGEST_VALUE: f64 = 1e100;
/// Decay below this leaves the square of a weight too few digits to divide by.
const FADED: f64 = 1e-130;

/// For `count`, `sum` and `avg`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Total {
    weight: Sum,
    sum: Sum,
    least: f64,
    most: f64,
    noise: Noise,
}

/// The values weighted by f(f - 1), which is what a record with the factor f adds to the variance of a count
/// (Horvitz and Thompson, 1952). Only shed input has any.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Noise {
    weight: f64,
    mean: f64,
    squares: f64,
}

impl Noise {
    #[inline]
    fn merge(&mut self, other: &Self) {
        if other.weight > 0.0 {
            let (distance, share) = (other.mean - self.mean, other.weight / (self.weight + other.weight));
            self.squares += other.squares + distance * distance * share * self.weight;
            self.mean += distance * share;
            self.weight += other.weight;
        }
    }

    /// Of the sum of the values' distances from `center`.
    fn variance(&self, center: f64) -> f64 {
        self.squares + self.weight * (self.mean - center).powi(2)
    }
}

impl Default for Total {
    fn default() -> Self {
        Self::of_whole_records(0, Sum::ZERO, [0.0; 2])
    }
}

impl Total {
    pub fn of_whole_records(count: u64, sum: Sum, range: [f64; 2]) -> Self {
        let [least, most] = if count > 0 { range } else { [f64::INFINITY, f64::NEG_INFINITY] };
        Self { weight: (count as f64).into(), sum, least, most, noise: Noise::default() }
    }

    #[inline]
    pub fn update(&mut self, number: Sum, factor: f64) {
        let value = number.to_f64();
        let noise = Noise { weight: factor.max(0.0) * (factor - 1.0), mean: value, squares: 0.0 };
        let sum = if factor == 1.0 { number } else { number * factor.into() };
        self.merge(&Self { weight: factor.into(), sum, least: value, most: value, noise });
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        self.sum += other.sum;
        (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
        self.noise.merge(&other.noise);
    }

    pub fn scale(&mut self, factor: f64) {
        (self.weight, self.sum) = (self.weight * factor.into(), self.sum * factor.into());
    }

    pub fn count(&self) -> Figure {
        self.weight.into()
    }

    pub fn sum(&self) -> Figure {
        if self.weight == Sum::ZERO { Figure(None) } else { self.sum.into() }
    }

    pub fn avg(&self) -> Figure {
        if self.weight.to_f64() > FADED { (self.sum.to_f64() / self.weight.to_f64()).into() } else { Figure(None) }
    }

    /// How far the true sum of distances from `center` may be below and above this one. A record that was shed is
    /// taken to lie among those that were not.
    fn margins(&self, center: f64, largest: f64) -> [f64; 2] {
        [center - self.least, self.most - center]
            .map(|reach| Estimate::sampling_margin(self.noise.variance(center), largest * reach.max(0.0)))
    }

    pub fn sampled_count(&self, largest: f64) -> Estimate {
        let [below, above] = [0.0, largest].map(|step| Estimate::sampling_margin(self.noise.weight, step));
        let count = self.weight.to_f64();
        Estimate::roughly((count - below).max(0.0), self.count(), count + above)
    }

    pub fn sampled_sum(&self, largest: f64) -> Estimate {
        let ([below, above], sum) = (self.margins(0.0, largest), self.sum().to_f64());
        Estimate::roughly(sum - below, self.sum(), sum + above)
    }

    /// The bounds are null while the records are too few to say anything of the others.
    pub fn sampled_avg(&self, largest: f64) -> Estimate {
        let (avg, fewest) = (self.avg().to_f64(), self.sampled_count(largest).lower.to_f64());
        let [below, above] = self.margins(avg, largest).map(|margin| margin / fewest);
        Estimate::roughly(avg - below, self.avg(), avg + above)
    }
}

/// For `stddev`: sums of powers of the distance from `origin`, which are exact for integers.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Powers {
    /// Near the values, or those that are close together and far from zero would lose their spread.
    origin: f64,
    weight: Sum,
    distances: Sum,
    squares: Sum,
    /// The sum of w|w|: the number of rows where they are taken back, and of squared weights where they decay.
    self_pairs: Sum,
}

impl Powers {
    #[inline]
    pub fn update(&mut self, number: Sum, factor: f64) {
        let weight = Sum::from(factor);
        if self.is_empty() || factor > self.weight.to_f64().abs() {
            self.move_to(number.to_f64());
        }
        let distance = number + (-self.origin).into();
        let (distances, self_pairs) = (distance * weight, weight * factor.abs().into());
        self.add(&Self { origin: self.origin, weight, distances, squares: distances * distance, self_pairs });
    }

    pub fn merge(&mut self, other: &Self) {
        let mut other = *other;
        if self.is_empty() || other.weight.to_f64().abs() > self.weight.to_f64().abs() {
            self.move_to(other.origin);
        }
        other.move_to(self.origin);
        self.add(&other);
    }

    fn is_empty(&self) -> bool {
        [self.weight, self.distances, self.squares] == [Sum::ZERO; 3]
    }

    #[inline]
    fn add(&mut self, other: &Self) {
        self.weight += other.weight;
        self.distances += other.distances;
        self.squares += other.squares;
        self.self_pairs += other.self_pairs;
    }

    fn move_to(&mut self, origin: f64) {
        let step = Sum::from(self.origin) + (-origin).into();
        let moved = self.distances + self.weight * step;
        self.squares += (self.distances + moved) * step;
        (self.origin, self.distances) = (origin, moved);
    }

    /// The origin follows the mean, as the value that it began at may fade away.
    pub fn scale(&mut self, factor: f64) {
        if self.weight.to_f64() > FADED {
            self.move_to(self.origin + self.distances.to_f64() / self.weight.to_f64());
        }
        for sum in [&mut self.weight, &mut self.distances, &mut self.squares] {
            *sum = *sum * factor.into();
        }
        self.self_pairs = self.self_pairs * factor.into() * factor.into();
    }

    /// The squared deviations over Σw - Σw|w| / Σw, which is n - 1 for whole records.
    pub fn stddev(&self) -> Figure {
        let (weight, gross) = (self.weight.to_f64(), self.weight * self.squares);
        let pairs = (self.weight * self.weight + -self.self_pairs).to_f64();
        if weight < FADED || pairs <= 1e-18 * weight * weight {
            return Figure(None);
        }
        let deviations = (gross + -(self.distances * self.distances)).to_f64();
        let is_rounding = deviations <= 1e-29 * gross.to_f64().abs();
        (if is_rounding { 0.0 } else { (deviations / pairs).sqrt() }).into()
    }
}
