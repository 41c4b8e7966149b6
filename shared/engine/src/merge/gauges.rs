//! The present results as numbers for Prometheus.

use std::cmp::Reverse;

use serde_json::Value as Json;
use weirstat_job::Job;
use weirstat_record::time::{SECOND, Time};

use super::Merge;
use super::publish::write_answer;
use crate::cell::Group;
use crate::{Gauge, Snapshot};

const BOUNDS: [&str; 3] = ["estimate", "lower", "upper"];

const MAX_BUCKETS: usize = 100;
const SHOWN_FOR: Time = 300 * SECOND;

impl Merge {
    /// The newest closed window, or the oldest open one while there is none. A closed window goes once a later one
    /// has passed with nothing in it, and a step's worth of running time too, so that a replay can still be seen.
    fn window_on_show(&self) -> Option<i64> {
        let closed = self.shards.iter().filter_map(|shard| {
            let (&window, started) =
                shard.state.started.iter().rfind(|(window, _)| !shard.state.open.contains(window))?;
            let overtaken = self.job.windows.panes(window + 1).end <= shard.watermark;
            let aged = self.job.windows.step().is_some_and(|step| shard.bookmark.uptime - started.touched >= step);
            (!(overtaken && aged)).then_some(window)
        });
        closed.max().or_else(|| self.oldest_open())
    }

    pub(crate) fn open_until(&self) -> Option<Time> {
        Some(self.job.windows.bounds(self.oldest_open()?)?.end)
    }

    fn oldest_open(&self) -> Option<i64> {
        self.shards.iter().filter_map(|shard| shard.state.open.first().copied()).min()
    }

    pub(crate) fn snapshot(&mut self) -> Snapshot {
        if self.job.conduct.is_some() {
            return self.last_results();
        }
        let Some(window) = self.window_on_show() else { return Snapshot::default() };
        let limit = if self.job.groups.is_empty() { 1 } else { self.job.labels };
        let (mut snapshot, mut largest) = (Snapshot::default(), Vec::<(_, Group, _)>::new());
        for (place, shard) in self.shards.iter().enumerate() {
            shard.state.for_each_group(window, |group, events| {
                snapshot.events += events;
                if !group.is_overflow() {
                    snapshot.groups += 1;
                    let at = largest.partition_point(|(more, other, _)| (*more, other) < (Reverse(events), group));
                    if at < limit {
                        largest.insert(at, (Reverse(events), group.clone(), place));
                        largest.truncate(limit);
                    }
                }
            });
        }
        snapshot.groups_left_out = snapshot.groups - largest.len();
        let mut answers = Vec::new();
        for (Reverse(events), group, place) in largest {
            let (state, mut json) = (&mut self.shards[place].state, Vec::new());
            let (newest, thinning) = (state.newest, state.thinning(window));
            state.view(window, &group, false, |cell, _| write_answer(&self.job, cell, newest, thinning, &mut json));
            answers.push((group, events, json));
        }
        snapshot.gauges = gauges(&self.job, answers);
        snapshot
    }

    /// For a job that needs order: each group's last result, until its traffic has stopped for a while.
    fn last_results(&mut self) -> Snapshot {
        let now = self.publisher.writer.now;
        self.voice.shown.retain(|_, (.., at)| now.saturating_sub(*at) < SHOWN_FOR);
        let answers: Vec<_> =
            self.voice.shown.iter().map(|(group, (events, json, _))| (group.clone(), *events, json.clone())).collect();
        let (events, groups) = (answers.iter().map(|(_, events, _)| events).sum(), answers.len());
        Snapshot { events, groups, groups_left_out: 0, gauges: gauges(&self.job, answers) }
    }
}

/// The figures of each group's answer. Of all groups' heavy hitters, only the heaviest are among them.
fn gauges(job: &Job, answers: Vec<(Group, u64, Vec<u8>)>) -> Vec<Gauge> {
    let (mut gauges, mut items) = (Vec::new(), Vec::new());
    for (group, events, json) in answers {
        let answer: Json = serde_json::from_slice(&json).unwrap_or_default();
        let gauge =
            |name: &str, key, bound, value| Gauge { group: group.labels(), name: name.to_owned(), key, bound, value };
        let bounded = |name: &str, key: Option<String>, figures: &Json| -> Vec<_> {
            let figure =
                |bound: &str| figures[bound].as_f64().or(figures["count"].as_f64().filter(|_| bound == BOUNDS[0]));
            BOUNDS.iter().filter_map(|bound| Some(gauge(name, key.clone(), bound, figure(bound)?))).collect()
        };
        let parts = match answer.as_object() {
            Some(parts) if !BOUNDS.iter().all(|bound| parts.contains_key(*bound)) => parts.clone(),
            _ => [(job.service.name.to_owned(), answer.clone())].into_iter().collect(),
        };
        if !parts.contains_key("events") {
            gauges.push(gauge("events", None, BOUNDS[0], events as f64));
        }
        for (name, part) in &parts {
            let text = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
            let entries = part.as_array().into_iter().flatten();
            match (name.as_str(), part) {
                (_, Json::Number(number)) => {
                    gauges.extend(number.as_f64().map(|value| gauge(name, None, BOUNDS[0], value)));
                    gauges.extend(bounded(name, None, &answer["bounds"][name]));
                }
                ("items", Json::Array(_)) => {
                    items.extend(entries.take(job.labels).map(|entry| bounded(name, Some(text(&entry["key"])), entry)))
                }
                ("quantiles", Json::Array(_)) => {
                    gauges.extend(entries.flat_map(|entry| bounded(name, Some(text(&entry["q"])), entry)))
                }
                ("buckets", Json::Array(_)) => {
                    for (number, entry) in entries.take(MAX_BUCKETS).enumerate() {
                        // The edges of equal depth move, and each would make a new series.
                        let is_fixed = parts.contains_key("below") && !parts.contains_key("coefficients");
                        let key = if is_fixed {
                            format!("{} to {}", entry["from"], entry["to"])
                        } else {
                            (number + 1).to_string()
                        };
                        gauges.extend(bounded(name, Some(key), entry));
                    }
                }
                (_, Json::Array(entries)) => gauges.push(gauge(name, None, BOUNDS[0], entries.len() as f64)),
                _ => gauges.extend(bounded(name, None, part)),
            }
        }
    }
    let weight = |item: &Vec<Gauge>| item.first().map_or(0.0, |estimate| estimate.value);
    items.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    gauges.extend(items.into_iter().take(job.labels).flatten());
    gauges
}
