//! Fetches schemas from a Confluent-compatible registry.

mod http;

use std::sync::Arc;

use serde::Deserialize;
use weirstat_formats::{Catalog, Definition, Language, Layout, Registry, SchemaId};
use weirstat_job::Job;
use weirstat_job::input::Format;

use http::{Client, Failure};

/// The registry's codes.
const NO_SUCH_SUBJECT: u32 = 40401;
const NO_SUCH_VERSION: u32 = 40402;
const NO_SUCH_SCHEMA: u32 = 40403;

const MAX_REFERENCES: usize = 500;

/// Gives each input that names a registry its way to it. It does not connect.
pub fn attach(job: &mut Job) {
    // JSON can be read without its schema, and so without waiting for a registry.
    for source in job.sources.iter_mut().filter(|source| source.format != Some(Format::Json)) {
        if let Some(settings) = &source.registry {
            source.layout = Layout::Registry(Arc::new(Catalog::new(Client::new(settings.clone()))));
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    /// Left out for Avro.
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Registry for Client {
    fn fetch(&self, id: SchemaId) -> Result<Option<Definition>, String> {
        let kind = if matches!(id, SchemaId::Number(_)) { "ids" } else { "guids" };
        // Ids are signed, and a registry's answer to a larger one is not its "no such schema".
        if matches!(id, SchemaId::Number(number) if i32::try_from(number).is_err()) {
            return Ok(None);
        }
        let root: Registered = match self.get(&format!("schemas/{kind}/{id}")) {
            Err(Failure { code: Some(NO_SUCH_SCHEMA), .. }) => return Ok(None),
            answer => answer.map_err(|failure| failure.why)?,
        };
        let language = match root.schema_type.as_deref() {
            None | Some("AVRO") => Language::Avro,
            Some("PROTOBUF") => Language::Protobuf,
            Some("JSON") => {
                return Ok(Some(Definition { language: Language::Json, text: root.schema, references: Vec::new() }));
            }
            Some(other) => {
                return Err(format!("it is of the type {other}, and only AVRO, PROTOBUF and JSON can be read"));
            }
        };
        let references = all_references(self, root.references.unwrap_or_default())?;
        Ok(Some(Definition { language, text: root.schema, references }))
    }
}

/// Breadth first, so that where two name different versions of one thing, the nearer counts.
fn all_references(client: &Client, direct: Vec<Reference>) -> Result<Vec<(String, String)>, String> {
    let (mut found, mut waiting) = (Vec::<(String, String)>::new(), std::collections::VecDeque::from(direct));
    while let Some(Reference { name, subject, version }) = waiting.pop_front() {
        if found.iter().any(|(known, _)| *known == name) {
            continue;
        } else if found.len() == MAX_REFERENCES {
            return Err(format!("it refers to over {MAX_REFERENCES} schemas"));
        }
        let path = format!("subjects/{}/versions/{version}", http::escape(&subject));
        let referred: Result<Registered, _> = match client.get(&path) {
            Err(Failure { code: Some(NO_SUCH_SUBJECT | NO_SUCH_VERSION), .. }) => {
                client.get(&format!("{path}?deleted=true"))
            }
            answer => answer,
        };
        let referred = referred.map_err(|failure| format!("its reference to {subject}: {}", failure.why))?;
        waiting.extend(referred.references.unwrap_or_default());
        found.push((name, referred.schema));
    }
    Ok(found)
}
