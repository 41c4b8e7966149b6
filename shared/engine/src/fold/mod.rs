//! The first stage: decode a record, apply `where`, and add it to a partial synopsis or pass it on.
//!
//! A fold holds only what it has read since it was last emptied, so after a failure it forgets and reads again.

mod cells;
mod pass;
mod progress;
mod reader;

use std::sync::Arc;

use weirstat_formats::Layout;
use weirstat_job::{Job, Topic};
use weirstat_record::time::Time;
use weirstat_record::{Envelope, Reject};
use weirstat_service::{Event, List};

use crate::{Outbox, Outcome, Partial, headers};
use cells::Cells;
use pass::Pass;
pub use progress::Progress;
use reader::Reader;

/// The most of a rejected record that its topic is sure to take.
const MAX_REJECT_BYTES: usize = 48 << 20;

const MIN_BUDGET: usize = 1 << 20;

pub struct Incoming<'a> {
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    pub envelope: &'a dyn Envelope,
    pub source: usize,
    pub partition: u32,
    pub offset: i64,
    /// False for the backlog that the job first found, which pages nobody.
    pub live: bool,
    pub now: Time,
}

pub struct Fold {
    job: Arc<Job>,
    readers: Vec<Reader>,
    cells: Cells,
    pass: Option<Pass>,
    /// How much it may hold now, and at most.
    budget: usize,
    full_budget: usize,
}

impl Fold {
    /// `threads` is how many folds share the job's memory.
    pub fn new(job: &Arc<Job>, threads: usize) -> Self {
        Self {
            readers: job.inputs.iter().map(|input| Reader::new(job, input)).collect(),
            cells: Cells::default(),
            pass: Pass::new(job),
            budget: job.memory.folds() / threads,
            full_budget: job.memory.folds() / threads,
            job: Arc::clone(job),
        }
    }

    /// From now on, reads a source's records as a file lays them out, or with `None` as its topic does.
    pub fn read_as(&mut self, source: usize, layout: Option<&Layout>) {
        let inputs = self.job.inputs.iter().zip(&mut self.readers);
        inputs
            .filter(|(input, _)| input.source == source)
            .for_each(|(input, reader)| reader.read_as(&self.job, input, layout));
    }

    /// Gives the record one outcome for each input that reads its source, and returns its event time.
    #[inline]
    pub fn push(&mut self, incoming: &Incoming<'_>, outbox: &mut Outbox) -> Option<Time> {
        let mut time = None;
        for input in 0..self.readers.len() {
            if self.job.inputs[input].source == incoming.source {
                let outcome = self.offer(input, incoming, outbox, &mut time);
                let outcome = outcome.unwrap_or_else(|reject| self.reject(&reject, incoming, outbox));
                outbox.tally.outcomes[outcome as usize] += 1;
            }
        }
        time
    }

    #[inline]
    fn offer(
        &mut self,
        index: usize,
        incoming: &Incoming<'_>,
        outbox: &mut Outbox,
        seen: &mut Option<Time>,
    ) -> Result<Outcome, Reject> {
        let Some(bytes) = incoming.value else { return Ok(Outcome::Tombstone) };
        let (job, input) = (&*self.job, &self.job.inputs[index]);
        let (record, time) = self.readers[index].read(job, input, bytes, incoming)?;
        // A record that `where` leaves out still shows how far its partition has come.
        if let Ok(Some(time)) = time {
            *seen = Some(time);
        }
        for condition in &input.conditions {
            if !condition.holds(&record)? {
                if let Some(pass) = self.pass.as_mut().filter(|pass| pass.where_blocks) {
                    pass.block(&record, incoming, time.ok().flatten(), outbox);
                }
                return Ok(Outcome::Filtered);
            }
        }
        let (time, partition, offset) = (time?, incoming.partition, incoming.offset);
        let sequence = if input.time.is_some() { 0 } else { (i64::from(partition) << 48) + offset };
        let event = Event { record, input: index, time: time.unwrap_or(0), sequence, partition, offset, factor: 1.0 };
        match &mut self.pass {
            Some(pass) => pass.offer(job, &event, incoming, time, outbox),
            None => self.cells.update(job, &event, incoming.live).map(|()| Outcome::Used),
        }
    }

    #[cold]
    fn reject(&self, reject: &Reject, incoming: &Incoming<'_>, outbox: &mut Outbox) -> Outcome {
        let bytes = incoming.value.map(|bytes| &bytes[..bytes.len().min(MAX_REJECT_BYTES)]);
        pass::forward(Topic::Rejects, bytes, incoming, None, outbox);
        let topic = &self.job.sources[incoming.source].topic;
        for (name, text) in
            [(headers::REASON, reject.reason().name()), (headers::DETAIL, reject.detail()), (headers::TOPIC, topic)]
        {
            outbox.header(name.as_bytes(), Some(text.as_bytes()));
        }
        outbox.number_header(headers::PARTITION, incoming.partition.into());
        outbox.number_header(headers::OFFSET, incoming.offset);
        outbox.tally.rejects[reject.reason() as usize] += 1;
        Outcome::Rejected
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.cells.bytes() > self.budget
    }

    /// A cluster that is slow or throttled may never take a full fold within a transaction's timeout.
    pub(crate) fn adapt(&mut self, committed: bool) {
        let budget = if committed { self.budget + self.budget / 16 } else { self.budget / 2 };
        self.budget = budget.clamp(self.full_budget.min(MIN_BUDGET), self.full_budget);
    }

    pub fn bytes(&self) -> usize {
        self.cells.bytes()
    }

    /// Empties the fold. The partials come oldest pane first.
    pub fn take(&mut self) -> Vec<Partial> {
        self.cells.take()
    }

    pub fn list(&mut self) -> Option<&mut dyn List> {
        self.pass.as_mut()?.gate.list()
    }

    /// Takes note of the fields that another fold of the same job has seen.
    pub fn pool_sightings(&mut self, other: &Self) {
        self.readers.iter_mut().zip(&other.readers).for_each(|(reader, other)| reader.sightings.pool(&other.sightings));
    }

    /// Each field that no record has had, with a message that names those that they do have.
    pub fn missing_fields(&self) -> Vec<(String, String)> {
        let inputs = self.job.inputs.iter().zip(&self.readers);
        inputs.flat_map(|(input, reader)| reader.sightings.missing(&self.job, input)).collect()
    }
}
