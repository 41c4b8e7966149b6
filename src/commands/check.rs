use std::io::{self, Write};

use anyhow::Result;
use weirstat_job::{Budget, Job, Query, Size, Span, Topic};
use weirstat_kafka::Policy;
use weirstat_service::{Emits, Order, Work};

use crate::{cli, load};

pub fn check(arguments: &cli::Jobs) -> Result<()> {
    let mut file = load::whole(arguments)?;
    load::connection(&file)?;
    let mut out = io::stdout().lock();
    let mut print = |name: &str, service: &str, sections: Vec<(&str, Vec<String>)>| {
        writeln!(out, "{name} ({service})")?;
        for (heading, lines) in sections {
            for (index, line) in lines.iter().enumerate() {
                writeln!(out, "  {:<8} {line}", if index == 0 { heading } else { "" })?;
            }
        }
        writeln!(out)
    };
    for job in file.jobs.iter_mut().filter(|job| arguments.includes(&job.name)) {
        let entries = load::list_file(job)?;
        print(&job.name, job.service.name, describe(job, entries))?;
    }
    if let Some(query) = file.query.as_ref().filter(|query| arguments.includes(&query.name)) {
        print(&query.name, "query", describe_query(query, &file.jobs))?;
    }
    Ok(writeln!(out, "{} is valid.", arguments.file.display())?)
}

fn describe(job: &Job, list_entries: Option<usize>) -> Vec<(&'static str, Vec<String>)> {
    let (memory, bound) = (Size(job.memory.total), Size(job.memory_bound()));
    let overhead = Size(job.memory_bound() - job.memory.total);
    let mut memory = vec![format!("at most {bound}: {memory} for the job and {overhead} of overhead")];
    memory.extend(list_entries.map(|entries| format!("its list has {entries} keys")));
    let (mut window, mut metrics) = (Vec::new(), Vec::new());
    let emit = job.emit.filter(|_| job.conduct.as_ref().is_none_or(|it| it.emits != Emits::Windows));
    let emit = emit.map(|every| format!(", published every {} while open", Span(every)));
    window.extend(job.emits_results().then(|| format!("{}{}", job.window_description, emit.unwrap_or_default())));
    let order = job.order().map(|order| match order {
        Order::ByKey => "whole inputs, sorted by key; it runs on files only".to_owned(),
        Order::Arrival => "as records come, once the tables are loaded".to_owned(),
        _ => format!("by time; on Kafka, records wait {} for earlier ones", Span(job.lateness)),
    });
    let history = job.history.iter().map(|level| format!("{} for {}", level.buckets, Span(level.keep))).collect();
    let accuracy = match &job.work {
        Work::Pass { gate, .. } => gate.accuracy(),
        Work::Sequence(sequence) => sequence.conduct().accuracy,
        Work::Summarize(summary) => {
            let (each, panes) = (summary.full_bytes(), job.windows.panes_per_window());
            let room = job.memory.state() / (each + 300) / panes;
            memory.push(format!(
                "a full synopsis takes {}, so about {room} full windows of a group fit, and more small ones",
                Size(each)
            ));
            if !job.groups.is_empty() {
                metrics.push(match job.labels {
                    0 => "groups are not exported; set `labels: 50` to get the 50 largest as labels".to_owned(),
                    labels => format!("the {labels} largest groups are exported as labels"),
                });
            }
            summary.accuracy()
        }
    };
    let names = |topics: Vec<(Topic, String)>| topics.into_iter().map(|(_, name)| name).collect();
    let written = [job.topics_written(), job.topics_internal()].concat().into_iter().map(|(topic, name)| {
        let settings: Vec<_> =
            Policy::of(job, topic).required().iter().map(|(name, value)| format!("{name}={value}")).collect();
        format!("{name} ({})", settings.join(", "))
    });
    vec![
        ("window", window),
        ("order", order.into_iter().collect()),
        ("history", history),
        (if job.conduct.is_some() { "method" } else { "error" }, vec![accuracy]),
        ("memory", memory),
        ("metrics", metrics),
        ("reads", names(job.topics_read())),
        ("writes", written.collect()),
        ("ACLs", acls(job)),
    ]
}

/// Each as the kind of resource, its name, and the operations. A name that ends in `*` is a prefix.
fn acls(job: &Job) -> Vec<String> {
    let topics = |topics: Vec<(Topic, String)>, operations| {
        topics.into_iter().map(move |(_, name)| format!("topic {name}: {operations}"))
    };
    let own =
        [format!("group {}: Read, Delete", job.full_name), format!("transactional-id {}.*: Write", job.full_name)];
    topics(job.topics_read(), "Read")
        .chain(topics(job.topics_written(), "Create, Write"))
        .chain(topics(job.topics_internal(), "Create, Read, Write, Delete, DescribeConfigs"))
        .chain(own)
        .collect()
}

/// `jobs` are all of the file's.
fn describe_query(query: &Query, jobs: &[Job]) -> Vec<(&'static str, Vec<String>)> {
    let (bound, memory, overhead) = (Size(query.memory_bound()), Size(query.memory), Size(Budget::OVERHEAD));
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
