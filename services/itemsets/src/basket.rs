//! From a field to its items.

use std::fmt;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use serde::Deserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde_json::value::RawValue;
use weirstat_service::{Reject, Value};
use xxhash_rust::xxh3::xxh3_64;

/// Items go by their hashes, an order that is quick to sort by and that all synopses share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Item<'a> {
    hash: u64,
    pub text: &'a str,
}

/// The items in order, each once, and without nulls. `None` if the field itself is null.
pub fn read<'a>(value: Value<'a>, arena: &'a Bump) -> Result<Option<ArenaVec<'a, Item<'a>>>, Reject> {
    let items = match value {
        Value::Null => return Ok(None),
        Value::Json(json) | Value::Text(json) => parse(json, arena),
        _ => None,
    };
    let mut items = items.ok_or_else(|| value.is_not(r#"an array, such as ["milk", "tea"]"#))?;
    items.sort_unstable();
    items.dedup();
    Ok(Some(items))
}

fn parse<'a>(json: &'a str, arena: &'a Bump) -> Option<ArenaVec<'a, Item<'a>>> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let items = reader.deserialize_seq(Items(arena)).ok()?;
    reader.end().ok().map(|()| items)
}

struct Items<'a>(&'a Bump);

impl<'a> Visitor<'a> for Items<'a> {
    type Value = ArenaVec<'a, Item<'a>>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let mut items = ArenaVec::with_capacity_in(16, self.0);
        while let Some(json) = elements.next_element::<&RawValue>()?.map(RawValue::get) {
            let value = match json.as_bytes()[0] {
                b'"' if json.bytes().all(|byte| byte != b'\\') => Value::Text(&json[1..json.len() - 1]),
                b'"' => Value::Text(self.0.alloc_str(&serde_json::from_str::<String>(json).map_err(Error::custom)?)),
                b'[' | b'{' => Value::Json(json),
                b't' | b'f' => Value::Text(json),
                b'n' => Value::Null,
                _ => Value::Literal(json),
            };
            items.extend(value.text(self.0).map(|text| Item { hash: xxh3_64(text.as_bytes()), text }));
        }
        Ok(items)
    }
}
