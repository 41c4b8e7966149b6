//! What the tree needs to know of a record. It waits its turn as plain bytes, which take one allocation and are read
//! in place: the label or the whole record, and then each feature, every part after a byte that says its kind.

use serde_bytes::ByteBuf;
use weirstat_record::Record;
use weirstat_record::json::is_number;
use weirstat_service::{Expr, Reject, Value};
use xxhash_rust::xxh3::xxh3_64;

/// Beyond this, a variance might not be finite. Larger numbers count as this.
const LARGEST: f64 = 1e100;

const MISSING: u8 = 0;
/// Eight bytes follow.
const NUMBER: u8 = 1;
/// After each of these, four bytes give the length of a text.
const CATEGORY: u8 = 2;
const LABEL: u8 = 3;
const RECORD: u8 = 4;

#[derive(Clone, Copy)]
pub enum Feature {
    Missing,
    Number(f64),
    Category {
        hash: u64,
        /// How many bytes are left where its text begins.
        place: usize,
    },
}

pub enum Head<'a> {
    Label(&'a [u8]),
    /// All of a record that has no label, as JSON.
    Record(&'a [u8]),
}

pub struct Example<'a> {
    pub features: &'a [Feature],
    bytes: &'a [u8],
}

#[inline]
pub fn pack(record: &Record<'_>, label: &Expr, features: &[Expr]) -> Result<ByteBuf, Reject> {
    let mut bytes = Vec::with_capacity(32 + 16 * features.len());
    match label.text(record)? {
        Some(label) => push_text(&mut bytes, LABEL, label),
        None => push_text(&mut bytes, RECORD, &record.to_json()),
    }
    for feature in features {
        push_feature(&mut bytes, feature.value(record)?).map_err(|reject| reject.at(feature.source()))?;
    }
    Ok(bytes.into())
}

#[inline]
fn push_feature(bytes: &mut Vec<u8>, value: Value<'_>) -> Result<(), Reject> {
    match value {
        Value::Json(_) => return Err(value.is_not("a number, text or a boolean")),
        Value::Bool(truth) => push_text(bytes, CATEGORY, if truth { "true" } else { "false" }),
        Value::Text(text) if !is_number(text) => push_text(bytes, CATEGORY, text),
        _ => match value.number()? {
            Some(number) => {
                bytes.push(NUMBER);
                bytes.extend_from_slice(&number.to_f64().clamp(-LARGEST, LARGEST).to_le_bytes());
            }
            None => bytes.push(MISSING),
        },
    }
    Ok(())
}

#[inline]
fn push_text(bytes: &mut Vec<u8>, kind: u8, text: &str) {
    bytes.push(kind);
    bytes.extend_from_slice(&(text.len() as u32).to_le_bytes());
    bytes.extend_from_slice(text.as_bytes());
}

/// The text at the start of `bytes`, and what follows it.
#[inline]
fn split_text(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

impl<'a> Example<'a> {
    /// `None` if the bytes are not from [`pack`].
    #[inline]
    pub fn unpack(bytes: &'a [u8], features: &'a mut Vec<Feature>) -> Option<(Head<'a>, Self)> {
        let (head, mut rest) = split_text(bytes.get(1..)?)?;
        features.clear();
        while let [kind, after @ ..] = rest {
            let feature;
            (feature, rest) = match *kind {
                MISSING => (Feature::Missing, after),
                NUMBER => {
                    after.split_first_chunk().map(|(it, rest)| (Feature::Number(f64::from_le_bytes(*it)), rest))?
                }
                _ => {
                    let (name, rest) = split_text(after)?;
                    (Feature::Category { hash: xxh3_64(name), place: after.len() }, rest)
                }
            };
            features.push(feature);
        }
        Some((if bytes[0] == LABEL { Head::Label(head) } else { Head::Record(head) }, Self { features, bytes }))
    }

    pub fn name(&self, place: usize) -> &str {
        let name = split_text(&self.bytes[self.bytes.len() - place..]);
        name.and_then(|(name, _)| str::from_utf8(name).ok()).unwrap_or_default()
    }
}
