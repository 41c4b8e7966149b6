//! Reads pipes, publishing as it goes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use weirstat_engine::Progress;
use weirstat_job::Job;
use weirstat_record::time::{self, Time};

use crate::Error;
use crate::feed::Chain;
use crate::merges::Merges;
use crate::pipeline::Pipeline;

const PUBLISH_EVERY: Duration = Duration::from_millis(250);

pub fn run(
    jobs: &[Arc<Job>],
    chains: Vec<Chain>,
    merges: &mut Merges<'_>,
    stop: &AtomicBool,
) -> Result<Pipeline, Error> {
    let readers: Vec<_> = chains.iter().map(|chain| chain.readers.clone()).collect();
    let (sender, blocks) = sync_channel(2);
    for (index, mut chain) in chains.into_iter().enumerate() {
        let sender = sender.clone();
        // It is not joined, as it may be waiting on its pipe when the run is stopped.
        std::thread::spawn(move || {
            let mut goes_on = true;
            while goes_on {
                let block = chain.next(Vec::new());
                goes_on = matches!(block, Ok(Some(_))) & sender.send((index, block)).is_ok();
            }
        });
    }
    merges.monitors.iter().for_each(|monitor| monitor.status().ready = true);

    let (mut pipeline, mut published_at) = (Pipeline::new(jobs, 1, merges.medium), Instant::now());
    // When each chain was last heard from, until it ends.
    let mut heard = vec![Some(time::now()); readers.len()];
    while heard.iter().any(Option::is_some) && !stop.load(Ordering::Relaxed) {
        if let Ok((chain, block)) = blocks.recv_timeout(PUBLISH_EVERY.saturating_sub(published_at.elapsed())) {
            let block = block?;
            heard[chain] = block.is_some().then(time::now);
            match block {
                Some(block) => merges.receive(chain, pipeline.process(&block, &readers[chain]))?,
                None => merges.reach.pass(chain, Time::MAX),
            }
        }
        let is_due = published_at.elapsed() >= PUBLISH_EVERY && heard.iter().any(Option::is_some);
        if is_due || pipeline.is_full() {
            merges.absorb(pipeline.take())?;
            let now = time::now();
            for chain in (0..heard.len()).filter(|&chain| heard[chain].is_some_and(|at| now - at >= Progress::SILENCE))
            {
                merges.reach.pass(chain, now - Progress::GRACE);
            }
            if heard.iter().flatten().all(|at| now - at >= Progress::SILENCE) {
                merges.reach.pass(merges.reach.relay(), now - Progress::GRACE);
            }
            merges.keep_up()?;
            for ((monitor, fold), merge) in merges.monitors.iter().zip(&mut pipeline.folds).zip(&mut merges.merges) {
                monitor.survey(fold, merge.as_mut());
            }
            published_at = Instant::now();
        }
    }
    merges.absorb(pipeline.take())?;
    Ok(pipeline)
}
