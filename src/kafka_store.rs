//! The query service's store, on Kafka.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use weirstat_engine::{Interrupt, headers};
use weirstat_job::settings::Kafka;
use weirstat_job::{Job, Source, Topic};
use weirstat_kafka::{Cluster, Reader, Stored};
use weirstat_query::{Extent, Fault, Health, Recent, State, Store, Take};
use weirstat_record::Envelope;

/// About how much of a topic's end is read to find its recent messages.
const RECENT_BYTES: usize = 4 << 20;
/// How many offsets show how large a partition's messages are.
const PROBE: i64 = 8;
/// Asking for a group's members makes every broker list all its groups.
const HEALTH_LASTS: Duration = Duration::from_secs(3);

pub struct KafkaStore {
    cluster: Arc<Cluster>,
    reader: Reader,
    topic_ids: Mutex<HashMap<String, u128>>,
    healths: Mutex<HashMap<String, (Instant, Health)>>,
}

pub fn explain(interrupt: Interrupt) -> String {
    match interrupt {
        Interrupt::Unavailable(why) | Interrupt::Refused(why) => why,
        _ => "a topic changed while it was being read".to_owned(),
    }
}

fn fault(interrupt: Interrupt) -> Fault {
    if interrupt == Interrupt::Changed { Fault::Moved } else { Fault::Unavailable(explain(interrupt)) }
}

impl KafkaStore {
    /// It makes no client of its own until it is asked something.
    pub fn new(cluster: &Arc<Cluster>, kafka: &Kafka) -> Self {
        let reader = Reader::new(cluster.connection.clone(), kafka.name_prefix.clone());
        Self { cluster: Arc::clone(cluster), reader, topic_ids: Mutex::default(), healths: Mutex::default() }
    }

    fn extent_of(&self, topic: &str) -> Result<Extent, Fault> {
        let Some(info) = self.cluster.describe(topic).map_err(fault)? else { return Ok(Extent::default()) };
        let known = self.topic_ids.lock().unwrap_or_else(PoisonError::into_inner).insert(topic.to_owned(), info.id);
        if known.is_some_and(|known| known != info.id) {
            self.reader.reconnect();
        }
        Ok(Extent { id: info.id, partitions: self.reader.extents(topic, info.partitions).map_err(fault)? })
    }

    fn ask_health(&self, job: &Job) -> Health {
        let Ok(members) = self.cluster.members(job) else { return Health::default() };
        let lag = |source: &Source| {
            let partitions = self.cluster.describe(&source.topic).ok()??.partitions;
            self.reader.lag(&job.full_name, &source.topic, partitions).ok()?
        };
        Health {
            state: if members > 0 { State::Ready } else { State::Stopped },
            lag: job.sources.iter().filter_map(lag).reduce(|all, one| all + one),
            replicas: Some(members.div_ceil(job.threads.unwrap_or(1))),
        }
    }
}

fn origin(reject: &Stored<'_>) -> String {
    let header = |name| String::from_utf8_lossy(reject.header(name).unwrap_or_default());
    format!("{} partition {} offset {}", header(headers::TOPIC), header(headers::PARTITION), header(headers::OFFSET))
}

impl Store for KafkaStore {
    fn extent(&self, job: &Job) -> Result<Extent, Fault> {
        self.extent_of(&job.topic(Topic::History).unwrap_or_default())
    }

    fn read(&self, job: &Job, partition: u32, offsets: Range<i64>, take: Take<'_>) -> Result<(), Fault> {
        let (topic, mut outcome) = (job.topic(Topic::History).unwrap_or_default(), Ok(0));
        let read = self.reader.read(&topic, partition, offsets, |message| {
            outcome = take(message.offset(), message.key(), message.value());
            *outcome.as_ref().unwrap_or(&i64::MAX)
        });
        outcome.and(read.map_err(fault))
    }

    fn recent(&self, job: &Job, topic: Topic) -> Result<Recent, Fault> {
        let (Some(name), mut recent) = (job.topic(topic), Recent::default()) else { return Ok(Recent::default()) };
        let partitions = self.extent_of(&name)?.partitions;
        let is_results = topic == Topic::Output && job.emits_results();
        // Transactions' markers and earlier revisions have offsets too.
        let most = 4 * if is_results { Recent::MAX_RESULTS } else { Recent::MAX_RECORDS };
        for (index, offsets) in (0..).zip(&partitions) {
            let (last, mut largest) = (|count: i64| offsets.start.max(offsets.end - count)..offsets.end, 0);
            let probed = self.reader.read(&name, index, last(PROBE), |message| {
                largest = largest.max(message.value().map_or(0, <[u8]>::len));
                message.offset() + 1
            });
            probed.map_err(fault)?;
            let count = most.min(RECENT_BYTES / (largest + 1)).div_ceil(partitions.len()) as i64;
            let read = self.reader.read(&name, index, last(count.max(PROBE)), |message| {
                match topic {
                    Topic::Rejects => recent.push_reject(message, message.value(), origin(message)),
                    _ => recent.push_output(job, message, message.value()),
                }
                message.offset() + 1
            });
            read.map_err(fault)?;
        }
        Ok(recent)
    }

    fn health(&self, job: &Job) -> Health {
        let mut healths = self.healths.lock().unwrap_or_else(PoisonError::into_inner);
        healths.retain(|_, (asked_at, _)| asked_at.elapsed() < HEALTH_LASTS);
        healths.entry(job.name.clone()).or_insert_with(|| (Instant::now(), self.ask_health(job))).1
    }
}
