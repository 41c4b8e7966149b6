//! One function of some numbers, exact, and mergeable in any order.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::Sum;

/// How several numbers become one.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Function {
    #[default]
    Avg,
    Min,
    Max,
    Median,
}

/// Terms are divided by this, which rounds nothing, so that no sum of finite numbers overflows.
const HEADROOM: f64 = (1u128 << 64) as f64;
/// A B-tree's nodes are about half full.
pub const BYTES_PER_VALUE: usize = 36;
const BYTES_PER_TREE: usize = 192;

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Accumulator {
    #[default]
    Empty,
    Avg(Sum, u64),
    Min(f64),
    Max(f64),
    /// How often each value came, as instruments repeat a few. The keys are [`in_order`].
    Median(BTreeMap<i64, u64>),
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
fn in_order(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl Accumulator {
    #[inline]
    pub fn add(&mut self, function: Function, value: f64) {
        match self {
            Self::Empty => {
                *self = match function {
                    Function::Avg => Self::Avg(Sum::ZERO, 0),
                    Function::Min => Self::Min(value),
                    Function::Max => Self::Max(value),
                    Function::Median => Self::Median(BTreeMap::new()),
                };
                self.add(function, value);
            }
            Self::Avg(sum, count) => (*sum, *count) = (*sum + (value / HEADROOM).into(), *count + 1),
            Self::Min(least) => *least = least.min(value),
            Self::Max(greatest) => *greatest = greatest.max(value),
            Self::Median(counts) => *counts.entry(in_order(value.to_bits() as i64)).or_default() += 1,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match (self, other) {
            (this @ Self::Empty, _) => this.clone_from(other),
            (Self::Avg(sum, count), Self::Avg(more, others)) => (*sum, *count) = (*sum + *more, *count + others),
            (Self::Min(least), Self::Min(other)) => *least = least.min(*other),
            (Self::Max(greatest), Self::Max(other)) => *greatest = greatest.max(*other),
            (Self::Median(counts), Self::Median(others)) => {
                others.iter().for_each(|(value, count)| *counts.entry(*value).or_default() += count);
            }
            // The other is empty, as one job has one function in each place.
            _ => {}
        }
    }

    pub fn value(&self) -> Option<f64> {
        match self {
            Self::Empty => None,
            Self::Avg(sum, count) => {
                // The remainder corrects the last digit, so that readings on a threshold average to that threshold.
                let count = *count as f64;
                let rough = sum.to_f64() / count;
                let remainder = *sum + -(Sum::from(rough) * count.into());
                Some((rough + remainder.to_f64() / count) * HEADROOM)
            }
            Self::Min(value) | Self::Max(value) => Some(*value),
            Self::Median(counts) => {
                let mut wanted = counts.values().sum::<u64>().div_ceil(2);
                let middle = counts.iter().find(|(_, count)| {
                    wanted = wanted.saturating_sub(**count);
                    wanted == 0
                });
                middle.map(|(value, _)| f64::from_bits(in_order(*value) as u64))
            }
        }
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Median(counts) => BYTES_PER_TREE + counts.len() * BYTES_PER_VALUE,
            _ => 0,
        }
    }
}
