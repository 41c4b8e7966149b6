//! The rest of the fold for a job that emits records.

use weirstat_job::{Job, Topic};
use weirstat_record::time::Time;
use weirstat_record::{Record, Reject, Value};
use weirstat_service::{Event, Gate, Work};

use super::Incoming;
use crate::standing::{Judge, fire};
use crate::{Outbox, Outcome, headers};

pub struct Pass {
    pub gate: Box<dyn Gate>,
    pub where_blocks: bool,
    keep_blocked: bool,
    judge: Judge,
    json: Vec<u8>,
}

impl Pass {
    pub fn new(job: &Job) -> Option<Self> {
        let Work::Pass { ref gate, keep_blocked, where_blocks } = job.work else { return None };
        Some(Self { gate: gate.fork(), where_blocks, keep_blocked, judge: Judge::new(&job.standing), json: Vec::new() })
    }

    #[inline]
    pub fn offer(
        &mut self,
        job: &Job,
        event: &Event<'_>,
        incoming: &Incoming<'_>,
        time: Option<Time>,
        outbox: &mut Outbox,
    ) -> Result<Outcome, Reject> {
        if !self.gate.passes(event)? {
            self.block(&event.record, incoming, time, outbox);
            return Ok(Outcome::Filtered);
        }
        let output = match job.select.is_empty() {
            true => unchanged(&event.record, incoming, &mut self.json),
            false => select(job, &event.record, &mut self.json)?,
        };
        if job.output.is_some() {
            forward(Topic::Output, Some(output), incoming, time, outbox);
        }
        if incoming.live && !job.standing.alerts.is_empty() {
            let raised = self.judge.judge(&job.standing, output).unwrap_or_default();
            fire(&job.standing, &raised, Vec::new, incoming.now, &mut outbox.tally);
        }
        Ok(Outcome::Used)
    }

    #[inline]
    pub fn block(&mut self, record: &Record<'_>, incoming: &Incoming<'_>, time: Option<Time>, outbox: &mut Outbox) {
        if self.keep_blocked {
            forward(Topic::Blocked, Some(unchanged(record, incoming, &mut self.json)), incoming, time, outbox);
        }
    }
}

/// The record's own bytes; but every output is JSON, so a CSV row becomes an object.
#[inline]
fn unchanged<'a>(record: &Record<'_>, incoming: &Incoming<'a>, json: &'a mut Vec<u8>) -> &'a [u8] {
    incoming.value.filter(|_| record.is_json()).unwrap_or_else(|| {
        *json = record.to_json().into_bytes();
        json
    })
}

fn select<'a>(job: &Job, record: &Record<'_>, json: &'a mut Vec<u8>) -> Result<&'a [u8], Reject> {
    json.clear();
    for (name, expr) in &job.select {
        json.push(if json.is_empty() { b'{' } else { b',' });
        Value::Text(name).write_json(json);
        json.push(b':');
        expr.value(record)?.write_json(json);
    }
    json.push(b'}');
    Ok(json)
}

/// Writes `value` with the incoming record's key and headers, and with `time` in place of any that it carried.
#[inline]
pub fn forward(topic: Topic, value: Option<&[u8]>, incoming: &Incoming<'_>, time: Option<Time>, outbox: &mut Outbox) {
    outbox.push_from(topic, incoming, value);
    for (name, value) in (0..).map_while(|index| incoming.envelope.header_at(index)) {
        if time.is_none() || name != headers::TIME.as_bytes() {
            outbox.header(name, value);
        }
    }
    if let Some(time) = time {
        outbox.number_header(headers::TIME, time);
    }
}
