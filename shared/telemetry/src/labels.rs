//! Users' names and data as labels.

use weirstat_job::Job;

const MAX_VALUE_BYTES: usize = 200;
/// Ours, Prometheus's, and those that Kubernetes discovery adds.
const TAKEN: &[&str] = &[
    "job_name",
    "name",
    "key",
    "bound",
    "alert",
    "severity",
    "job",
    "instance",
    "alertname",
    "le",
    "quantile",
    "namespace",
    "pod",
    "container",
    "service",
    "endpoint",
];

/// A valid label name for each of a job's group columns, none the same as another.
pub fn group_names(job: &Job) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for (column, _) in &job.groups {
        let words: Vec<_> =
            column.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut name = words.join("_");
        while !name.starts_with(|c: char| c.is_ascii_alphabetic()) || TAKEN.contains(&&*name) || names.contains(&name) {
            name.insert_str(0, "group_");
        }
        names.push(name);
    }
    names
}

/// A long value is cut, and ends in its hash so that it stays apart from others. Prometheus takes an empty value for
/// no label, which is left to mean null.
pub fn value(text: &str) -> String {
    match text.len() {
        0 => "\"\"".to_owned(),
        1..=MAX_VALUE_BYTES => text.to_owned(),
        _ => format!(
            "{}…{:016x}",
            &text[..text.floor_char_boundary(MAX_VALUE_BYTES)],
            xxhash_rust::xxh3::xxh3_64(text.as_bytes())
        ),
    }
}
