//! Inputs, outputs, pipes and chains.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::BY_MINUTE;
use crate::support::{Folder, finish, lines, parse};

const CHAIN: &str = "
jobs:
  totals:
    service: window
    input: { topic: large }
    window: { size: 1m }
    aggregates: { total: sum(double) }
    alerts: { big: { when: result.total > 15 } }
  pick:
    service: filter
    input: { topic: orders, time: ts }
    where: amount > 2
    select: { double: amount * 2, who: upper(name) }
    output: large
";

fn orders() -> Folder {
    let folder = Folder::new();
    let order =
        |(seconds, amount): (i64, i64)| json!({ "ts": 1_767_261_600 + seconds, "amount": amount, "name": "ann" });
    folder.write("jobs.yaml", CHAIN).write("a.jsonl", lines([(1, 1), (2, 3), (61, 4)].map(order)));
    folder.write("b.csv", "name,amount,ts\nbob,5,2026-01-01 10:00:30\n");
    folder
}

#[test]
fn one_job_feeds_another_with_its_event_time_across_several_files() {
    let folder = orders();
    let ran = folder.run("run jobs.yaml --input a.jsonl b.csv --output large=large.jsonl");
    assert_eq!((ran.each("/result/total"), ran.each("/alerts")), (json!([16, 8]), json!([["big"], []])));
    assert_eq!(
        folder.read("large.jsonl"),
        lines([(6, "ANN"), (8, "ANN"), (10, "BOB")].map(|(double, who)| json!({ "double": double, "who": who })))
    );
}

#[test]
fn stdin_gives_what_the_file_does() {
    let folder = orders();
    let piped = finish(folder.command("run jobs.yaml --input -"), folder.read("a.jsonl").as_bytes());
    assert_eq!(piped.outputs(), folder.run("run jobs.yaml --input a.jsonl").outputs());
}

#[test]
fn bad_usage_is_exit_2_and_says_what_to_do() {
    let folder = orders();
    for (arguments, message) in [
        ("run jobs.yaml --input missing.jsonl", "cannot read missing.jsonl"),
        ("run jobs.yaml --input order=a.jsonl", "did you mean `orders`?"),
        ("run jobs.yaml --input a.jsonl --job total", "did you mean `totals`?"),
        ("run jobs.yaml --input a.jsonl --job totals", "set `time` in its input"),
        ("run jobs.yaml --input large=a.jsonl", "add --input orders=PATH"),
        ("run jobs.yaml --input a.jsonl --output larg=x", "did you mean `large`?"),
        ("run jobs.yaml --input a.jsonl --output large=a.jsonl", "would overwrite an input"),
        ("run nothing.yaml", "cannot read nothing.yaml"),
        ("reset jobs.yaml", "--job"),
        ("run jobs.yaml --serve --exit-at-end", "cannot be used with"),
        ("ask totals --url file:///jobs.yaml", "write it as http://HOST:PORT"),
    ] {
        folder.run(arguments).assert_says(2, &[message]);
    }
}

#[test]
fn a_pipe_publishes_while_it_is_open_and_revises() {
    let folder = Folder::new();
    folder.write("jobs.yaml", format!("jobs: {{j: {{{BY_MINUTE}}}}}"));
    let mut child =
        folder.command("run jobs.yaml --input -").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut pipe, mut results) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for revision in [1, 2] {
        writeln!(pipe, r#"{{"ts":1767261605}}"#).unwrap();
        let result = parse(results.next().unwrap().unwrap().as_bytes());
        assert!(result["revision"] == revision && result["events"] == revision && result["closed"] == true, "{result}");
    }
    drop(pipe);
    assert!(results.next().is_none() && child.wait().unwrap().success());
}

#[test]
fn the_demo_shows_its_jobs_and_its_page_without_kafka() {
    let folder = Folder::new();
    let mut command = folder.command("demo --seconds 7");
    command.env("WEIRSTAT_HTTP__LISTEN", "127.0.0.1:0");
    let ran = finish(command, b"");
    ran.assert_says(0, &["/metrics"]);
    for phrase in [
        "without Kafka",
        "ask questions, at http://127.0.0.1:",
        "spam-filter",
        " blocked",
        "mail-sample",
        "visitors",
        "/article/1",
        "web-traffic",
        "source-skew",
    ] {
        assert!(ran.stdout.contains(phrase), "{phrase}: {}", ran.stdout);
    }
}
