//! Kinds of setting that several services have.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::Span;

/// The text of a setting, which YAML may have taken for a number or a boolean.
pub fn scalar_text(json: Json) -> Option<String> {
    match json {
        Json::String(text) => Some(text),
        Json::Number(_) | Json::Bool(_) => Some(json.to_string()),
        _ => None,
    }
}

/// The text of an expression. It is serialized in a spelling that ignores what does not change its meaning.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "String")]
pub struct Sql(pub String);

impl TryFrom<Json> for Sql {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        scalar_text(json).map(Self).ok_or("expected a field or an expression")
    }
}

impl From<Sql> for String {
    fn from(sql: Sql) -> Self {
        weirstat_expr::canonical(&sql.0)
    }
}

impl JsonSchema for Sql {
    fn schema_name() -> Cow<'static, str> {
        "expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

/// One expression, or a list of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Json")]
pub struct Columns(pub Vec<Sql>);

impl TryFrom<Json> for Columns {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        let items = if let Json::Array(items) = json { items } else { vec![json] };
        // A constant is no key, so `2020` is a field of that name.
        let named = items.into_iter().map(|item| if item.is_number() { format!("\"{item}\"").into() } else { item });
        named.map(Sql::try_from).collect::<Result<_, _>>().map(Self)
    }
}

impl JsonSchema for Columns {
    fn schema_name() -> Cow<'static, str> {
        "expressions".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<Sql>();
        json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
    }
}

/// A number above 0 and below 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(rename = "share", extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
pub struct Share(pub f64);

impl Share {
    pub fn one_percent() -> Self {
        Self(0.01)
    }

    pub fn percent(self) -> String {
        format!("{}%", (self.0 * 1e12).round() / 1e10)
    }
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        if share > 0.0 && share < 1.0 {
            return Ok(Self(share));
        }
        Err(format!("{share} is not above 0 and below 1; for 1%, write 0.01"))
    }
}

/// How far apart the records of a join may be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "Json")]
pub enum Within {
    /// It may be zero.
    Time(Span),
    Records(NonZeroUsize),
}

impl TryFrom<Json> for Within {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        let Json::Object(map) = &json else { return Span::or_zero(json).map(Self::Time) };
        let count =
            map.get("records").filter(|_| map.len() == 1).and_then(|count| NonZeroUsize::deserialize(count).ok());
        count.map(Self::Records).ok_or_else(|| format!("{json} is not a length of time, or such as {{records: 100}}"))
    }
}

impl From<Within> for Json {
    fn from(within: Within) -> Self {
        match within {
            Within::Time(span) => span.to_string().into(),
            Within::Records(count) => serde_json::json!({ "records": count }),
        }
    }
}

impl JsonSchema for Within {
    fn schema_name() -> Cow<'static, str> {
        "reach".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "object"] })
    }
}
