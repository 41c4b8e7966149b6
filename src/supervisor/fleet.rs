//! The jobs that a process runs on Kafka, and the way from one job file to the next.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::Value as Json;
use tracing::{error, info};
use weirstat_engine::{Firing, Status, Watched};
use weirstat_job::{Job, JobFile, Query};
use weirstat_kafka::Cluster;
use weirstat_record::time;
use weirstat_service::ListSource;

use super::crew::Crew;
use crate::server::Server;
use crate::{Usage, allocator, cli, load};

/// What the process was built around.
const FIXED: [&str; 2] = ["kafka", "http"];
/// A job that an edit brought in stops no others if it fails before it is ready, or this soon.
const TRIAL: Duration = Duration::from_secs(60);

/// A job, and what it was made from.
#[derive(Clone)]
struct Version {
    job: Arc<Job>,
    settings: String,
    /// Its list file's inode and time of change.
    list: Option<[i64; 3]>,
}

struct Trial {
    since: Instant,
    /// What it has replaced.
    fallback: Option<Version>,
}

pub struct Plan {
    versions: IndexMap<String, Version>,
    query: Option<Query>,
}

pub struct Fleet<'a> {
    cluster: &'a Arc<Cluster>,
    arguments: &'a cli::Run,
    fixed: [Json; FIXED.len()],
    /// With the jobs that run elsewhere, which the query service needs.
    plan: Option<Plan>,
    crews: IndexMap<String, (Crew, Option<Trial>)>,
}

fn list_stamp(job: &Job) -> Option<[i64; 3]> {
    let Some(ListSource::File(path)) = &job.list else { return None };
    path.metadata().ok().map(|file| [file.ino() as i64, file.ctime(), file.ctime_nsec()])
}

impl<'a> Fleet<'a> {
    pub fn new(cluster: &'a Arc<Cluster>, arguments: &'a cli::Run, first: &JobFile) -> Self {
        let fixed = FIXED.map(|section| first.settings[section].clone());
        Self { cluster, arguments, fixed, plan: None, crews: IndexMap::new() }
    }

    /// Does all that can fail, and changes nothing.
    pub fn plan(&self, JobFile { jobs, query, settings, .. }: JobFile) -> Result<Plan, Usage> {
        if let Some((section, _)) = FIXED.iter().zip(&self.fixed).find(|(section, old)| settings[section] != **old) {
            return Err(Usage(format!("`{section}` has changed, which takes a restart")));
        }
        let mut versions = IndexMap::new();
        for mut job in jobs {
            let (name, is_here) = (job.name.clone(), self.arguments.jobs.includes(&job.name));
            let (settings, list) = (settings["jobs"][&name].to_string(), list_stamp(&job).filter(|_| is_here));
            let old = self.plan.as_ref().and_then(|plan| plan.versions.get(&name));
            let changes = old.map(|old| job.changes_since(&old.job.meaning)).unwrap_or_default();
            if !changes.is_empty() && self.crews.contains_key(&name) {
                return Err(Usage(format!(
                    "job `{name}` would no longer mean what its stored state does: {}. Give it another name, or \
                     remove it, run `weirstat reset JOBS.yaml --job {name}` with a file that has it, and put it back",
                    changes.join(", ")
                )));
            }
            let version = match old.filter(|old| changes.is_empty() && old.settings == settings && old.list == list) {
                Some(same) => same.clone(),
                None => {
                    if is_here {
                        load::ready_for_kafka(&mut job)?;
                    }
                    Version { job: Arc::new(job), settings, list }
                }
            };
            versions.insert(name, version);
        }
        let query = query.filter(|query| self.arguments.serve || self.arguments.jobs.includes(&query.name));
        Ok(Plan { versions, query: query.or_else(|| self.arguments.serve.then(Query::default)) })
    }

    pub fn carry_out(&mut self, plan: Plan, server: &Server) {
        let stays = |crew: &Crew| {
            let job = &crew.watched.job;
            plan.versions.get(&job.name).is_some_and(|version| Arc::ptr_eq(&version.job, job))
        };
        // One that failed on its way out has said why, and is being replaced.
        let _ = Crew::stop_all(self.crews.values_mut().map(|(crew, _)| crew).filter(|crew| !stays(crew)));
        let (mut old_crews, old_plan) = (std::mem::take(&mut self.crews), self.plan.take());
        for (name, version) in plan.versions.iter().filter(|(name, _)| self.arguments.jobs.includes(name)) {
            let running = match old_crews.shift_remove(name) {
                Some((crew, trial)) if stays(&crew) => (crew, trial),
                old => {
                    let trial = old_plan.as_ref().map(|old_plan| {
                        info!("{} job `{name}`", if old.is_some() { "restarting" } else { "starting" });
                        let fallback = old.as_ref().and(old_plan.versions.get(name)).cloned();
                        Trial { since: Instant::now(), fallback }
                    });
                    (self.start(&version.job, old.as_ref().map(|(crew, _)| &crew.watched)), trial)
                }
            };
            self.crews.insert(name.clone(), running);
        }
        old_crews.keys().for_each(|name| info!("job `{name}` has left the file, and is stopped"));
        self.plan = Some(plan);
        self.show(server);
        server.judge_file(true);
        if old_plan.is_some() {
            info!("the job file is reloaded");
        }
    }

    fn start(&self, job: &Arc<Job>, before: Option<&Watched>) -> Crew {
        let watched = Watched::new(job, job.threads.unwrap_or(1));
        before.into_iter().for_each(|before| inherit(before, &watched));
        Crew::start(self.cluster, watched, false)
    }

    fn show(&self, server: &Server) {
        let Some(Plan { versions, query }) = &self.plan else { return };
        let here: Vec<_> = self.crews.values().map(|(crew, _)| crew.watched.clone()).collect();
        allocator::keep_within(here.iter().map(|watched| watched.job.memory_bound()), query.as_ref());
        server.show(&here, query.clone(), &versions.values().map(|it| Arc::clone(&it.job)).collect::<Vec<_>>());
    }

    /// A job that cannot go on stops them all, so that it is seen, unless it is on trial.
    pub fn can_go_on(&mut self, server: &Server) -> bool {
        for (crew, trial) in self.crews.values_mut() {
            trial.take_if(|trial| trial.since.elapsed() > TRIAL && crew.is_ready());
        }
        let Some(at) = self.crews.values().position(|(crew, _)| crew.has_failed()) else { return true };
        let Some(Trial { fallback, .. }) = self.crews[at].1.take() else { return false };
        if fallback.is_none() && self.crews.len() == 1 && self.plan.as_ref().is_some_and(|plan| plan.query.is_none()) {
            return false;
        }
        let (name, (mut crew, _)) = self.crews.shift_remove_index(at).expect("it was found there");
        let _ = Crew::stop_all([&mut crew]);
        let outcome = if fallback.is_some() { "it goes back to its old settings" } else { "the others go on" };
        error!("job `{name}` cannot run as the changed job file has it, for the reason logged above; {outcome}");
        if let Some(version) = fallback {
            self.crews.insert(name.clone(), (self.start(&version.job, Some(&crew.watched)), None));
            self.plan.as_mut().map(|plan| plan.versions.insert(name, version));
        }
        self.show(server);
        server.judge_file(false);
        true
    }

    pub fn stop(mut self) -> Result<()> {
        Crew::stop_all(self.crews.values_mut().map(|(crew, _)| crew))
    }
}

/// Hands a stopped job's counts, and the alerts that it still has, to the one that replaces it.
fn inherit(old: &Watched, new: &Watched) {
    let renumbered = |(firing, until): (Firing, _)| {
        let name = &old.job.standing.alerts[firing.alert].name;
        let alert = new.job.standing.alerts.iter().position(|alert| alert.name == *name)?;
        Some((Firing { alert, ..firing }, until))
    };
    for (monitor, heir) in old.monitors.iter().zip(new.monitors.iter().cycle()) {
        let (Status { mut tally, commits, failed_commits, restores, .. }, mut heir) =
            (monitor.status().clone(), heir.status());
        tally.firing = tally.firing.into_iter().filter_map(renumbered).collect();
        heir.tally.add(tally, time::now());
        heir.commits += commits;
        heir.failed_commits += failed_commits;
        heir.restores += restores;
    }
}
