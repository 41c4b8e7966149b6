//! What a running job has to say about itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weirstat_job::Job;
use weirstat_record::Reason;
use weirstat_record::time::Time;

use crate::{Fold, Load, Merge};

/// Beyond this many alerts at once, further groups share a series with no group labels.
const MAX_FIRING: usize = 1000;

/// What became of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Used,
    Filtered,
    Tombstone,
    Rejected,
    Shed,
}

impl Outcome {
    pub const ALL: [(Self, &str); 5] = [
        (Self::Used, "used"),
        (Self::Filtered, "filtered"),
        (Self::Tombstone, "tombstone"),
        (Self::Rejected, "rejected"),
        (Self::Shed, "shed"),
    ];
}

/// An alert, by its place among the job's, and the group that raised it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Firing {
    pub alert: usize,
    pub group: Vec<Option<String>>,
}

/// Counts of things done.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// By [`Outcome`] and by [`Reason`].
    pub outcomes: [u64; Outcome::ALL.len()],
    pub rejects: [u64; Reason::ALL.len()],
    pub results: u64,
    pub partial_results: u64,
    pub gaps: u64,
    /// What a limit made the job give up: attempts at a pattern, keys of a `dedup`, revisions.
    pub dropped: u64,
    /// Each alert raised, and until when it holds.
    pub firing: BTreeMap<Firing, Time>,
}

impl Tally {
    pub fn of(&self, outcome: Outcome) -> u64 {
        self.outcomes[outcome as usize]
    }

    pub(crate) fn fire(&mut self, mut firing: Firing, until: Time) {
        if self.firing.len() >= MAX_FIRING && !self.firing.contains_key(&firing) {
            firing.group.clear();
        }
        let held = self.firing.entry(firing).or_insert(until);
        *held = until.max(*held);
    }

    /// Adds `other`, and forgets alerts that no longer hold.
    pub fn add(&mut self, other: Self, now: Time) {
        let sums = self.outcomes.iter_mut().zip(other.outcomes).chain(self.rejects.iter_mut().zip(other.rejects));
        sums.for_each(|(sum, count)| *sum += count);
        self.results += other.results;
        self.partial_results += other.partial_results;
        self.gaps += other.gaps;
        self.dropped += other.dropped;
        self.firing.retain(|_, until| *until > now);
        other.firing.into_iter().for_each(|(firing, until)| self.fire(firing, until));
    }
}

/// One number of a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauge {
    pub group: Vec<Option<String>>,
    pub name: String,
    /// A heavy hitter's key.
    pub key: Option<String>,
    /// `estimate`, `lower` or `upper`. An exact figure is its own estimate.
    pub bound: &'static str,
    pub value: f64,
}

/// The newest closed window, or the running result while there is none.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub events: u64,
    pub groups: usize,
    pub groups_left_out: usize,
    pub gauges: Vec<Gauge>,
}

/// The state of one worker. A job has one for each thread.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub ready: bool,
    /// Why it is not ready, if something is wrong.
    pub trouble: Option<String>,
    /// What has been committed.
    pub tally: Tally,
    pub commits: u64,
    pub failed_commits: u64,
    pub restores: u64,
    pub last_restore: Time,
    /// Input records that are known to exist and have not been committed.
    pub lag: u64,
    /// How far the slowest input partition has come in event time. An idle one is at the present.
    pub event_time: Option<Time>,
    /// The end of the oldest window that is still open.
    pub open_until: Option<Time>,
    pub memory_bytes: usize,
    /// Fields that no record has had.
    pub missing_fields: Vec<String>,
    /// A list's entries and false-positive rate.
    pub list: Option<(usize, f64)>,
    pub snapshot: Snapshot,
    /// Records that wait for their turn.
    pub waiting: u64,
    /// It reads one record in this many, while it sheds.
    pub thinning: Option<u32>,
    pub load: Load,
}

/// A job, with a monitor for each of its workers in this process.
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

#[derive(Clone, Default)]
pub struct Monitor(Arc<Mutex<Status>>);

impl Monitor {
    pub fn status(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes note of what a fold and a merge now hold.
    pub fn survey(&self, fold: &mut Fold, mut merge: Option<&mut Merge>) {
        let snapshot = merge.as_mut().map(|merge| merge.snapshot()).unwrap_or_default();
        let (missing, list) = (fold.missing_fields(), fold.list().map(|list| list.size()));
        let mut status = self.status();
        for (_, message) in missing.iter().filter(|(field, _)| !status.missing_fields.contains(field)) {
            tracing::warn!("so far {message}");
        }
        status.missing_fields = missing.into_iter().map(|(field, _)| field).collect();
        status.open_until = merge.as_ref().and_then(|merge| merge.open_until());
        status.waiting = merge.as_ref().map_or(0, |merge| merge.waiting());
        status.memory_bytes =
            merge.map_or(0, |merge| merge.bytes()) + fold.bytes() + list.map_or(0, |(_, bytes, _)| bytes);
        (status.snapshot, status.list) =
            (snapshot, list.map(|(entries, _, false_positives)| (entries, false_positives)));
    }

    /// Marks the job not ready, and logs why unless that is what it said last.
    pub fn trouble(&self, why: &str) {
        let mut status = self.status();
        status.ready = false;
        if status.trouble.as_deref() != Some(why) {
            tracing::warn!("{why}; trying again");
            status.trouble = Some(why.to_owned());
        }
    }
}
