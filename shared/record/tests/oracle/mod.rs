//! Reads a record with serde_json too, and compares.

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use weirstat_record::{Fields, NoEnvelope, Path, Step, Value, json};

pub struct Oracle {
    fields: Fields,
    reader: json::Reader,
}

/// An object's members in order. Keys are read raw, as one may hold half a surrogate pair, and then it has no name.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(Option<String>, &'de RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, _>()? {
            members.push((serde_json::from_str(key.get()).ok(), value));
        }
        Ok(members)
    }
}

fn find<'a>(json: &'a RawValue, steps: &[Step]) -> Option<&'a RawValue> {
    let (name, rest) = match steps {
        [] => return Some(json),
        [Step::Index(at), rest @ ..] => {
            return find(serde_json::from_str::<Vec<_>>(json.get()).ok()?.get(*at).copied()?, rest);
        }
        [Step::Key(name), rest @ ..] => (name, rest),
    };
    let keys = steps.iter().map(|step| if let Step::Key(key) = step { Some(&**key) } else { None });
    let dotted = keys.collect::<Option<Vec<_>>>().map(|keys| keys.join("."));
    // The last member that has the field gives it, unless a later one has the same name.
    let mut found = None;
    for (key, value) in serde_json::Deserializer::from_str(json.get()).deserialize_map(Members).ok()? {
        found.take_if(|(earlier, _)| *earlier == key);
        if key.as_ref() == Some(name) {
            found = find(value, rest).map(|value| (key, value)).or(found);
        } else if key.is_some() && key == dotted {
            found = Some((key, value));
        }
    }
    found.map(|(_, value)| value)
}

impl Oracle {
    pub fn new() -> Self {
        let mut fields = Fields::default();
        for path in ["a", "b", "a.b", "c.a.a", "c.1", "c.0.b", "ü", "a_key_longer_than_sixteen_bytes"] {
            fields.slot(Path(
                path.split('.').map(|step| step.parse().map_or(Step::Key(step.to_owned()), Step::Index)).collect(),
            ));
        }
        Self { reader: json::Reader::new(&fields, &[]), fields }
    }

    /// Panics if the two disagree. Says whether the record was accepted.
    pub fn check(&mut self, bytes: &[u8]) -> bool {
        let (found, shown) = (self.reader.read(bytes, &NoEnvelope), String::from_utf8_lossy(bytes));
        // Framing and the limit on depth are ours, not JSON's.
        if bytes.starts_with(&[0])
            || bytes.starts_with(&[0xEF])
            || shown.matches(['[', '{']).count() > json::MAX_DEPTH && found.is_err()
        {
            return false;
        }
        let whole = str::from_utf8(bytes).ok().and_then(|text| serde_json::from_str::<&RawValue>(text).ok());
        let expected = whole.filter(|whole| whole.get().starts_with('{')).and_then(|whole| {
            let with_text = |raw: &RawValue| match raw.get().starts_with('"') {
                true => serde_json::from_str::<String>(raw.get()).ok().map(|text| format!("{:?}", Value::Text(&text))),
                false => Some(raw.get().to_owned()),
            };
            let field = |path: &Path| find(whole, &path.0).map_or(Some(None), |raw| with_text(raw).map(Some));
            self.fields.paths().iter().map(field).collect::<Option<Vec<_>>>()
        });
        let found = found.ok().map(|record| {
            let spell = |slot| match record.get(slot) {
                Value::Null => "null".to_owned(),
                Value::Bool(truth) => truth.to_string(),
                Value::Literal(raw) | Value::Json(raw) => raw.to_owned(),
                other => format!("{other:?}"),
            };
            (0..self.fields.paths().len()).map(|slot| record.has(slot).then(|| spell(slot))).collect::<Vec<_>>()
        });
        assert_eq!(found, expected, "{shown}");
        found.is_some()
    }
}
