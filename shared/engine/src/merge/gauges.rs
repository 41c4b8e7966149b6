//! The present results as numbers for Prometheus.

use std::cmp::Reverse;

use serde_json::Value as Json;
use weirstat_record::time::Time;

use super::Merge;
use super::state::summary;
use crate::cell::Group;
use crate::{Gauge, Snapshot};

const BOUNDS: [&str; 3] = ["estimate", "lower", "upper"];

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
        let mut items = Vec::new();
        for (Reverse(events), group, place) in largest {
            let mut json = Vec::new();
            self.shards[place]
                .state
                .view(window, &group, false, |cell, _| summary(&self.job).write_answer(&cell.synopsis, &mut json));
            let answer: Json = serde_json::from_slice(&json).unwrap_or_default();
            let gauge = |name: &str, key, bound, value| Gauge {
                group: group.labels(),
                name: name.to_owned(),
                key,
                bound,
                value,
            };
            let bounded = |name: &str, key: Option<String>, figures: &Json| -> Vec<_> {
                BOUNDS
                    .iter()
                    .filter_map(|bound| Some(gauge(name, key.clone(), bound, figures[bound].as_f64()?)))
                    .collect()
            };
            let parts = match answer.as_object() {
                Some(parts) if !BOUNDS.iter().all(|bound| parts.contains_key(*bound)) => parts.clone(),
                _ => [(self.job.service.name.to_owned(), answer)].into_iter().collect(),
            };
            if !parts.contains_key("events") {
                snapshot.gauges.push(gauge("events", None, BOUNDS[0], events as f64));
            }
            for (name, part) in &parts {
                match part {
                    Json::Number(number) => {
                        snapshot.gauges.extend(number.as_f64().map(|value| gauge(name, None, BOUNDS[0], value)))
                    }
                    Json::Array(entries) if name == "items" => {
                        let key = |entry: &Json| {
                            entry["key"].as_str().map_or_else(|| entry["key"].to_string(), str::to_owned)
                        };
                        items.extend(
                            entries.iter().take(self.job.labels).map(|entry| bounded(name, Some(key(entry)), entry)),
                        );
                    }
                    Json::Array(entries) => snapshot.gauges.push(gauge(name, None, BOUNDS[0], entries.len() as f64)),
                    _ => snapshot.gauges.extend(bounded(name, None, part)),
                }
            }
        }
        let weight = |item: &Vec<Gauge>| item.first().map_or(0.0, |estimate| estimate.value);
        items.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        snapshot.gauges.extend(items.into_iter().take(self.job.labels).flatten());
        snapshot
    }
}
