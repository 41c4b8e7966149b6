//! What surrounds running jobs: signals, the HTTP server, and a thread for each worker.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info, info_span, warn};
use weirstat_engine::Options;
use weirstat_kafka::{Cluster, run_worker};
use weirstat_telemetry::Watched;

/// How long workers get to commit and leave. Docker kills after ten seconds.
const GRACE: Duration = Duration::from_secs(8);

/// Gives a flag that SIGTERM and SIGINT set, and serves metrics if given jobs to watch.
pub fn start(served: Option<(Option<SocketAddr>, &[Watched])>) -> Result<Arc<AtomicBool>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let Some((listen, jobs)) = served {
        let place = listen.map_or("127.0.0.1:9464".to_owned(), |address| address.to_string());
        let listener =
            weirstat_telemetry::bind(listen).with_context(|| format!("cannot listen on {place} (`http.listen`)"))?;
        info!("serving http://{}/metrics", listener.local_addr()?);
        runtime.spawn(weirstat_telemetry::serve(listener, jobs.to_vec()));
    }
    let (mut terminate, mut interrupt) = {
        let _inside = runtime.enter();
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    let stop = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&stop);
    let watch = async move {
        while !flag.load(Ordering::Relaxed) {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                () = tokio::time::sleep(Duration::from_secs(1)) => {}
            }
        }
        let asked = !flag.swap(true, Ordering::Relaxed);
        tokio::select! {
            _ = interrupt.recv() => {}
            () = tokio::time::sleep(GRACE) => {}
        }
        warn!("exiting without waiting any longer; whatever was not committed will be read again");
        std::process::exit(i32::from(!asked));
    };
    thread::spawn(move || runtime.block_on(watch));
    Ok(stop)
}

/// Runs jobs on Kafka until they are done or `stop` is set. A job that cannot go on stops them all, so that it is seen.
pub fn run_on_kafka(cluster: &Cluster, jobs: &[Watched], exit_at_end: bool, stop: &AtomicBool) -> Result<()> {
    let mut waiting: Vec<_> = jobs.iter().collect();
    while !waiting.is_empty() && !stop.load(Ordering::Relaxed) {
        // A topic's present end means nothing until the job that writes it has finished.
        let is_fed = |later: &&Watched| exit_at_end && waiting.iter().any(|earlier| earlier.job.feeds(&later.job));
        let (later, now): (Vec<_>, Vec<_>) = waiting.iter().copied().partition(is_fed);
        run_together(cluster, &now, exit_at_end, stop)?;
        waiting = later;
    }
    Ok(())
}

fn run_together(cluster: &Cluster, jobs: &[&Watched], exit_at_end: bool, stop: &AtomicBool) -> Result<()> {
    let mut failed = thread::scope(|scope| {
        let workers = jobs.iter().flat_map(|watched| watched.monitors.iter().map(move |monitor| (watched, monitor)));
        let handles: Vec<_> = workers
            .map(|(Watched { job, monitors }, monitor)| {
                scope.spawn(move || {
                    let _span = info_span!("job", name = job.name).entered();
                    let options = Options { exit_at_end, threads: monitors.len() };
                    run_worker(cluster, job, options, monitor, stop).map_err(|why| {
                        error!("{why}");
                        stop.store(true, Ordering::Relaxed);
                        format!("`{}`", job.name)
                    })
                })
            })
            .collect();
        handles
            .into_iter()
            .filter_map(|handle| handle.join().expect("a worker does not panic").err())
            .collect::<Vec<_>>()
    });
    failed.dedup();
    if !failed.is_empty() {
        bail!("job {} cannot go on, for the reason logged above", failed.join(" and "));
    }
    Ok(())
}
