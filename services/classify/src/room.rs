//! What a tree may take. Sizes are worked out from lengths, not capacities, so that a restore changes no decision.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// So that the tree in a result stays under a megabyte or so.
const MAX_NODES: usize = 10_000;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Size {
    pub bytes: usize,
    pub nodes: usize,
}

impl Size {
    pub fn bytes(bytes: usize) -> Self {
        Self { bytes, nodes: 0 }
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, nodes: self.nodes + other.nodes }
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { bytes: self.bytes - other.bytes, nodes: self.nodes - other.nodes }
    }
}

/// How many eighths of the room may be in use after it is met. A full tree so leaves room to replace what goes stale.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Growth = 6,
    Regrowth = 7,
    Essential = 8,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Room {
    pub used: Size,
    /// Whether something was ever left unlearned for want of memory.
    pub fell_short: bool,
    /// Each step says.
    #[serde(skip)]
    pub limit: usize,
}

impl Room {
    pub fn take(&mut self, size: Size, need: Need) -> bool {
        let after = self.used + size;
        let has_bytes = after.bytes <= self.limit / 8 * need as usize;
        let fits = has_bytes && after.nodes <= (MAX_NODES / 8 * need as usize).max(self.used.nodes);
        self.fell_short |= !has_bytes;
        if fits {
            self.used = after;
        }
        fits
    }

    pub fn free(&mut self, size: Size) {
        self.used = self.used - size;
    }
}
