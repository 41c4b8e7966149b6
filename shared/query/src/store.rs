//! What the query service needs of the place where jobs write.

use std::ops::Range;

use serde::Serialize;
use weirstat_job::{Job, Topic};

use crate::Recent;

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    BadQuestion(String),
    NotFound(String),
    TooLarge(String),
    /// Worth asking again later.
    Unavailable(String),
    /// What was being read has been replaced meanwhile, so it is worth starting again at once.
    Moved,
}

/// The offsets that a job's history now has.
#[derive(Default)]
pub struct Extent {
    /// Differs once earlier offsets have lost their meaning.
    pub id: u128,
    /// Each up to where a run of changes ends. There are none before the job has run.
    pub partitions: Vec<Range<i64>>,
}

/// Takes a message's offset, key and value, and gives the next offset that it wants.
pub type Take<'a> = &'a mut dyn FnMut(i64, Option<&[u8]>, Option<&[u8]>) -> Result<i64, Fault>;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ready,
    Starting,
    #[default]
    Stopped,
    Done,
}

#[derive(Clone, Copy, Default)]
pub struct Health {
    pub state: State,
    pub lag: Option<u64>,
    pub replicas: Option<usize>,
}

pub trait Store: Send + Sync {
    fn extent(&self, job: &Job) -> Result<Extent, Fault>;

    /// Reads a partition of a job's history, in order. `offsets` start at a message, or where an extent began or ended.
    /// Messages before the one that `take` wants are left out. So may be any that a later one of its key replaces.
    fn read(&self, job: &Job, partition: u32, offsets: Range<i64>, take: Take<'_>) -> Result<(), Fault>;

    /// The end of a job's output or rejects.
    fn recent(&self, job: &Job, topic: Topic) -> Result<Recent, Fault>;

    /// How a job that runs elsewhere is doing.
    fn health(&self, job: &Job) -> Health;

    /// Whether files are still being read, so that an answer would be of some of them only.
    fn is_filling(&self) -> bool {
        false
    }

    /// Whether the input has ended.
    fn is_done(&self) -> bool {
        false
    }
}
