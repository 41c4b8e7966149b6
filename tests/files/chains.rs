//! Jobs that feed each other.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::support::{Folder, Ran, lines, parse};

const TEN: i64 = 1_767_261_600;
const COUNTS: &str = "counts: {service: window, aggregates: {n: count(*)}, group_by: g, input: {topic: t, time: ts}, window: {size: 1m}}";
const BUSIEST: &str = "busiest: {service: window, aggregates: {most: max(result.n), all: sum(result.n)}, input: {topic: weirstat.counts}, window: {size: 1h}}";

fn run(jobs: &str, file: String) -> Ran {
    Folder::new()
        .write("jobs.yaml", format!("jobs: {{{jobs}}}"))
        .write("in.jsonl", file)
        .run("run jobs.yaml --input in.jsonl")
}

fn results_of(job: &str, outputs: &[Json]) -> Vec<Json> {
    outputs.iter().filter(|output| output["job"] == job).map(|output| output["result"].clone()).collect()
}

fn events(records: &[(&str, i64)]) -> String {
    lines(records.iter().map(|(g, at)| json!({ "g": g, "ts": TEN + at })))
}

#[test]
fn results_feed_a_window_and_a_count_window_by_their_own_time() {
    let pairs = "pairs: {service: window, aggregates: {n: sum(result.n)}, input: {topic: weirstat.counts}, window: {records: 2}}";
    let outputs =
        run(&format!("{BUSIEST}, {pairs}, {COUNTS}"), events(&[("a", 3700), ("a", 0), ("b", 1), ("a", 2), ("a", 61)]))
            .outputs();
    assert_eq!(results_of("busiest", &outputs), [json!({"most": 2, "all": 4}), json!({"most": 1, "all": 1})]);
    assert_eq!(results_of("pairs", &outputs), [json!({"n": 3}), json!({"n": 2})]);
}

#[test]
fn a_rejected_result_is_known_by_its_topic() {
    let ran =
        run(&format!("{COUNTS}, {}", BUSIEST.replace("max(result.n)", "max(group.g)")), events(&[("a", 0), ("7", 0)]));
    ran.assert_says(0, &["weirstat.counts:2: rejected by busiest: bad_value"]);
}

#[test]
fn a_misspelt_field_of_a_result_is_named() {
    run(&format!("{COUNTS}, {}", BUSIEST.replace("max(result.n)", "max(result.m)")), events(&[("a", 0)]))
        .assert_says(2, &["`result.m`", "result.n"]);
}

#[test]
fn on_a_pipe_a_revision_replaces_what_the_last_one_added() {
    let folder = Folder::new();
    folder.write("jobs.yaml", format!("jobs: {{{COUNTS}, {BUSIEST}}}"));
    let mut command = folder.command("run jobs.yaml --input -");
    let mut child =
        command.stdin(Stdio::piped()).stdout(std::fs::File::create(folder.path("out")).unwrap()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(events(&[("a", 0), ("b", 1), ("a", 120), ("a", 120), ("a", 120)]).as_bytes()).unwrap();
    while !folder.read("out").contains("counts") {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    pipe.write_all(events(&[("a", 5); 4]).as_bytes()).unwrap();
    drop(pipe);
    assert!(child.wait().unwrap().success());
    let outputs: Vec<_> = folder.read("out").lines().map(|line| parse(line.as_bytes())).collect();
    assert!(outputs.iter().any(|output| output["job"] == "counts" && output["revision"] == 2));
    assert_eq!(results_of("busiest", &outputs).last(), Some(&json!({"most": 5, "all": 9})));
}

#[test]
fn a_cycle_needs_max_passes_and_ends_at_it() {
    let halve = "halve: {service: filter, where: n > 1, select: {n: n / 2}, input: {topic: numbers}, output: numbers";
    let file = || lines([8, 1024].map(|n| json!({ "n": n })));
    run(&format!("{halve}}}"), file()).assert_says(2, &["set `max_passes`"]);
    let ran = run(&format!("{halve}, max_passes: 4}}"), file());
    assert_eq!(ran.each("/n"), json!([4, 512, 2, 256, 1, 128, 64]));
    ran.assert_says(0, &["too_many_passes", r#"{"n":64}"#]);
    run(&COUNTS.replace("topic: t", "topic: weirstat.counts"), file()).assert_says(2, &["a cycle can hold only"]);
}

#[test]
fn a_job_that_reads_from_a_cycle_waits_for_all_of_it() {
    let look_up = |input: &str, rest: &str| {
        format!("{{service: join, key: k, inputs: {{s: {{{input}}}, t: {{topic: table, table: true}}}}, {rest}}}")
    };
    let there = look_up("topic: loop, where: n < 4", "select: {k: s.k, n: s.n + 1}, max_passes: 9, output: middle");
    let back = look_up("topic: middle", "select: {k: s.k, n: s.n}, output: loop");
    let count = "{service: window, aggregates: {n: count(*)}, input: {topic: middle}}";
    let folder = Folder::new();
    folder
        .write("jobs.yaml", format!("jobs: {{there: {there}, count: {count}, back: {back}}}"))
        .write("in", r#"{"k":1,"n":0}"#);
    assert_eq!(results_of("count", &folder.run("run jobs.yaml --input loop=in table=in").outputs()), [json!({"n": 4})]);
}

#[test]
fn a_session_that_ends_in_the_future_is_not_rejected_by_its_reader() {
    let now = weirstat_record::time::now() / 1_000_000_000;
    let ran = run(&format!("{}, {BUSIEST}", COUNTS.replace("size: 1m", "gap: 2h")), events(&[("a", now - TEN)]));
    assert_eq!(results_of("busiest", &ran.outputs()), [json!({"most": 1, "all": 1})]);
}

#[test]
fn a_sample_of_a_sample_draws_anew() {
    let jobs = "a: {service: sample, fraction: 0.5, input: {topic: t}}, \
                b: {service: sample, fraction: 0.5, input: {topic: weirstat.a}}, \
                c: {service: sample, fraction: 0.5, input: {topic: weirstat.b}}, \
                n: {service: window, aggregates: {n: count(*)}, input: {topic: weirstat.c}}";
    let outputs = run(jobs, lines((0..8000).map(|n| json!({ "n": n })))).outputs();
    let eighth = results_of("n", &outputs)[0]["n"].as_i64().unwrap();
    assert!((900..1100).contains(&eighth), "{eighth}");
}
