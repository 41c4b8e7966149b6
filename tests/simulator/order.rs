//! When a job that needs order speaks, and what it finds late, in simulated time.

use serde_json::{Value as Json, json};
use weirstat_engine::{Outcome, Partition, headers};
use weirstat_job::Topic;
use weirstat_record::time::{DAY, SECOND, Time};

use crate::cluster::{Cluster, TEN_O_CLOCK};
use crate::support::{job, parse};
use crate::world::Record;

const UNPAID: &str = "service: pattern, input: {topic: events, time: ts}, key: id, pattern: order not payment, \
    define: {order: kind = 'order', payment: kind = 'payment'}, within: 60s, select: {id: order.id}";
const JOIN: &str = "service: join, key: id, within: 10s, select: {a: a.id, b: b.id}, \
    inputs: {a: {topic: events, time: ts}, b: {topic: others, time: ts}}";
const SESSIONS: &str =
    "service: window, aggregates: {n: count(*)}, input: {topic: events, time: ts}, group_by: id, window: {gap: 1m}";

fn running(settings: &str, after: Time, partitions: u32) -> Cluster {
    let mut cluster = Cluster::new(&job(settings), 0, TEN_O_CLOCK + after, partitions, 2);
    cluster.start(false);
    cluster
}

fn send(cluster: &Cluster, (source, index): (usize, u32), seconds: i64, id: i64, kind: &str) {
    let value = Some(json!({ "ts": TEN_O_CLOCK / SECOND + seconds, "id": id, "kind": kind }).to_string().into());
    let record = Record { key: Some(id.to_string().into()), value, headers: Vec::new() };
    cluster.world.borrow_mut().append(Partition { topic: Topic::Source(source), index }, record, None);
}

fn emitted(cluster: &Cluster) -> Vec<Json> {
    cluster.world.borrow().committed(Topic::Output).map(|record| parse(record.value.as_ref().unwrap())).collect()
}

fn rejects(cluster: &Cluster) -> Vec<String> {
    cluster
        .world
        .borrow()
        .committed(Topic::Rejects)
        .map(|record| record.header(headers::REASON).unwrap().to_owned())
        .collect()
}

#[test]
fn an_absence_fires_on_time_on_a_silent_topic_now_or_a_year_later_and_frees_its_state() {
    for after in [0, 365 * DAY] {
        let mut cluster = running(&format!("{UNPAID}, keep: 2m"), after, 3);
        send(&cluster, (0, 1), 0, 1, "order");
        cluster.run_for(60);
        assert!(emitted(&cluster).is_empty());
        cluster.run_for(9);
        assert_eq!(emitted(&cluster), [json!({ "id": 1 })]);
        send(&cluster, (0, 2), 30, 1, "payment");
        [(31, "order"), (32, "payment")]
            .into_iter()
            .for_each(|(seconds, kind)| send(&cluster, (0, 2), seconds, 2, kind));
        cluster.run_for(400);
        assert_eq!((emitted(&cluster).len(), rejects(&cluster)), (1, vec!["late".to_owned()]));
        let status = cluster.replicas[0].monitor.status();
        assert_eq!(
            (status.memory_bytes, status.tally.of(Outcome::Used), status.tally.of(Outcome::Rejected)),
            (0, 3, 1)
        );
    }
}

#[test]
fn exit_at_end_takes_every_record_and_lets_no_time_pass() {
    let mut cluster = Cluster::new(&job(UNPAID), 0, TEN_O_CLOCK + DAY, 2, 2);
    (0..8).for_each(|id| send(&cluster, (0, id as u32 % 2), id * 20, id, "order"));
    cluster.finish().unwrap();
    assert_eq!(emitted(&cluster).len(), 4);
}

#[test]
fn one_wrong_clock_ends_no_other_session() {
    let mut cluster = running(SESSIONS, 30 * DAY, 1);
    [(0, 1), (7 * 86_400, 2), (10, 1)].into_iter().for_each(|(seconds, id)| send(&cluster, (0, 0), seconds, id, ""));
    cluster.run_for(20);
    send(&cluster, (0, 0), 30, 1, "");
    cluster.run_for(100);
    assert_eq!(emitted(&cluster).iter().map(|result| &result["events"]).collect::<Vec<_>>(), [3]);
}

#[test]
fn an_old_file_sent_one_partition_after_another_loses_nothing() {
    let mut cluster = running(SESSIONS, 365 * DAY, 3);
    cluster.run_for(30);
    for partition in 0..3 {
        (0..100).for_each(|n| send(&cluster, (0, partition), n * 30 + i64::from(partition), 1, ""));
        cluster.run_for(1);
    }
    cluster.run_for(100);
    assert_eq!((emitted(&cluster)[0]["events"].clone(), rejects(&cluster).len()), (json!(300), 0));
}

#[test]
fn what_comes_to_an_idle_partition_while_the_job_is_down_is_not_late() {
    for run_for in 1..4 {
        let mut cluster = running(SESSIONS, 365 * DAY, 2);
        cluster.run_for(30);
        (0..100).for_each(|n| send(&cluster, (0, 0), n * 30, 1, ""));
        cluster.run_for(run_for);
        cluster.replicas.clear();
        (0..100).for_each(|n| send(&cluster, (0, 1), n * 30 + 1, 1, ""));
        cluster.start(false);
        cluster.run_for(200);
        assert_eq!(rejects(&cluster).len(), 0, "killed after {run_for} s");
        assert_eq!(emitted(&cluster)[0]["events"], 200);
    }
}

#[test]
fn an_input_that_is_silent_for_hours_still_finds_its_partners() {
    let mut cluster = running(JOIN, 365 * DAY, 2);
    for source in 0..2 {
        (0..200).for_each(|id| send(&cluster, (source, (id as u32 + source as u32) % 2), id * 60, id, ""));
        cluster.run_for(7500);
    }
    assert_eq!((emitted(&cluster).len(), rejects(&cluster).len()), (200, 0));
}

#[test]
fn a_left_join_gives_a_match_or_a_null_and_never_both() {
    let mut cluster = running(&JOIN.replace("others, time: ts", "others, time: ts, optional: true"), 0, 1);
    send(&cluster, (1, 0), 1, 1, "");
    cluster.run_for(2);
    [1, 2].into_iter().for_each(|id| send(&cluster, (0, 0), 0, id, ""));
    cluster.run_for(30);
    send(&cluster, (1, 0), 5, 2, "");
    cluster.run_for(30);
    assert_eq!(
        (emitted(&cluster), rejects(&cluster)),
        (vec![json!({"a": 1, "b": 1}), json!({"a": 2, "b": null})], vec!["late".to_owned()])
    );
}

#[test]
fn a_backfill_far_larger_than_memory_with_one_input_far_ahead_loses_nothing() {
    let mut cluster = running(&format!("{JOIN}, memory: 1MiB"), 365 * DAY, 2);
    cluster.start(false);
    let slow = Partition { topic: Topic::Source(1), index: 0 };
    cluster.world.borrow_mut().logs.get_mut(&slow).unwrap().slow_until = cluster.now() + 60 * SECOND;
    (0..20_000).for_each(|id| (0..2).for_each(|source| send(&cluster, (source, id as u32 % 2), id, id, "")));
    let mut peak = 0;
    for _ in 0..300 {
        cluster.run_for(1);
        peak = peak.max(cluster.replicas.iter().map(|replica| replica.monitor.status().memory_bytes).sum());
    }
    assert_eq!((emitted(&cluster).len(), rejects(&cluster).len()), (20_000, 0));
    assert!((100_000..1 << 20).contains(&peak), "{peak}");
}

#[test]
fn a_table_is_loaded_first_and_a_tombstone_deletes() {
    let lookup = "service: join, key: id, select: {id: a.id, kind: b.kind}, \
        inputs: {a: {topic: events}, b: {topic: others, table: true, optional: true}}";
    let mut cluster = running(lookup, 0, 2);
    let table = Partition { topic: Topic::Source(1), index: 1 };
    cluster.world.borrow_mut().logs.get_mut(&table).unwrap().slow_until = cluster.now() + 20 * SECOND;
    ["old", "new"].into_iter().for_each(|kind| send(&cluster, (1, 1), 0, 7, kind));
    send(&cluster, (0, 0), 0, 7, "");
    cluster.run_for(25);
    cluster.world.borrow_mut().append(table, Record { key: Some(b"7".to_vec()), ..Record::default() }, None);
    cluster.run_for(3);
    send(&cluster, (0, 0), 0, 7, "");
    cluster.run_for(3);
    assert_eq!(emitted(&cluster), [json!({"id": 7, "kind": "new"}), json!({"id": 7, "kind": null})]);
}

#[test]
fn punctuation_ends_the_wait_at_once() {
    for settings in [SESSIONS, &SESSIONS.replace("gap: 1m", "size: 1m")] {
        let mut cluster = running(&settings.replace("time: ts", "time: ts, punctuation: kind = 'tick'"), 0, 1);
        cluster.run_for(5);
        [(1, ""), (2, ""), (3, ""), (70, "tick")]
            .into_iter()
            .for_each(|(seconds, kind)| send(&cluster, (0, 0), seconds, 1, kind));
        cluster.run_for(3);
        assert_eq!(emitted(&cluster).iter().map(|result| &result["events"]).collect::<Vec<_>>(), [3], "{settings}");
    }
}

#[test]
fn a_job_that_needs_order_takes_a_results_last_revision_and_rejects_a_later_one() {
    let mut cluster = running(
        "service: window, aggregates: {n: sum(n)}, input: {topic: events, time: ts}, window: {records: 2}",
        DAY,
        1,
    );
    let publish = |cluster: &Cluster, minute: i64, revision: &str, n: i64| {
        let (key, value) = (
            json!({ "job": "earlier", "window": minute }),
            json!({ "ts": TEN_O_CLOCK / SECOND + 60 * minute, "n": n }),
        );
        let headers = vec![(headers::REVISION.into(), Some(revision.into()))];
        let record = Record { key: Some(key.to_string().into()), value: Some(value.to_string().into()), headers };
        cluster.world.borrow_mut().append(Partition { topic: Topic::Source(0), index: 0 }, record, None);
    };
    [(0, "1 open", 1000), (0, "2", 100), (1, "1", 2), (0, "3", 1)]
        .into_iter()
        .for_each(|(minute, revision, n)| publish(&cluster, minute, revision, n));
    cluster.run_for(20);
    publish(&cluster, 1, "2", 500);
    cluster.run_for(20);
    assert_eq!(
        (emitted(&cluster).iter().map(|it| it["result"]["n"].clone()).collect(), rejects(&cluster)),
        (vec![json!(3)], vec!["late".to_owned()])
    );
}

#[test]
fn exit_at_end_leaves_a_record_from_the_future_waiting() {
    let mut cluster = Cluster::new(&job(UNPAID), 0, TEN_O_CLOCK + 5 * SECOND, 1, 1);
    [(0, 1), (3000, 2), (1, 3)].into_iter().for_each(|(seconds, id)| send(&cluster, (0, 0), seconds, id, "order"));
    cluster.finish().unwrap();
    assert!(emitted(&cluster).is_empty());
}

#[test]
fn each_shards_overflow_has_a_key_of_its_own() {
    let mut cluster = running(&format!("{SESSIONS}, memory: 128KiB"), DAY, 1);
    (0..3000).for_each(|id| send(&cluster, (0, 0), 0, id, ""));
    cluster.run_for(200);
    let results = cluster.results();
    assert_eq!(results.values().filter(|result| result["overflow"] == true).count(), 2);
    assert_eq!(results.values().map(|result| result["events"].as_u64().unwrap()).sum::<u64>(), 3000);
}
