//! Reads the records that are neither JSON nor CSV, working out for each which schema wrote it.

use std::sync::Arc;

use weirstat_record::wants::{self, Want};
use weirstat_record::{
    Encoding, Envelope, Fields, Reason, Record, Reject, Value, Written, as_text, json, within_limit,
};

use crate::cursor::Cursor;
use crate::frame::Frame;
use crate::schema::{Plan, Scratch};
use crate::{Catalog, Layout, Schema, TEXT_FIELD};

/// With a schema file any id will do, so stray bytes could name schemas without end.
const MAX_PLANS: usize = 256;

/// Avro's own framing for one record: these two bytes, and a fingerprint of eight.
const SINGLE_OBJECT: [u8; 2] = [0xC3, 0x01];

enum Schemas {
    Text,
    File { schema: Arc<Schema>, may_be_framed: bool },
    Registry(Arc<Catalog>),
}

/// The framing that selects a plan, which is empty for records with none. With no plan, they are JSON.
struct Known {
    framing: Box<[u8]>,
    plan: Option<Plan>,
}

pub struct Decoder {
    schemas: Schemas,
    wants: Vec<Want>,
    slots: usize,
    null_values: Vec<String>,
    /// Those used most come first.
    known: Vec<Known>,
    /// Bare Avro can begin as framing does, so the way that the last record was written is tried first.
    was_bare: bool,
    scratch: Scratch,
    json: json::Reader,
}

impl Decoder {
    /// `None` for JSON and CSV, which have readers of their own.
    pub fn new(layout: &Layout, fields: &Fields, null_values: &[String]) -> Option<Self> {
        let schemas = match layout.clone() {
            Layout::Json | Layout::Csv(_) => return None,
            Layout::Text => Schemas::Text,
            Layout::Schema(schema) => Schemas::File { schema, may_be_framed: true },
            Layout::Bare(schema) => Schemas::File { schema, may_be_framed: false },
            Layout::Registry(catalog) => Schemas::Registry(catalog),
        };
        Some(Self {
            schemas,
            wants: wants::tree(fields),
            slots: fields.paths().len(),
            null_values: null_values.to_vec(),
            known: Vec::new(),
            was_bare: false,
            scratch: Scratch::default(),
            json: json::Reader::new(fields, null_values),
        })
    }

    pub fn read<'a>(&'a mut self, bytes: &'a [u8], envelope: &'a dyn Envelope) -> Result<Record<'a>, Reject> {
        let bytes = within_limit(bytes)?;
        let (at, payload) = match &self.schemas {
            Schemas::Text => return self.read_text(bytes, envelope),
            Schemas::File { may_be_framed: false, .. } => self.read_bare(bytes)?,
            Schemas::File { schema, .. } => self.read_either(bytes, Frame::of(bytes, envelope), schema.is_avro())?,
            Schemas::Registry(_) => self.read_framed(bytes, Frame::of(bytes, envelope))?,
        };
        let Some(plan) = &self.known[at].plan else { return self.json.read(payload, envelope) };
        if !self.null_values.is_empty() {
            self.scratch.row.nullify(&self.null_values);
        }
        Ok(self.scratch.row.decoded(plan, payload, envelope))
    }

    fn read_text<'a>(&'a mut self, bytes: &'a [u8], envelope: &'a dyn Envelope) -> Result<Record<'a>, Reject> {
        let (line, row) = (as_text(bytes)?.trim_end_matches(['\n', '\r']), &mut self.scratch.row);
        row.reset(self.slots);
        match self.wants[self.wants[wants::ROOT].key(TEXT_FIELD)].slot {
            Some(slot) if self.null_values.iter().any(|null| null == line) => row.set_null(slot),
            Some(slot) => row.set_written(slot, Written::Text, |out| out.push_str(line)),
            None => {}
        }
        Ok(row.decoded(&Line, line.as_bytes(), envelope))
    }

    /// Each of these gives the place in `known` of the plan that read the record, and its bytes without framing.
    #[inline]
    fn read_either<'a>(
        &mut self,
        bytes: &'a [u8],
        frame: Frame<'a>,
        is_avro: bool,
    ) -> Result<(usize, &'a [u8]), Reject> {
        let is_single_object = is_avro && bytes.len() >= 10 && bytes.starts_with(&SINGLE_OBJECT);
        if frame.id().is_none() && !is_single_object {
            self.was_bare = true;
            return self.read_bare(bytes);
        } else if frame.is_header || !is_avro {
            return self.read_framed(bytes, frame);
        }
        // Avro must end where its schema does, so it is seldom valid both ways.
        let read = |decoder: &mut Self, is_bare| match frame.id() {
            _ if is_bare => decoder.read_bare(bytes),
            Some((_, payload)) => decoder.read_bare(payload),
            None => decoder.read_bare(&bytes[10..]),
        };
        read(self, self.was_bare).or_else(|reject| {
            let other = read(self, !self.was_bare).map_err(|_| reject)?;
            self.was_bare = !self.was_bare;
            Ok(other)
        })
    }

    #[inline]
    fn read_bare<'a>(&mut self, bytes: &'a [u8]) -> Result<(usize, &'a [u8]), Reject> {
        let at = self.known.iter().position(|known| known.framing.is_empty()).map_or_else(|| self.learn(None), Ok)?;
        self.follow(at, bytes)
    }

    #[inline]
    fn read_framed<'a>(&mut self, bytes: &'a [u8], frame: Frame<'a>) -> Result<(usize, &'a [u8]), Reject> {
        let selects = |known: &Known| !known.framing.is_empty() && frame.bytes.starts_with(&known.framing);
        let at = match self.known.iter().position(selects) {
            Some(0) => 0,
            Some(at) => {
                self.known.swap(at, at - 1);
                at - 1
            }
            None => self.learn(Some(frame))?,
        };
        self.follow(at, frame.payload(bytes, self.known[at].framing.len()))
    }

    #[inline(always)]
    fn follow<'a>(&mut self, at: usize, payload: &'a [u8]) -> Result<(usize, &'a [u8]), Reject> {
        if let Some(plan) = &self.known[at].plan {
            plan.read(payload, self.slots, &mut self.scratch)?;
        }
        Ok((at, payload))
    }

    #[cold]
    fn learn(&mut self, frame: Option<Frame<'_>>) -> Result<usize, Reject> {
        let id = frame.and_then(Frame::id);
        let schema = match (&self.schemas, id) {
            (Schemas::File { schema, .. }, _) => Some(Arc::clone(schema)),
            (Schemas::Registry(catalog), Some((id, _))) => catalog.schema(id)?,
            _ => {
                return Err(Reason::Malformed.because(
                    "it names no schema of the registry, in its first bytes or a header; such records need a `schema` file",
                ));
            }
        };
        let mut after = id.map(|(_, after)| Cursor(after));
        let plan = schema.map(|schema| schema.plan(&self.wants, after.as_mut())).transpose()?;
        let framing = frame.zip(after).map(|(frame, after)| &frame.bytes[..frame.bytes.len() - after.0.len()]);
        self.known.truncate(MAX_PLANS - 1);
        self.known.push(Known { framing: framing.unwrap_or_default().into(), plan });
        Ok(self.known.len() - 1)
    }
}

struct Line;

impl Encoding for Line {
    fn write_json(&self, bytes: &[u8], out: &mut Vec<u8>) {
        out.extend(["{\"", TEXT_FIELD, "\":"].into_iter().flat_map(str::bytes));
        Value::Text(&String::from_utf8_lossy(bytes)).write_json(out);
        out.push(b'}');
    }
}
