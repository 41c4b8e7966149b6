//! How the jobs of a file feed each other.

use std::collections::BTreeMap;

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

/// For each two jobs, whether what the first writes comes to the second, in one step or more.
pub fn leads<'a>(jobs: impl Iterator<Item = &'a Job> + Clone) -> Vec<Vec<bool>> {
    let mut leads: Vec<Vec<_>> = jobs.clone().map(|from| jobs.clone().map(|to| from.feeds(to)).collect()).collect();
    for through in 0..leads.len() {
        let onward = leads[through].clone();
        for from in leads.iter_mut().filter(|from| from[through]) {
            from.iter_mut().zip(&onward).for_each(|(known, further)| *known |= further);
        }
    }
    leads
}

/// [`leads`], to be asked of jobs that may since have moved.
fn routes(jobs: &[Job]) -> impl Fn(&Job, &Job) -> bool + use<> {
    let places: BTreeMap<_, _> = jobs.iter().map(|job| job.name.clone()).zip(0..).collect();
    let leads = leads(jobs.iter());
    move |from, to| leads[places[&from.name]][places[&to.name]]
}

/// A cycle begins at the job with `max_passes`.
pub fn in_feeding_order(mut waiting: Vec<Job>) -> Result<Vec<Job>, Problem> {
    let refuse = |job: &Job, why: &str| Problem::new("", why).under(&job.name).under("jobs");
    let leads_to = routes(&waiting);
    for job in waiting.iter().filter(|job| leads_to(job, job)) {
        let side_topics = job.topics_written().into_iter().filter(|(topic, _)| *topic != Topic::Output);
        let comes_back = |name: &str| {
            let readers = waiting.iter().filter(|other| other.topics_read().iter().any(|(_, read)| read == name));
            readers.into_iter().any(|reader| reader.name == job.name || leads_to(reader, job))
        };
        if !job.may_be_in_cycle() {
            return Err(refuse(job, &format!("its input depends on its own output, and {CYCLE_MEMBERS}")));
        } else if let Some((_, name)) = side_topics.into_iter().find(|(_, name)| comes_back(name)) {
            return Err(refuse(job, &format!("`{name}` leads back to this job, which only its output may")));
        }
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let still_leads = std::cell::LazyCell::new(|| routes(&waiting));
        let first =
            || waiting.iter().find(|job| still_leads(job, job) && job.max_passes.is_none()).unwrap_or(&waiting[0]);
        let is_free = |job: &Job| {
            let mut feeders = waiting.iter().filter(|other| other.feeds(job));
            // What reads from a cycle comes after all of it, some of which may be in its place already.
            let awaits = |other: &Job| leads_to(other, job) && !leads_to(job, other);
            feeders.all(|feeder| job.max_passes.is_some() && still_leads(job, feeder)) && !waiting.iter().any(awaits)
        };
        let why = "its input depends on its own output; set `max_passes` on one job of the cycle";
        let next = waiting.iter().position(is_free).ok_or_else(|| refuse(first(), why))?;
        drop(still_leads);
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}
