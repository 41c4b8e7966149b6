//! What surrounds running jobs: signals, the thread that serves HTTP, and a thread for each worker.

mod crew;
mod fleet;
mod reload;
mod rounds;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tracing::warn;

use crate::server::Server;
pub use crew::run_together;
pub use reload::run_and_reload;
pub use rounds::run_to_end;

/// How long workers get to commit and leave. Docker kills after ten seconds.
const GRACE: Duration = Duration::from_secs(8);
/// How often flags and workers are looked at.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Signals {
    /// SIGTERM and SIGINT set it.
    pub stop: Arc<AtomicBool>,
    pub hung_up: Arc<AtomicBool>,
}

/// Gives a flag that SIGTERM and SIGINT set.
pub fn start() -> Result<Arc<AtomicBool>> {
    Ok(listen(None, false)?.stop)
}

/// Listens for signals, and for requests if given a server. SIGHUP ends the process unless it `reloads`.
pub fn listen(server: Option<&Server>, reloads: bool) -> Result<Signals> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (signals, inside) = (Signals::default(), runtime.enter());
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let Signals { stop, hung_up } = signals.clone();
    if reloads {
        let mut hangup = signal(SignalKind::hangup())?;
        runtime.spawn(async move {
            while hangup.recv().await.is_some() {
                hung_up.store(true, Ordering::Relaxed);
            }
        });
    }
    if let Some(server) = server {
        runtime.spawn(server.serve()?);
    }
    let watch = async move {
        while !stop.load(Ordering::Relaxed) {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                () = tokio::time::sleep(Duration::from_secs(1)) => {}
            }
        }
        let asked = !stop.swap(true, Ordering::Relaxed);
        tokio::select! {
            _ = interrupt.recv() => {}
            () = tokio::time::sleep(GRACE) => {}
        }
        warn!("exiting without waiting any longer; whatever was not committed will be read again");
        std::process::exit(i32::from(!asked));
    };
    drop(inside);
    thread::spawn(move || runtime.block_on(watch));
    Ok(signals)
}

pub fn wait_for(flag: &AtomicBool) {
    while !flag.load(Ordering::Relaxed) {
        thread::sleep(TICK);
    }
}
