//! Fields as they are on the wire, and the single values that they stand for.

use std::sync::Arc;

use weirstat_record::json::MAX_DEPTH;

use super::Field;
use crate::cursor::{Cursor, Decoded, Fault, TOO_DEEP, unzigzag};
use crate::scalar::Scalar;

const WRONG_TYPE: Fault = &"a field is not of the type that the schema says";
const END_GROUP: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum WireType {
    Varint,
    Fixed32,
    Fixed64,
    /// A group counts as the bytes inside it.
    Bytes,
}

#[derive(Clone, Copy)]
pub struct Wire<'a> {
    pub wire_type: WireType,
    pub bits: u64,
    pub bytes: &'a [u8],
}

impl<'a> Wire<'a> {
    fn zero(wire_type: WireType) -> Self {
        Self { wire_type, bits: 0, bytes: &[] }
    }

    #[inline(always)]
    fn read(wire_type: WireType, cursor: &mut Cursor<'a>) -> Decoded<Self> {
        let (bits, bytes) = match wire_type {
            WireType::Varint => (cursor.varint()?, &[][..]),
            WireType::Fixed32 => (u32::from_le_bytes(cursor.array()?).into(), &[][..]),
            WireType::Fixed64 => (u64::from_le_bytes(cursor.array()?), &[][..]),
            WireType::Bytes => (0, cursor.varint().and_then(|length| cursor.take(length))?),
        };
        Ok(Self { wire_type, bits, bytes })
    }
}

/// The next field and its number.
#[inline(always)]
pub fn next<'a>(cursor: &mut Cursor<'a>) -> Decoded<(u64, Wire<'a>)> {
    next_within(cursor, 0)
}

#[inline(always)]
fn next_within<'a>(cursor: &mut Cursor<'a>, groups: usize) -> Decoded<(u64, Wire<'a>)> {
    let tag = cursor.varint()?;
    let wire = match tag & 7 {
        _ if tag < 8 => return Err(&"a field has the number 0"),
        0 => Wire::read(WireType::Varint, cursor)?,
        2 => Wire::read(WireType::Bytes, cursor)?,
        1 => Wire::read(WireType::Fixed64, cursor)?,
        5 => Wire::read(WireType::Fixed32, cursor)?,
        3 => {
            let (bytes, rest) = group(*cursor, tag >> 3, groups + 1)?;
            *cursor = rest;
            Wire { bytes, ..Wire::zero(WireType::Bytes) }
        }
        _ => return Err(&"a field is of no known type"),
    };
    Ok((tag >> 3, wire))
}

/// The inside of a group, and what follows its end.
#[cold]
fn group(mut cursor: Cursor<'_>, number: u64, groups: usize) -> Decoded<(&[u8], Cursor<'_>)> {
    let start = cursor.0;
    if groups > MAX_DEPTH {
        return Err(TOO_DEEP);
    }
    loop {
        let mut after = cursor;
        if after.varint()? == number << 3 | END_GROUP {
            return Ok((&start[..start.len() - cursor.0.len()], after));
        }
        next_within(&mut cursor, groups)?;
    }
}

/// The last value of each of a small message's first fields, which is zero where there is none.
#[inline(always)]
fn first_fields<const N: usize>(bytes: &[u8], types: [WireType; N]) -> Decoded<[Wire<'_>; N]> {
    let (mut cursor, mut fields) = (Cursor(bytes), types.map(Wire::zero));
    while !cursor.0.is_empty() {
        let (number, wire) = next(&mut cursor)?;
        if let Some(field) = usize::try_from(number - 1).ok().and_then(|at| fields.get_mut(at)) {
            *field = if wire.wire_type == field.wire_type { wire } else { return Err(WRONG_TYPE) };
        }
    }
    Ok(fields)
}

#[derive(Clone)]
pub enum Kind {
    Double,
    Float,
    Int32,
    Int64,
    Unsigned,
    Zigzag,
    Bool,
    Text,
    Bytes,
    Null,
    /// In the order of their numbers.
    Enum(Arc<[(i32, String)]>),
    Message(usize),
}

impl Field {
    #[inline(always)]
    pub(super) fn check<'a>(&self, wire: Wire<'a>) -> Decoded<Wire<'a>> {
        if wire.wire_type == self.wire_type { Ok(wire) } else { Err(WRONG_TYPE) }
    }

    /// A message counts as its bytes here.
    #[inline(always)]
    pub(super) fn scalar<'a>(&'a self, wire: Wire<'a>) -> Decoded<Scalar<'a>> {
        let Wire { bits, bytes, .. } = self.check(wire)?;
        Ok(match &self.kind {
            Kind::Double => Scalar::Double(f64::from_bits(bits)),
            Kind::Float => Scalar::Single(f32::from_bits(bits as u32)),
            Kind::Int32 => Scalar::Int((bits as i32).into()),
            Kind::Int64 => Scalar::Int(bits as i64),
            Kind::Unsigned => Scalar::Unsigned(bits),
            Kind::Zigzag => Scalar::Int(unzigzag(bits)),
            Kind::Bool => Scalar::Bool(bits != 0),
            Kind::Text => Scalar::Text(bytes),
            Kind::Bytes | Kind::Message(_) => Scalar::Bytes(bytes),
            Kind::Null => Scalar::Null,
            // A newer producer may know more values.
            Kind::Enum(names) => match names.binary_search_by_key(&(bits as i32), |(number, _)| *number) {
                Ok(at) => Scalar::Name(&names[at].1),
                Err(_) => Scalar::Int((bits as i32).into()),
            },
        })
    }

    /// Visits the items of a list that one field on the wire holds: one, or many if they are packed.
    #[inline]
    pub(super) fn items<'a>(&self, wire: Wire<'a>, mut visit: impl FnMut(Wire<'a>) -> Decoded<()>) -> Decoded<()> {
        if wire.wire_type != WireType::Bytes || self.wire_type == WireType::Bytes {
            return visit(wire);
        }
        let mut packed = Cursor(wire.bytes);
        while !packed.0.is_empty() {
            visit(Wire::read(self.wire_type, &mut packed)?)?;
        }
        Ok(())
    }
}

/// The key and value of a map's entry, whose two fields these are.
#[inline]
pub fn entry<'a>(key: &'a Field, value: &Field, wire: Wire<'a>) -> Decoded<(Scalar<'a>, Wire<'a>)> {
    let bytes = if wire.wire_type == WireType::Bytes { wire.bytes } else { return Err(WRONG_TYPE) };
    let [key_wire, value_wire] = first_fields(bytes, [key.wire_type, value.wire_type])?;
    Ok((key.scalar(key_wire)?, value_wire))
}

/// A message that reads as a single value.
#[derive(Clone, Copy)]
pub enum Special {
    Timestamp,
    Duration,
    Date,
    Decimal,
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "google.protobuf.Timestamp" => Some(Self::Timestamp),
            "google.protobuf.Duration" => Some(Self::Duration),
            "google.type.Date" => Some(Self::Date),
            "confluent.type.Decimal" => Some(Self::Decimal),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn scalar(self, bytes: &[u8]) -> Decoded<Scalar<'_>> {
        use WireType::{Bytes, Varint};
        match self {
            Self::Timestamp | Self::Duration => {
                let [seconds, nanos] = first_fields(bytes, [Varint; 2])?;
                let make = if matches!(self, Self::Timestamp) { Scalar::Timestamp } else { Scalar::Duration };
                Ok(make(seconds.bits as i64, nanos.bits as i32))
            }
            Self::Date => Ok(Scalar::Calendar(first_fields(bytes, [Varint; 3])?.map(|part| part.bits as i32))),
            Self::Decimal => {
                let [unscaled, _precision, scale] = first_fields(bytes, [Bytes, Varint, Varint])?;
                Scalar::decimal(unscaled.bytes, scale.bits as i32)
            }
        }
    }
}
