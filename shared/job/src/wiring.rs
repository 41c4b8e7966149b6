//! How the jobs of a file feed each other.

use weirstat_service::Problem;

use crate::{Job, Topic};

pub fn misconnection(job: &Job, jobs: &[Job]) -> Option<Problem> {
    let read = job.topics_read();
    if let Some((_, list)) = read.iter().find(|(topic, _)| *topic == Topic::List)
        && job.sources.iter().any(|source| source.topic == *list)
    {
        return Some(Problem::new("input", format!("`{list}` cannot be both the input and the list")));
    }
    jobs.iter().find_map(|other| {
        let name = &other.name;
        if other.topics_internal().iter().any(|(_, internal)| job.output.as_ref() == Some(internal)) {
            return Some(Problem::new("output", format!("that topic is internal to job `{name}`")));
        }
        let reads_results =
            other.summary().is_some() && read.iter().any(|(_, topic)| other.output.as_ref() == Some(topic));
        let why = "and would count each revision again; a job can read only the records that another passes through";
        reads_results.then(|| Problem::new("input", format!("it reads the results of job `{name}`, {why}")))
    })
}

pub fn in_feeding_order(mut waiting: Vec<Job>) -> Result<Vec<Job>, Problem> {
    let mut ordered = Vec::new();
    while let Some(first) = waiting.first() {
        let next = waiting.iter().position(|job| !waiting.iter().any(|other| other.feeds(job))).ok_or_else(|| {
            Problem::new("", "its input depends on a job that reads its own output").under(&first.name).under("jobs")
        })?;
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}
