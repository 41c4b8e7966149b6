//! Times at which keys are due, earliest first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use weirstat_record::time::Time;

use crate::cell::Group;

/// How far from the end of the queue a timer may still be put into it.
const NEAR: usize = 32;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    pub time: Time,
    /// Where the order of equal times shows, the key decides it. Slots differ after a restore.
    pub key: Option<Group>,
    pub slot: u32,
}

/// Most timers are set for a fixed while after a record, and so in order. A queue takes those, and a heap the rest.
#[derive(Default)]
pub struct Timers {
    queue: VecDeque<Timer>,
    heap: BinaryHeap<Reverse<Timer>>,
}

impl Timers {
    #[inline]
    pub fn push(&mut self, timer: Timer) {
        let is_later = |other: &&Timer| (other.time, &other.key) > (timer.time, &timer.key);
        if !self.queue.back().as_ref().is_some_and(is_later) {
            return self.queue.push_back(timer);
        }
        match self.queue.iter().rev().take(NEAR).take_while(is_later).count() {
            NEAR => self.heap.push(Reverse(timer)),
            later => self.queue.insert(self.queue.len() - later, timer),
        }
    }

    #[inline]
    fn heap_is_first(&self) -> bool {
        self.heap.peek().is_some_and(|Reverse(top)| self.queue.front().is_none_or(|front| top < front))
    }

    #[inline]
    pub fn first(&self) -> Option<&Timer> {
        if self.heap_is_first() { self.heap.peek().map(|Reverse(top)| top) } else { self.queue.front() }
    }

    /// The slot of a timer that comes about `count` after the first.
    #[inline]
    pub fn ahead(&self, count: usize) -> Option<u32> {
        self.queue.get(count).map(|timer| timer.slot)
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Timer> {
        if self.heap_is_first() { self.heap.pop().map(|Reverse(top)| top) } else { self.queue.pop_front() }
    }
}
