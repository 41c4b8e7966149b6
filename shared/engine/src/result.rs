//! Writes a result: its key, what surrounds its answer, and the alerts that it raises.

use core::fmt::NumBuffer;
use std::io::Write;
use std::sync::Arc;

use weirstat_job::{Job, Topic};
use weirstat_record::Value;
use weirstat_record::time::Time;

use crate::cell::Group;
use crate::standing::{Judge, fire};
use crate::{Outbox, headers};

/// All that a result says besides its answer.
#[derive(Clone, Copy)]
pub struct About<'a> {
    /// As JSON, in the value and in the key.
    pub window: &'a str,
    pub key_window: &'a str,
    pub time: Option<Time>,
    pub group: &'a Group,
    pub revision: u32,
    pub closed: bool,
    pub events: u64,
    pub live: bool,
    pub partial: bool,
    pub supplement: Option<u64>,
    /// One record in this many was read, at the least.
    pub thinning: u32,
    /// In a job that needs order, each shard has an overflow of its own.
    pub shard: u32,
}

impl<'a> About<'a> {
    pub fn new(window: &'a str, time: Option<Time>, group: &'a Group) -> Self {
        Self {
            window,
            key_window: window,
            time,
            group,
            revision: 1,
            closed: true,
            events: 0,
            live: false,
            partial: false,
            supplement: None,
            thinning: 1,
            shard: 0,
        }
    }
}

pub struct ResultWriter {
    job: Arc<Job>,
    judge: Judge,
    key: Vec<u8>,
    value: Vec<u8>,
    pub now: Time,
    /// False if only the values of results are read. A tombstone still has its key.
    pub is_keyed: bool,
}

#[inline(always)]
fn append<const N: usize>(json: &mut Vec<u8>, parts: [&str; N]) {
    parts.iter().for_each(|part| json.extend_from_slice(part.as_bytes()));
}

impl ResultWriter {
    pub fn new(job: &Arc<Job>, now: Time) -> Self {
        Self {
            job: Arc::clone(job),
            judge: Judge::new(&job.standing),
            key: Vec::new(),
            value: Vec::new(),
            now,
            is_keyed: true,
        }
    }

    /// Writes the start of the value, and says where its group begins.
    fn begin(&mut self, About { window, group, .. }: &About<'_>) -> usize {
        let json = &mut self.value;
        json.clear();
        append(json, [r#"{"job":""#, &self.job.name, r#"","window":"#, window]);
        let group_from = json.len();
        json.extend(br#","group":{"#);
        for (index, ((name, _), value)) in self.job.groups.iter().zip(group.values()).enumerate() {
            json.extend((index > 0).then_some(b','));
            Value::Text(name).write_json(json);
            json.push(b':');
            value.map_or(Value::Null, Value::Text).write_json(json);
        }
        json.push(b'}');
        group_from
    }

    /// To be called when the value has just been begun.
    fn write_key(&mut self, About { key_window, group, supplement, shard, .. }: &About<'_>, group_from: usize) {
        let key = &mut self.key;
        key.clear();
        append(key, [r#"{"job":""#, &self.job.name, r#"","window":"#, key_window]);
        key.extend_from_slice(&self.value[group_from..]);
        if group.is_overflow() {
            key.extend(br#","overflow":true"#);
            if *shard > 0 {
                let _ = write!(key, r#","shard":{shard}"#);
            }
        }
        if let Some(number) = supplement {
            let _ = write!(key, r#","supplement":{number}"#);
        }
        key.push(b'}');
    }

    fn send(&self, about: &About<'_>, value: Option<&[u8]>, outbox: &mut Outbox) {
        if self.job.output.is_some() && !self.is_keyed && value.is_some() {
            outbox.push(Topic::Output, None, None, value);
        } else if self.job.output.is_some() {
            outbox.push(Topic::Output, None, Some(&self.key), value);
            about.time.into_iter().for_each(|time| outbox.number_header(headers::TIME, time));
            match about.closed {
                true => outbox.number_header(headers::REVISION, about.revision.into()),
                false => {
                    outbox.header(headers::REVISION.as_bytes(), Some(format!("{} open", about.revision).as_bytes()))
                }
            }
        }
    }

    /// Writes a tombstone.
    pub fn retract(&mut self, about: &About<'_>, outbox: &mut Outbox) {
        let group_from = self.begin(about);
        self.write_key(about, group_from);
        self.send(about, None, outbox);
    }

    /// False if `having` kept it back.
    pub fn write(&mut self, about: &About<'_>, answer: impl FnOnce(&mut Vec<u8>), outbox: &mut Outbox) -> bool {
        let group_from = self.begin(about);
        if self.is_keyed {
            self.write_key(about, group_from);
        }
        let (json, standing, group) = (&mut self.value, &self.job.standing, about.group);
        let (mut revision, mut events) = (NumBuffer::new(), NumBuffer::new());
        let closed = if about.closed { "true" } else { "false" };
        append(json, [r#","revision":"#, about.revision.format_into(&mut revision), r#","closed":"#, closed]);
        append(json, [r#","events":"#, about.events.format_into(&mut events), r#","result":"#]);
        answer(json);
        let partial = about.partial || group.is_overflow() || weirstat_service::is_cut_short(json);
        let flags =
            [("partial", partial), ("supplement", about.supplement.is_some()), ("overflow", group.is_overflow())];
        flags.into_iter().filter(|(_, set)| *set).for_each(|(flag, _)| append(json, [r#",""#, flag, r#"":true"#]));
        if about.thinning > 1 {
            let _ = write!(json, r#","sampled":{}"#, 1.0 / f64::from(about.thinning));
        }
        json.push(b'}');
        // What was left out might have made it qualify, so it counts even if `having` keeps it back.
        outbox.tally.partial_results += u64::from(partial);
        let Some(raised) = self.judge.judge(standing, json) else { return false };
        if !standing.alerts.is_empty() {
            let names: serde_json::Value = raised.iter().map(|&alert| standing.alerts[alert].name.as_str()).collect();
            json.pop();
            let _ = write!(json, r#","alerts":{names}}}"#);
        }
        if about.live {
            fire(standing, &raised, || group.labels(), self.now, &mut outbox.tally);
        }
        self.send(about, Some(&self.value), outbox);
        outbox.tally.results += 1;
        true
    }
}
