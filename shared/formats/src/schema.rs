//! A schema in either language, and the plan for reading a job's fields by it.

use std::path::Path;
use std::sync::Arc;

use weirstat_record::wants::{self, Want};
use weirstat_record::{Encoding, Fields, Reason, Reject, Row};

use crate::cursor::{Cursor, Decoded};
use crate::scalar::Scalar;
use crate::{avro, protobuf};

pub struct Schema(Parsed);

enum Parsed {
    Avro(Arc<avro::Schema>),
    Protobuf(Arc<protobuf::Schema>),
}

impl Schema {
    pub fn avro(text: &str, references: &[(String, String)]) -> Result<Self, String> {
        Ok(Self(Parsed::Avro(Arc::new(avro::Schema::parse(text, references)?))))
    }

    /// `text` is what `path` holds. Its imports are looked for beside it, and in the folders above.
    pub fn protobuf(path: &Path, text: String, message: Option<&str>) -> Result<Self, String> {
        let schema = protobuf::Schema::new(&protobuf::compile_file(path, text)?, message)?;
        Ok(Self(Parsed::Protobuf(Arc::new(schema))))
    }

    pub(crate) fn registered_protobuf(text: String, references: Vec<(String, String)>) -> Result<Self, String> {
        let schema = protobuf::Schema::new(&protobuf::compile_registered(text, references)?, None)?;
        Ok(Self(Parsed::Protobuf(Arc::new(schema))))
    }

    pub fn is_avro(&self) -> bool {
        matches!(self.0, Parsed::Avro(_))
    }

    /// `framing` is what follows the schema's id, if there is one. Protobuf takes its message indexes from it.
    pub(crate) fn plan(&self, wants: &[Want], framing: Option<&mut Cursor<'_>>) -> Result<Plan, Reject> {
        Ok(match &self.0 {
            Parsed::Avro(schema) => Plan::Avro(avro::Plan::new(schema, wants)),
            Parsed::Protobuf(schema) => {
                let message = schema.message(framing).map_err(|why| Reason::Malformed.because(why))?;
                Plan::Protobuf(protobuf::Plan::new(schema, message, wants))
            }
        })
    }
}

/// Finds where each of several Avro records ends, which only their schema tells.
pub struct Measurer(avro::Plan, Scratch);

impl Measurer {
    /// With the schema that `text` is.
    pub fn parse(text: &str) -> Result<(Self, Schema), String> {
        let schema = Arc::new(avro::Schema::parse(text, &[])?);
        let plan = avro::Plan::new(&schema, &wants::tree(&Fields::default()));
        Ok((Self(plan, Scratch::default()), Schema(Parsed::Avro(schema))))
    }

    pub fn first_length(&mut self, records: &[u8]) -> Decoded<usize> {
        self.0.read_first(records, &mut self.1)
    }
}

/// What reading a record fills and uses.
#[derive(Default)]
pub(crate) struct Scratch {
    pub row: Row,
    pub json: Vec<u8>,
    /// How many items of each wanted Protobuf list have come.
    pub counts: Vec<usize>,
}

pub(crate) enum Plan {
    Avro(avro::Plan),
    Protobuf(protobuf::Plan),
}

impl Plan {
    #[inline]
    pub fn read(&self, bytes: &[u8], slots: usize, scratch: &mut Scratch) -> Result<(), Reject> {
        scratch.row.reset(slots);
        let (read, language, name) = match self {
            Self::Avro(plan) => (plan.read(bytes, scratch), "Avro", &plan.name),
            Self::Protobuf(plan) => (plan.read(bytes, scratch), "Protobuf", &plan.name),
        };
        read.map_err(|fault| Reason::Malformed.because(format_args!("not {language} of type `{name}`: {fault}")))
    }
}

impl Encoding for Plan {
    /// Reading passes over what the job does not use, so a fault there shows only now. The bytes are then kept whole.
    fn write_json(&self, bytes: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        let written = match self {
            Self::Avro(plan) => plan.write_json(bytes, out),
            Self::Protobuf(plan) => plan.write_json(bytes, out),
        };
        if let Err(fault) = written {
            out.truncate(start);
            out.extend(br#"{"unreadable":"#);
            Scalar::Name(fault).write_json(out);
            out.extend(br#","base64":"#);
            Scalar::Bytes(bytes).write_json(out);
            out.push(b'}');
        }
    }
}
