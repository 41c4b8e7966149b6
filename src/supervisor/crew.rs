//! The workers of one job, each on its thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Result, bail};
use tracing::{error, info_span};
use weirstat_engine::{Monitor, Options, Watched};
use weirstat_kafka::{Cluster, run_worker};

use super::TICK;

pub struct Crew {
    pub watched: Watched,
    stop: Arc<AtomicBool>,
    failed: Arc<AtomicBool>,
    workers: Vec<JoinHandle<()>>,
}

impl Crew {
    pub fn start(cluster: &Arc<Cluster>, watched: Watched, exit_at_end: bool) -> Self {
        let [stop, failed] = [(); 2].map(|()| Arc::<AtomicBool>::default());
        let options = Options { exit_at_end, threads: watched.monitors.len() };
        let spawn = |monitor: &Monitor| {
            let (cluster, job, monitor) = (Arc::clone(cluster), Arc::clone(&watched.job), monitor.clone());
            let (stop, failed) = (Arc::clone(&stop), Arc::clone(&failed));
            thread::spawn(move || {
                let _span = info_span!("job", name = job.name).entered();
                if let Err(why) = run_worker(&cluster, &job, options, &monitor, &stop) {
                    error!("{why}");
                    failed.store(true, Ordering::Relaxed);
                }
            })
        };
        Self { workers: watched.monitors.iter().map(spawn).collect(), watched, stop, failed }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    pub fn is_ready(&self) -> bool {
        self.watched.monitors.iter().all(|monitor| monitor.status().ready)
    }

    /// Lets their workers commit and leave, all at once. It fails if any of them did.
    pub fn stop_all<'a>(crews: impl IntoIterator<Item = &'a mut Self>) -> Result<()> {
        let mut crews: Vec<_> = crews.into_iter().collect();
        crews.iter().for_each(|crew| crew.stop.store(true, Ordering::Relaxed));
        let workers = crews.iter_mut().flat_map(|crew| crew.workers.drain(..));
        workers.for_each(|worker| worker.join().expect("a worker does not panic"));
        let failed = crews.iter().filter(|crew| crew.has_failed()).map(|crew| format!("`{}`", crew.watched.job.name));
        match failed.collect::<Vec<_>>().join(" and ") {
            none if none.is_empty() => Ok(()),
            names => bail!("job {names} cannot go on, for the reason logged above"),
        }
    }
}

/// Runs jobs on Kafka until they are done or `stop` is set. A job that cannot go on stops them all, so that it is seen.
pub fn run_together<'a>(
    cluster: &Arc<Cluster>,
    jobs: impl IntoIterator<Item = &'a Watched>,
    exit_at_end: bool,
    stop: &AtomicBool,
) -> Result<()> {
    let mut crews: Vec<_> = jobs.into_iter().map(|job| Crew::start(cluster, job.clone(), exit_at_end)).collect();
    while !stop.load(Ordering::Relaxed) && !crews.iter().flat_map(|crew| &crew.workers).all(JoinHandle::is_finished) {
        stop.fetch_or(crews.iter().any(Crew::has_failed), Ordering::Relaxed);
        thread::sleep(TICK);
    }
    Crew::stop_all(&mut crews)
}
