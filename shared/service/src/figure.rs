use serde::{Serialize, Serializer};

use crate::{Number, Sum};

/// How often probabilistic bounds hold the truth, at least.
pub const CONFIDENCE: f64 = 0.95;

/// Every service answers exactly for this many different values in a window and group.
pub const EXACT_UP_TO: usize = 256;

/// A number in a result: whole ones with all their digits, and null for none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure(pub Option<Number>);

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
            Some(Ok(int)) => serializer.serialize_i128(int),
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
}
