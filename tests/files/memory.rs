//! Resident memory stays under the bound that `check` prints, and nothing is lost when it is reached.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

use serde::Deserialize;
use weirstat_job::Budget;

use crate::COUNT;
use crate::support::{Folder, job, watch_memory};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Flags {
    events: u64,
    partial: bool,
    overflow: bool,
}

/// Gives the results, and what was written to stderr.
fn run_within_bound(settings: &str, records: impl Iterator<Item = String>) -> (Vec<Flags>, String) {
    let (folder, settings) = (Folder::new(), format!("{settings}, threads: 2"));
    folder.write("jobs.yaml", format!("jobs: {{j: {{{settings}}}}}"));
    let mut input = BufWriter::new(File::create(folder.path("in.jsonl")).unwrap());
    records.for_each(|record| input.write_all(record.as_bytes()).unwrap());
    drop(input);
    let mut command = folder.command("run jobs.yaml --input in.jsonl");
    command.stdout(File::create(folder.path("out")).unwrap()).stderr(File::create(folder.path("err")).unwrap());
    let (status, peak) = watch_memory(&mut command.spawn().unwrap());
    let bound = job(&settings).memory.total + Budget::OVERHEAD;
    println!("{} MiB of {} MiB: {settings}", peak >> 20, bound >> 20);
    assert!(status == 0 && peak <= bound, "{status}, {peak} bytes: {}", folder.read("err"));
    let results = BufReader::new(File::open(folder.path("out")).unwrap()).lines();
    (results.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect(), folder.read("err"))
}

fn events(results: &[Flags]) -> u64 {
    results.iter().map(|result| result.events).sum()
}

#[test]
fn ten_million_groups_share_one_overflow() {
    let (results, stderr) = run_within_bound(
        &format!("{COUNT}, group_by: g, input: {{topic: t}}"),
        (0..10_000_000).map(|n| format!("{{\"g\":{n}}}\n")),
    );
    assert_eq!(events(&results), 10_000_000);
    assert!(results.len() > 300_000 && stderr.contains("partial"));
    assert!(matches!(
        results.iter().filter(|result| result.partial).collect::<Vec<_>>()[..],
        [Flags { overflow: true, .. }]
    ));
}

#[test]
fn ten_kilobyte_keys() {
    for service in [
        "service: distinct, field: k, group_by: k",
        "service: heavy-hitters, field: k, top: 3",
        "service: sample, size: 10000",
    ] {
        let records = (0..30_000).map(|n| format!("{{\"k\":\"{n:010000}\"}}\n"));
        assert_eq!(
            events(&run_within_bound(&format!("{service}, memory: 64MiB, input: {{topic: t}}"), records).0),
            30_000
        );
    }
}

#[test]
fn a_year_of_minutes_comes_out_whole_in_little_memory() {
    let records = (0..525_600 * 2).map(|n| format!("{{\"ts\":{}}}\n", 1_700_000_040 + n * 30));
    let (results, _) = run_within_bound(&format!("{}, memory: 32MiB", crate::BY_MINUTE), records);
    assert!(results.len() == 525_600 && results.iter().all(|result| result.events == 2 && !result.partial));
}

#[test]
fn a_window_of_thousands_of_panes() {
    let settings = "service: distinct, field: n, error: 0.05, group_by: n % 3, input: {topic: t, time: ts}, window: {size: 1h, every: 1s}";
    let (results, _) = run_within_bound(
        settings,
        (0..1_000_000).map(|n| format!("{{\"ts\":{},\"n\":{n}}}\n", 1_700_000_000 + n / 200)),
    );
    assert!(events(&results) == 3600 * 1_000_000 && results.iter().all(|result| !result.partial));
}

#[test]
fn a_giant_is_rejected_in_one_short_line() {
    let giant = ["{\"k\":\"".to_owned()].into_iter().chain(std::iter::repeat_n("x".repeat(1 << 20), 300));
    let records = giant.chain(["\"}\n".to_owned(), format!("{{\"k\":\"{}\"}}\n", "x".repeat(15 << 20))]);
    let (results, stderr) = run_within_bound("service: distinct, field: k, memory: 16MiB, input: {topic: t}", records);
    assert!(
        events(&results) == 1 && stderr.contains("in.jsonl:1: rejected by j: too_large") && stderr.len() < 1500,
        "{stderr}"
    );
}
