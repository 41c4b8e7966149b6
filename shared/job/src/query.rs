//! The `query` service. It is written as a job, but reads no input and keeps no state of its own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use weirstat_record::time::TimeZone;
use weirstat_service::{Builder, Entry, Problem, Service, Work, parse_settings};

use crate::compile::is_name;
use crate::{Level, Size};

/// Answers questions from the `history` of this file's jobs, and serves the web page. None of the settings of every
/// job apply to it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The most memory that history and answers may take. History that does not fit is read again when it is asked for.
    #[serde(default = "default_memory")]
    memory: Size,
}

fn default_memory() -> Size {
    Size(256 << 20)
}

impl Service for Settings {
    const NAME: &str = "query";
    const TRIALS: &[&str] = &[];

    fn build(self, _: &mut Builder) -> Result<Work, Problem> {
        Err(Problem::new("service", "`query` reads no input"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub name: String,
    pub memory: usize,
}

/// What `--serve` runs where the file has none.
impl Default for Query {
    fn default() -> Self {
        Self { name: Settings::NAME.to_owned(), memory: default_memory().0 }
    }
}

impl Query {
    /// For its name and its schema.
    pub(crate) const ENTRY: Entry = Entry::of::<Settings>();

    /// The most resident memory that it adds to its process.
    pub fn memory_bound(&self) -> usize {
        self.memory + crate::Budget::OVERHEAD
    }

    /// `None` if the settings are another service's.
    pub(crate) fn read(name: &str, settings: &Map<String, Json>) -> Option<Result<Self, Problem>> {
        let mut own = settings.clone();
        own.remove("service").filter(|service| service == Settings::NAME)?;
        if !is_name(name, &['-', '_'], 100) {
            return Some(Err(Problem::new("", "a job's name is up to 100 letters, digits, `-` and `_`")));
        }
        Some(parse_settings(&own.into()).map(|Settings { memory }| Self { name: name.to_owned(), memory: memory.0 }))
    }
}

impl Level {
    /// The zone whose days its buckets are, in which a question's dates are meant too.
    pub fn zone(&self) -> TimeZone {
        self.buckets.zone.clone().unwrap_or(TimeZone::UTC)
    }
}
