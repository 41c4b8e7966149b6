use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::{Number, Sum};

/// How often probabilistic bounds hold the truth, at least.
pub const CONFIDENCE: f64 = 0.95;

/// Every service answers exactly for this many different values in a window and group.
pub const EXACT_UP_TO: usize = 256;

/// Standard errors to either side of an estimate from shed input. The normal curve gives 98.8% for it, which leaves
/// room for skewed values and for a sketch's own error.
const SAMPLING_SPREAD: f64 = 2.5;

/// A number in a result: whole ones with all their digits, and null for none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure(pub Option<Number>);

impl Figure {
    /// Not a number if it is null, so that what is computed from it is null again.
    pub fn to_f64(self) -> f64 {
        self.0.map_or(f64::NAN, Number::to_f64)
    }

    /// Whether two totals are the same but for the order in which they were added up.
    pub fn is_about(one: f64, other: f64) -> bool {
        (one - other).abs() <= 1e-12 * one.abs().max(other.abs())
    }
}

impl From<Sum> for Figure {
    fn from(sum: Sum) -> Self {
        Self(sum.to_number())
    }
}

impl From<f64> for Figure {
    fn from(float: f64) -> Self {
        Self(Number::finite(float))
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.map(|number| number.to_int().ok_or(number.to_f64())) {
            Some(Ok(int)) => match i64::try_from(int) {
                Ok(narrow) => serializer.serialize_i64(narrow),
                // As text it keeps its digits, and a `Json`, which has no room for them, takes it as a float.
                Err(_) => RawValue::from_string(int.to_string()).expect("digits are JSON").serialize(serializer),
            },
            Some(Err(float)) => serializer.serialize_f64(float),
            None => serializer.serialize_none(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub estimate: Figure,
    pub lower: Figure,
    pub upper: Figure,
    pub confidence: f64,
}

impl Estimate {
    pub fn exact(value: impl Into<Figure>) -> Self {
        let value = value.into();
        Self { estimate: value, lower: value, upper: value, confidence: 1.0 }
    }

    pub fn between(lower: f64, estimate: f64, upper: f64) -> Self {
        Self { estimate: estimate.into(), lower: lower.into(), upper: upper.into(), confidence: CONFIDENCE }
    }

    /// Bounds that always hold.
    pub fn certain(lower: impl Into<Figure>, estimate: impl Into<Figure>, upper: impl Into<Figure>) -> Self {
        Self { estimate: estimate.into(), lower: lower.into(), upper: upper.into(), confidence: 1.0 }
    }

    /// As [`between`](Self::between), with bounds that are far apart rounded outwards to whole numbers.
    pub fn roughly(lower: f64, estimate: Figure, upper: f64) -> Self {
        let (lower, upper) = if upper - lower >= 10.0 { (lower.floor(), upper.ceil()) } else { (lower, upper) };
        Self { estimate, ..Self::between(lower, 0.0, upper) }
    }

    /// How far a total that was scaled up from a sample may be from the truth. One record adds at most `step` to it.
    ///
    /// What the sample lacks is also missing from its `variance`, so this solves d² = z²(variance + step d).
    pub fn sampling_margin(variance: f64, step: f64) -> f64 {
        let half = SAMPLING_SPREAD.powi(2) * step / 2.0;
        half + half.hypot(SAMPLING_SPREAD * variance.max(0.0).sqrt())
    }

    /// Widens a total of weights from 0 to `heaviest`, whose records were kept with a chance of one in `largest` or more.
    pub fn sampled(self, largest: f64, heaviest: f64) -> Self {
        if largest <= 1.0 {
            return self;
        }
        let margin = |total: f64, step| Self::sampling_margin((largest - 1.0) * heaviest * total, step);
        let (lower, upper) = (self.lower.to_f64(), self.upper.to_f64());
        Self::roughly((lower - margin(lower, 0.0)).max(0.0), self.estimate, upper + margin(upper, largest * heaviest))
    }

    /// For a result's `bounds`, which stand apart from the numbers that they bound.
    pub fn bounds(self) -> Json {
        json!({ "lower": self.lower, "upper": self.upper, "confidence": self.confidence })
    }

    /// Whether the `lower` and `upper` of two parts of results leave room for one truth.
    pub fn overlap(one: &Json, other: &Json) -> bool {
        let below = |a: &Json, b: &Json| {
            let ends = a["upper"].as_f64().zip(b["lower"].as_f64());
            ends.is_some_and(|(upper, lower)| upper < lower && !Figure::is_about(upper, lower))
        };
        !below(one, other) && !below(other, one)
    }
}
