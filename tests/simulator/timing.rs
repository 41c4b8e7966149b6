//! When answers appear, in simulated time, where waiting costs nothing and no machine is slow.

use serde_json::{Value as Json, json};
use weirstat_engine::Partition;
use weirstat_job::Topic;
use weirstat_record::time::{DAY, SECOND};

use crate::cluster::{Cluster, TEN_O_CLOCK};
use crate::support::{job, parse};

const COUNT: &str = "service: window, aggregates: {n: count(*)}, input: {topic: events, time: ts}";
const BY_MINUTE: &str = "window: {size: 1m}";

/// A running job whose clock starts `after` ten o'clock.
fn running(settings: &str, after: i64, partitions: u32) -> Cluster {
    let mut cluster = Cluster::new(&job(&format!("{COUNT}, {settings}")), 0, TEN_O_CLOCK + after, partitions, 2);
    cluster.start(false);
    cluster
}

fn send(cluster: &Cluster, partition: u32, seconds: i64, group: &str) {
    cluster.produce(partition, &json!({ "ts": TEN_O_CLOCK / SECOND + seconds, "g": group }).to_string());
}

/// One part of everything published, in order. A tombstone is null.
fn published(cluster: &Cluster, pointer: &str) -> Json {
    let part = |value: &Vec<u8>| parse(value).pointer(pointer).cloned().unwrap_or(false.into());
    cluster.world.borrow().committed(Topic::Output).map(|record| record.value.as_ref().map(part)).collect()
}

#[test]
fn a_window_closes_within_seconds_of_its_end_and_not_before() {
    let mut cluster = running(BY_MINUTE, 5 * SECOND, 3);
    send(&cluster, 1, 5, "a");
    cluster.run_for(54);
    assert_eq!(published(&cluster, "/events"), json!([]));
    cluster.run_for(5);
    assert_eq!(published(&cluster, "/closed"), json!([true]));
}

#[test]
fn a_window_waits_for_a_partition_that_is_slow_to_fetch() {
    let mut cluster = running(BY_MINUTE, DAY, 2);
    let slow = Partition { topic: Topic::Source(0), index: 1 };
    cluster.world.borrow_mut().logs.get_mut(&slow).unwrap().slow_until = TEN_O_CLOCK + DAY + 100 * SECOND;
    send(&cluster, 1, 10, "a");
    [5, 7200, 7200, 7200].into_iter().for_each(|seconds| send(&cluster, 0, seconds, "a"));
    cluster.run_for(90);
    assert_eq!(published(&cluster, "/events"), json!([]));
    cluster.run_for(20);
    assert_eq!(published(&cluster, "/events"), json!([2, 3]));
}

#[test]
fn one_wrong_clock_closes_nothing_early_now_or_a_month_later() {
    for (after, rejects) in [(30 * SECOND, 1), (30 * DAY, 0)] {
        let mut cluster = running(BY_MINUTE, after, 1);
        for seconds in [5, 7 * 86_400, 20, 90] {
            send(&cluster, 0, seconds, "a");
            cluster.run_for(2);
        }
        cluster.run_for(120);
        assert_eq!(published(&cluster, "/events")[0], 2);
        assert_eq!(cluster.world.borrow().committed(Topic::Rejects).count(), rejects);
    }
}

#[test]
fn a_partition_whose_producer_is_years_behind_holds_up_no_live_window() {
    let mut cluster = running(BY_MINUTE, 0, 2);
    for second in 0..70 {
        send(&cluster, 0, second, "a");
        send(&cluster, 1, second - 1000 * 86_400, "a");
        cluster.run_for(1);
    }
    let results = cluster.results();
    assert!(
        results.values().any(|result| result["window"]["start"] == "2026-01-01T10:00:00Z" && result["events"] == 60)
    );
}

#[test]
fn a_record_after_keep_is_a_supplement_but_an_unseen_old_window_is_whole() {
    let mut cluster = running("window: {size: 1m}, keep: 1m", DAY, 1);
    for (seconds, wait) in [(5, 30), (6, 120), (7, 10), (-600, 10)] {
        send(&cluster, 0, seconds, "a");
        cluster.run_for(wait);
    }
    assert_eq!(published(&cluster, "/events"), json!([1, 2, 1, 1]));
    assert_eq!(published(&cluster, "/supplement"), json!([false, false, true, false]));
    assert_eq!(published(&cluster, "/partial"), json!([false, false, true, false]));
    assert_eq!(cluster.results().len(), 3);
}

#[test]
fn emit_publishes_an_open_window_only_when_it_has_changed() {
    let mut cluster = running("window: {size: 1m}, emit: 10s", 0, 1);
    for seconds in [0, 25] {
        send(&cluster, 0, seconds, "a");
        cluster.run_for(25);
    }
    cluster.run_for(30);
    assert_eq!(published(&cluster, "/events"), json!([1, 2, 2]));
    assert_eq!(published(&cluster, "/closed"), json!([false, false, true]));
}

#[test]
fn groups_of_the_whole_stream_expire_only_if_asked_to() {
    for (settings, events) in [("group_by: [g]", json!([1, 2])), ("group_by: [g], expire: 1h", json!([1, null, 1]))] {
        let mut cluster = running(settings, 0, 1);
        for wait in [4000, 10] {
            send(&cluster, 0, 0, "a");
            cluster.run_for(wait);
        }
        assert_eq!(published(&cluster, "/events"), events);
    }
}

#[test]
fn a_revision_that_stops_qualifying_is_a_tombstone() {
    let mut cluster = running("window: {size: 1m}, having: result.n = 2", DAY, 1);
    for seconds in 1..=4 {
        send(&cluster, 0, seconds, "a");
        cluster.run_for(10);
    }
    assert_eq!(published(&cluster, "/events"), json!([2, null]));
}

#[test]
fn the_backlog_pages_nobody_and_a_new_result_does() {
    let mut cluster = running("window: {size: 1m}, group_by: [g], alerts: {any: {hold: 1m}}", DAY, 1);
    let firing = |cluster: &Cluster| -> Vec<_> {
        let status = cluster.replicas[0].monitor.status();
        status
            .tally
            .firing
            .iter()
            .filter(|(_, until)| **until > cluster.now())
            .map(|(firing, _)| firing.group.clone())
            .collect()
    };
    send(&cluster, 0, 5, "old");
    cluster.run_for(10);
    assert_eq!((published(&cluster, "/alerts"), firing(&cluster).len()), (json!([["any"]]), 0));
    send(&cluster, 0, 65, "new");
    cluster.run_for(50);
    assert_eq!(firing(&cluster), [[Some("new".to_owned())]]);
    cluster.run_for(20);
    assert!(firing(&cluster).is_empty());
}

#[test]
fn gauges_go_when_traffic_stops() {
    let mut cluster = running(BY_MINUTE, 0, 1);
    send(&cluster, 0, 0, "a");
    for (wait, events) in [(10, 1), (80, 1), (40, 0)] {
        cluster.run_for(wait);
        assert_eq!(cluster.replicas[0].monitor.status().snapshot.events, events);
    }
}

#[test]
fn a_partition_far_ahead_waits_instead_of_overflowing_memory() {
    let mut cluster = running("window: {size: 1m}, memory: 256KiB", 400 * DAY, 2);
    cluster.start(false);
    let behind = Partition { topic: Topic::Source(0), index: 0 };
    cluster.world.borrow_mut().logs.get_mut(&behind).unwrap().slow_until = cluster.now() + 60 * SECOND;
    (0..2000).for_each(|minute| (0..2).for_each(|partition| send(&cluster, partition, minute * 60, "a")));
    cluster.finish().unwrap();
    let results = cluster.results();
    assert_eq!(results.len(), 2000);
    assert!(results.values().all(|result| result["events"] == 2 && result["partial"].is_null()));
}

#[test]
fn a_job_left_running_stops_growing() {
    let mut cluster = running("window: {size: 1m}, group_by: [g], keep: 10m", 0, 1);
    let mut sizes = Vec::new();
    for minute in 0..240 {
        (0..5).for_each(|group| send(&cluster, 0, minute * 60, &group.to_string()));
        cluster.run_for(60);
        let mut world = cluster.world.borrow_mut();
        world.compact();
        let exchange = world
            .logs
            .iter()
            .filter(|(it, _)| it.topic == Topic::Exchange)
            .map(|(_, log)| log.slots.len() - log.start as usize);
        let stored =
            world.committed(Topic::State).filter(|record| record.value.is_some()).count() + exchange.sum::<usize>();
        sizes.push((cluster.replicas[0].monitor.status().memory_bytes, stored));
    }
    // What is stored rises and falls with each shard's snapshots, so its peaks are a matter of luck.
    let peak_and_mean = |sizes: &[(usize, usize)]| {
        (sizes.iter().map(|size| size.0).max(), sizes.iter().map(|size| size.1).sum::<usize>() / sizes.len())
    };
    let (early, late) = (peak_and_mean(&sizes[20..100]), peak_and_mean(&sizes[160..]));
    assert!(late.0 <= early.0 && late.1 <= early.1 + 10, "{early:?} then {late:?}");
}

#[test]
fn replicas_that_saw_different_ends_of_a_live_topic_all_exit() {
    for seed in 0..30 {
        let mut cluster = Cluster::new(&job(&format!("{COUNT}, {BY_MINUTE}")), seed, TEN_O_CLOCK + DAY, 4, 1);
        (0..3).for_each(|_| cluster.start(true));
        for step in 0..20_000 {
            send(&cluster, step % 4, 0, "a");
            if !cluster.step(i64::MAX).unwrap() {
                break;
            }
        }
        assert!(cluster.replicas.is_empty(), "seed {seed}");
    }
}

#[test]
fn long_keys_in_many_windows_do_not_make_every_commit_a_snapshot() {
    let mut cluster = running("window: {size: 1h, every: 1m}, group_by: [g]", DAY, 1);
    for round in 0..40 {
        send(&cluster, 0, 0, &format!("{round:0500}"));
        cluster.run_for(10);
    }
    assert_eq!(cluster.results().len(), 40 * 60);
    let written: usize =
        cluster.world.borrow().committed(Topic::State).filter_map(|record| Some(record.value.as_ref()?.len())).sum();
    assert!(written < 5 * 40 * 60 * 500, "{written}");
}

#[test]
fn the_whole_stream_stays_open_through_a_restore_after_all_its_groups_expired() {
    let mut cluster = running("group_by: [g], expire: 20s", 0, 1);
    (0..400).for_each(|group| send(&cluster, 0, 0, &group.to_string()));
    cluster.run_for(100);
    cluster.replicas.clear();
    cluster.start(false);
    (0..9).for_each(|group| send(&cluster, 0, 0, &group.to_string()));
    cluster.run_for(25);
    assert!(cluster.results().values().filter(|result| result["closed"] == false).count() == 9);
}
