//! Real workers on the simulated Kafka, run one step at a time in simulated time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use serde_json::Value as Json;
use weirstat_engine::{Monitor, Options, Partition, Worker};
use weirstat_job::{Job, Topic};
use weirstat_record::time::{SECOND, Time};

use crate::client::{Client, Controls};
use crate::support::latest;
use crate::world::{Record, World};

/// 2026-01-01T10:00:00Z.
pub const TEN_O_CLOCK: Time = 1_767_261_600 * SECOND;

pub struct Replica {
    id: usize,
    run: Pin<Box<dyn Future<Output = Result<(), String>>>>,
    pub controls: Rc<Controls>,
    pub monitor: Monitor,
}

pub struct Cluster {
    pub job: Arc<Job>,
    pub world: Rc<RefCell<World>>,
    /// Removing one is a crash.
    pub replicas: Vec<Replica>,
    started: usize,
}

impl Cluster {
    pub fn new(job: &Arc<Job>, seed: u64, now: Time, partitions: u32, shards: u32) -> Self {
        let shards = match (job.merges(), job.is_divisible() || job.weighing.is_none()) {
            (false, _) => 0,
            (_, false) => 1,
            _ => shards,
        };
        let mut topics: Vec<_> = job.topics_read().into_iter().map(|(topic, _)| (topic, partitions)).collect();
        topics.extend([(Topic::Exchange, shards), (Topic::State, shards + 1)]);
        Self {
            job: Arc::clone(job),
            world: Rc::new(RefCell::new(World::new(seed, now, &topics))),
            replicas: Vec::new(),
            started: 0,
        }
    }

    pub fn now(&self) -> Time {
        self.world.borrow().now
    }

    pub fn start(&mut self, exit_at_end: bool) {
        self.started += 1;
        let (id, controls, monitor) = (self.started, Rc::new(Controls::default()), Monitor::default());
        let worker = Worker::new(
            &self.job,
            Client::new(id, &self.world, &controls),
            Options { exit_at_end, threads: 1 },
            monitor.clone(),
        );
        self.replicas.push(Replica { id, run: Box::pin(worker.run()), controls, monitor });
    }

    pub fn produce(&self, index: u32, json: &str) {
        let record = Record { value: Some(json.into()), ..Record::default() };
        self.world.borrow_mut().append(Partition { topic: Topic::Source(0), index }, record, None);
    }

    /// Runs the next replica up to its next call, unless none is due by `deadline`.
    pub fn step(&mut self, deadline: Time) -> Result<bool, String> {
        let next = self.replicas.iter().map(|replica| replica.controls.wake_at.get()).zip(0..).min();
        let Some((wake_at, at)) = next.filter(|(wake_at, _)| *wake_at <= deadline) else { return Ok(false) };
        self.pass_time(wake_at);
        if let Poll::Ready(outcome) = self.replicas[at].run.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            self.world.borrow_mut().leave(self.replicas.remove(at).id);
            outcome?;
        }
        Ok(true)
    }

    fn pass_time(&self, until: Time) {
        let world = &mut *self.world.borrow_mut();
        world.now = world.now.max(until);
        world.coordinate();
    }

    pub fn run_until(&mut self, deadline: Time) -> Result<(), String> {
        while self.step(deadline)? {}
        self.pass_time(deadline);
        Ok(())
    }

    pub fn run_for(&mut self, seconds: Time) {
        self.run_until(self.now() + seconds * SECOND).unwrap();
    }

    /// Runs one more replica with `--exit-at-end`, until it exits.
    pub fn finish(&mut self) -> Result<(), String> {
        self.start(true);
        let (id, deadline) = (self.started, self.now() + 600 * SECOND);
        while self.replicas.iter().any(|replica| replica.id == id) {
            if !self.step(deadline)? {
                return Err("--exit-at-end did not exit".to_owned());
            }
        }
        Ok(())
    }

    pub fn results(&self) -> BTreeMap<String, Json> {
        latest(
            self.world.borrow().committed(Topic::Output).map(|record| (record.key.as_deref(), record.value.as_deref())),
        )
    }
}
