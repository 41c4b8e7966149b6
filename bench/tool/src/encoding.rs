//! A standard click as Avro or Protobuf, by the schemas in `bench/jobs`.

use std::io::Write;

use anyhow::{Context, Result};
use jiff::Timestamp;
use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, Value};
use serde_avro_fast::object_container_file_encoding::{Compression, WriterBuilder};
use serde_avro_fast::ser::SerializerConfig;
use serde_json::{Map, Value as Json};

const JOBS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../jobs");
/// A registry's framing, for its first schema.
const FRAME: [u8; 5] = [0, 0, 0, 0, 1];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Encoding {
    Avro,
    Protobuf,
}

pub enum Encoder {
    Avro(serde_avro_fast::Schema),
    Protobuf(MessageDescriptor),
}

/// Takes a record as JSON.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

impl Encoder {
    pub fn new(encoding: Encoding) -> Result<Self> {
        Ok(match encoding {
            Encoding::Avro => Self::Avro(std::fs::read_to_string(format!("{JOBS}/click.avsc"))?.parse()?),
            Encoding::Protobuf => {
                let pool = protox::Compiler::new([JOBS])?.open_file("click.proto")?.descriptor_pool();
                Self::Protobuf(pool.get_message_by_name("Click").context("click.proto has no Click")?)
            }
        })
    }

    /// A record's value in a topic.
    pub fn framed(&self, json: &[u8]) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Avro(schema) => {
                serde_avro_fast::to_datum(&fields(json)?, FRAME.to_vec(), &mut SerializerConfig::new(schema))?
            }
            // The zero is the index of the file's first message.
            Self::Protobuf(click) => [&FRAME[..], &[0], &message(click, json)?.encode_to_vec()].concat(),
        })
    }

    /// A container file, or messages that each follow their length.
    pub fn write_file(&self, mut out: impl Write, emit: impl FnOnce(Sink<'_>) -> Result<()>) -> Result<()> {
        match self {
            Self::Avro(schema) => {
                let mut config = SerializerConfig::new(schema);
                let mut container = WriterBuilder::new(&mut config).compression(Compression::Null).build(out)?;
                emit(&mut |json| Ok(container.serialize(fields(json)?)?))?;
                Ok(container.into_inner().map(drop)?)
            }
            Self::Protobuf(click) => {
                emit(&mut |json| Ok(out.write_all(&message(click, json)?.encode_length_delimited_to_vec())?))
            }
        }
    }
}

/// With the time in milliseconds.
fn fields(json: &[u8]) -> Result<Map<String, Json>> {
    let mut fields: Map<_, _> = serde_json::from_slice(json)?;
    let time: Timestamp = fields["time"].as_str().unwrap_or_default().parse()?;
    fields["time"] = time.as_millisecond().into();
    Ok(fields)
}

fn message(click: &MessageDescriptor, json: &[u8]) -> Result<DynamicMessage> {
    let mut message = DynamicMessage::new(click.clone());
    for (name, value) in fields(json)? {
        let number = value.as_i64().unwrap_or_default();
        match (message.get_field_by_name_mut(&name).context("the schema lacks a field")?, value) {
            (Value::Message(time), _) => {
                time.set_field_by_name("seconds", Value::I64(number / 1000));
                time.set_field_by_name("nanos", Value::I32((number % 1000 * 1_000_000) as i32));
            }
            (field, Json::String(text)) => *field = Value::String(text),
            (field, Json::Bool(truth)) => *field = Value::Bool(truth),
            (Value::I32(field), _) => *field = number as i32,
            (field, _) => *field = Value::I64(number),
        }
    }
    Ok(message)
}
