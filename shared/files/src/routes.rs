//! Which file is read for which job.

use std::sync::Arc;

use weirstat_job::{Job, Topic};
use weirstat_service::{Order, Weighing};

use crate::feed::{Chain, Reader};
use crate::{Error, Feed, Origin};

pub fn chains(jobs: &[Arc<Job>], feeds: Vec<Feed>) -> Result<Vec<Chain>, Error> {
    let readers =
        || jobs.iter().enumerate().flat_map(|(at, job)| (0..job.sources.len()).map(move |source| (at, source)));
    let source = |&(job, source): &Reader| &jobs[job].sources[source];
    let named: Vec<_> = feeds.iter().filter_map(|feed| feed.topic.clone()).collect();
    let is_written = |topic: &str| jobs.iter().any(|job| job.writes(topic).is_some());
    // Where every input is written by a job, they are a cycle, which begins at the first.
    let is_start =
        |topic: &str| readers().all(|reader| is_written(&source(&reader).topic)) && jobs[0].sources[0].topic == topic;

    let mut chains = Vec::<Chain>::new();
    for (index, Feed { topic, origin }) in feeds.into_iter().enumerate() {
        let reads = |name: &String| {
            topic.as_ref().map_or((!is_written(name) || is_start(name)) && !named.contains(name), |topic| topic == name)
        };
        let readers: Vec<_> = readers().filter(|reader| reads(&source(reader).topic)).collect();
        if readers.is_empty() {
            return Err(Error::Usage(format!("no job reads {}, as every input has a file of its own", origin.name())));
        }
        if let Origin::Path(path) = &origin {
            path.metadata().map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))?;
        }
        if !chains.iter().any(|chain| chain.readers == readers) {
            chains.push(Chain::new(readers.clone(), jobs));
        }
        chains.iter_mut().find(|chain| chain.readers == readers).expect("it is there").push(index as u32, origin);
    }
    for reader in readers() {
        let (job, topic) = (&jobs[reader.0], &source(&reader).topic);
        if !is_written(topic) && !chains.iter().any(|chain| chain.readers.contains(&reader)) {
            return Err(Error::Usage(format!(
                "job `{}` reads `{topic}`; add --input {topic}=PATH, or choose jobs with --job",
                job.name
            )));
        }
        if job.needs_time() && !has_time(jobs, reader) {
            return Err(Error::Usage(format!(
                "job `{}` has a window or needs time order, and a file has no timestamps; set `time` in its input",
                job.name
            )));
        }
    }
    Ok(chains)
}

/// Whether each record of a source has a time of its own, or gets one from the job that wrote it.
fn has_time(jobs: &[Arc<Job>], (job, source): Reader) -> bool {
    let topic = &jobs[job].sources[source].topic;
    let passes_time = |(at, earlier): (usize, &Arc<Job>)| {
        let has_own = || match earlier.order() {
            None if earlier.merges() => !earlier.windows.is_whole_stream() || earlier.weighing == Some(Weighing::Decay),
            order => {
                order != Some(Order::ByKey) && (0..earlier.sources.len()).all(|source| has_time(jobs, (at, source)))
            }
        };
        earlier.writes(topic).is_some_and(|role| role != Topic::Rejects) && has_own()
    };
    jobs[job].inputs.iter().all(|input| input.source != source || input.time.is_some() || input.is_table)
        || jobs[..job].iter().enumerate().any(passes_time)
}
