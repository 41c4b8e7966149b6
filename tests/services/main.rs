//! The services' algorithms, in this process: their laws, and their bounds against exact answers.

mod bounds;
mod distributions;
mod example;
mod join_sizes;
mod laws;
mod lists;
mod mining;
mod sampling;
#[path = "../support/mod.rs"]
mod support;
mod weights;

use std::sync::Arc;

use serde_json::Value as Json;
use weirstat_job::Job;
use weirstat_record::{NoEnvelope, json};
use weirstat_service::{AnySummary, Event, Synopsis, Work};

/// A job that is fed events directly.
struct Bench {
    job: Arc<Job>,
    reader: json::Reader,
}

impl Bench {
    fn new(settings: &str) -> Self {
        let job = support::job(&format!(
            "{settings}{}",
            if settings.contains("topic: events") { "" } else { ", input: {topic: events}" }
        ));
        Self { reader: json::Reader::new(&job.fields, &[]), job }
    }

    fn summary(&self) -> &dyn AnySummary {
        self.job.summary().unwrap()
    }

    fn event<'a>(reader: &'a mut json::Reader, input: usize, offset: usize, record: &'a str) -> Event<'a> {
        let (record, offset) = (reader.read(record.as_bytes(), &NoEnvelope).unwrap(), offset as i64);
        Event { record, input, time: offset / 3, sequence: 0, partition: 0, offset, factor: 1.0 }
    }

    fn update(&mut self, synopsis: &mut Synopsis, input: usize, offset: usize, record: &str) {
        self.job.summary().unwrap().update(synopsis, &Self::event(&mut self.reader, input, offset, record)).unwrap();
    }

    fn passes(&mut self, offset: usize, record: &str) -> bool {
        let Work::Pass { gate, .. } = &self.job.work else { panic!("it keeps synopses") };
        gate.passes(&Self::event(&mut self.reader, 0, offset, record)).unwrap()
    }

    fn answer(&self, synopsis: &Synopsis) -> Json {
        let mut json = Vec::new();
        self.summary().write_answer(synopsis, &mut json);
        support::parse(&json)
    }

    /// Adds each record, with its input, to the part that `part_of` its offset says, and merges the parts.
    fn summarize(
        &mut self,
        records: impl IntoIterator<Item = (usize, String)>,
        part_of: impl Fn(usize) -> usize,
    ) -> Json {
        let mut parts = Vec::new();
        for (offset, (input, record)) in records.into_iter().enumerate() {
            parts.resize_with(parts.len().max(part_of(offset) + 1), || self.summary().empty());
            self.update(&mut parts[part_of(offset)], input, offset, &record);
        }
        let mut whole = self.summary().empty();
        parts.iter().for_each(|part| self.summary().merge(&mut whole, part));
        self.answer(&whole)
    }
}
