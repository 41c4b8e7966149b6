//! The services that take records in time order, against plain versions of them on seeded random streams.

mod dedup;
mod examples;
mod join;
mod join_cases;
mod outliers;
mod pattern;
mod pattern_cases;
mod stragglers;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::support::{Folder, Ran, finish, lines, try_job};

/// The settings of an input whose times are seconds.
const TIMED: &str = "time: ts, time_unit: s";

#[derive(Clone, Debug, Serialize)]
struct Record {
    /// Its place in time order, ties in the order of the file.
    n: u64,
    ts: i64,
    key: Option<u8>,
    kind: char,
    v: i64,
}

fn seeded(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// Records in time order, up to two seconds apart, of the kinds `a` to `d`. One key in twenty is null.
fn stream(seed: u64, count: u64, keys: u8) -> Vec<Record> {
    let (mut rng, mut ts) = (seeded(seed), 0);
    let record = |n| {
        ts += rng.random_range(0..3);
        let key = (!rng.random_ratio(1, 20)).then(|| rng.random_range(0..keys));
        Record { n, ts, key, kind: rng.random_range('a'..='d'), v: rng.random_range(0..10) }
    };
    (0..count).map(record).collect()
}

/// The records as a file in which their times are in no order.
fn shuffled<'a>(records: impl IntoIterator<Item = &'a Record>) -> String {
    let records: Vec<_> = records.into_iter().collect();
    let mut instants: Vec<_> = records.chunk_by(|one, other| one.ts == other.ts).collect();
    instants.shuffle(&mut seeded(0));
    lines(instants.concat().iter().map(|record| serde_json::json!(record)))
}

/// Runs the job `j` on files, each by its name. That less its extension is its topic.
fn run(settings: &str, files: &[(&str, &str)]) -> Ran {
    let (folder, mut arguments) = (Folder::new(), "run jobs.yaml".to_owned());
    folder.write("jobs.yaml", format!("jobs: {{j: {{{settings}}}}}"));
    for (name, content) in files {
        folder.write(name, content);
        arguments += &format!(" --input {}={name}", name.split('.').next().unwrap());
    }
    folder.run(&arguments)
}

/// An output with each record cut down to its `n`.
fn numbers(output: &Json) -> Json {
    match output {
        Json::Object(record) if record.contains_key("n") => record["n"].clone(),
        Json::Object(members) => members.iter().map(|(name, member)| (name.clone(), numbers(member))).collect(),
        Json::Array(records) => records.iter().map(numbers).collect(),
        other => other.clone(),
    }
}

fn sorted(rows: impl IntoIterator<Item = Json>) -> Vec<String> {
    let mut rows: Vec<_> = rows.into_iter().map(|row| row.to_string()).collect();
    rows.sort();
    rows
}

fn rows(ran: &Ran) -> Vec<String> {
    sorted(ran.outputs().iter().map(numbers))
}

#[track_caller]
fn assert_refused(settings: &str, phrase: &str) {
    let error = try_job(settings).err().unwrap_or_else(|| panic!("{settings} was accepted"));
    assert!(error.contains(phrase), "`{phrase}` is not in: {error}");
}

#[test]
fn a_large_file_gives_what_sorting_does_however_its_earliest_time_is_hidden() {
    let folder = Folder::new();
    for memory in ["256MiB", "20MiB"] {
        let settings = "service: window, input: {topic: t, time: ts}, window: {records: 1000}";
        let job = format!("jobs: {{j: {{{settings}, aggregates: {{sum: sum(n)}}, memory: {memory}}}}}");
        folder.write(&format!("{memory}.yaml"), job);
    }
    let record = |n: i64| json!({ "ts": 1_767_261_600_000 + 50 * n, "n": n, "pad": "x".repeat(200) });
    for last in [
        r#"{"ts":1767269600000,"n":7,"ts" : 1767261600001}"#,
        r#"{"t\u0073":1767261600001,"n":7}"#,
        r#"{"ts":"2026-01-01T10:00:00.001\u005A","n":7}"#,
        r#"{"ts":1767269600000,"n":7,"inner":{"ts":1767261600001}}"#,
    ] {
        folder.write("in.jsonl", lines((0..24_999).map(record)) + "\n" + last);
        let run = |memory: &str| folder.run(&format!("run {memory}.yaml --input in.jsonl")).outputs();
        let sorted = run("256MiB");
        assert!(sorted.len() == 25 && run("20MiB") == sorted, "{last}");
    }
}

#[test]
fn a_large_file_that_is_nearly_in_order_needs_no_disk_and_gives_what_sorting_does() {
    let jobs = |memory: &str| {
        let inputs = "{a: {topic: a, time: ts}, b: {topic: b, time: ts, optional: true}}";
        format!("jobs: {{j: {{service: join, key: k, within: 2s, inputs: {inputs}, memory: {memory}}}}}")
    };
    let record =
        |n: i64, k: i64| json!({ "ts": 1_767_261_600_000 + 50 * n + n * 7919 % 900, "k": k, "pad": "x".repeat(200) });
    let file = |range: std::ops::Range<i64>, step: i64| lines(range.map(|n| record(n, n * step % 53)));
    let folder = Folder::new();
    folder.write("large.yaml", jobs("256MiB")).write("small.yaml", jobs("20MiB"));
    folder.write("a1", file(0..12_000, 1)).write("a2", file(12_000..24_000, 1)).write("b", file(0..20_000, 7));
    let run = |jobs: &str, temporary: &str| {
        let mut command = folder.command(&format!("run {jobs}.yaml --input a=a1 --input a=a2 --input b=b"));
        command.env("TMPDIR", folder.path(temporary));
        finish(command, b"")
    };
    let sorted = run("large", "missing").outputs();
    assert!(sorted.len() > 24_000 && run("small", "missing").outputs() == sorted);

    // One file may feed both topics.
    let both = |jobs: &str| folder.run(&format!("run {jobs}.yaml --input b")).outputs();
    assert!(both("small") == both("large"));

    // One record at the very end is due first, so all before it must wait.
    folder.write("b", file(0..20_000, 7) + "\n" + &file(0..1, 1));
    run("small", "missing").assert_says(1, &["TMPDIR"]);
    assert!(run("small", ".").outputs() == run("large", "missing").outputs());
}

#[test]
fn a_large_file_is_sorted_by_a_time_whose_name_has_a_dot() {
    let jobs = |memory: &str| {
        let inputs = "{a: {topic: a, time: event.ts}, b: {topic: a, time: event.ts}}";
        format!("jobs: {{j: {{service: join, key: k, within: 2s, inputs: {inputs}, memory: {memory}}}}}")
    };
    let (time, pad) = (|n: i64| 1_767_261_600_000 + 50 * n, "x".repeat(200));
    let nested = (0..24_000).map(|n| json!({ "event": { "ts": time(n) }, "k": n % 53, "pad": pad }));
    let folder = Folder::new();
    folder.write("large.yaml", jobs("256MiB")).write("small.yaml", jobs("20MiB"));
    folder.write("a", lines(nested.chain([json!({ "event.ts": time(0), "k": 0 })])));
    let outputs = |jobs: &str| folder.run(&format!("run {jobs}.yaml --input a")).outputs();
    let sorted = outputs("large");
    assert!(sorted.len() > 24_001 && outputs("small") == sorted);
}
