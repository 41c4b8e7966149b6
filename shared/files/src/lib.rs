//! Runs the engine on files and pipes, with no Kafka.

mod batch;
mod blocks;
mod breaks;
mod container;
mod feed;
mod header;
mod list;
mod merges;
mod pipeline;
mod progress;
mod reach;
mod records;
mod routes;
mod spill;
mod spread;
mod stream;
mod survey;
mod unpack;

use std::fmt;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use weirstat_engine::{Medium, Monitor, Outgoing};
use weirstat_job::Job;

pub use feed::{Feed, Origin};
pub use list::load_list;

/// Where a run's output goes.
pub trait Sink {
    fn write(&mut self, job: &Job, message: &Outgoing<'_>) -> io::Result<()>;

    /// Called when a stream has nothing more for now, and at the end.
    fn flush(&mut self) -> io::Result<()>;

    /// Whether it has a use for the keys and headers of results.
    fn reads_keys(&self) -> bool {
        true
    }
}

#[derive(Debug)]
pub enum Error {
    /// The jobs and the inputs do not go together.
    Usage(String),
    Input(String),
    Output(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(why) | Self::Input(why) => f.write_str(why),
            Self::Output(error) => write!(f, "cannot write the output: {error}"),
        }
    }
}

impl std::error::Error for Error {}

/// Runs `jobs`, which are in feeding order, until their inputs end or `stop` is set. Each reports to its monitor.
///
/// Regular files give each result once, at the end. A pipe gives results as Kafka would, as windows close.
pub fn run(
    jobs: &[Arc<Job>],
    monitors: &[Monitor],
    feeds: Vec<Feed>,
    sink: &mut dyn Sink,
    stop: &AtomicBool,
) -> Result<(), Error> {
    let is_stream = feeds.iter().any(|feed| feed.origin.is_stream());
    let chains = routes::chains(jobs, feeds)?;
    let mut merges =
        merges::Merges::new(jobs, if is_stream { Medium::Pipes } else { Medium::Files }, monitors, &chains, sink);
    let pipeline =
        if is_stream { stream::run(jobs, chains, &mut merges, stop)? } else { batch::run(jobs, chains, &mut merges)? };
    merges.finish(pipeline)
}
