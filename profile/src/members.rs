//! Takes valid JSON apart one level at a time, leaving numbers as they were written.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A JSON string unescaped, or as it stands if it holds half of a surrogate pair.
pub fn text(json: &str) -> Cow<'_, str> {
    let inside = &json[1..json.len() - 1];
    if inside.contains('\\') { serde_json::from_str(json).map_or(inside.into(), Cow::Owned) } else { inside.into() }
}

struct Members<F>(F);

impl<'a, F: FnMut(&str, &RawValue)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((Text(name), value)) = members.next_entry()? {
            self.0(&name, value);
        }
        Ok(())
    }
}

/// False if it stopped at a name that is not text.
pub fn for_each(object: &str, visit: impl FnMut(&str, &RawValue)) -> bool {
    serde_json::Deserializer::from_str(object).deserialize_map(Members(visit)).is_ok()
}

struct First<const N: usize>;

impl<'a, const N: usize> Visitor<'a> for First<N> {
    type Value = [Option<&'a RawValue>; N];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let first = std::array::from_fn(|_| elements.next_element().ok().flatten());
        while elements.next_element::<IgnoredAny>()?.is_some() {}
        Ok(first)
    }
}

/// An array's first elements.
pub fn first<const N: usize>(array: &str) -> [Option<&RawValue>; N] {
    serde_json::Deserializer::from_str(array).deserialize_seq(First).unwrap_or([None; N])
}
