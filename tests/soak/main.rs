//! Random faults on three brokers and three replicas: `cargo test --test soak -- --nocapture`.
//!
//! `WEIRSTAT_FAULTS` and `WEIRSTAT_SEED` change how many faults there are and which.

#[path = "../support/broker.rs"]
mod broker;
#[path = "../support/replica.rs"]
mod replica;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use rand::prelude::*;
use rdkafka::Message;
use rdkafka::producer::BaseRecord;
use serde_json::json;

use broker::{Broker, Kafka, PATIENCE, eventually, free_ports};
use replica::Replica;
use support::{Folder, latest, parse, setting};

const JOBS: &str = "
jobs:
  totals: { service: window, aggregates: { sum: sum(n) }, group_by: n % 24, emit: 500ms, input: { topic: events } }
  windows: { service: distinct, field: n, window: { size: 200s, every: 100s }, input: { topic: events, time: n, time_unit: s } }
  tenths: { service: filter, where: n % 10 = 0, keep_blocked: false, input: { topic: events } }
";
const PARTITIONS: i64 = 6;
const GROUPS: i64 = 24;

#[derive(Default)]
struct Counts {
    produced: AtomicI64,
    reported: AtomicI64,
    done: AtomicBool,
}

/// Ends the threads that watch it, after a panic too.
struct Done<'a>(&'a Counts);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.done.store(true, SeqCst);
    }
}

fn start_brokers() -> (Vec<Broker>, Kafka) {
    let ports = [(); 3].map(|()| free_ports());
    let voters: Vec<_> = (1..).zip(ports).map(|(id, port)| format!("{id}@127.0.0.1:{}", port + 1)).collect();
    let shared = "default.replication.factor=3 min.insync.replicas=2 offsets.topic.replication.factor=3 \
                  transaction.state.log.replication.factor=3 transaction.state.log.min.isr=2";
    let start = |(id, port)| {
        let own = [format!("node.id={id}"), format!("controller.quorum.voters={}", voters.join(","))];
        let mut broker =
            Broker::new(&format!("soak-{id}"), port, shared.split_whitespace().map(str::to_owned).chain(own).collect());
        broker.start();
        broker
    };
    let brokers: Vec<_> = (1..).zip(ports).map(start).collect();
    brokers.iter().for_each(|broker| broker.kafka().wait_until_up());
    let all = Kafka(brokers.iter().map(|broker| broker.kafka().0).collect::<Vec<_>>().join(","));
    (brokers, all)
}

fn produce(kafka: &Kafka, counts: &Counts) {
    let writer = kafka.producer(None);
    while !counts.done.load(SeqCst) {
        let first = counts.produced.fetch_add(30, SeqCst);
        for n in first..first + 30 {
            writer.send(
                BaseRecord::to("events")
                    .partition((n % PARTITIONS) as i32)
                    .payload(json!({ "n": n }).to_string().as_bytes()),
            );
        }
        sleep(Duration::from_millis(50));
    }
    writer.flush();
}

/// Keeps `reported` at how far the slowest group has come. Each group is fed by one partition.
fn watch(kafka: &Kafka, counts: &Counts) {
    eventually("the output", || kafka.partitions("weirstat.totals") > 0);
    let (consumer, mut events) = (kafka.consumer("weirstat.totals"), BTreeMap::new());
    while !counts.done.load(SeqCst) {
        if let Some(Ok(message)) = consumer.poll(Duration::from_millis(100)) {
            events
                .insert(message.key().unwrap().to_vec(), parse(message.payload().unwrap())["events"].as_i64().unwrap());
            counts
                .reported
                .store(if events.len() as i64 == GROUPS { events.values().min().unwrap() * GROUPS } else { 0 }, SeqCst);
        }
    }
}

/// How long it takes until every partition and every shard has reported a record produced after now.
fn time_to_catch_up(counts: &Counts) -> Duration {
    let (start, wanted) = (Instant::now(), counts.produced.load(SeqCst) + 2 * GROUPS);
    eventually("results to flow", || counts.reported.load(SeqCst) >= wanted);
    start.elapsed()
}

fn all_in_sync(kafka: &Kafka) -> bool {
    let metadata = kafka.admin().inner().fetch_metadata(None, PATIENCE).unwrap();
    metadata.topics().iter().flat_map(|topic| topic.partitions()).all(|partition| partition.isr().len() == 3)
}

#[test]
fn exact_after_hundreds_of_faults() {
    let ((mut brokers, kafka), folder, counts) = (start_brokers(), Folder::new(), Counts::default());
    kafka.create("events", PARTITIONS as i32, &[]);
    folder.write("jobs.yaml", format!("kafka: {{brokers: '{}'}}{JOBS}", kafka.0));
    let (mut rng, start) = (StdRng::seed_from_u64(setting("WEIRSTAT_SEED").unwrap_or(1)), || {
        Replica::start(folder.command("run jobs.yaml"))
    });
    let (mut slowest, mut faults) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, u32>::new());

    scope(|scope| {
        let _done = Done(&counts);
        scope.spawn(|| produce(&kafka, &counts));
        scope.spawn(|| watch(&kafka, &counts));
        let mut replicas = Vec::from([start(), start(), start()].map(Replica::ready));
        for signal in ["KILL", "TERM"].repeat(8) {
            time_to_catch_up(&counts);
            sleep(Duration::from_millis(rng.random_range(0..500)));
            replicas[0].signal(signal);
            slowest.entry(signal).or_default().push(time_to_catch_up(&counts));
            replicas.remove(0);
            replicas.push(start().ready());
        }
        println!("until results flowed again: {slowest:.1?}");

        for _ in 0..setting("WEIRSTAT_FAULTS").unwrap_or(200) {
            let victim = rng.random_range(0..replicas.len());
            assert!(
                replicas.iter_mut().all(|replica| replica.child.try_wait().unwrap().is_none()),
                "a replica gave up"
            );
            let fault = [("kill", 3), ("stop", 5), ("add", 7), ("pause", 3), ("freeze", 1), ("broker", 1)]
                .choose_weighted(&mut rng, |it| it.1);
            let fault = match fault.unwrap().0 {
                "add" if replicas.len() > 3 => "stop",
                "kill" | "stop" if replicas.len() < 3 => "add",
                fault => fault,
            };
            *faults.entry(fault).or_default() += 1;
            match fault {
                "kill" => drop(replicas.remove(victim)),
                "stop" => replicas.remove(victim).stop(),
                "add" => replicas.push(start()),
                "broker" => {
                    eventually("replicas to be in sync", || all_in_sync(&kafka));
                    brokers[victim % 3].kill();
                    brokers[victim % 3].start();
                }
                _ => {
                    replicas[victim].signal("STOP");
                    sleep(Duration::from_millis(rng.random_range(if fault == "freeze" {
                        11_000..14_000
                    } else {
                        100..3000
                    })));
                    replicas[victim].signal("CONT");
                }
            }
            // Without some calm, nothing would be committed between faults.
            if rng.random_bool(0.15) {
                time_to_catch_up(&counts);
            }
            sleep(Duration::from_millis(rng.random_range(300..1500)));
        }
    });

    Replica::start(folder.command("run jobs.yaml --exit-at-end")).exited().assert_says(0, &[]);
    let count = counts.produced.load(SeqCst);
    println!("{count} records through {faults:?}");
    assert_exact(&kafka, count);
    eventually("every topic to have three replicas", || all_in_sync(&kafka));
    assert!(
        slowest["KILL"].iter().all(|time| time.as_secs() < 20) && slowest["TERM"].iter().all(|time| time.as_secs() < 5)
    );
}

fn assert_exact(kafka: &Kafka, count: i64) {
    assert_eq!(kafka.read("events").len() as i64, count);
    let results = |topic| latest(kafka.read(topic).iter().map(|message| (message.key(), message.payload())));
    let (totals, windows) = (results("weirstat.totals"), results("weirstat.windows"));
    assert_eq!(totals.len() as i64, GROUPS);
    for result in totals.values() {
        let group: i64 = result["group"]["n % 24"].as_str().unwrap().parse().unwrap();
        assert_eq!(result["result"]["sum"], (group..count).step_by(GROUPS as usize).sum::<i64>(), "{result}");
    }
    let sizes = (-100..count).step_by(100).map(|start| (start + 200).min(count) - start.max(0));
    assert!(
        windows
            .values()
            .map(|result| json!([result["events"], result["result"]["estimate"]]))
            .eq(sizes.map(|size| json!([size, size])))
    );
    let mut passed: Vec<_> = kafka
        .read("weirstat.tenths")
        .iter()
        .map(|message| parse(message.payload().unwrap())["n"].as_i64().unwrap())
        .collect();
    passed.sort_unstable();
    assert!(passed.into_iter().eq((0..count).step_by(10)));
}
