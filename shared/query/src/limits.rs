//! What one question may take.

use std::time::{Duration, Instant};

use weirstat_job::Size;

use crate::Fault;

const MAX_STORED_BYTES: usize = 4 << 30;
const MAX_TIME: Duration = Duration::from_secs(30);
/// Each group made of a sample's records takes a pass over all of them.
const MAX_RECORD_VISITS: usize = 20_000_000;

pub struct Limits {
    pieces: usize,
    results: usize,
    /// For the results that are being merged at one time.
    pub merging_bytes: usize,
    pub answer_bytes: usize,
    deadline: Instant,
}

fn allow(is_within: bool, what: impl FnOnce() -> String) -> Result<(), Fault> {
    let advice = "narrow it with `from`, `to` or `where`, or ask for fewer results with `step` and `group_by`";
    if is_within { Ok(()) } else { Err(Fault::TooLarge(format!("the question {}; {advice}", what()))) }
}

impl Limits {
    /// From the service's `memory`. However little that is, the overhead has room for the least of these.
    pub fn new(memory: usize) -> Self {
        let answer_bytes = (memory / 16).max(4 << 20);
        Self {
            pieces: (memory / 256).max(200_000),
            // No result is shorter, so more could not fit.
            results: answer_bytes / 128,
            merging_bytes: (memory / 32).max(2 << 20),
            answer_bytes,
            deadline: Instant::now() + MAX_TIME,
        }
    }

    pub fn allow_pieces(&self, count: usize) -> Result<(), Fault> {
        allow(count <= self.pieces, || format!("needs over {} synopses, the most that `memory` allows", self.pieces))
    }

    pub fn allow_stored(&self, bytes: usize) -> Result<(), Fault> {
        allow(bytes <= MAX_STORED_BYTES, || format!("needs over {} of synopses", Size(MAX_STORED_BYTES)))
    }

    pub fn allow_time(&self) -> Result<(), Fault> {
        allow(Instant::now() < self.deadline, || format!("takes over {} seconds", MAX_TIME.as_secs()))
    }

    pub fn allow_answer(&self, results: usize, bytes: usize) -> Result<(), Fault> {
        let what = || format!("has an answer of over {}, the most that `memory` allows", Size(self.answer_bytes));
        allow(results <= self.results && bytes <= self.answer_bytes, what)
    }

    pub fn allow_record_visits(&self, count: usize) -> Result<(), Fault> {
        allow(count <= MAX_RECORD_VISITS, || "makes too many groups of a sample".to_owned())
    }
}
