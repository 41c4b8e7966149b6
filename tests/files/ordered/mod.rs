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
use serde_json::Value as Json;

use crate::support::{Folder, Ran, lines, try_job};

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
