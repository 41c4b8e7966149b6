//! The list of jobs, with their health.

use serde_json::{Map, Value as Json, json};
use weirstat_engine::{Outcome, Watched};
use weirstat_job::Windows;

use crate::{Health, State, Store};

pub fn describe(Watched { job, monitors }: &Watched, store: &dyn Store) -> Json {
    let workers: Vec<_> = monitors.iter().map(|monitor| monitor.status().clone()).collect();
    let count = |outcome| workers.iter().map(|worker| worker.tally.of(outcome)).sum::<u64>();
    let records = Map::from_iter(Outcome::ALL.map(|(outcome, name)| (name.to_owned(), count(outcome).into())));
    let here = |state| Health { state, lag: Some(workers.iter().map(|worker| worker.lag).sum()), replicas: None };
    let (Health { state, lag, replicas }, records) = match &workers[..] {
        [] => (store.health(job), None),
        _ if store.is_done() => (here(State::Done), Some(records)),
        all if all.iter().all(|worker| worker.ready) => (here(State::Ready), Some(records)),
        _ => (here(State::Starting), Some(records)),
    };
    json!({
        "name": job.name,
        "service": job.service.name,
        "emits": if job.emits_results() { "results" } else { "records" },
        "window": Some(&job.window_description).filter(|it| **it != Windows::WHOLE_STREAM.to_string()),
        "group_by": job.groups.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        "history": !job.history.is_empty(),
        "health": { "state": state, "lag": lag, "replicas": replicas, "records": records },
    })
}
