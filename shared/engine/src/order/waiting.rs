//! Records that wait for their turn: the folds' sorted runs, merged as they are taken.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use weirstat_service::prefetch;

use crate::stored::order::{Place, Run, record_at};

const RUN_OVERHEAD: usize = 2 * size_of::<Rest>();

/// What is left of a run. They order by their first record, and then by their arrival.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rest {
    first: Place,
    arrival: u64,
    /// Where the first record begins, and where its packed part begins and ends.
    start: usize,
    packed: (usize, usize),
    bytes: Vec<u8>,
    last: Place,
    count: u64,
}

#[derive(Default)]
pub struct Waiting {
    runs: BinaryHeap<Reverse<Rest>>,
    arrivals: u64,
    pub count: u64,
    pub bytes: usize,
}

impl Waiting {
    /// Gives the place of its first record.
    pub fn push(&mut self, Run { bytes, last, count }: Run) -> Place {
        let (first, packed) = record_at(&bytes, 0).expect("a run is not empty");
        (self.arrivals, self.count, self.bytes) =
            (self.arrivals + 1, self.count + count, self.bytes + bytes.len() + RUN_OVERHEAD);
        let packed = (packed.start, packed.end);
        self.runs.push(Reverse(Rest { first, arrival: self.arrivals, start: 0, packed, bytes, last, count }));
        first
    }

    #[inline]
    pub fn first(&self) -> Option<Place> {
        self.runs.peek().map(|Reverse(run)| run.first)
    }

    #[inline]
    pub fn peek(&self) -> Option<(Place, &[u8])> {
        self.runs.peek().map(|Reverse(run)| (run.first, &run.bytes[run.packed.0..run.packed.1]))
    }

    #[inline]
    pub fn pop(&mut self) {
        let Some(mut top) = self.runs.peek_mut() else { return };
        let Reverse(run) = &mut *top;
        (run.start, run.count, self.count) = (run.packed.1, run.count - 1, self.count - 1);
        if run.start == run.bytes.len() {
            self.bytes -= PeekMut::pop(top).0.bytes.len() + RUN_OVERHEAD;
            return;
        }
        // One record far in the future must not hold on to all that came with it.
        if run.start > 3 * (run.bytes.len() - run.start) {
            self.bytes -= run.start;
            (run.bytes, run.start) = (run.bytes[run.start..].to_vec(), 0);
        }
        let (first, packed) = record_at(&run.bytes, run.start).expect("it was checked when it came");
        (run.first, run.packed) = (first, (packed.start, packed.end));
        run.bytes.get(packed.end + 1024..).and_then(|rest| rest.get(..packed.len())).into_iter().for_each(prefetch);
    }

    /// What is left of each, in the order of their arrival.
    pub fn runs(&self) -> impl Iterator<Item = &[u8]> {
        let mut runs: Vec<_> = self.runs.iter().map(|Reverse(run)| run).collect();
        runs.sort_by_key(|run| run.arrival);
        runs.into_iter().map(|run| &run.bytes[run.start..])
    }

    /// Takes the first records out as one run of about `length` bytes, with its first place.
    pub fn take_run(&mut self, length: usize) -> Option<(Place, Vec<u8>)> {
        let Reverse(mut run) = self.runs.pop()?;
        let (first, left) = (run.first, run.bytes.len() - run.start);
        // In a file that is sorted already, runs do not overlap.
        if left <= 2 * length && left >= length / 16 && self.first().is_none_or(|next| run.last < next) {
            (self.count, self.bytes) = (self.count - run.count, self.bytes - run.bytes.len() - RUN_OVERHEAD);
            run.bytes.drain(..run.start);
            return Some((first, run.bytes));
        }
        self.runs.push(Reverse(run));
        let mut taken = Vec::with_capacity(length + length / 8);
        while let Some(Reverse(run)) = self.runs.peek().filter(|_| taken.len() < length) {
            taken.extend_from_slice(&run.bytes[run.start..run.packed.1]);
            self.pop();
        }
        Some((first, taken))
    }
}
