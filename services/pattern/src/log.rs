//! A key's records since its oldest attempt began.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weirstat_service::{Captured, Time};

use crate::steps::Seen;

/// A record's number in its key's log.
pub type Id = u64;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub time: Time,
    pub input: usize,
    /// The steps that it fits as far as it alone can say.
    pub fits: u64,
    pub values: Captured,
    pub json: Box<str>,
    /// A record that a match has used up cannot be taken, but still breaks an absence.
    pub used: bool,
}

impl Entry {
    pub fn seen(&self) -> Seen<'_> {
        Seen { input: self.input, values: &self.values }
    }

    /// With what a half-empty log and the allocator's rounding add.
    fn bytes(&self) -> usize {
        2 * size_of::<Self>() + (self.json.len() + self.values.bytes()) * 9 / 8
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Log {
    entries: VecDeque<Entry>,
    first: Id,
    bytes: usize,
}

impl Log {
    pub fn heap_bytes(&self) -> usize {
        self.bytes
    }

    /// The id that the next record will have.
    pub fn end(&self) -> Id {
        self.first + self.entries.len() as Id
    }

    pub fn push(&mut self, entry: Entry) -> Id {
        self.bytes += entry.bytes();
        self.entries.push_back(entry);
        self.end() - 1
    }

    #[inline]
    pub fn get(&self, id: Id) -> &Entry {
        &self.entries[(id - self.first) as usize]
    }

    pub fn range(&self, ids: Range<Id>) -> impl Iterator<Item = &Entry> {
        self.entries.range((ids.start - self.first) as usize..(ids.end - self.first) as usize)
    }

    pub fn use_up(&mut self, id: Id) {
        self.entries[(id - self.first) as usize].used = true;
    }

    pub fn forget_before(&mut self, id: Id) {
        self.bytes -= self.entries.drain(..(id - self.first) as usize).map(|entry| entry.bytes()).sum::<usize>();
        self.first = id;
        if self.entries.len() < self.entries.capacity() / 8 {
            self.entries.shrink_to(self.entries.len() * 2);
        }
    }
}
