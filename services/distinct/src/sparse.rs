//! The registers that are not zero, as a list. An update is only appended, so it waits for no memory.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const RANK_BITS: u32 = 6;
pub const MAX_RANK: u8 = (1 << RANK_BITS) - 1;

#[derive(Clone, Default)]
pub struct Sparse {
    /// Each is a register, and then its rank.
    entries: Vec<u32>,
    /// So many at the start are in order, with no register twice.
    settled: usize,
}

impl Sparse {
    /// A shorter list is not worth sorting.
    const SHORT: usize = 512;

    /// `None` unless under a quarter of the ranks are set, where the list is clearly the shorter to store.
    pub fn of_ranks(ranks: &[u8]) -> Option<Self> {
        let set = ranks.len() - zeros(ranks);
        if set >= ranks.len() / 4 {
            return None;
        }
        // Writing each and keeping only some takes no branch.
        let (mut entries, mut kept) = (vec![0; set + 1], 0);
        for (register, &rank) in (0..).zip(ranks) {
            entries[kept] = register << RANK_BITS | u32::from(rank);
            kept += usize::from(rank != 0);
        }
        entries.truncate(set);
        Some(Self { entries, settled: set })
    }

    /// Whether it still has fewer than `most` registers, as far as it has looked.
    #[inline]
    pub fn raise(&mut self, (register, rank): (u32, u8), most: usize) -> bool {
        self.entries.push(register << RANK_BITS | u32::from(rank));
        if self.entries.len() >= (2 * self.settled).max(Self::SHORT).min(2 * most) {
            self.settle();
        }
        self.settled < most
    }

    fn settle(&mut self) {
        // The stable sort makes use of the part that is in order.
        self.entries.sort();
        self.entries.dedup_by(|higher, kept| {
            let is_same_register = *higher >> RANK_BITS == *kept >> RANK_BITS;
            *kept = if is_same_register { *higher } else { *kept };
            is_same_register
        });
        self.settled = self.entries.len();
    }

    pub fn settled(&self) -> Cow<'_, Self> {
        let mut list = Cow::Borrowed(self);
        if self.settled < self.entries.len() {
            list.to_mut().settle();
        }
        list
    }

    /// Unless it is settled, a register may come more than once.
    pub fn ranks(&self) -> impl ExactSizeIterator<Item = (u32, u8)> {
        self.entries.iter().map(|&entry| (entry >> RANK_BITS, entry as u8 & MAX_RANK))
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<u32>()
    }
}

pub fn zeros(ranks: &[u8]) -> usize {
    // Counted in bytes, so that it is done many at a time.
    ranks.chunks(128).map(|chunk| usize::from(chunk.iter().map(|rank| u8::from(*rank == 0)).sum::<u8>())).sum()
}

/// Each entry is stored as its distance from the last, which takes about two bytes.
impl Serialize for Sparse {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut last = 0;
        serializer.collect_seq(self.settled().entries.iter().map(|&next| next - std::mem::replace(&mut last, next)))
    }
}

impl<'de> Deserialize<'de> for Sparse {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut entries, mut last) = (Vec::<u32>::deserialize(deserializer)?, 0u32);
        for entry in &mut entries {
            last = last.checked_add(*entry).ok_or_else(|| serde::de::Error::custom("no such register"))?;
            *entry = last;
        }
        Ok(Self { settled: entries.len(), entries })
    }
}
