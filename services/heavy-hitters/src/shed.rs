//! What the bounds need to know of input that was shed.

use serde::{Deserialize, Deserializer, Serialize};
use weirstat_service::Estimate;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Shed {
    /// The largest factor.
    pub largest: f64,
    /// The largest `weight` of a record.
    pub heaviest: f64,
}

impl Shed {
    #[inline]
    pub fn merge(&mut self, other: Self) {
        *self = Self { largest: self.largest.max(other.largest), heaviest: self.heaviest.max(other.heaviest) };
    }

    pub fn widen(self, weight: Estimate, largest: f64) -> Estimate {
        weight.sampled(largest.max(self.largest), if self.is_unused() { 1.0 } else { self.heaviest })
    }

    pub fn is_unused(&self) -> bool {
        self.largest == 0.0
    }

    /// A job that does not shed stores none.
    pub fn if_there<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::deserialize(deserializer).unwrap_or_default())
    }
}
