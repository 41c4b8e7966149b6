//! Debezium's updates and deletes, and punctuation.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::{lines, run_on, try_job};

const TOTALS: &str = "service: window, aggregates: {n: count(*), sum: sum(v)}";
const CHANGES: &str = "input: {topic: t, changes: debezium}";

#[test]
fn changes_give_the_answers_of_the_table_that_they_leave() {
    for (seed, service) in (0..).zip([
        TOTALS,
        TOTALS,
        "service: moments, field: v",
        "service: quantiles, field: v, quantiles: [0.1, 0.5]",
        "service: histogram, field: v, buckets: 4",
    ]) {
        let (mut rng, mut table) = (StdRng::seed_from_u64(seed), BTreeMap::<u32, Json>::new());
        let change = |_| {
            let id = rng.random_range(0..200);
            let row = json!({ "id": id, "g": rng.random_range(0..3), "v": rng.random_range(0..50) });
            let before = table.insert(id, row.clone());
            let change = match before {
                None => json!({ "op": if id % 2 == 0 { "c" } else { "r" }, "before": null, "after": row }),
                Some(before) if rng.random() => json!({ "op": "u", "before": before, "after": row }),
                Some(before) => json!({ "op": table.remove(&id).map(|_| "d"), "before": before, "after": null }),
            };
            if seed % 2 == 0 { change } else { json!({ "schema": {}, "payload": change }) }
        };
        let changes = lines((0..3000).map(change));
        let job = format!("{service}, group_by: g, where: v > 5");
        let left = run_on(&format!("{job}, input: {{topic: t}}"), "in.jsonl", lines(table.values()));
        assert_eq!(
            run_on(&format!("{job}, {CHANGES}"), "in.jsonl", changes).each("/result"),
            left.each("/result"),
            "{service}"
        );
    }
}

#[test]
fn what_cannot_be_taken_back_is_rejected_with_its_cause() {
    let changes = [
        json!({ "op": "c", "after": { "v": 5 } }),
        json!({ "op": "c", "after": { "v": "five" } }),
        json!({ "op": "u", "before": { "v": "five" }, "after": { "v": 7 } }),
        json!({ "op": "u", "before": null, "after": { "v": 6 } }),
        json!({ "op": "d", "before": { "id": 1, "v": null, "w": null } }),
        json!({ "op": "t" }),
        json!({ "v": 1 }),
    ];
    let ran = run_on(&format!("{TOTALS}, {CHANGES}"), "in.jsonl", lines(changes));
    assert_eq!(ran.each("/result"), json!([{ "n": 2, "sum": 12 }]));
    ran.assert_says(0, &["in.jsonl:2", "REPLICA IDENTITY FULL", "a truncate", "not a Debezium change event", "5 of 7"]);
    for service in
        ["service: distinct, field: v", "service: window, aggregates: {m: max(v)}", "service: filter, where: v"]
    {
        assert!(try_job(&format!("{service}, {CHANGES}")).is_err(), "{service}");
    }
}

#[test]
fn punctuation_is_not_data() {
    let records = [json!({ "ts": 1_767_261_600, "v": 1 }), json!({ "ts": 1_767_261_601, "tick": true })];
    let ran = run_on(
        &format!("{TOTALS}, window: {{size: 1m}}, input: {{topic: t, time: ts, punctuation: tick}}"),
        "in.jsonl",
        lines(records),
    );
    assert_eq!(ran.each("/result/n"), json!([1]));
}

#[test]
fn the_envelope_hides_neither_the_time_nor_a_tombstone() {
    let event = json!({ "op": "c", "after": { "v": 5 }, "source": { "ts_ms": 1_767_261_600_000_i64 } });
    let records =
        lines([event.clone(), json!({ "payload": event }), json!({ "schema": null, "payload": null }), Json::Null]);
    let input = "input: {topic: t, changes: debezium, time: source.ts_ms}";
    let ran = run_on(&format!("{TOTALS}, window: {{size: 1m}}, {input}"), "in.jsonl", &records);
    ran.assert_says(0, &[]);
    assert_eq!((ran.each("/result"), &*ran.stderr), (json!([{ "n": 2, "sum": 10 }]), ""));
    let of_the_event = format!("service: window, aggregates: {{sum: sum(after.v)}}, {input}");
    run_on(&of_the_event, "in.jsonl", records).assert_says(2, &["has a field `after.v`"]);
}
