//! One seeded schedule: a job, its input, and faults.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rand::prelude::*;
use serde_json::json;
use weirstat_engine::{Partition, headers};
use weirstat_job::{Job, Topic};
use weirstat_record::time::{DAY, MILLISECOND, SECOND, Time};

use crate::cluster::{Cluster, TEN_O_CLOCK};
use crate::support::{trials, try_job};
use crate::world::{Record, Sabotage};

const DURATION: Time = 40 * SECOND;

/// A record that should count.
pub struct Event {
    /// Its number, or which result it is a revision of.
    pub id: usize,
    pub source: usize,
    pub seconds: i64,
    pub group: String,
    pub key: String,
    pub amount: i64,
}

pub struct Arrival {
    at: Time,
    partition: Partition,
    record: Record,
    /// For one that is written in a transaction, whether that commits.
    commits: Option<bool>,
}

pub struct Schedule {
    seed: u64,
    pub trial: String,
    pub settings: String,
    pub job: Arc<Job>,
    /// A window's size and step, in seconds.
    pub window: Option<(i64, i64)>,
    /// Whether `memory` or `keep` may split results up.
    pub is_cramped: bool,
    /// Whether the records are another job's results, of which only the last of each key counts.
    pub reads_results: bool,
    pub events: Vec<Event>,
    pub rejects: usize,
    start: Time,
    partitions: u32,
    arrivals: Vec<Arrival>,
}

/// Compiling a job takes longer than running a schedule.
fn compiled(settings: &str) -> Option<Arc<Job>> {
    thread_local!(static JOBS: RefCell<BTreeMap<String, Option<Arc<Job>>>> = RefCell::default());
    JOBS.with_borrow_mut(|jobs| {
        jobs.entry(settings.to_owned()).or_insert_with(|| try_job(settings).ok().map(Arc::new)).clone()
    })
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        let (mut rng, trials) = (StdRng::seed_from_u64(seed), trials());
        let (trial, mut settings) = trials[seed as usize % trials.len()].clone();
        let (mut window, mut is_cramped) = (None, false);
        let mut reads_results = false;
        if compiled(&settings).unwrap().conduct.is_some() {
            settings += *["", ", lateness: 1s", ", keep: 2s"].choose(&mut rng).unwrap();
            if compiled(&settings).is_none() {
                settings = trials[seed as usize % trials.len()].1.clone();
            }
        } else if settings.contains("half_life") {
            settings += ", group_by: [group]";
        } else if compiled(&settings).unwrap().summary().is_some() {
            window = *[None, Some((5, 5)), Some((5, 5)), Some((6, 4)), Some((18, 2))].choose(&mut rng).unwrap();
            settings +=
                &window.map_or(String::new(), |(size, every)| format!(", window: {{size: {size}s, every: {every}s}}"));
            settings += *[", group_by: [group]", ", group_by: [group], emit: 3s", ""].choose(&mut rng).unwrap();
            let cramped = settings.clone() + [", keep: 2s", ", memory: 64KiB"][rng.random_range(0..2)];
            is_cramped = rng.random_bool(0.4) && compiled(&cramped).is_some();
            settings = if is_cramped { cramped } else { settings };
            reads_results = !is_cramped && !settings.contains("history") && rng.random_bool(0.25);
        }
        if compiled(&settings).unwrap().conduct.is_some() {
            settings = settings.replace("time: ts", "time: ts, punctuation: tick");
        }
        // The input is either happening now or being replayed.
        let start = TEN_O_CLOCK + if rng.random() { 0 } else { 2 * DAY };
        let (job, partitions) = (compiled(&settings).unwrap(), rng.random_range(1..5));
        let mut schedule = Self {
            seed,
            trial,
            settings,
            job,
            window,
            is_cramped,
            reads_results,
            events: Vec::new(),
            rejects: 0,
            start,
            partitions,
            arrivals: Vec::new(),
        };
        schedule.make_input(&mut rng);
        schedule
    }

    fn make_input(&mut self, rng: &mut StdRng) {
        let groups = if self.settings.contains("memory") { 150 } else { 3 };
        let mut times: Vec<_> =
            (0..rng.random_range(1..160)).map(|_| rng.random_range(-DURATION / 4..DURATION)).collect();
        times.sort_unstable();
        // One partition may stay empty, and one may be added halfway.
        let (empty, adds) = (rng.random_range(0..8), rng.random_bool(0.2));
        for (number, elapsed) in times.into_iter().enumerate() {
            let index = rng.random_range(0..self.partitions + u32::from(adds && elapsed > DURATION / 2));
            let (index, source) = (if index == empty { 0 } else { index }, rng.random_range(0..self.job.sources.len()));
            let lateness = if rng.random_bool(0.15) { rng.random_range(0..DURATION) } else { 0 };
            let (mut time, kind) = (TEN_O_CLOCK + elapsed - lateness, rng.random_range(0..30));
            time += if kind == 0 { 30 * DAY } else { 0 };
            // No two times are equal, as the order of those depends on when they come.
            time += number as Time * MILLISECOND - time.rem_euclid(200 * MILLISECOND);
            let id = if self.reads_results { number % 23 } else { number };
            let (index, source) = if self.reads_results {
                (id as u32 % self.partitions, id % self.job.sources.len())
            } else {
                (index, source)
            };
            let (group, key, amount) = (
                format!("g{}", rng.random_range(0..groups)),
                format!("k{}", rng.random_range(0..12)),
                rng.random_range(1..9),
            );
            // A bad time rejects only a record that passes `where`.
            let amount = if kind == 0 { 8 } else { amount };
            let change = f64::from(rng.random_range(-999..999)) / 10.0;
            let json = json!({ "n": number, "ts": time / MILLISECOND, "group": group, "key": key, "amount": amount, "change": change });
            let value = match kind {
                1 => None,
                2 => Some(format!("{{\"n\":{number},").into_bytes()),
                _ => Some(json.to_string().into_bytes()),
            };
            let readers =
                self.job.inputs.iter().filter(|input| input.source == source && (kind == 2 || !input.is_table)).count();
            self.rejects += if kind == 0 || kind == 2 { readers } else { 0 };
            let mut record = Record { value, ..Record::default() };
            if self.reads_results {
                self.events.retain(|event| event.id != id || kind == 3);
                record.key = Some(format!(r#"{{"job":"earlier","group":{id}}}"#).into());
                record.headers.push((headers::REVISION.into(), Some((number / 23 + 1).to_string().into())));
            }
            self.events.extend((kind > 3).then_some(Event { id, source, seconds: time / SECOND, group, key, amount }));
            let (partition, commits) =
                (Partition { topic: Topic::Source(source), index }, (3..6).contains(&kind).then_some(kind > 3));
            self.arrivals.push(Arrival { at: self.start + elapsed, partition, record, commits });
        }
    }

    fn cluster(&self, shards: u32) -> Cluster {
        let cluster = Cluster::new(&self.job, self.seed, self.start, self.partitions, shards);
        for (number, listed) in [(1, true), (2, true), (3, true), (2, false), (7, true)] {
            let record =
                Record { key: Some(format!("K{number}").into()), value: listed.then(Vec::new), headers: Vec::new() };
            cluster.world.borrow_mut().append(Partition { topic: Topic::List, index: 0 }, record, None);
        }
        cluster
    }

    fn deliver(cluster: &Cluster, arrival: &Arrival) {
        let world = &mut *cluster.world.borrow_mut();
        world.rebalancing |= !world.logs.contains_key(&arrival.partition);
        let transaction = arrival.commits.map(|_| world.begin());
        world.append(arrival.partition, arrival.record.clone(), transaction);
        transaction.zip(arrival.commits).map(|(id, commits)| world.end(id, commits));
    }

    /// All the input at once, to one replica that nothing disturbs.
    pub fn run_calm(&self, left_out: &[Option<Vec<u8>>]) -> Result<Cluster, String> {
        let mut cluster = self.cluster(1);
        let arrivals = self.arrivals.iter().filter(|arrival| !left_out.contains(&arrival.record.value));
        arrivals.for_each(|arrival| Self::deliver(&cluster, arrival));
        self.let_time_pass(&cluster);
        cluster.finish().map(|()| cluster)
    }

    /// For a job that needs order: punctuation from later than any of its deadlines.
    fn let_time_pass(&self, cluster: &Cluster) {
        let value =
            Some(json!({ "ts": (TEN_O_CLOCK + 1800 * SECOND) / MILLISECOND, "tick": true }).to_string().into_bytes());
        let world = &mut *cluster.world.borrow_mut();
        let inputs: Vec<_> = world.logs.keys().filter(|it| matches!(it.topic, Topic::Source(_))).copied().collect();
        for partition in inputs.into_iter().filter(|_| self.job.conduct.is_some()) {
            world.append(partition, Record { value: value.clone(), ..Record::default() }, None);
        }
    }

    pub fn run_rough(&self, sabotage: Option<Sabotage>) -> Result<Cluster, String> {
        let mut rng = StdRng::seed_from_u64(!self.seed);
        let mut cluster = self.cluster(rng.random_range(1..4));
        cluster.world.borrow_mut().sabotage = sabotage;
        cluster.world.borrow_mut().flakiness = *[0.001, 0.01, 0.03].choose(&mut rng).unwrap();
        (0..rng.random_range(1..4)).for_each(|_| cluster.start(false));
        let mut until_fault = rng.random_range(0..60);
        for arrival in &self.arrivals {
            // Counting steps, not time, lets a fault strike between any two calls.
            while cluster.step(arrival.at)? {
                until_fault -= 1;
                if until_fault < 0 {
                    strike(&mut cluster, &mut rng);
                    until_fault = rng.random_range(0..60);
                }
            }
            cluster.run_until(arrival.at)?;
            Self::deliver(&cluster, arrival);
        }
        cluster.run_until(cluster.now() + rng.random_range(0..15 * SECOND))?;
        cluster.world.borrow_mut().flakiness = 0.0;
        self.let_time_pass(&cluster);
        cluster.replicas.truncate(rng.random_range(0..3));
        cluster.finish()?;
        // A last replica, which must restore all that the others left and then publish nothing new.
        cluster.replicas.clear();
        cluster.finish().map(|()| cluster)
    }
}

fn strike(cluster: &mut Cluster, rng: &mut StdRng) {
    let (victim, now) = (rng.random_range(0..cluster.replicas.len().max(1)), cluster.now());
    let controls = cluster.replicas.get(victim).map(|replica| replica.controls.clone()).unwrap_or_default();
    match rng.random_range(0..9) {
        0 | 1 if victim < cluster.replicas.len() => drop(cluster.replicas.remove(victim)),
        2 => controls.stop.set(true),
        3 => controls.wake_at.set(now + rng.random_range(SECOND..20 * SECOND)),
        4 => controls.skew.set(rng.random_range(-600 * SECOND..600 * SECOND)),
        5 => {
            cluster.world.borrow_mut().logs.values_mut().choose(rng).unwrap().slow_until =
                now + rng.random_range(0..8 * SECOND)
        }
        6 => cluster.world.borrow_mut().compact(),
        7 => cluster.world.borrow_mut().group_offsets.clear(),
        _ => {}
    }
    if cluster.replicas.len() < rng.random_range(2..4) {
        cluster.start(false);
    }
}
