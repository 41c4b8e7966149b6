//! Which chains of files reach which jobs, and how far each has come.

use std::sync::Arc;

use weirstat_job::Job;
use weirstat_record::time::{self, Time};
use weirstat_service::Order;

use crate::feed::Chain;

#[derive(Clone, Copy)]
struct Lane {
    time: Time,
    newest: Option<Time>,
    promised: Option<Time>,
    is_table: bool,
}

pub struct Reach<'a> {
    jobs: &'a [Arc<Job>],
    /// By job and chain. After the chains comes the relay, which carries what the merges write.
    lanes: Vec<Vec<Option<Lane>>>,
    /// Whether one job's output comes to another, at once or through others.
    leads: Vec<Vec<bool>>,
}

impl<'a> Reach<'a> {
    pub fn new(jobs: &'a [Arc<Job>], chains: &[Chain]) -> Self {
        let leads = weirstat_job::leads(jobs.iter().map(|job| &**job));
        let mut lanes = Vec::<Vec<Option<Lane>>>::new();
        for (at, job) in jobs.iter().enumerate() {
            let lane = |index: usize| {
                let reaches = |&source: &usize| {
                    let writes = |earlier: &usize| jobs[*earlier].writes(&job.sources[source].topic).is_some();
                    let carries = |earlier: usize| {
                        if jobs[earlier].merges() { index == chains.len() } else { lanes[earlier][index].is_some() }
                    };
                    chains.get(index).is_some_and(|chain| chain.readers.contains(&(at, source)))
                        || (0..at).filter(writes).any(carries)
                };
                let sources: Vec<_> = (0..job.sources.len()).filter(reaches).collect();
                let is_table = sources
                    .iter()
                    .any(|&source| job.inputs.iter().any(|input| input.source == source && input.is_table));
                (!sources.is_empty()).then_some(Lane { time: Time::MIN, newest: None, promised: None, is_table })
            };
            lanes.push((0..=chains.len()).map(lane).collect());
        }
        Self { jobs, lanes, leads }
    }

    pub fn relay(&self) -> usize {
        self.lanes[0].len() - 1
    }

    pub fn leads(&self, from: usize, to: usize) -> bool {
        self.leads[from][to]
    }

    pub fn note(&mut self, job: usize, chain: usize, time: Option<Time>, newest: Option<Time>, promised: Option<Time>) {
        if let Some(lane) = &mut self.lanes[job][chain] {
            (lane.newest, lane.promised) = (newest, lane.promised.max(promised));
            lane.time = time.max(lane.promised).unwrap_or(lane.time);
        }
    }

    /// Lets a chain that has ended or is silent stand at `time`, unless it is past that.
    pub fn pass(&mut self, chain: usize, time: Time) {
        for lane in self.lanes.iter_mut().filter_map(|job| job[chain].as_mut()) {
            (lane.time, lane.is_table) = (time.max(lane.time), false);
        }
    }

    /// Chains are read in this order: look-up tables, and then whichever is furthest behind for a job with windows or order.
    pub fn urgency(&self, chain: usize) -> (bool, Option<Time>) {
        let lanes = || self.jobs.iter().zip(&self.lanes).filter_map(|(job, lanes)| Some((job, lanes[chain]?)));
        let timed = lanes().filter(|(job, _)| !job.windows.is_whole_stream() || job.order().is_some());
        (!lanes().any(|(_, lane)| lane.is_table), timed.map(|(_, lane)| lane.time).min())
    }

    pub fn job_time(&self, job: usize) -> Time {
        self.lanes[job]
            .iter()
            .flatten()
            .map(|lane| lane.time)
            .min()
            .unwrap_or(Time::MIN)
            .clamp(time::VALID.start, time::VALID.end)
    }

    pub fn newest(&self, job: usize) -> Time {
        self.lanes[job].iter().flatten().filter_map(|lane| lane.newest).max().unwrap_or(Time::MIN)
    }

    pub fn promised(&self, job: usize) -> Option<Time> {
        self.lanes[job].iter().flatten().filter(|lane| lane.time < Time::MAX).map(|lane| lane.promised).min()?
    }

    /// Whether all of the job's look-up tables have been read.
    pub fn has_tables(&self, job: usize) -> bool {
        self.lanes[job].iter().flatten().all(|lane| !lane.is_table)
    }

    /// Whether the job needs order, and that is the order in which its records now come.
    pub fn comes_in_order(&self, job: usize) -> bool {
        let (lanes, settings) = (&self.lanes[job], &self.jobs[job]);
        let has_no_time =
            || settings.inputs.iter().all(|input| input.time.is_none()) && !self.leads.iter().any(|from| from[job]);
        match settings.order() {
            None | Some(Order::ByKey) => false,
            Some(Order::Arrival) => self.has_tables(job),
            Some(_) => {
                self.has_tables(job)
                    && has_no_time()
                    && settings.sources.len() == 1
                    && lanes.iter().flatten().count() == 1
            }
        }
    }
}
