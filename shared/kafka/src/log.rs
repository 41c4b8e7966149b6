//! The engine's log, on Kafka.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::consumer::{Consumer, ConsumerGroupMetadata};
use rdkafka::error::KafkaError;
use weirstat_engine::{Interrupt, Log, Monitor, Options, Outbox, Partition, Reach, TopicInfo, Worker};
use weirstat_job::{Job, Topic};
use weirstat_record::time::{self, Time};

use crate::cluster::{TIMEOUT, extent};
use crate::context::{Rebalance, failure};
use crate::topics::provision;
use crate::writer::Writer;
use crate::{Cluster, Fetched, Fetcher};

/// How often the topics being read are checked to be the same ones still, which also shows that Kafka is there.
const CHECK_EVERY: Duration = Duration::from_secs(5);
/// Marks the group's offsets as committed by a worker.
const OFFSET_METADATA: &str = "weirstat";

/// Runs one worker on this thread until `stop` is set or it is done. The error says why the job cannot go on.
pub fn run_worker(
    cluster: &Cluster,
    job: &Arc<Job>,
    options: Options,
    monitor: &Monitor,
    stop: &AtomicBool,
) -> Result<(), String> {
    let log = loop {
        match KafkaLog::open(cluster, job, options, stop) {
            Ok(log) => break log,
            Err(Interrupt::Refused(why)) => return Err(why),
            Err(Interrupt::Unavailable(why)) => monitor.trouble(&why),
            Err(_) => {}
        }
        if stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(500));
    };
    // The log blocks instead of yielding, and itself waits on futures, so this needs no executor.
    let run = std::pin::pin!(Worker::new(job, log, options, monitor.clone()).run());
    match run.poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => unreachable!("the Kafka log never yields"),
    }
}

struct KafkaLog<'a> {
    cluster: &'a Cluster,
    job: &'a Job,
    options: Options,
    stop: &'a AtomicBool,
    fetcher: Fetcher,
    writer: Writer,
    joined: bool,
    fence: Option<Arc<ConsumerGroupMetadata>>,
    described: BTreeMap<Topic, TopicInfo>,
    checked_at: Instant,
    /// True if the topics written may not be as the writer takes them to be.
    unsettled: bool,
    trimmed: BTreeMap<Partition, i64>,
    trimming: Option<Pin<Box<dyn Future<Output = Option<KafkaError>>>>>,
}

impl<'a> KafkaLog<'a> {
    fn open(cluster: &'a Cluster, job: &'a Job, options: Options, stop: &'a AtomicBool) -> Result<Self, Interrupt> {
        let partitions = look_up(cluster, job, options, Topic::Source(0))?.partitions;
        let mut writer = Writer::new(&cluster.connection, &job.full_name);
        writer.destinations = provision(cluster, job, partitions, true)?;
        Ok(Self {
            cluster,
            job,
            options,
            stop,
            fetcher: Fetcher::new(
                &cluster.connection,
                &job.full_name,
                [job.topics_read(), job.topics_internal()].concat(),
            )?,
            writer,
            joined: false,
            fence: None,
            described: BTreeMap::new(),
            checked_at: Instant::now(),
            unsettled: false,
            trimmed: BTreeMap::new(),
            trimming: None,
        })
    }

    fn settle(&mut self) -> Result<(), Interrupt> {
        if self.unsettled {
            let partitions = look_up(self.cluster, self.job, self.options, Topic::Source(0))?.partitions;
            self.writer.destinations = provision(self.cluster, self.job, partitions, false)?;
            self.unsettled = false;
        }
        Ok(())
    }

    fn check_topics(&mut self) -> Result<(), Interrupt> {
        self.checked_at = Instant::now();
        for (topic, known) in std::mem::take(&mut self.described) {
            if self.cluster.describe(self.fetcher.name(topic))? != Some(known) {
                self.unsettled = true;
                return Err(Interrupt::Changed);
            }
            self.described.insert(topic, known);
        }
        if let Some(trimming) = &mut self.trimming
            && let Poll::Ready(outcome) = trimming.as_mut().poll(&mut task::Context::from_waker(Waker::noop()))
        {
            self.trimming = None;
            if let Some(error) = outcome {
                let name = self.fetcher.name(Topic::Exchange);
                tracing::warn!("cannot delete the merged records of `{name}`, so it will grow: {error}");
            }
        }
        Ok(())
    }
}

fn look_up(cluster: &Cluster, job: &Job, options: Options, topic: Topic) -> Result<TopicInfo, Interrupt> {
    let name = job.topic(topic).unwrap_or_default();
    cluster.describe(&name)?.ok_or_else(|| match topic {
        Topic::Source(_) if !options.exit_at_end => {
            Interrupt::Unavailable(format!("the input topic `{name}` does not exist"))
        }
        Topic::Source(_) => Interrupt::Refused(format!("the input topic `{name}` does not exist")),
        Topic::List => Interrupt::Refused(format!("the list's topic `{name}` does not exist")),
        _ => {
            Interrupt::Refused(format!("`{name}` was deleted while the job ran; to start again, run `weirstat reset`"))
        }
    })
}

impl Log for KafkaLog<'_> {
    type Message = Fetched;

    const CHUNK_BYTES: usize = 512 << 10;

    fn now(&self) -> Time {
        time::now()
    }

    async fn describe(&mut self, topic: Topic) -> Result<TopicInfo, Interrupt> {
        let info = look_up(self.cluster, self.job, self.options, topic)?;
        self.unsettled |= self.described.insert(topic, info).is_some_and(|known| known != info);
        Ok(info)
    }

    async fn extent(&mut self, Partition { topic, index }: Partition, reach: Reach) -> Result<Range<i64>, Interrupt> {
        match reach {
            Reach::Stable => extent(self.fetcher.consumer().client(), self.fetcher.name(topic), index),
            Reach::Written => extent(self.cluster.admin.inner(), self.fetcher.name(topic), index),
        }
    }

    async fn written(&mut self, topic: Topic, partitions: u32) -> Result<i64, Interrupt> {
        let all = self
            .fetcher
            .list(&(0..partitions).map(|index| (Partition { topic, index }, Fetcher::END)).collect::<Vec<_>>());
        let ends = self
            .fetcher
            .consumer()
            .offsets_for_times(all, TIMEOUT / 4)
            .map_err(|error| failure("find the input's end", &error))?;
        let known =
            ends.elements().iter().map(|end| end.offset().to_raw().filter(|offset| *offset >= 0)).sum::<Option<i64>>();
        known.ok_or(Interrupt::Changed)
    }

    fn known_end(&self, partition: Partition) -> Option<i64> {
        self.fetcher.known_end(partition)
    }

    async fn group_offsets(&mut self, partitions: &[Partition]) -> Result<BTreeMap<Partition, i64>, Interrupt> {
        // This waits for open transactions, so one of our own that failed is settled first.
        self.writer.prepare()?;
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let wanted = self.fetcher.list(&partitions.iter().map(|partition| (*partition, 0)).collect::<Vec<_>>());
        let committed = self.fetcher.consumer().committed_offsets(wanted, TIMEOUT);
        let committed = committed.map_err(|error| failure("read the job's committed offsets", &error))?;
        let ours = committed.elements().into_iter().filter(|element| element.metadata() == OFFSET_METADATA);
        Ok(ours
            .filter_map(|it| Some((self.fetcher.partition(it.topic(), it.partition() as u32)?, it.offset().to_raw()?)))
            .collect())
    }

    fn join(&mut self) -> Result<(), Interrupt> {
        if !self.joined {
            let shared_out =
                (0..self.job.sources.len()).map(Topic::Source).chain(self.job.merges().then_some(Topic::Exchange));
            let names: Vec<_> = shared_out.map(|topic| self.fetcher.name(topic)).collect();
            self.fetcher
                .consumer()
                .subscribe(&names)
                .map_err(|error| failure("join the job's consumer group", &error))?;
            self.joined = true;
        }
        Ok(())
    }

    fn release(&mut self) {
        self.fence = None;
        let _ = self.fetcher.consumer().unassign();
    }

    fn read(&mut self, from: &[(Partition, i64)]) -> Result<(), Interrupt> {
        self.fetcher.read(from)
    }

    async fn poll(&mut self, wait: Time, batch: &mut Vec<Fetched>) -> Result<(), Interrupt> {
        batch.clear();
        if self.stop.load(Ordering::Relaxed) {
            return Err(Interrupt::Stopping);
        }
        let rebalance = self.fetcher.consumer().context().reports().rebalances.pop_front();
        match rebalance {
            Some(Rebalance::Revoked) => return Err(Interrupt::Revoked),
            Some(Rebalance::Assigned(assigned, fence)) => {
                self.fence = fence.map(Arc::new);
                let partitions = assigned.iter().filter_map(|(name, index)| self.fetcher.partition(name, *index));
                return Err(Interrupt::Assigned(partitions.collect()));
            }
            None if self.checked_at.elapsed() > CHECK_EVERY => self.check_topics()?,
            None => {}
        }
        self.fetcher.fetch(Duration::from_nanos(wait as u64), batch)
    }

    async fn write_ahead(&mut self, outbox: &Outbox) -> Result<(), Interrupt> {
        self.settle()?;
        self.writer.write_ahead(outbox).inspect_err(|_| self.unsettled = true)
    }

    fn abandon(&mut self) {
        self.writer.abandon();
    }

    async fn commit(&mut self, outboxes: &[&Outbox], offsets: &[(Partition, i64)]) -> Result<(), Interrupt> {
        self.settle()?;
        let fenced = match &self.fence {
            _ if offsets.is_empty() => None,
            Some(fence) if !self.fetcher.consumer().assignment_lost() => {
                let list = self.fetcher.list(offsets);
                list.elements().iter_mut().for_each(|element| element.set_metadata(OFFSET_METADATA));
                Some((list, Arc::clone(fence)))
            }
            _ => {
                return Err(Interrupt::Unavailable("this replica has lost its place in the consumer group".to_owned()));
            }
        };
        self.writer.commit(outboxes, fenced).inspect_err(|_| self.unsettled = true)
    }

    fn trim(&mut self, partition: Partition, offset: i64) {
        if self.trimmed.insert(partition, offset).unwrap_or(0) < offset {
            self.trimming = Some(Box::pin(self.cluster.trim(&self.fetcher.list(&[(partition, offset)]))));
        }
    }
}
