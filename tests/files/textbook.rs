//! Small inputs with known answers.

use serde_json::json;

use crate::support::{Folder, lines, run_on};
use crate::{BY_MINUTE, on_values};

#[test]
fn tumbling_counts() {
    let records = lines([5, 20, 50, 65, 70, 130].map(|seconds| json!({ "ts": 1_767_261_600 + seconds })));
    let outputs = run_on(BY_MINUTE, "in.jsonl", records).outputs();
    assert_eq!(outputs.iter().map(|output| &output["result"]["n"]).collect::<Vec<_>>(), [3, 2, 1]);
    let window = json!({ "start": "2026-01-01T10:00:00Z", "end": "2026-01-01T10:01:00Z" });
    let first = json!({ "job": "j", "window": window, "group": {}, "revision": 1, "closed": true, "events": 3, "result": { "n": 3 } });
    assert_eq!(outputs[0].to_string(), first.to_string());
}

#[test]
fn distinct() {
    let ran = on_values("service: distinct, field: v", [3, 0, 5, 3, 0, 1, 7, 5, 1, 0, 3, 7]);
    assert_eq!(ran.each("/result"), json!([{ "estimate": 5, "lower": 5, "upper": 5, "confidence": 1.0 }]));
}

#[test]
fn self_join_size() {
    let keys = || [3, 6, 2, 5, 7].into_iter().enumerate().flat_map(|(key, count)| vec![key; count]);
    assert_eq!(on_values("service: moments, field: v", keys()).each("/result/f2/estimate"), json!([123]));
    assert_eq!(on_values("service: moments, field: v", keys().chain([0])).each("/result/f2/estimate"), json!([130]));
}

#[test]
fn join_size() {
    let folder = Folder::new();
    folder.write(
        "jobs.yaml",
        "jobs: {j: {service: moments, inputs: {a: {topic: a, field: x}, b: {topic: b, field: y}}}}",
    );
    folder
        .write("a.csv", "x\n3\n0\n1\n3\n0\n3\n")
        .write("b.jsonl", lines([2, 0, 1, 3, 1, 2].map(|y| json!({ "y": y }))));
    assert_eq!(folder.run("run jobs.yaml --input a=a.csv b=b.jsonl").each("/result/join_size/upper"), json!([7]));
}

#[test]
fn aggregates_skip_nulls_as_sql_does() {
    let all = "service: window, aggregates: {n: count(*), c: count(v), s: sum(v), lo: min(v), hi: max(v), a: avg(v), d: stddev(v), f: first(v), l: last(v)}";
    let expected = json!([{ "n": 5, "c": 3, "s": 12, "lo": 2, "hi": 6, "a": 4, "d": 2, "f": 4, "l": 2 }]);
    assert_eq!(on_values(all, ["null", "4", "\"6\"", "2", "null"]).each("/result"), expected);
    let nothing =
        json!([{ "n": 1, "c": 0, "s": null, "lo": null, "hi": null, "a": null, "d": null, "f": null, "l": null }]);
    assert_eq!(on_values(all, ["null"]).each("/result"), nothing);
}

#[test]
fn a_narrow_spread_far_from_zero_survives() {
    let ran =
        on_values("service: window, aggregates: {d: stddev(v)}", (1..=3).map(|n| 1_700_000_000_000_000_000u64 + n));
    assert_eq!(ran.each("/result/d"), json!([1]));
}

#[test]
fn heavy_hitters_come_heaviest_first_with_ties_by_key() {
    let keys = "b a c c b a d c".split(' ').map(|key| json!(key));
    let item = |key, count| json!({ "key": key, "estimate": count, "lower": count, "upper": count });
    let expected = json!([{ "total": 8, "items": [item("c", 3), item("a", 2), item("b", 2)] }]);
    assert_eq!(on_values("service: heavy-hitters, field: v, support: 0.25", keys).each("/result"), expected);
}

#[test]
fn weights_do_not_wrap_at_32_or_64_bits() {
    let weights = [4294967295u64, 1];
    assert_eq!(
        on_values("service: heavy-hitters, field: '1', weight: v, top: 1", weights).each("/result/total"),
        json!([4294967296u64])
    );
    assert!(
        on_values("service: moments, field: '1', weight: v", weights)
            .stdout
            .contains(r#""estimate":18446744073709551616,"#)
    );
}
