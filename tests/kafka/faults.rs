//! Kills, freezes, rebalances and outages leave the counts exact.

use std::thread::sleep;
use std::time::Duration;

use futures_executor::block_on;
use rand::prelude::*;
use rdkafka::Message;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::broker::{Broker, PATIENCE, eventually, free_ports};
use crate::replica::Replica;
use crate::site::{SUMS, Site};
use crate::support::{Folder, parse};

/// The shortest session that a broker allows, so that these tests wait less.
fn impatient(name: &str, settings: &str) -> Site {
    let mut site = Site::new(name, 4, settings);
    site.properties = "session.timeout.ms: 6000, max.poll.interval.ms: 6000".to_owned();
    site.define(settings);
    site
}

/// Produces numbered records without a pause while `disturb` runs, and says how many.
fn under_traffic(site: &Site, disturb: impl FnOnce() + Send) -> i64 {
    std::thread::scope(|scope| {
        let (disturbing, mut count) = (scope.spawn(disturb), 0);
        while !disturbing.is_finished() {
            site.produce_numbered(count..count + 100);
            count += 100;
        }
        count
    })
}

fn kill_and_join(site: &Site) {
    let (mut rng, mut replicas) = (StdRng::seed_from_u64(1), vec![site.start().ready()]);
    for _ in 0..3 {
        replicas.push(site.start().ready());
        sleep(Duration::from_millis(rng.random_range(500..2500)));
        replicas.remove(rng.random_range(0..2));
    }
    replicas.into_iter().for_each(Replica::stop);
}

#[test]
fn kills_and_joins_leave_sums_exact() {
    let site = impatient("kills", SUMS);
    let count = under_traffic(&site, || kill_and_join(&site));
    site.run_to_end();
    site.assert_sums(count);
}

#[test]
fn kills_and_joins_pass_each_record_once() {
    let site = impatient("passes", "service: filter, where: n % 2 = 0, input: {topic: $in}");
    let count = under_traffic(&site, || kill_and_join(&site));
    site.try_to_end().assert_says(0, &[]);
    assert_passed_once(&site, count);
}

#[test]
fn a_kill_between_writing_and_committing_passes_each_record_once() {
    let site = impatient("ahead", "service: filter, where: n % 2 = 0, input: {topic: $in}");
    let (count, padding) = (100_000, "x".repeat(1000));
    site.produce((0..count).map(|n| (n as i32 % 4, json!({ "n": n, "padding": padding }))));
    let (replica, watcher) = (
        site.start(),
        site.kafka.config().set("isolation.level", "read_uncommitted").create::<BaseConsumer>().unwrap(),
    );
    eventually("records to be written", || {
        watcher.fetch_watermarks(&site.topic(""), 0, Duration::from_secs(1)).is_ok_and(|(_, end)| end > 1000)
    });
    drop(replica);
    site.try_to_end().assert_says(0, &[]);
    assert_passed_once(&site, count);
}

#[track_caller]
fn assert_passed_once(site: &Site, count: i64) {
    for (ending, first) in [("", 0), (".blocked", 1)] {
        // A killed replica's transaction hides what follows it until the broker has aborted it.
        let read = || site.kafka.read(&site.topic(ending));
        eventually("every record to be readable", || read().len() as i64 >= count / 2);
        let mut numbers: Vec<_> = read().iter().map(|it| parse(it.payload().unwrap())["n"].as_i64().unwrap()).collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq((first..count).step_by(2)));
    }
}

#[test]
fn a_replica_frozen_past_its_session_adds_nothing() {
    let site = impatient("frozen", SUMS);
    let count = under_traffic(&site, || {
        let frozen = site.start().ready();
        site.wait_for_events(1);
        frozen.signal("STOP");
        let other = site.start().ready();
        sleep(Duration::from_secs(2));
        frozen.signal("CONT");
        eventually("it to rejoin", || frozen.series(&["weirstat_restores_total"])[0] >= 2.0);
        [frozen, other].into_iter().for_each(Replica::stop);
    });
    site.run_to_end();
    site.assert_sums(count);
}

#[test]
fn partitions_added_while_running_are_read_from_their_start() {
    let mut site = Site::new("added", 1, &SUMS.replace("time: ts", "time: ts, start: latest"));
    let _replica = site.start().ready();
    site.produce_numbered(0..100);
    block_on(site.kafka.admin().create_partitions(&[NewPartitions::new(&site.input, 3)], &AdminOptions::new()))
        .unwrap();
    eventually("the partitions", || site.kafka.partitions(&site.input) == 3);
    site.partitions = 3;
    site.produce_numbered(100..200);
    site.wait_for_events(200);
    site.assert_sums(200);
}

#[test]
fn a_long_restore_with_a_rebalance_in_it_is_alive_and_not_ready() {
    let site = impatient("restore", SUMS);
    site.produce_numbered(0..1000);
    site.run_to_end();
    // A restore reads to the end of the state, so this holds it up for as long as it is open.
    let blocker = site.kafka.producer(Some("restore"));
    (1..5).for_each(|partition| {
        blocker.send(BaseRecord::to(&site.topic(".state")).partition(partition).key(b"k".as_slice()))
    });
    blocker.flush();
    site.produce_numbered(1000..2000);
    let mut replicas = Vec::new();
    for _ in 0..2 {
        replicas.push(site.start());
        sleep(Duration::from_secs(8));
        assert!(replicas.iter().all(|replica| replica.get("/healthz").0 == 200 && replica.get("/readyz").0 == 503));
    }
    blocker.0.abort_transaction(PATIENCE).unwrap();
    site.wait_for_events(2000);
    site.assert_sums(2000);
}

#[test]
fn a_broker_that_goes_away_is_waited_for_and_does_not_hold_up_sigterm() {
    let mut broker = Broker::started("outage");
    let site = Site::on(broker.kafka(), "outage", 2, SUMS);
    let [staying, leaving] = [site.start(), site.start()].map(Replica::ready);
    site.produce_numbered(0..1000);
    broker.kill();
    eventually("it to notice", || staying.get("/readyz").0 == 503);
    leaving.stop();
    broker.start();
    site.kafka.wait_until_up();
    site.produce_numbered(1000..2000);
    site.wait_for_events(2000);
    site.assert_sums(2000);
    staying.ready().stop();
}

#[test]
fn an_unreachable_broker_is_named_and_tried_again() {
    let (folder, address) = (Folder::new(), format!("127.0.0.1:{}", free_ports()));
    folder
        .write("jobs.yaml", format!("kafka: {{brokers: '{address}'}}\njobs: {{j: {{{}}}}}", SUMS.replace("$in", "t")));
    let replica = Replica::start(folder.command("run jobs.yaml"));
    replica.wait_for_log(&format!("cannot reach Kafka at {address}"));
    assert!(
        replica.log().contains("Connection refused") && replica.get("/readyz") == (503, "not ready: j\n".to_owned())
    );
    folder.run(&format!("probe {}", replica.address())).assert_says(1, &["not ready: j"]);
    replica.stop();
}
