//! A feature's numbers, taken to follow a normal curve between the least and the greatest.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Gaussian {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean, by Welford's method.
    pub scatter: f64,
    pub least: f64,
    pub most: f64,
}

impl Default for Gaussian {
    fn default() -> Self {
        Self { count: 0.0, mean: 0.0, scatter: 0.0, least: f64::INFINITY, most: f64::NEG_INFINITY }
    }
}

impl Gaussian {
    #[inline]
    pub fn update(&mut self, number: f64) {
        let offset = number - self.mean;
        self.count += 1.0;
        self.mean += offset / self.count;
        self.scatter += offset * (number - self.mean);
        (self.least, self.most) = (self.least.min(number), self.most.max(number));
    }

    /// About how many of the numbers are at most `threshold`.
    pub fn count_up_to(&self, threshold: f64) -> f64 {
        if threshold >= self.most {
            return self.count;
        }
        if threshold < self.least {
            return 0.0;
        }
        let deviation = (self.scatter / (self.count - 1.0)).sqrt().max(f64::MIN_POSITIVE);
        let below = |number: f64| normal_below((number - self.mean) / deviation);
        // The curve's tail past the greatest number is spread just under it. Left there, it would make a gain of
        // nothing at another class's greatest.
        let nearness = ((threshold - self.least) / (self.most - self.least)).powi(4);
        self.count * (below(threshold) + (1.0 - below(self.most)) * nearness)
    }
}

/// A logistic curve that is within 0.0002 of the normal one.
fn normal_below(z: f64) -> f64 {
    1.0 / (1.0 + (-z * (1.5976 + 0.070566 * z * z)).exp())
}
