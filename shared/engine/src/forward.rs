//! Writes an input record out again: passed on, blocked or rejected.

use weirstat_job::{Job, Topic};
use weirstat_record::time::Time;
use weirstat_record::{Envelope, Reason, Reject};

use crate::{Incoming, Outbox, Outcome, headers};

/// The most of a rejected record that its topic is sure to take.
const MAX_REJECT_BYTES: usize = 48 << 20;

/// Writes `value` with the incoming record's key and headers, and with `time` in place of any that it carried.
#[inline]
pub fn forward(
    job: &Job,
    topic: Topic,
    value: Option<&[u8]>,
    incoming: &Incoming<'_>,
    time: Option<Time>,
    outbox: &mut Outbox,
) {
    outbox.push_from(topic, incoming, value);
    let counts_pass = topic == Topic::Output && job.max_passes.is_some();
    for (name, value) in (0..).map_while(|index| incoming.envelope.header_at(index)) {
        // What `select` makes is JSON, whatever the record was.
        let is_replaced = (name == b"__value_schema_id" && topic == Topic::Output && !job.select.is_empty())
            || (time.is_some() && name == headers::TIME.as_bytes())
            || (counts_pass && name == headers::PASSES.as_bytes());
        if !is_replaced {
            outbox.header(name, value);
        }
    }
    if let Some(time) = time {
        outbox.number_header(headers::TIME, time);
    }
    if counts_pass {
        outbox.number_header(headers::PASSES, passes(incoming.envelope) + 1);
    }
}

pub fn passes(envelope: &dyn Envelope) -> i64 {
    envelope
        .header(headers::PASSES)
        .and_then(|digits| str::from_utf8(digits).ok()?.parse::<u32>().ok())
        .map_or(0, i64::from)
}

#[inline]
pub fn check_passes(job: &Job, envelope: &dyn Envelope) -> Result<(), Reject> {
    match job.max_passes {
        Some(most) if passes(envelope) >= most => {
            Err(Reason::TooManyPasses.because(format_args!("it has gone round {most} times, which is `max_passes`")))
        }
        _ => Ok(()),
    }
}

#[cold]
pub fn reject(job: &Job, reject: &Reject, incoming: &Incoming<'_>, outbox: &mut Outbox) -> Outcome {
    let bytes = incoming.value.map(|bytes| &bytes[..bytes.len().min(MAX_REJECT_BYTES)]);
    forward(job, Topic::Rejects, bytes, incoming, None, outbox);
    let topic = &job.sources[incoming.source].topic;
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
