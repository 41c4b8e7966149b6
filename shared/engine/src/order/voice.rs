//! Turns what a key's state has to say into messages, alerts and counts.

use std::collections::BTreeMap;
use std::sync::Arc;

use weirstat_job::{Job, Topic};
use weirstat_record::time::{self, HOUR, Time};
use weirstat_record::{NoEnvelope, Reason, Value, json};
use weirstat_service::{Emits, Emitted, Order, Output, Verdict};

use super::keys::Entry;
use crate::cell::Group;
use crate::forward::{forward, passes, reject};
use crate::merge::follows_gap;
use crate::result::{About, ResultWriter};
use crate::standing::Judge;
use crate::stored::Bookmark;
use crate::stored::order::{KeyStatus, Packed, Place};
use crate::{Incoming, Medium, Outbox, Outcome, headers};

/// What became of a record when its turn came.
pub enum Fate {
    Judged(Verdict),
    Late,
    NoRoom,
    /// A later revision of the same result has just had its turn, or an earlier one had its turn long ago.
    Superseded,
    Revised,
}

pub struct Voice {
    job: Arc<Job>,
    medium: Medium,
    judge: Judge,
    reader: json::Reader,
    selected: Vec<u8>,
    message_key: Vec<u8>,
    has_warned: bool,
    /// The last result of each group that is on show: its events, its answer, and when it was published.
    pub shown: BTreeMap<Group, (u64, Vec<u8>, Time)>,
}

impl Voice {
    pub fn new(job: &Arc<Job>, medium: Medium) -> Self {
        let mut nulls = job.inputs[0].null_values.clone();
        nulls.retain(|null| job.inputs.iter().all(|input| input.null_values.contains(null)));
        let (judge, reader) = (Judge::new(&job.standing), json::Reader::new(&job.select.fields, &nulls));
        let (selected, message_key, has_warned, shown) = Default::default();
        Self { job: Arc::clone(job), medium, judge, reader, selected, message_key, has_warned, shown }
    }

    /// Applies `select`, and raises alerts. The record has had its outcome, so a value that fails is null.
    fn present<'a>(
        &'a mut self,
        record: &'a [u8],
        group: Option<&Group>,
        raises_at: Option<Time>,
        outbox: &mut Outbox,
    ) -> &'a [u8] {
        let mut output = record;
        if !self.job.select.is_empty()
            && let Ok(mut read) = self.reader.read_any_size(record, &NoEnvelope)
        {
            read.clock = Some(&self.job.inputs[0].time_parser);
            let as_null = |why: weirstat_record::Reject| {
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!(
                        "a field of `select` cannot be worked out for some records, and is null: {}",
                        why.detail()
                    );
                }
                Ok(Value::Null)
            };
            output = self.job.select.write_or(&read, &mut self.selected, as_null).unwrap_or(record);
        }
        if let Some(now) = raises_at.filter(|_| !self.job.standing.alerts.is_empty()) {
            self.judge.raise(
                &self.job.standing,
                output,
                || group.map(Group::labels).unwrap_or_default(),
                now,
                &mut outbox.tally,
            );
        }
        outbox.tally.results += 1;
        output
    }

    fn show(&mut self, group: &Group, events: u64, answer: &[u8], now: Time) {
        let most = if self.job.groups.is_empty() { 1 } else { self.job.labels };
        if let Some(shown) = self.shown.get_mut(group) {
            (shown.0, shown.2) = (events, now);
            answer.clone_into(&mut shown.1);
        } else if self.shown.len() < most && !group.is_overflow() {
            self.shown.insert(group.clone(), (events, answer.to_vec(), now));
        }
    }
}

/// Where a shard's output goes.
pub struct Audience<'a> {
    pub voice: &'a mut Voice,
    pub writer: &'a mut ResultWriter,
    pub shard: u32,
    pub bookmark: &'a Bookmark,
    pub outbox: &'a mut Outbox,
}

impl Audience<'_> {
    /// `cause` is the record whose turn it was, if no deadline caused this.
    #[inline]
    pub fn hear(&mut self, output: &Output, Entry { key, standing, .. }: &Entry, cause: Option<&Packed<'_>>) {
        self.outbox.tally.dropped += output.dropped;
        if output.is_empty() {
            return;
        }
        // A file's end lets all time pass, but no job takes a time further ahead than this.
        let latest = self.writer.now + HOUR;
        for (emitted, json) in output.iter() {
            match *emitted {
                Emitted::Record(time) => self.emit(json, time.min(latest), key, standing.live, cause),
                Emitted::Prediction => self.outbox.push(
                    Topic::Predictions,
                    None,
                    cause.and_then(|it| it.message_key).map(|key| &**key),
                    Some(json),
                ),
                Emitted::Result { ref window, time, closed, events } => {
                    // A file with no times gives every record the time 0.
                    let time = Some(time.min(latest)).filter(|time| *time != 0 || self.voice.job.needs_time());
                    let partial = standing.cut || follows_gap(self.bookmark, time);
                    let about = About {
                        closed,
                        events,
                        live: standing.live,
                        partial,
                        shard: self.shard,
                        ..About::new(window, time, key)
                    };
                    self.writer.write(&about, |answer| answer.extend_from_slice(json), self.outbox);
                    self.voice.show(key, events, json, self.writer.now);
                }
            }
        }
    }

    fn emit(&mut self, record: &[u8], time: Time, key: &Group, live: bool, cause: Option<&Packed<'_>>) {
        let job = Arc::clone(&self.voice.job);
        let conduct = job.conduct.as_ref().expect("the job needs order");
        // So that one key's records stay in order. A group's values are parted by commas.
        let mut message_key = std::mem::take(&mut self.voice.message_key);
        message_key.clear();
        if conduct.grouped {
            key.values().for_each(|value| message_key.extend(value.unwrap_or_default().bytes().chain(*b",")));
            message_key.pop();
        } else if conduct.keyed && self.voice.medium == Medium::Kafka {
            message_key.extend(key.bytes());
        }
        let output =
            self.voice.present(record, conduct.grouped.then_some(key), live.then_some(self.writer.now), self.outbox);
        if job.output.is_some() {
            self.outbox.push(Topic::Output, None, Some(&message_key[..]).filter(|key| !key.is_empty()), Some(output));
            if conduct.order != Order::ByKey && time::VALID.contains(&time) {
                self.outbox.number_header(headers::TIME, time);
            }
            let passes = cause.map_or(0, |cause| passes(cause)) + i64::from(job.max_passes.is_some());
            if passes > 0 {
                self.outbox.number_header(headers::PASSES, passes);
            }
        }
        self.voice.message_key = message_key;
    }

    pub fn report(&mut self, answer: &[u8], key: &Group, standing: &mut KeyStatus, closed: bool) {
        let (revision, partial) = (standing.revision + 1, standing.cut || follows_gap(self.bookmark, None));
        let about = About {
            revision,
            closed,
            events: standing.events,
            live: standing.live,
            partial,
            shard: self.shard,
            ..About::new("null", None, key)
        };
        let shown = self.writer.write(&about, |json| json.extend_from_slice(answer), self.outbox);
        if standing.shown && !shown {
            self.writer.retract(&about, self.outbox);
        }
        (standing.revision, standing.shown) = (standing.revision + u32::from(shown || standing.shown), shown);
        self.voice.show(key, standing.events, answer, Time::MAX);
    }

    /// Gives a record its outcome.
    #[inline]
    pub fn settle(&mut self, fate: Fate, place: Place, packed: &Packed<'_>) {
        let passes_on =
            self.voice.job.conduct.as_ref().is_some_and(|conduct| matches!(conduct.emits, Emits::Passed { .. }));
        let outcome = match fate {
            Fate::Judged(Verdict::Used) if place.rank == Time::MIN && packed.value.or(packed.json).is_none() => {
                Outcome::Tombstone
            }
            Fate::Judged(Verdict::Used) if !passes_on => Outcome::Used,
            Fate::Superseded => Outcome::Filtered,
            fate => self.send_on(fate, place, packed),
        };
        self.outbox.tally.outcomes[outcome as usize] += 1;
    }

    fn send_on(&mut self, fate: Fate, place: Place, packed: &Packed<'_>) -> Outcome {
        let (job, time, now) = (Arc::clone(&self.voice.job), packed.time.unwrap_or(place.rank), self.writer.now);
        let (partition, offset) = packed.origin.unwrap_or((place.lane as u32, place.position));
        let [value, json] = [packed.value.or(packed.json), packed.json.or(packed.value)]
            .map(|bytes| bytes.map_or(&[][..], |bytes| bytes));
        let incoming = Incoming {
            value: Some(value),
            envelope: packed,
            source: place.source.into(),
            partition,
            offset,
            live: packed.live,
            now,
        };
        let unchanged = if self.voice.medium == Medium::Kafka { value } else { json };
        let why = match fate {
            Fate::Judged(Verdict::Used) => {
                let presented = self.voice.present(json, None, packed.live.then_some(now), self.outbox);
                if job.output.is_some() {
                    let output = if job.select.is_empty() { unchanged } else { presented };
                    forward(&job, Topic::Output, Some(output), &incoming, Some(time), self.outbox);
                }
                return Outcome::Used;
            }
            Fate::Judged(Verdict::Blocked) | Fate::Superseded => {
                if job.conduct.as_ref().is_some_and(|conduct| conduct.emits == Emits::Passed { keep_blocked: true }) {
                    forward(&job, Topic::Blocked, Some(unchanged), &incoming, Some(time), self.outbox);
                }
                return Outcome::Filtered;
            }
            Fate::Late | Fate::Judged(Verdict::Late) => Reason::Late.because(format_args!(
                "the job had gone on past {}; raise `lateness` to wait longer",
                time::timestamp(time)
            )),
            Fate::Revised => {
                Reason::Late.because("it revises a result whose turn has passed; raise `lateness` to wait longer")
            }
            Fate::NoRoom => {
                self.outbox.tally.partial_results += 1;
                Reason::NoRoom.because("the job's state has filled its `memory`; raise that")
            }
        };
        reject(&job, &why, &incoming, self.outbox)
    }
}
