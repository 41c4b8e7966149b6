//! How the jobs of a file feed each other.

use std::collections::BTreeSet;

use weirstat_service::Problem;

use crate::{Job, Topic};

pub const CYCLE_MEMBERS: &str =
    "a cycle can hold only jobs that pass records on as they come: filters, samples by `fraction`, and look-ups";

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
        let reads_results = other.emits_results() && read.iter().any(|(_, topic)| other.output.as_ref() == Some(topic));
        let why = "whose revisions stored synopses cannot take back; give that job the history instead";
        (reads_results && !job.history.is_empty())
            .then(|| Problem::new("history", format!("this job reads the results of job `{name}`, {why}")))
    })
}

/// The job, and all that its output comes to.
fn reached_from<'a>(from: &'a Job, jobs: &'a [Job]) -> Vec<&'a Job> {
    let (mut reached, mut next) = (vec![from], 0);
    while let Some(&job) = reached.get(next) {
        let is_new = |other: &&Job| job.feeds(other) && reached.iter().all(|known| known.name != other.name);
        reached.extend(jobs.iter().filter(is_new).collect::<Vec<_>>());
        next += 1;
    }
    reached
}

/// Whether there is a way from one job to another, in one step or more.
fn leads_to(from: &Job, to: &Job, jobs: &[Job]) -> bool {
    reached_from(from, jobs).iter().any(|job| job.feeds(to))
}

/// A cycle begins at the job with `max_passes`.
pub fn in_feeding_order(mut waiting: Vec<Job>) -> Result<Vec<Job>, Problem> {
    let refuse = |job: &Job, why: &str| Problem::new("", why).under(&job.name).under("jobs");
    for job in waiting.iter().filter(|job| leads_to(job, job, &waiting)) {
        let side_topics = job.topics_written().into_iter().filter(|(topic, _)| *topic != Topic::Output);
        let comes_back = |name: &str| {
            let readers = waiting.iter().filter(|other| other.topics_read().iter().any(|(_, read)| read == name));
            readers.into_iter().any(|reader| reader.name == job.name || leads_to(reader, job, &waiting))
        };
        if !job.may_be_in_cycle() {
            return Err(refuse(job, &format!("its input depends on its own output, and {CYCLE_MEMBERS}")));
        } else if let Some((_, name)) = side_topics.into_iter().find(|(_, name)| comes_back(name)) {
            return Err(refuse(job, &format!("`{name}` leads back to this job, which only its output may")));
        }
    }
    let pairs = waiting
        .iter()
        .flat_map(|from| reached_from(from, &waiting).into_iter().map(|to| (from.name.clone(), to.name.clone())));
    let (pairs, mut ordered) = (pairs.collect::<BTreeSet<_>>(), Vec::new());
    let reaches = |from: &String, to: &String| pairs.contains(&(from.clone(), to.clone()));
    while let Some(first) =
        waiting.iter().find(|job| leads_to(job, job, &waiting) && job.max_passes.is_none()).or(waiting.first())
    {
        let is_free = |job: &Job| {
            let mut feeders = waiting.iter().filter(|other| other.feeds(job));
            // What reads from a cycle comes after all of it, some of which may be in its place already.
            let awaits = |other: &Job| reaches(&other.name, &job.name) && !reaches(&job.name, &other.name);
            feeders.all(|feeder| job.max_passes.is_some() && leads_to(job, feeder, &waiting))
                && !waiting.iter().any(awaits)
        };
        let why = "its input depends on its own output; set `max_passes` on one job of the cycle";
        let next = waiting.iter().position(is_free).ok_or_else(|| refuse(first, why))?;
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}
