//! One member of a job's consumer group: a fold and some shards, whose every effect goes through transactions.
//!
//! It trusts nothing in memory after a failure. Whatever went wrong, it forgets what was not committed, reads the
//! ledger, restores what it owns, and goes on.

mod backlog;
mod commit;
mod finish;
mod lane;
mod list;
mod load;
mod log;
mod meter;
mod pacer;
mod restore;
mod run;
mod shed;

use std::sync::Arc;

use tracing::{debug, info};
use weirstat_job::{Job, Topic};
use weirstat_record::time::{SECOND, Time};

use crate::merge::Shard;
use crate::stored::Ledger;
use crate::{Fold, Medium, Monitor, Snapshot};
use finish::Finish;
use list::ListCursor;
pub use log::{Interrupt, Log, Message, Partition, Reach, TopicInfo};
use meter::Meter;
pub use meter::{Load, Stage};

const LEDGER: Partition = Partition { topic: Topic::State, index: 0 };
/// A refusal that comes again only after this long of good work is a new one.
const FORGIVE_AFTER: Time = 3600 * SECOND;
const RETRY_AFTER: Time = SECOND / 2;

#[derive(Clone, Copy)]
pub struct Options {
    /// Stop once the inputs, as far as they now go, are processed and everything is published.
    pub exit_at_end: bool,
    /// How many workers of this job the process runs.
    pub threads: usize,
}

pub struct Worker<L> {
    job: Arc<Job>,
    log: L,
    options: Options,
    monitor: Monitor,
    fold: Fold,
    ledger: Ledger,
    state_id: Option<u128>,
    list: Option<ListCursor>,
    assignment: Option<Vec<Partition>>,
    /// Shards as they were last committed, in case a rebalance gives them back.
    spare: Vec<Shard>,
    finish: Option<Finish>,
    meter: Meter,
}

impl<L: Log> Worker<L> {
    pub fn new(job: &Arc<Job>, log: L, options: Options, monitor: Monitor) -> Self {
        Self {
            job: Arc::clone(job),
            log,
            options,
            monitor,
            fold: Fold::new(job, options.threads, Medium::Kafka),
            ledger: Ledger::default(),
            state_id: None,
            list: None,
            assignment: None,
            spare: Vec::new(),
            finish: None,
            meter: Meter::default(),
        }
    }

    /// Runs until it is asked to stop or is done. The error says why the job cannot go on, and what to do.
    pub async fn run(mut self) -> Result<(), String> {
        let (mut last_refusal, mut wait) = (None, 0);
        loop {
            let began = self.log.now();
            let Err(interrupt) = self.session(std::mem::take(&mut wait)).await else { return Ok(()) };
            self.stand_down();
            last_refusal.take_if(|_| self.log.now() - began > FORGIVE_AFTER);
            match interrupt {
                Interrupt::Assigned(partitions) => self.assignment = Some(partitions),
                Interrupt::Revoked => {
                    self.assignment = None;
                    self.log.release();
                }
                Interrupt::Changed => debug!("a topic or the list has changed"),
                Interrupt::Stopping => {
                    info!("stopped");
                    return Ok(());
                }
                Interrupt::Unavailable(why) => {
                    self.monitor.trouble(&why);
                    wait = RETRY_AFTER;
                }
                // A worker that has lost its partitions unawares can find the new owner's work confusing. It does not
                // find the very same fault again.
                Interrupt::Refused(why) if last_refusal.as_ref() == Some(&why) => return Err(why),
                Interrupt::Refused(why) => (last_refusal, wait) = (Some(why), RETRY_AFTER),
            }
        }
    }

    async fn session(&mut self, wait: Time) -> Result<(), Interrupt> {
        self.idle(wait).await?;
        if self.assignment.is_none() {
            // A job that does not match the stored one must not disturb the replicas that do.
            self.read_manifest().await?;
            self.load_list().await?;
            self.log.join()?;
        }
        let Some(assignment) = self.assignment.clone() else { return self.idle(Time::MAX).await };
        let session = self.load(&assignment).await?;
        self.work(session).await
    }

    /// Reads nothing for a while, but stays in the group.
    async fn idle(&mut self, time: Time) -> Result<(), Interrupt> {
        self.log.read(&[])?;
        let start = self.log.now();
        while (0..time).contains(&(self.log.now() - start)) {
            self.log.poll(SECOND / 20, &mut Vec::new()).await?;
        }
        Ok(())
    }

    /// Forgets uncommitted work, and stops reporting on partitions that may now be another's.
    fn stand_down(&mut self) {
        self.fold.forget();
        self.log.abandon();
        let mut status = self.monitor.status();
        (status.ready, status.lag, status.snapshot) = (false, 0, Snapshot::default());
        (status.event_time, status.open_until, status.waiting, status.thinning) = (None, None, 0, None);
        status.load = Load { busy: status.load.busy, ..Load::default() };
    }
}

fn topic_name(job: &Job, topic: Topic) -> String {
    job.topic(topic).unwrap_or_default()
}

/// A refusal of stored state, with the way out.
fn refuse_state(job: &Job, what: impl std::fmt::Display) -> Interrupt {
    Interrupt::Refused(format!(
        "{what}. To forget the job's state and compute it again from its input, stop its replicas and run \
         `weirstat reset JOBS.yaml --job {}`",
        job.name
    ))
}

fn refuse_message(job: &Job, message: &impl Message, why: crate::stored::Unreadable) -> Interrupt {
    let (Partition { topic, index }, offset) = (message.partition(), message.offset());
    refuse_state(
        job,
        format_args!("the record at offset {offset} of `{}` partition {index} {why}", topic_name(job, topic)),
    )
}
