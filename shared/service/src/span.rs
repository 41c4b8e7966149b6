use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_record::time::{DAY, HOUR, MILLISECOND, SECOND, Time};

/// A length of time, such as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "String")]
pub struct Span(pub Time);

impl Span {
    /// For the settings that may be `0s`.
    pub fn or_zero(json: Json) -> Result<Self, String> {
        let is_zero =
            json == 0 || json.as_str().is_some_and(|text| text.trim_end_matches(char::is_alphabetic).trim() == "0");
        if is_zero { Ok(Self(0)) } else { json.try_into() }
    }
}

impl TryFrom<Json> for Span {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        // `M` is a month in some tools and a minute in others.
        let text = json.as_str().filter(|text| !text.ends_with('M') || text.starts_with('P'));
        let span = text.and_then(|text| text.to_lowercase().parse::<jiff::Span>().ok());
        let length = span.and_then(|span| {
            let days = i64::from(span.get_days()) + 365 * i64::from(span.get_years());
            let span = span.years(0).try_days(days).ok()?;
            Some(span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_nanos())
        });
        match length {
            Some(length) if (MILLISECOND.into()..=(3660 * DAY).into()).contains(&length) => Ok(Self(length as Time)),
            Some(_) => Err(format!("{json} is not between a millisecond and ten years")),
            None => Err(format!("{json} is not a length of time such as 500ms, 30s, 5m, 1h or 7d")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let units = [(DAY, "d"), (HOUR, "h"), (60 * SECOND, "m"), (SECOND, "s"), (MILLISECOND, "ms")];
        let (length, name) = units.into_iter().find(|(length, _)| self.0 % length == 0).unwrap_or((1, "ns"));
        write!(f, "{}{name}", self.0 / length)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}
