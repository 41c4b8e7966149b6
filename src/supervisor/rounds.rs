//! `--exit-at-end`. A topic's present end means nothing until the job that writes it has finished.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use weirstat_engine::Watched;
use weirstat_kafka::Cluster;

use super::run_together;

pub fn run_to_end(cluster: &Arc<Cluster>, jobs: &[Watched], stop: &AtomicBool) -> Result<()> {
    let reaches = weirstat_job::leads(jobs.iter().map(|watched| &*watched.job));
    let mut waiting: Vec<_> = (0..jobs.len()).collect();
    while !waiting.is_empty() && !stop.load(Ordering::Relaxed) {
        let is_fed =
            |later: &usize| waiting.iter().any(|&earlier| reaches[earlier][*later] && !reaches[*later][earlier]);
        let (later, now): (Vec<_>, Vec<_>) = waiting.iter().copied().partition(is_fed);
        let part =
            |is_cyclic| now.iter().filter(|&&at| reaches[at][at] == is_cyclic).map(|&at| &jobs[at]).collect::<Vec<_>>();
        run_together(cluster, part(false), true, stop)?;
        run_rounds(cluster, &part(true), stop)?;
        waiting = later;
    }
    Ok(())
}

/// Runs jobs that feed each other, until a round reads nothing new.
fn run_rounds(cluster: &Arc<Cluster>, jobs: &[&Watched], stop: &AtomicBool) -> Result<()> {
    let monitors = || jobs.iter().flat_map(|watched| &watched.monitors);
    let records_read = || monitors().map(|monitor| monitor.status().tally.outcomes.iter().sum::<u64>()).sum::<u64>();
    // A job's output is made when it first runs, so those that can begin go first.
    let has_inputs = |it: &&Watched| it.job.sources.iter().all(|source| cluster.describe(&source.topic) != Ok(None));
    while !stop.load(Ordering::Relaxed) {
        let (before, mut waiting) = (records_read(), jobs.to_vec());
        while !waiting.is_empty() && !stop.load(Ordering::Relaxed) {
            let next = waiting.iter().position(has_inputs).unwrap_or(0);
            run_together(cluster, [waiting.remove(next)], true, stop)?;
        }
        if records_read() == before {
            break;
        }
    }
    Ok(())
}
