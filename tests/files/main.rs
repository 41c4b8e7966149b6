//! The `weirstat` command on files.

mod binary_formats;
mod chains;
mod changes;
mod command_line;
mod distributions;
mod docs;
mod formats;
mod job_files;
mod memory;
mod mining;
mod ordered;
mod ordered_windows;
mod profile;
mod questions;
mod records;
mod saved_files;
#[path = "../support/mod.rs"]
mod support;
mod textbook;
mod windows;

const COUNT: &str = "service: window, aggregates: {n: count(*)}";
/// Counts in one-minute windows on `ts`.
const BY_MINUTE: &str = "service: window, aggregates: {n: count(*)}, input: {topic: t, time: ts}, window: {size: 1m}";

/// Runs a job with no time on records that have just the field `v`, with these values as JSON.
fn on_values<T: std::fmt::Display>(settings: &str, values: impl IntoIterator<Item = T>) -> support::Ran {
    let records = support::lines(values.into_iter().map(|value| format!(r#"{{"v":{value}}}"#)));
    support::run_on(&format!("{settings}, input: {{topic: t}}"), "in.jsonl", records)
}
