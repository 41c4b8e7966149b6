//! Numbers slices in the order in which they first appear: the texts of items, and the items of baskets.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Interner<T> {
    /// All slices end to end, so that a new one costs no allocation.
    elements: Vec<T>,
    ends: Vec<usize>,
    /// Made again when it is first needed.
    #[serde(skip)]
    index: HashTable<u32>,
}

#[inline]
fn hash<T: Hash>(slice: &[T]) -> u64 {
    FixedState::default().hash_one(slice)
}

#[inline]
fn slice<'a, T>(elements: &'a [T], ends: &[usize], number: u32) -> &'a [T] {
    let start = number.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &elements[start..ends[number as usize]]
}

impl<T: Copy + Eq + Hash> Interner<T> {
    #[inline]
    pub fn number(&mut self, wanted: &[T]) -> u32 {
        self.catch_up();
        let found = self.index.find(hash(wanted), |&number| self.get(number) == wanted).copied();
        found.unwrap_or_else(|| {
            self.elements.extend_from_slice(wanted);
            self.ends.push(self.elements.len());
            self.ends.len() as u32 - 1
        })
    }

    #[inline]
    fn catch_up(&mut self) {
        let hash_of = |number: &u32| hash(slice(&self.elements, &self.ends, *number));
        for number in self.index.len() as u32..self.ends.len() as u32 {
            self.index.insert_unique(hash_of(&number), number, hash_of);
        }
    }

    #[inline]
    pub fn get(&self, number: u32) -> &[T] {
        slice(&self.elements, &self.ends, number)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> {
        (0..self.ends.len() as u32).map(|number| self.get(number))
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The bytes in use, which unlike those allocated are the same after a restore.
    #[inline]
    pub fn used_bytes(&self) -> usize {
        size_of_val(&*self.elements) + self.ends.len() * (size_of::<usize>() + size_of::<u32>())
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.elements.capacity() * size_of::<T>()
            + self.ends.capacity() * size_of::<usize>()
            + self.index.allocation_size()
    }
}
