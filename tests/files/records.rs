//! Keys, numbers, and records that are broken or odd.

use serde_json::json;

use crate::support::{Folder, lines, parse, run_on};
use crate::{COUNT, on_values};

const SUM: &str = "service: window, aggregates: {s: sum(v)}";
const TOP: &str = "service: heavy-hitters, field: v, top: 9";

fn keys(values: &[&str]) -> Vec<(String, u64)> {
    let items = on_values(TOP, values).each("/result/items")[0].as_array().unwrap().clone();
    items.iter().map(|item| (item["key"].as_str().unwrap().to_owned(), item["estimate"].as_u64().unwrap())).collect()
}

#[test]
fn broken_records_are_rejected_with_their_bytes_and_lines() {
    let folder = Folder::new();
    folder.write("jobs.yaml", format!("jobs: {{j: {{{SUM}, input: {{topic: t}}}}}}"));
    folder.write("in.jsonl", b"{\"v\":1}\n{\"v\":2x}\n{\"v\":\n\n{\"v\":3}\n[1]\n{\"v\":\"\xFF\"}");
    let ran = folder.run("run jobs.yaml --input in.jsonl --output weirstat.j.rejects=rejects.jsonl");
    assert_eq!(ran.each("/result/s"), json!([4]));
    let rejects: Vec<_> = folder.read("rejects.jsonl").lines().map(|line| parse(line.as_bytes())).collect();
    let places: Vec<_> =
        rejects.iter().map(|reject| json!([reject["line"], reject["record"], reject["record_base64"]])).collect();
    assert_eq!(
        json!(places),
        json!([[2, "{\"v\":2x}", null], [3, "{\"v\":", null], [6, "[1]", null], [7, null, "eyJ2Ijoi/yJ9"]])
    );
}

#[test]
fn keys_are_text_and_never_pass_through_a_float() {
    let ids = ["18446744073709551617", "9007199254740992", "9007199254740993"];
    assert_eq!(keys(&ids), ids.map(|id| (id.to_owned(), 1)));
    assert_eq!(keys(&["1", "1.0", "\"1\"", "10e-1", "\"01\""]), [("1".to_owned(), 4), ("01".to_owned(), 1)]);
    assert_eq!(keys(&["\"Köln\"", r#""K\u00f6ln","unused":"\ud800""#]), [("Köln".to_owned(), 2)]);
}

#[test]
fn a_compound_key_keeps_its_parts_apart_and_skips_a_null_one() {
    let records = lines([json!({ "a": "x,y", "b": "z" }), json!({ "a": "x", "b": "y,z" }), json!({ "a": "x" })]);
    let ran = run_on("service: heavy-hitters, field: [a, b], top: 9, input: {topic: t}", "in.jsonl", records);
    assert_eq!((ran.each("/result/total"), ran.each("/result/items/0/key")), (json!([2]), json!([["x", "y,z"]])));
}

#[test]
fn only_finite_numbers_are_summed() {
    let ran = on_values(SUM, ["NaN", "\"Infinity\"", "1e999", "\"abc\"", "true", "\"2.5\"", "1"]);
    assert_eq!((ran.each("/result/s"), ran.each("/events")), (json!([3.5]), json!([2])));
    ran.assert_says(0, &["5 of 7", "v: \"abc\" is not a finite number"]);
    assert!(on_values(SUM, ["9223372036854775807"; 3]).stdout.contains(":27670116110564327421}"));
}

#[test]
fn huge_values_break_nothing() {
    let job = "service: window, aggregates: {s: sum(v), a: avg(v), d: stddev(v)}";
    assert_eq!(on_values(job, ["1e308"; 2]).each("/result"), json!([{ "s": null, "a": 1e308, "d": 0 }]));
    assert_eq!(on_values(job, ["1e308", "1e308", "-1e308"]).each("/result/s"), json!([1e308]));
}

#[test]
fn a_bad_value_keeps_the_whole_record_out() {
    let records = lines([
        json!({ "g": 1, "a": 1, "b": 1 }),
        json!({ "g": 1, "a": 5, "b": "x" }),
        json!({ "g": 2, "a": 5, "b": "x" }),
    ]);
    let ran = run_on(
        "service: window, aggregates: {a: sum(a), b: sum(b)}, group_by: g, input: {topic: t}",
        "in.jsonl",
        records,
    );
    assert_eq!(ran.each("/result"), json!([{ "a": 1, "b": 1 }]));
}

#[test]
fn depth_matters_only_in_a_field_that_is_used() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    let ran = on_values(
        "service: distinct, field: v",
        [nested(128), nested(129), format!("1,\"unused\":{}", nested(100_000))],
    );
    assert_eq!(ran.each("/events"), json!([2]));
    ran.assert_says(0, &["in.jsonl:2: rejected by j: too_large", "128 deep"]);
}

#[test]
fn a_field_that_never_appears_is_a_typo_unless_it_may_be_missing() {
    let records = lines([json!({ "user": { "name": "a" }, "first name": 1 })]);
    let ran = run_on("service: distinct, field: user.nmae, input: {topic: t}", "in.jsonl", &records);
    ran.assert_says(2, &["`user.nmae`", "did you mean `user.name`?", "\"first name\""]);
    assert_eq!(ran.stdout, "");
    let optional = format!("{COUNT}, where: 'x IS NULL AND coalesce(y, 1) = 1', input: {{topic: t}}");
    assert_eq!(run_on(&optional, "in.jsonl", &records).each("/events"), json!([1]));
    assert_eq!(run_on("service: distinct, field: x, input: {topic: t}", "in.jsonl", "").each("/events"), json!([]));
}

#[test]
fn a_run_fails_only_if_every_record_is_rejected() {
    on_values(SUM, ["x", "y"]).assert_says(1, &["every record was rejected"]);
}

#[test]
fn a_reject_cannot_write_to_the_terminal() {
    assert!(!on_values(SUM, ["1", "\u{1b}[2J\r"]).stderr.contains(['\u{1b}', '\r']));
}
