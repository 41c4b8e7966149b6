//! Protobuf's wire format.

mod json;
mod plan;
mod sources;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use prost_reflect::{FieldDescriptor, FileDescriptor, Kind as Declared, MessageDescriptor, Value};

use crate::cursor::Cursor;
pub use plan::Plan;
pub use sources::{compile_file, compile_registered};
use wire::{Kind, Special, Wire, WireType};

const MAX_MESSAGE_INDEXES: i64 = 100;

/// Its messages refer to each other by their place among `messages`.
pub struct Schema {
    file: FileDescriptor,
    messages: Vec<Message>,
    /// The message that every record is, if the job says.
    chosen: Option<usize>,
}

struct Message {
    name: String,
    /// In the order of their numbers.
    fields: Vec<Field>,
    special: Option<Special>,
    /// A wrapper or a part of a `Struct`, which stands for the one field that it holds.
    is_transparent: bool,
}

#[derive(Clone)]
struct Field {
    name: String,
    number: u32,
    wire_type: WireType,
    kind: Kind,
    shape: Shape,
}

#[derive(Clone)]
enum Shape {
    /// With the bits and bytes that it has when absent, unless it is then null.
    Single(Option<(u64, Vec<u8>)>),
    List,
    /// Its kind is a message of a key and a value.
    Map,
}

impl Schema {
    pub fn new(file: &FileDescriptor, message: Option<&str>) -> Result<Self, String> {
        let all: Vec<_> = file.parent_pool().all_messages().collect();
        let places = all.iter().enumerate().map(|(at, message)| (message.full_name(), at)).collect();
        let messages = all.iter().map(|message| Message::new(message, &places)).collect();
        let find = |name: &str| {
            let is_it = |message: &&MessageDescriptor| message.parent_file() == *file && message.name() == name;
            let found = places.get(name).or_else(|| places.get(all.iter().find(is_it)?.full_name()));
            found.copied().ok_or_else(|| format!("it has no message `{name}`; it has {}", listed(file)))
        };
        if file.messages().len() == 0 && message.is_none() {
            return Err("it defines no message".to_owned());
        }
        Ok(Self { file: file.clone(), chosen: message.map(find).transpose()?, messages })
    }

    /// The message that a record is, by the indexes in its framing if it has any.
    pub fn message(&self, framing: Option<&mut Cursor<'_>>) -> Result<usize, String> {
        let indexes = framing.map(|framing| indexes(framing).ok_or("its message indexes are not valid")).transpose()?;
        let message = match (self.chosen, indexes) {
            (Some(chosen), _) => return Ok(chosen),
            (None, Some(indexes)) => {
                self.indexed(&indexes).ok_or_else(|| format!("its schema has no message at the indexes {indexes:?}"))?
            }
            (None, None) => self.outermost().ok_or_else(|| {
                format!("the schema has several messages; set `message` to one of {}", listed(&self.file))
            })?,
        };
        Ok(self.messages.iter().position(|known| known.name == message.full_name()).expect("all are there"))
    }

    /// Some serializers count the messages that stand for maps' entries. No record is one, so others have not.
    fn indexed(&self, indexes: &[usize]) -> Option<MessageDescriptor> {
        indexes[1..].iter().try_fold(self.file.messages().nth(indexes[0])?, |outer, &index| {
            let counted = outer.child_messages().nth(index).filter(|inner| !inner.is_map_entry());
            counted.or_else(|| outer.child_messages().filter(|inner| !inner.is_map_entry()).nth(index))
        })
    }

    /// The only message that is no part of another.
    fn outermost(&self) -> Option<MessageDescriptor> {
        let is_part = |message: &MessageDescriptor| {
            let holds = |field: &Field| matches!(field.kind, Kind::Message(at) if self.messages[at].name == message.full_name());
            self.messages.iter().any(|other| other.name != message.full_name() && other.fields.iter().any(holds))
        };
        let mut outermost = self.file.messages().filter(|message| self.file.messages().len() == 1 || !is_part(message));
        outermost.next().filter(|_| outermost.next().is_none())
    }
}

fn listed(file: &FileDescriptor) -> String {
    file.messages().map(|message| message.name().to_owned()).collect::<Vec<_>>().join(", ")
}

/// The path to a message in its file: how many indexes there are, and then each. None at all stands for the first.
fn indexes(framing: &mut Cursor<'_>) -> Option<Vec<usize>> {
    match framing.zigzag().ok()? {
        0 => Some(vec![0]),
        count @ 1..=MAX_MESSAGE_INDEXES => (0..count).map(|_| framing.zigzag().ok()?.try_into().ok()).collect(),
        _ => None,
    }
}

impl Message {
    fn new(message: &MessageDescriptor, places: &HashMap<&str, usize>) -> Self {
        let name = message.full_name();
        let well_known = name.strip_prefix("google.protobuf.").unwrap_or_default();
        let is_transparent = name == "google.type.Decimal"
            || well_known == "Struct"
            || well_known.strip_suffix("Value").is_some_and(|of| of != "Enum");
        let mut fields: Vec<_> = message.fields().map(|field| Field::new(&field, places)).collect();
        fields.sort_by_key(|field| field.number);
        Self { name: name.to_owned(), fields, special: Special::named(name), is_transparent }
    }
}

impl Field {
    fn new(field: &FieldDescriptor, places: &HashMap<&str, usize>) -> Self {
        use WireType::{Bytes, Fixed32, Fixed64, Varint};
        let (wire_type, kind) = match field.kind() {
            Declared::Double => (Fixed64, Kind::Double),
            Declared::Float => (Fixed32, Kind::Float),
            Declared::Int32 => (Varint, Kind::Int32),
            Declared::Sfixed32 => (Fixed32, Kind::Int32),
            Declared::Int64 => (Varint, Kind::Int64),
            Declared::Sfixed64 => (Fixed64, Kind::Int64),
            Declared::Uint32 | Declared::Uint64 => (Varint, Kind::Unsigned),
            Declared::Fixed32 => (Fixed32, Kind::Unsigned),
            Declared::Fixed64 => (Fixed64, Kind::Unsigned),
            Declared::Sint32 | Declared::Sint64 => (Varint, Kind::Zigzag),
            Declared::Bool => (Varint, Kind::Bool),
            Declared::String => (Bytes, Kind::Text),
            Declared::Bytes => (Bytes, Kind::Bytes),
            Declared::Enum(names) if names.full_name() == "google.protobuf.NullValue" => (Varint, Kind::Null),
            Declared::Enum(names) => {
                let mut names: Vec<_> = names.values().map(|value| (value.number(), value.name().to_owned())).collect();
                names.sort_by_key(|(number, _)| *number);
                names.dedup_by_key(|(number, _)| *number);
                (Varint, Kind::Enum(Arc::from(names)))
            }
            Declared::Message(message) => (Bytes, Kind::Message(places[message.full_name()])),
        };
        let has_default = !field.supports_presence() || field.field_descriptor_proto().default_value.is_some();
        let shape = match field {
            _ if field.is_map() => Shape::Map,
            _ if field.is_list() => Shape::List,
            _ => Shape::Single(has_default.then(|| encoded(field.default_value(), &kind))),
        };
        Self { name: field.name().to_owned(), number: field.number(), wire_type, kind, shape }
    }

    /// What it holds when it is absent, unless it is then null.
    fn default(&self) -> Option<Wire<'_>> {
        let Shape::Single(Some((bits, bytes))) = &self.shape else { return None };
        Some(Wire { wire_type: self.wire_type, bits: *bits, bytes })
    }

    fn message(&self) -> Option<usize> {
        if let Kind::Message(message) = self.kind { Some(message) } else { None }
    }
}

fn encoded(value: Value, kind: &Kind) -> (u64, Vec<u8>) {
    let signed = |int: i64| (if matches!(kind, Kind::Zigzag) { (int << 1) ^ (int >> 63) } else { int }) as u64;
    let bits = match value {
        Value::Bool(truth) => truth.into(),
        Value::I32(int) | Value::EnumNumber(int) => signed(int.into()),
        Value::I64(int) => signed(int),
        Value::U32(int) => int.into(),
        Value::U64(int) => int,
        Value::F32(float) => float.to_bits().into(),
        Value::F64(float) => float.to_bits(),
        Value::String(text) => return (0, text.into()),
        Value::Bytes(bytes) => return (0, bytes.into()),
        Value::Message(_) | Value::List(_) | Value::Map(_) => 0,
    };
    (bits, Vec::new())
}
