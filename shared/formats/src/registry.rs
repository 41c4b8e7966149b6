//! The schemas that a registry has given, shared by a job's threads.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use weirstat_record::{Reason, Reject, excerpt};

use crate::{Schema, SchemaId};

const MAX_SCHEMAS: usize = 1000;
/// How long "no such schema" is believed, so that a run of bad records is not a run of requests.
const ABSENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Avro,
    Protobuf,
    Json,
}

pub struct Definition {
    pub language: Language,
    pub text: String,
    /// The name and text of all that it refers to, directly or not.
    pub references: Vec<(String, String)>,
}

pub trait Registry: Send + Sync {
    /// `None` only if the registry says that there is no such schema. The error holds no secret.
    fn fetch(&self, id: SchemaId) -> Result<Option<Definition>, String>;
}

#[derive(Clone)]
enum Entry {
    /// With no schema, the records are JSON.
    Known(Option<Arc<Schema>>),
    Absent(Instant),
}

pub struct Catalog {
    registry: Box<dyn Registry>,
    entries: Mutex<HashMap<SchemaId, Entry>>,
}

impl Catalog {
    pub fn new(registry: impl Registry + 'static) -> Self {
        Self { registry: Box::new(registry), entries: Mutex::default() }
    }

    /// `None` is a schema for JSON.
    pub(crate) fn schema(&self, id: SchemaId) -> Result<Option<Arc<Schema>>, Reject> {
        let entries = || self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = entries().get(&id).cloned();
        let entry = match kept.filter(|entry| !matches!(entry, Entry::Absent(since) if since.elapsed() > ABSENCE)) {
            Some(entry) => entry,
            None => {
                let unavailable = |why: String| {
                    Reason::Unavailable.because(format_args!("schema {id}: {}", excerpt(why.as_bytes(), 600)))
                };
                let (entry, mut entries) = (self.fetch(id).map_err(unavailable)?, entries());
                if entries.len() == MAX_SCHEMAS {
                    entries.clear();
                }
                entries.insert(id, entry.clone());
                entry
            }
        };
        match entry {
            Entry::Known(schema) => Ok(schema),
            Entry::Absent(_) => Err(Reason::Malformed.because(format_args!("the registry has no schema {id}"))),
        }
    }

    fn fetch(&self, id: SchemaId) -> Result<Entry, String> {
        let Some(Definition { language, text, references }) = self.registry.fetch(id)? else {
            return Ok(Entry::Absent(Instant::now()));
        };
        let schema = match language {
            Language::Json => return Ok(Entry::Known(None)),
            Language::Avro => Schema::avro(&text, &references),
            Language::Protobuf => Schema::registered_protobuf(text, references),
        };
        Ok(Entry::Known(Some(Arc::new(schema.map_err(|why| format!("what the registry gave cannot be read: {why}"))?))))
    }
}
