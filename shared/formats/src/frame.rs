//! How Confluent's serializers name a record's schema: before its bytes, or in a header.

use std::fmt;

use weirstat_record::Envelope;

use crate::scalar::Scalar;

const HEADER: &str = "__value_schema_id";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid([u8; 16]),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => Scalar::Uuid(*guid).fmt(f),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// The header or the record, whichever begins with the id.
    pub bytes: &'a [u8],
    pub is_header: bool,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn of(record: &'a [u8], envelope: &'a dyn Envelope) -> Self {
        let header = envelope.header(HEADER);
        Self { bytes: header.unwrap_or(record), is_header: header.is_some() }
    }

    /// The id, and what follows it.
    #[inline]
    pub fn id(self) -> Option<(SchemaId, &'a [u8])> {
        match self.bytes.split_first()? {
            (0, rest) => rest.split_first_chunk().map(|(id, rest)| (SchemaId::Number(u32::from_be_bytes(*id)), rest)),
            (1, rest) => rest.split_first_chunk().map(|(id, rest)| (SchemaId::Guid(*id), rest)),
            _ => None,
        }
    }

    /// The record without its framing, which is `length` bytes long.
    #[inline]
    pub fn payload(self, record: &'a [u8], length: usize) -> &'a [u8] {
        if self.is_header { record } else { &record[length..] }
    }
}
