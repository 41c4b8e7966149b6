//! Reads one input's records: their fields, their time, and which fields never appear.

use bumpalo::Bump;
use weirstat_formats::{Decoder, Layout};
use weirstat_job::{Input, Job};
use weirstat_record::time::{self, HOUR, Time};
use weirstat_record::{Reason, Record, Reject, Step, Value, csv, excerpt, json};

use super::Incoming;
use crate::headers;

/// A record's time, if it has one, or what is wrong with it.
type Timing = Result<Option<Time>, Reject>;

#[repr(u8)]
pub enum Format {
    Json(json::Reader),
    Csv(csv::Reader),
    Other(Box<Decoder>),
}

impl Format {
    fn new(job: &Job, input: &Input, layout: &Layout) -> Self {
        let (fields, null_values) = (&job.fields, &input.null_values);
        match (layout, Decoder::new(layout, fields, null_values)) {
            (_, Some(decoder)) => Self::Other(Box::new(decoder)),
            (Layout::Csv(table), _) => {
                Self::Csv(csv::Reader::new(fields, csv::Table { null_values: null_values.clone(), ..table.clone() }))
            }
            _ => Self::Json(json::Reader::new(fields, null_values)),
        }
    }

    #[inline(always)]
    pub fn read<'a>(&'a mut self, bytes: &'a [u8], incoming: &Incoming<'a>) -> Result<Record<'a>, Reject> {
        match self {
            Self::Json(json) => json.read(bytes, incoming.envelope),
            Self::Csv(csv) => csv.read(bytes, incoming.envelope),
            Self::Other(decoder) => decoder.read(bytes, incoming.envelope),
        }
    }
}

/// Inputs that read one source alike, and so share each reading of a record.
pub struct Share {
    pub source: usize,
    pub inputs: Vec<usize>,
    pub format: Format,
}

impl Share {
    pub fn all(job: &Job) -> Vec<Self> {
        let mut shares = Vec::<Self>::new();
        for (index, input) in job.inputs.iter().enumerate() {
            let is_alike = |share: &&mut Self| {
                share.source == input.source && job.inputs[share.inputs[0]].null_values == input.null_values
            };
            match shares.iter_mut().find(is_alike) {
                Some(share) => share.inputs.push(index),
                None => {
                    let format = Format::new(job, input, &job.sources[input.source].layout);
                    shares.push(Self { source: input.source, inputs: vec![index], format });
                }
            }
        }
        shares
    }

    pub fn read_as(&mut self, job: &Job, layout: &Layout) {
        if !matches!((layout, &self.format), (Layout::Json, Format::Json(_))) {
            self.format = Format::new(job, &job.inputs[self.inputs[0]], layout);
        }
    }
}

/// What one input makes of a record.
pub struct Reader {
    clock: time::Parser,
    pub sightings: Sightings,
}

impl Reader {
    pub fn new(input: &Input) -> Self {
        let sightings = Sightings { unseen: input.required.clone(), records: 0, names: Vec::new() };
        Self { clock: input.time_parser.clone(), sightings }
    }

    /// No record among these lines of JSON has an earlier time. `None` if only reading each can tell.
    pub fn skim(&mut self, job: &Job, input: &Input, lines: &[u8]) -> Option<Time> {
        let field = input.time.as_ref()?.field().filter(|_| self.sightings.has_seen_all())?;
        let Some(Step::Key(key)) = job.fields.paths()[field].0.last() else { return None };
        let (mut earliest, arena) = (Time::MAX, Bump::new());
        json::skim(lines, key, |value| {
            let nearby = if let Value::Text(text) = value { self.clock.parse_nearby(text) } else { None };
            let time = nearby.or_else(|| self.clock.parse_and_remember(value, &arena).ok());
            earliest = earliest.min(time.unwrap_or(Time::MAX));
        })?;
        Some(earliest)
    }

    /// Makes the record the input's own, and gives its time.
    #[inline(always)]
    pub fn adopt<'a>(
        &mut self,
        job: &Job,
        input: &'a Input,
        record: &mut Record<'a>,
        incoming: &Incoming<'_>,
    ) -> Timing {
        (record.clock, record.input) = (Some(&input.time_parser), input.name.as_deref());
        if !self.sightings.unseen.is_empty() {
            self.sightings.note(record);
        }
        match &input.time {
            Some(field) => {
                let nearby = match field.plain_text(record) {
                    Some(text) => self.clock.parse_nearby(text),
                    None => field.field().and_then(|slot| record.instant(slot)),
                };
                let time = match nearby {
                    Some(time) => Ok(time),
                    None => field.value(record).and_then(|value| self.clock.parse_and_remember(value, record.arena)),
                };
                time.and_then(|time| not_ahead(time, incoming.now))
                    .map(Some)
                    .map_err(|reject| reject.at(field.source()))
            }
            None => match (stamp(incoming), job.needs_time()) {
                (time, false) => Ok(time),
                (Some(time), true) => not_ahead(time, incoming.now).map(Some),
                (None, true) => {
                    Err(Reason::BadTime.because("it has no timestamp; set `time` to a field that holds one"))
                }
            },
        }
    }
}

/// Reads JSON that is not a message's value: a change event's parts, or a tombstone's key.
pub struct Inner {
    json: json::Reader,
    pub reader: Reader,
}

impl Inner {
    pub fn new(job: &Job, input: &Input) -> Self {
        Self { json: json::Reader::new(&job.fields, &input.null_values), reader: Reader::new(input) }
    }

    pub fn read<'a>(
        &'a mut self,
        job: &Job,
        input: &'a Input,
        bytes: &'a [u8],
        incoming: &Incoming<'a>,
    ) -> Result<(Record<'a>, Timing), Reject> {
        let mut record = self.json.read(bytes, incoming.envelope)?;
        let timing = self.reader.adopt(job, input, &mut record, incoming);
        Ok((record, timing))
    }
}

#[inline]
fn stamp(incoming: &Incoming<'_>) -> Option<Time> {
    let carried = incoming.envelope.header(headers::TIME).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    carried.or_else(|| incoming.envelope.timestamp()).filter(|time| time::VALID.contains(time))
}

#[inline]
fn not_ahead(time: Time, now: Time) -> Result<Time, Reject> {
    if time <= now + HOUR {
        return Ok(time);
    }
    Err(Reason::FutureTime.because(format_args!("{} is over an hour ahead of the clock", time::timestamp(time))))
}

pub struct Sightings {
    /// The slots of the required fields that no record has had.
    unseen: Vec<usize>,
    records: u64,
    /// Fields of the first few records.
    names: Vec<String>,
}

impl Sightings {
    const RECORDS_LISTED: u64 = 20;
    const NAMES_LISTED: usize = 60;

    #[cold]
    fn note(&mut self, record: &Record<'_>) {
        self.unseen.retain(|&slot| !record.has(slot));
        self.records += 1;
        if !self.unseen.is_empty() && self.records <= Self::RECORDS_LISTED {
            record.field_names().iter().for_each(|name| self.list(name));
        }
    }

    fn list(&mut self, name: &str) {
        let name = excerpt(name.as_bytes(), 100);
        if self.names.len() < 1000 && !self.names.contains(&name) {
            self.names.push(name);
        }
    }

    pub fn pool(&mut self, other: &Self) {
        self.unseen.retain(|slot| other.unseen.contains(slot));
        self.records += other.records;
        other.names.iter().for_each(|name| self.list(name));
    }

    pub fn has_seen_all(&self) -> bool {
        self.unseen.is_empty()
    }

    pub fn has_seen(&self, slot: usize) -> bool {
        !self.unseen.contains(&slot)
    }

    pub fn missing(&self, job: &Job, input: &Input, is_excused: impl Fn(usize) -> bool) -> Vec<(String, String)> {
        let describe = |&slot: &usize| {
            let (field, topic) = (job.fields.paths()[slot].to_string(), &job.sources[input.source].topic);
            let suggestion = weirstat_expr::did_you_mean(&field, self.names.iter().map(String::as_str));
            let listed = self.names[..self.names.len().min(Self::NAMES_LISTED)].join(", ");
            let close = if suggestion.is_empty() { "." } else { &suggestion };
            let message = format!("no record of `{topic}` has a field `{field}`{close} The records have: {listed}");
            (field, message)
        };
        self.unseen.iter().filter(|slot| self.records > 0 && !is_excused(**slot)).map(describe).collect()
    }
}
