//! The topics that a job writes: how they are made, checked and removed.

use futures_executor::block_on;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use weirstat_engine::Interrupt;
use weirstat_job::{Job, Topic};

use crate::Cluster;
use crate::cluster::{TIMEOUT, options};
use crate::context::failure;
use crate::writer::Destination;

const MAX_DEFAULT_SHARDS: u32 = 4;

type Settings = Vec<(&'static str, &'static str)>;

/// How a topic keeps its records.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    Records,
    Results,
    SevenDays,
    State,
    /// The job deletes what it has merged. Age must not, or a job that was stopped would lose it.
    Exchange,
}

impl Policy {
    pub fn of(job: &Job, topic: Topic) -> Self {
        match topic {
            Topic::State | Topic::History => Self::State,
            Topic::Exchange => Self::Exchange,
            Topic::Rejects | Topic::Blocked => Self::SevenDays,
            Topic::Output if job.emits_results() => Self::Results,
            _ => Self::Records,
        }
    }

    pub fn required(self) -> Settings {
        match self {
            Self::Records => vec![("cleanup.policy", "delete")],
            Self::Results | Self::State => vec![("cleanup.policy", "compact")],
            Self::SevenDays => vec![("cleanup.policy", "delete"), ("retention.ms", "604800000")],
            Self::Exchange => vec![("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")],
        }
    }

    /// Settings to create a topic with, best first. Hosted clusters refuse large messages and short segments.
    pub(crate) fn attempts(self) -> impl Iterator<Item = Settings> {
        // Only closed segments are compacted or deleted.
        let short_segments = matches!(self, Self::State | Self::Exchange)
            .then_some([("segment.bytes", "67108864"), ("segment.ms", "600000")]);
        [(Some("67108864"), 2), (Some("8388608"), 2), (Some("8388608"), 1), (Some("8388608"), 0), (None, 0)]
            .into_iter()
            .map(move |(largest, tunings)| {
                let tuning = short_segments.into_iter().flatten().take(tunings);
                self.required()
                    .into_iter()
                    .chain(largest.map(|bytes| ("max.message.bytes", bytes)))
                    .chain(tuning)
                    .collect()
            })
    }
}

/// Makes the topics that a job writes, and refuses internal ones that would lose records.
/// `internal` is false once the job runs, as state that has gone must not quietly come back empty.
pub(crate) fn provision(
    cluster: &Cluster,
    job: &Job,
    input_partitions: u32,
    internal: bool,
) -> Result<Vec<Destination>, Interrupt> {
    let default_shards = if job.is_divisible() { input_partitions.min(MAX_DEFAULT_SHARDS) } else { 1 };
    let mut shards = if job.merges() { job.shards.unwrap_or(default_shards) } else { 0 };
    let mut destinations = Vec::new();
    for (topic, name) in job.topics_internal() {
        let policy = Policy::of(job, topic);
        if internal {
            let made = cluster.ensure(&name, shards + u32::from(topic == Topic::State), policy)?;
            // The exchange comes first, and may have been made when the job had other settings.
            shards = if topic == Topic::Exchange { made.partitions } else { shards };
            refuse_harmful(&name, policy, &cluster.settings(&name)?)?;
        }
        destinations.push(Destination { topic, name, keeps_partition: true });
    }
    for (topic, name) in job.topics_written() {
        let policy = Policy::of(job, topic);
        let partitions = match topic {
            Topic::Rejects => 1,
            _ if policy == Policy::Results => shards,
            _ => input_partitions,
        };
        let keeps_partition =
            cluster.ensure(&name, partitions, policy)?.partitions == input_partitions && job.sources.len() == 1;
        destinations.push(Destination { topic, name, keeps_partition });
    }
    Ok(destinations)
}

fn refuse_harmful(name: &str, policy: Policy, actual: &[(String, String)]) -> Result<(), Interrupt> {
    // rdkafka drops the error of a topic that may not be described, and gives no settings instead.
    if actual.is_empty() {
        let why = "check that the job has the DescribeConfigs ACL";
        return Err(Interrupt::Unavailable(format!("cannot read the settings of topic `{name}`; {why}")));
    }
    for (setting, wanted) in policy.required() {
        if let Some((_, value)) = actual.iter().find(|(known, value)| known == setting && value != wanted) {
            let why = format!("topic `{name}` has {setting}={value}, under which Kafka would delete the job's state");
            return Err(Interrupt::Refused(format!("{why}; set it to {wanted}")));
        }
    }
    Ok(())
}

fn running(job: &Job) -> Interrupt {
    let why = "stop its replicas first (one that was killed counts as running for ten seconds)";
    Interrupt::Refused(format!("job `{}` is running; {why}", job.name))
}

/// Says early what [`reset`] would: that Kafka cannot be reached, or that the job is running.
pub fn check_stopped(cluster: &Cluster, job: &Job) -> Result<(), Interrupt> {
    cluster.describe(&job.topic(Topic::State).unwrap_or_default())?;
    let groups = cluster.admin.inner().fetch_group_list(Some(&job.full_name), TIMEOUT);
    let is_running =
        groups.is_ok_and(|list| list.groups().iter().any(|group| !["Empty", "Dead"].contains(&group.state())));
    if is_running { Err(running(job)) } else { Ok(()) }
}

/// Forgets a job's state and position.
pub fn reset(cluster: &Cluster, job: &Job) -> Result<(), Interrupt> {
    // All names, as the job may have been another service when it last ran.
    let internal = ["exchange", "state", "history"].map(|suffix| format!("{}.{suffix}", job.full_name));
    // The broker itself refuses to delete a group that has members, so no replica can slip in between.
    let fail = |error| failure(format_args!("delete consumer group `{}`", job.full_name), &error);
    match block_on(cluster.admin.delete_groups(&[&job.full_name], &options())).map_err(fail)?.pop() {
        Some(Err((_, Code::NonEmptyGroup))) => return Err(running(job)),
        Some(Err((_, code))) if code != Code::GroupIdNotFound => return Err(fail(KafkaError::AdminOp(code))),
        _ => {}
    }
    // A job with no history may not be allowed even to look for one.
    for name in
        internal.iter().filter(|name| !name.ends_with(".history") || matches!(cluster.describe(name), Ok(Some(_))))
    {
        let fail = |error| failure(format_args!("delete topic `{name}`"), &error);
        match block_on(cluster.admin.delete_topics(&[name], &options())).map_err(fail)?.pop() {
            Some(Err((_, code))) if code != Code::UnknownTopicOrPartition => {
                return Err(fail(KafkaError::AdminOp(code)));
            }
            _ => cluster.wait_for(name, false)?,
        };
    }
    Ok(())
}
