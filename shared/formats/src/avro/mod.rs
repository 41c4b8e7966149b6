//! Avro's binary encoding.

mod plan;
mod walk;

use serde_avro_fast::schema::{LogicalType, RegularType, SchemaMut, SchemaNode};
use serde_json::Value as Json;
use weirstat_record::time::{DAY, MILLISECOND};

use crate::cursor::{Cursor, Decoded, Fault};
use crate::scalar::Scalar;
pub use plan::Plan;

const ROOT: usize = 0;
const NO_SUCH_BRANCH: Fault = &"a union has no such branch";

/// Its types refer to each other by their place among `nodes`.
pub struct Schema {
    name: String,
    nodes: Vec<Node>,
}

enum Node {
    Leaf(Leaf),
    Record(Vec<(String, usize)>),
    Union(Vec<usize>),
    Array(usize),
    Map(usize),
}

#[derive(Clone)]
enum Leaf {
    Null,
    Bool,
    Long,
    Float,
    Double,
    String,
    /// Of a fixed size, or else after their length.
    Bytes(Option<u64>),
    Decimal(Option<u64>, i32),
    BigDecimal,
    Uuid,
    Enum(Box<[String]>),
    /// With the nanoseconds of its unit.
    Instant(i64),
    Local(i64),
    TimeOfDay(i64),
    Date,
}

impl Schema {
    pub fn parse(text: &str, references: &[(String, String)]) -> Result<Self, String> {
        let mut others = references.iter().map(|(_, text)| with_scales(text)).collect::<Result<Vec<_>, _>>()?;
        others.sort_unstable();
        others.dedup();
        let graph = SchemaMut::from_schemata(&with_scales(text)?, others).map_err(|error| error.to_string())?;
        let root = &graph.nodes().first().ok_or("it defines no type")?.type_;
        let name = root.name().map_or("record", |name| name.fully_qualified_name());
        Ok(Self { name: name.to_owned(), nodes: graph.nodes().iter().map(node).collect() })
    }
}

/// A decimal's scale is 0 unless it is given, but the parser wants it said.
fn with_scales(text: &str) -> Result<String, String> {
    fn add(json: &mut Json) {
        match json {
            Json::Object(object) => {
                if object.get("logicalType").is_some_and(|name| name == "decimal") {
                    object.entry("scale").or_insert(0.into());
                }
                object.values_mut().for_each(add);
            }
            Json::Array(items) => items.iter_mut().for_each(add),
            _ => {}
        }
    }
    let mut json: Json = serde_json::from_str(text).map_err(|error| format!("not valid JSON: {error}"))?;
    add(&mut json);
    Ok(json.to_string())
}

/// A logical type that is unknown, or on the wrong type, is ignored, as the specification says.
fn node(node: &SchemaNode) -> Node {
    let logical = node.logical_type.as_ref().map_or("", LogicalType::as_str);
    let unit = match logical.rsplit('-').next() {
        Some("millis") => Some(MILLISECOND),
        Some("micros") => Some(1000),
        Some("nanos") => Some(1),
        _ => None,
    };
    let bytes = |size| match &node.logical_type {
        Some(LogicalType::Decimal(decimal)) => Leaf::Decimal(size, decimal.scale.try_into().unwrap_or(i32::MAX)),
        Some(LogicalType::BigDecimal) if size.is_none() => Leaf::BigDecimal,
        Some(LogicalType::Uuid) if size == Some(16) => Leaf::Uuid,
        _ => Leaf::Bytes(size),
    };
    Node::Leaf(match &node.type_ {
        RegularType::Null => Leaf::Null,
        RegularType::Boolean => Leaf::Bool,
        RegularType::Int | RegularType::Long => match (logical.rsplit_once('-'), unit) {
            (Some(("timestamp", _)), Some(unit)) => Leaf::Instant(unit),
            (Some(("local-timestamp", _)), Some(unit)) => Leaf::Local(unit),
            (Some(("time", _)), Some(unit)) => Leaf::TimeOfDay(unit),
            _ if logical == "date" => Leaf::Date,
            _ => Leaf::Long,
        },
        RegularType::Float => Leaf::Float,
        RegularType::Double => Leaf::Double,
        RegularType::String => Leaf::String,
        RegularType::Bytes => bytes(None),
        RegularType::Fixed(fixed) => bytes(Some(fixed.size as u64)),
        RegularType::Enum(names) => Leaf::Enum(names.symbols.clone().into()),
        RegularType::Array(array) => return Node::Array(array.items.idx()),
        RegularType::Map(map) => return Node::Map(map.values.idx()),
        RegularType::Union(union) => return Node::Union(union.variants.iter().map(|key| key.idx()).collect()),
        RegularType::Record(record) => {
            return Node::Record(record.fields.iter().map(|field| (field.name.clone(), field.type_.idx())).collect());
        }
    })
}

impl Leaf {
    #[inline(always)]
    fn read<'a: 'b, 'b>(&'b self, cursor: &mut Cursor<'a>) -> Decoded<Scalar<'b>> {
        let bytes =
            |cursor: &mut Cursor<'a>, size| if let Some(size) = size { cursor.take(size) } else { cursor.counted() };
        Ok(match self {
            Self::Null => Scalar::Null,
            Self::Bool => match cursor.array()? {
                [byte @ (0 | 1)] => Scalar::Bool(byte == 1),
                _ => return Err(&"a boolean is neither true nor false"),
            },
            Self::Long => Scalar::Int(cursor.zigzag()?),
            Self::Float => Scalar::Single(f32::from_le_bytes(cursor.array()?)),
            Self::Double => Scalar::Double(f64::from_le_bytes(cursor.array()?)),
            Self::String => Scalar::Text(cursor.counted()?),
            Self::Bytes(size) => Scalar::Bytes(bytes(cursor, *size)?),
            Self::Decimal(size, scale) => Scalar::decimal(bytes(cursor, *size)?, *scale)?,
            Self::BigDecimal => {
                let mut parts = Cursor(cursor.counted()?);
                Scalar::decimal(parts.counted()?, parts.zigzag()? as i32)?
            }
            Self::Uuid => Scalar::Uuid(cursor.array()?),
            Self::Enum(names) => Scalar::Name(choose(names, cursor).map_err(|_| &"an enum has no such symbol")?),
            Self::Instant(unit) => Scalar::Instant(cursor.zigzag()?, *unit),
            Self::Local(unit) => Scalar::Local(cursor.zigzag()?, *unit),
            Self::TimeOfDay(unit) => Scalar::TimeOfDay(cursor.zigzag()?, *unit),
            Self::Date => Scalar::Date(cursor.zigzag()?, DAY),
        })
    }
}

#[inline(always)]
fn choose<'a, T>(choices: &'a [T], cursor: &mut Cursor<'_>) -> Decoded<&'a T> {
    usize::try_from(cursor.zigzag()?).ok().and_then(|index| choices.get(index)).ok_or(NO_SUCH_BRANCH)
}
