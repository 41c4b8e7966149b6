//! Logs, metrics and probes.

mod http;
mod labels;
mod logs;
mod metrics;
mod process;

use std::sync::Arc;

use weirstat_engine::Monitor;
use weirstat_job::Job;

pub use http::{Routes, bind, serve};
pub use logs::start_logging;
pub use metrics::scrape;
pub use process::{Process, Querying};

/// A running job, with a monitor for each of its workers.
#[derive(Clone)]
pub struct Watched {
    pub job: Arc<Job>,
    pub monitors: Vec<Monitor>,
}

impl Watched {
    pub fn new(job: &Arc<Job>, workers: usize) -> Self {
        Self { job: Arc::clone(job), monitors: (0..workers).map(|_| Monitor::default()).collect() }
    }
}
