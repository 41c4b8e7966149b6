//! What `check` says of the query service.

use std::io::{self, Write};

use anyhow::Result;
use weirstat_job::{Budget, Job, Query, Size, Topic};

use crate::{cli, load};

pub fn check(arguments: &cli::Jobs) -> Result<()> {
    let file = load::whole(arguments)?;
    let Some(query) = file.query.as_ref().filter(|query| arguments.includes(&query.name)) else { return Ok(()) };
    load::connection(&file)?;
    let mut out = io::stdout().lock();
    writeln!(out, "{} (query)", query.name)?;
    for (heading, lines) in describe(query, &file.jobs) {
        for (index, line) in lines.iter().enumerate() {
            writeln!(out, "  {:<8} {line}", if index == 0 { heading } else { "" })?;
        }
    }
    Ok(writeln!(out)?)
}

/// Headings, each with its lines. `jobs` are all of the file's.
pub fn describe(query: &Query, jobs: &[Job]) -> Vec<(&'static str, Vec<String>)> {
    let (bound, memory, overhead) = (Size(query.memory + Budget::OVERHEAD), Size(query.memory), Size(Budget::OVERHEAD));
    let asked = jobs.iter().filter(|job| !job.history.is_empty()).map(|job| &*job.name).collect::<Vec<_>>().join(", ");
    let serves = match asked.is_empty() {
        true => "the web page; no job has `history`, so no question can be asked".to_owned(),
        false => format!("the web page, and questions about {asked}"),
    };
    let topics = |job: &Job| [Topic::History, Topic::Output, Topic::Rejects].map(|topic| job.topic(topic));
    let read: indexmap::IndexSet<_> = jobs.iter().flat_map(topics).flatten().collect();
    let inputs = jobs.iter().flat_map(|job| &job.sources).map(|source| &source.topic);
    let inputs: indexmap::IndexSet<_> = inputs.filter(|topic| !read.contains(*topic)).collect();
    let acls = (read.iter().map(|topic| format!("topic {topic}: Read")))
        .chain(inputs.iter().map(|topic| format!("topic {topic}: Describe")))
        .chain(jobs.iter().map(|job| format!("group {}: Describe", job.full_name)));
    vec![
        ("serves", vec![serves]),
        ("memory", vec![format!("at most {bound}: {memory} for the job and {overhead} of overhead")]),
        ("reads", read.iter().cloned().collect()),
        ("ACLs", acls.collect()),
    ]
}
