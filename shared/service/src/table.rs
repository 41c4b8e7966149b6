use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::{AnySequence, AnySummary, Builder, Gate, Problem, parse_settings};

/// A service's settings. Their doc comments are its page in the settings reference.
pub trait Service: Serialize + DeserializeOwned + JsonSchema {
    const NAME: &str;

    /// Settings, as YAML, under which the simulator and the tests of the laws run this service.
    /// Their records have a text `key`, a whole `amount` above 0 and a signed, fractional `change`.
    const TRIALS: &[&str];

    /// What [`Output::dropped`](crate::Output::dropped) counts, and the setting that makes room for more.
    const DROPS: (&str, &str) = ("keys or revisions", "memory");

    fn build(self, job: &mut Builder) -> Result<Work, Problem>;
}

pub enum Work {
    Summarize(Box<dyn AnySummary>),
    Sequence(Box<dyn AnySequence>),
    Pass {
        gate: Box<dyn Gate>,
        /// Whether records that the gate turns down go to the job's topic of blocked records.
        keep_blocked: bool,
        /// Whether those that fail `where` count as turned down.
        where_blocks: bool,
    },
}

/// A line in the table of services.
#[derive(Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    pub trials: &'static [&'static str],
    pub drops: (&'static str, &'static str),
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub build: fn(&Json, &mut Builder) -> Result<Work, Problem>,
    /// The settings with their defaults filled in, and spelt in one way.
    pub normalize: fn(&Json) -> Result<Json, Problem>,
}

impl Entry {
    pub const fn of<S: Service>() -> Self {
        Self {
            name: S::NAME,
            trials: S::TRIALS,
            drops: S::DROPS,
            schema: S::json_schema,
            build: |settings, job| parse_settings::<S>(settings)?.build(job),
            normalize: |settings| Ok(serde_json::json!(parse_settings::<S>(settings)?)),
        }
    }
}
