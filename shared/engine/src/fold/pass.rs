//! The rest of the fold for a job that passes records on.

use weirstat_job::{Job, Topic};
use weirstat_record::time::Time;
use weirstat_record::{Record, Reject};
use weirstat_service::{Event, Gate, Work};

use super::{Incoming, Medium};
use crate::forward::{check_passes, forward};
use crate::standing::Judge;
use crate::{Outbox, Outcome};

pub struct Pass {
    pub gate: Box<dyn Gate>,
    pub has_list: bool,
    pub where_blocks: bool,
    keep_blocked: bool,
    medium: Medium,
    judge: Judge,
    json: Vec<u8>,
}

impl Pass {
    pub fn new(job: &Job, medium: Medium) -> Option<Self> {
        let Work::Pass { ref gate, keep_blocked, where_blocks } = job.work else { return None };
        let mut gate = gate.fork();
        Some(Self {
            has_list: gate.list().is_some(),
            gate,
            where_blocks,
            keep_blocked,
            medium,
            judge: Judge::new(&job.standing),
            json: Vec::new(),
        })
    }

    #[inline(never)]
    pub fn offer(
        &mut self,
        job: &Job,
        event: &Event<'_>,
        incoming: &Incoming<'_>,
        time: Option<Time>,
        outbox: &mut Outbox,
    ) -> Result<Outcome, Reject> {
        if !self.gate.passes(event)? {
            self.block(job, &event.record, incoming, time, outbox);
            return Ok(Outcome::Filtered);
        }
        check_passes(job, incoming.envelope)?;
        let output = match job.select.is_empty() {
            true => unchanged(&event.record, incoming, self.medium, &mut self.json),
            false => job.select.write(&event.record, &mut self.json)?,
        };
        if job.output.is_some() {
            forward(job, Topic::Output, Some(output), incoming, time, outbox);
        }
        if incoming.live && !job.standing.alerts.is_empty() {
            let json = (job.select.is_empty() && !event.record.is_json()).then(|| event.record.to_json());
            self.judge.raise(
                &job.standing,
                json.as_ref().map_or(output, String::as_bytes),
                Vec::new,
                incoming.now,
                &mut outbox.tally,
            );
        }
        outbox.tally.results += 1;
        Ok(Outcome::Used)
    }

    pub fn block(
        &mut self,
        job: &Job,
        record: &Record<'_>,
        incoming: &Incoming<'_>,
        time: Option<Time>,
        outbox: &mut Outbox,
    ) {
        if self.keep_blocked {
            forward(
                job,
                Topic::Blocked,
                Some(unchanged(record, incoming, self.medium, &mut self.json)),
                incoming,
                time,
                outbox,
            );
        }
    }
}

/// The record's own bytes; but a file run's every output is JSON.
#[inline]
fn unchanged<'a>(record: &Record<'_>, incoming: &Incoming<'a>, medium: Medium, json: &'a mut Vec<u8>) -> &'a [u8] {
    incoming.value.filter(|_| medium == Medium::Kafka || record.is_json()).unwrap_or_else(|| {
        json.clear();
        record.write_json(json);
        json
    })
}
