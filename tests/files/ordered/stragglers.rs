//! What no file can show, as a file is sorted: a service is driven directly with records that come after their turn.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;
use serde_json::{Value as Json, json};
use weirstat_job::Job;
use weirstat_record::time::SECOND;
use weirstat_record::{NoEnvelope, json::Reader};
use weirstat_service::{AnySequence, Event, Memo, Output, Step, Time, Verdict, Work};

use super::join::timed_joins;
use super::{TIMED, numbers, seeded, sorted, stream};
use crate::support::{job, parse};

/// Keeps states only in their stored form, so that every step is also a restart.
struct Driver {
    job: Arc<Job>,
    states: BTreeMap<Vec<u8>, Vec<u8>>,
    output: Output,
}

fn sequence(job: &Job) -> &dyn AnySequence {
    let Work::Sequence(sequence) = &job.work else { panic!("it takes records in no order") };
    &**sequence
}

impl Driver {
    fn new(settings: &str) -> Self {
        Self { job: job(settings), states: BTreeMap::new(), output: Output::default() }
    }

    fn step(&mut self, key: Vec<u8>, item: &[u8], step: &Step<'_>) -> Verdict {
        let sequence = sequence(&self.job);
        let mut memo: Memo =
            self.states.get(&key).map_or(sequence.empty(None), |saved| sequence.restore(saved).unwrap());
        let verdict = sequence.step(&mut memo, item, step, &mut self.output).unwrap();
        self.states.insert(key, sequence.save(&memo));
        verdict
    }

    fn give(&mut self, input: usize, record: &Json) -> Verdict {
        let (text, time) = (record.to_string(), record["ts"].as_i64().unwrap_or(0) * SECOND);
        let (mut reader, mut key, mut item) = (Reader::new(&self.job.fields, &[]), Vec::new(), Vec::new());
        let record = reader.read(text.as_bytes(), &NoEnvelope).unwrap();
        let event = Event { record, input, time, sequence: 0, partition: 0, offset: 0, factor: 1.0 };
        if !sequence(&self.job).prepare(&event, &mut key, &mut item).unwrap() {
            return Verdict::Used;
        }
        self.step(key, &item, &Step { time, input, record: &text, room: 1 << 30 })
    }

    fn remove(&mut self, input: usize, text: &str) {
        let (mut reader, mut key) = (Reader::new(&self.job.fields, &[]), Vec::new());
        let event = |record| Event { record, input, time: 0, sequence: 0, partition: 0, offset: 0, factor: 1.0 };
        let event = reader.read(text.as_bytes(), &NoEnvelope).ok().map(event);
        let item = sequence(&self.job).prepare_removal(text, event.as_ref(), input, &mut key).unwrap();
        self.step(key, &item, &Step { time: 0, input, record: "", room: 1 << 30 });
    }

    /// Fires the deadlines before one time, and lets state expire before another.
    fn pass(&mut self, flowed: Time, expired: Time) {
        let sequence = sequence(&self.job);
        self.states.retain(|_, saved| {
            let mut memo = sequence.restore(saved).unwrap();
            while sequence.outlook(&memo).0.is_some_and(|deadline| deadline < flowed) {
                sequence.fire(&mut memo, &mut self.output);
            }
            while sequence.outlook(&memo).1.is_some_and(|expiry| expiry < expired) {
                if sequence.expire(&mut memo) {
                    return false;
                }
            }
            *saved = sequence.save(&memo);
            true
        });
    }

    fn rows(&self) -> Vec<String> {
        sorted(self.output.iter().map(|(_, json)| numbers(&parse(json))))
    }
}

/// Case 33.
#[test]
fn a_join_gives_the_rows_of_just_the_records_that_were_not_late() {
    const DELAY: i64 = 30;
    let mut late = 0;
    for (seed, join) in (0..).zip(timed_joins()) {
        let (mut rng, mut driver, mut used) = (seeded(seed), Driver::new(&join.settings()), Vec::new());
        let delayed = |record: super::Record| (record.ts + rng.random_range(-DELAY..DELAY).max(0), record);
        let mut arrivals: Vec<_> = stream(seed, 300, 3).into_iter().map(delayed).collect();
        arrivals.sort_by_key(|(arrival, _)| *arrival);
        for (arrival, record) in arrivals {
            driver.pass(arrival * SECOND, (arrival - DELAY) * SECOND);
            let input = record.kind as usize - 'a' as usize;
            match (input < join.optional.len()).then(|| driver.give(input, &json!(record))) {
                Some(Verdict::Late) => {
                    assert!(join.optional[input] && arrival > record.ts);
                    late += 1;
                }
                _ => used.push(record),
            }
        }
        driver.pass(Time::MAX, Time::MAX);
        assert_eq!(driver.rows(), join.expected(&used), "{}", join.settings());
        assert!(driver.states.is_empty());
    }
    assert!(late > 100, "{late}");
}

#[test]
fn a_tombstone_deletes_from_a_table_however_its_key_is_spelt() {
    for (key, tombstones) in [
        ("id", &["7", r#""7""#, r#"{"id":7.0}"#, r#"{"other":7}"#][..]),
        ("[id, shop]", &[r#"[7, "x"]"#, r#"{"shop":"x","id":7}"#]),
    ] {
        for tombstone in tombstones {
            let inputs = "a: {topic: a}, t: {topic: t, table: true, optional: true}";
            let mut driver = Driver::new(&format!("service: join, key: {key}, inputs: {{{inputs}}}"));
            let record = |n| json!({"n": n, "id": 7, "shop": "x"});
            driver.give(1, &record(1));
            driver.give(0, &record(2));
            driver.remove(1, tombstone);
            driver.give(0, &record(3));
            driver.pass(0, 0);
            assert_eq!(driver.rows(), sorted([json!({"a": 2, "t": 1}), json!({"a": 3, "t": null})]), "{tombstone}");
            assert!(driver.states.is_empty());
        }
    }
}

/// Case 34.
#[test]
fn an_absence_fires_for_a_key_that_is_never_seen_again_and_frees_its_state() {
    let mut driver = Driver::new(&format!(
        "service: pattern, input: {{topic: t, {TIMED}}}, key: id, pattern: order not payment, within: 60s, \
         define: {{order: kind = 'order', payment: kind = 'payment'}}"
    ));
    for (n, id, kind) in [(1, "unpaid", "order"), (2, "paid", "order"), (3, "paid", "payment"), (4, "stray", "payment")]
    {
        driver.give(0, &json!({"n": n, "ts": n, "id": id, "kind": kind}));
    }
    driver.pass(61 * SECOND, 61 * SECOND);
    assert!(driver.rows().is_empty() && driver.states.len() == 1);
    driver.pass(61 * SECOND + 1, 62 * SECOND);
    assert!(driver.rows() == sorted([json!({"order": 1})]) && driver.states.is_empty());
}

#[test]
fn attempts_and_their_log_are_bounded_and_what_is_dropped_is_counted() {
    let settings =
        "service: pattern, input: {topic: t}, pattern: a b, define: {a: v < 0, b: v + a.v = 0}, max_attempts: 3";
    let mut driver = Driver::new(settings);
    for (n, v) in (1..).zip([-1, -2, -3, -4, -5, 1, 4]) {
        driver.give(0, &json!({"n": n, "v": v}));
    }
    assert_eq!((driver.rows(), driver.output.dropped), (sorted([json!({"a": 4, "b": 7})]), 2));
    assert!((0..400).all(|_| driver.give(0, &json!({"v": 99})) == Verdict::Used));
    assert!(driver.output.dropped == 4 && driver.states.values().all(|saved| saved.len() < 50));
}

#[test]
fn dedup_blocks_a_late_copy() {
    let mut driver =
        Driver::new(&format!("service: filter, input: {{topic: t, {TIMED}}}, field: id, dedup: {{within: 10s}}"));
    let verdicts = [(100, "x"), (95, "x"), (50, "y"), (50, "y"), (111, "x")]
        .map(|(ts, id)| driver.give(0, &json!({"ts": ts, "id": id})));
    assert_eq!(verdicts, [Verdict::Used, Verdict::Blocked, Verdict::Used, Verdict::Blocked, Verdict::Used]);
}

/// Case 21, on one bucket's share of the keys.
#[test]
fn dedup_with_twenty_times_too_many_keys_forgets_sooner_says_so_and_recovers() {
    const ROOM: usize = 64 * 50_000;
    let job = job("service: filter, input: {topic: t}, field: id, dedup: {within: 1h}, error: 0.01");
    let (sequence, mut output) = (sequence(&job), Output::default());
    let mut memo = sequence.empty(None);
    let mut passes = |id: u64, time: Time| {
        let item = [&[1][..], &seeded(id).random::<[u8; 16]>()].concat();
        output.dropped = 0;
        let verdict =
            sequence.step(&mut memo, &item, &Step { time, input: 0, record: "", room: ROOM / 64 }, &mut output);
        assert!(sequence.outlook(&memo).2 < ROOM / 64 + 200);
        (verdict == Some(Verdict::Used), output.dropped)
    };
    // The filters hold about 23,000 keys.
    let flood: Vec<_> = (0..460_000).map(|id| passes(id, id as Time)).collect();
    let blocked = flood.iter().filter(|(passed, _)| !passed).count();
    assert!((1..4600).contains(&blocked), "{blocked}");
    assert!(flood.iter().map(|(_, dropped)| dropped).sum::<u64>() > 430_000);
    assert!((445_000..460_000).all(|id| !passes(id, SECOND).0 || !flood[id as usize].0));
    // Later, a few keys are again blocked for just an hour.
    for (seconds, passed) in [(4000, true), (7600, false), (7601, true)] {
        assert!((0..500).all(|id| passes(id, seconds * SECOND) == (passed, 0)), "{seconds}");
    }
}
