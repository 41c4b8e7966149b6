use std::ops::{Add, AddAssign, Mul, Neg};

use serde::{Deserialize, Serialize};

use crate::Number;

/// A running total held in two floats, the second being what the first rounded away.
///
/// Integers are exact up to 10^30, and fractions keep about 30 digits, so the order in which
/// partitions are added does not show in the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Sum(f64, f64);

/// Most sums are small counts, which this stores in two bytes.
#[derive(Serialize, Deserialize)]
enum Stored {
    Whole(i64),
    Pair(f64, f64),
}

impl From<Sum> for Stored {
    #[inline]
    fn from(Sum(high, low): Sum) -> Self {
        let whole = high as i64;
        if whole as f64 == high && low == 0.0 { Self::Whole(whole) } else { Self::Pair(high, low) }
    }
}

impl From<Stored> for Sum {
    #[inline]
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Whole(whole) => Self(whole as f64, 0.0),
            Stored::Pair(high, low) => Self(high, low),
        }
    }
}

impl Sum {
    pub const ZERO: Self = Self(0.0, 0.0);
    pub const ONE: Self = Self(1.0, 0.0);

    #[inline]
    pub fn to_f64(self) -> f64 {
        self.0
    }

    /// `None` once the total has left the range of a float.
    pub fn to_number(self) -> Option<Number> {
        match (Number::Float(self.0).to_int(), Number::Float(self.1).to_int()) {
            (Some(high), Some(low)) => Some(Number::Int(high + low)),
            _ => Number::finite(self.0),
        }
    }

    #[inline]
    fn normalized(high: f64, low: f64) -> Self {
        let sum = high + low;
        Self(sum, low - (sum - high))
    }
}

impl From<f64> for Sum {
    #[inline]
    fn from(float: f64) -> Self {
        Self(float, 0.0)
    }
}

impl From<Number> for Sum {
    #[inline]
    fn from(number: Number) -> Self {
        let high = number.to_f64();
        match number {
            Number::Int(int) if int.unsigned_abs() > 1 << 53 => Self(high, (int - high as i128) as f64),
            _ => Self(high, 0.0),
        }
    }
}

impl Add for Sum {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        // Knuth's two-sum gives the rounding error of one addition exactly.
        let high = self.0 + other.0;
        let taken = high - self.0;
        let error = (self.0 - (high - taken)) + (other.0 - taken);
        Self::normalized(high, error + self.1 + other.1)
    }
}

impl AddAssign for Sum {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Neg for Sum {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Mul for Sum {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let high = self.0 * other.0;
        Self::normalized(high, self.0.mul_add(other.0, -high) + self.0 * other.1 + self.1 * other.0)
    }
}

impl std::iter::Sum for Sum {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Self::add)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn integer_totals_are_exact() {
        let mut rng = StdRng::seed_from_u64(1);
        let terms: Vec<i128> = (0..100_000).map(|_| i128::from(rng.random::<i64>()) * 1000 + 7).collect();
        let total: Sum = terms.iter().map(|&term| Number::Int(term).into()).sum();
        assert_eq!(total.to_number(), Some(Number::Int(terms.iter().sum())));
    }

    #[test]
    fn squares_are_exact() {
        let root = Sum::from(Number::Int(4294967297));
        assert_eq!((root * root).to_number(), Some(Number::Int(4294967297 * 4294967297)));
    }

    #[test]
    fn small_terms_survive_large_ones() {
        let total: Sum = [1e20, 0.5, -1e20].into_iter().map(Sum::from).sum();
        assert_eq!(total.to_f64(), 0.5);
    }
}
