//! Keeps the running jobs as the job file has them.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::error;
use weirstat_job::JobFile;
use weirstat_kafka::Cluster;
use weirstat_query::Store;

use super::fleet::Fleet;
use super::{TICK, listen};
use crate::server::Server;
use crate::{Usage, cli, load};

/// A change counts once it has stood for this long, so that a file is not taken while it is being written.
const POLL_EVERY: Duration = Duration::from_secs(1);

type Content = Result<String, Usage>;

/// Watches the file's content. Its times say nothing where a link is swapped, as Kubernetes does.
struct Watcher<'a> {
    path: &'a Path,
    taken: Content,
    seen: Content,
    seen_at: Instant,
}

impl Watcher<'_> {
    /// The content, if it has changed and settled or is `demanded`.
    fn poll(&mut self, demanded: bool) -> Option<Content> {
        if !demanded && self.seen_at.elapsed() < POLL_EVERY {
            return None;
        }
        let before = std::mem::replace(&mut self.seen, load::text(self.path));
        self.seen_at = Instant::now();
        (demanded || (self.seen == before && self.seen != self.taken)).then(|| {
            self.taken = self.seen.clone();
            self.seen.clone()
        })
    }
}

/// Runs jobs on Kafka until a signal stops them, or one cannot go on.
pub fn run_and_reload(
    cluster: &Arc<Cluster>,
    store: Arc<dyn Store>,
    file: JobFile,
    arguments: &cli::Run,
) -> Result<()> {
    let (path, http) = (&arguments.jobs.file, file.http.clone());
    let mut fleet = Fleet::new(cluster, arguments, &file);
    let plan = fleet.plan(file)?;
    let server = Server::bind(&http, store)?;
    fleet.carry_out(plan, &server);
    let signals = listen(Some(&server), true)?;

    let first = arguments.jobs.text.get().filter(|_| path.is_file());
    let mut watcher = first.map(|it| Watcher { path, taken: it.clone(), seen: it.clone(), seen_at: Instant::now() });
    while !signals.stop.load(Ordering::Relaxed) && fleet.can_go_on(&server) {
        let demanded = signals.hung_up.swap(false, Ordering::Relaxed);
        let content = match &mut watcher {
            Some(watcher) => watcher.poll(demanded),
            // A pipe cannot be read again, but the lists that it named can.
            None => arguments.jobs.text.get().filter(|_| demanded).cloned(),
        };
        match content.map(|text| fleet.plan(load::parse(&text?, path)?)) {
            Some(Ok(plan)) => fleet.carry_out(plan, &server),
            Some(Err(Usage(why))) => {
                why.lines().for_each(|line| error!("the changed job file is refused, and the old one stays: {line}"));
                server.judge_file(false);
            }
            None => std::thread::sleep(TICK),
        }
    }
    signals.stop.store(true, Ordering::Relaxed);
    fleet.stop()
}
