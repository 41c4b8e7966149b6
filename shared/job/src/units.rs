//! Settings that have a unit.

use std::borrow::Cow;
use std::fmt;

use bytesize::ByteSize;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_record::time::TimeZone;

/// An amount of memory, such as `256MiB`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "String")]
pub struct Size(pub usize);

impl TryFrom<Json> for Size {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        match json.as_u64().or_else(|| Some(json.as_str()?.parse::<ByteSize>().ok()?.0)) {
            Some(bytes) if (64 << 10..=1 << 44).contains(&bytes) => Ok(Self(bytes as usize)),
            _ => Err(format!("{json} is not a size from 64KiB to 16TiB, such as 256MiB")),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&ByteSize(self.0 as u64).to_string().replace(".0 ", " "))
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        size.to_string().replace(' ', "")
    }
}

/// A time zone, such as `Europe/Berlin` or `+02:00`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone(pub TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&name);
        zone.map(Self).map_err(|_| format!("`{name}` is not a time zone such as Europe/Berlin, UTC or +02:00"))
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(&zone.0).unwrap_or_default()
    }
}

/// Text that YAML may have taken for a number or a boolean.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Json")]
pub struct Scalar(pub String);

impl TryFrom<Json> for Scalar {
    type Error = &'static str;

    /// The error leaves the value out, as it may be a secret.
    fn try_from(json: Json) -> Result<Self, Self::Error> {
        weirstat_service::scalar_text(json).map(Self).ok_or("expected text; put it in quotes")
    }
}

macro_rules! schema {
    ($unit:ty, $name:literal, $types:tt) => {
        impl JsonSchema for $unit {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $types })
            }
        }
    };
}

schema!(Size, "size", ["string", "integer"]);
schema!(Zone, "zone", "string");
schema!(Scalar, "text", ["string", "number", "boolean"]);
