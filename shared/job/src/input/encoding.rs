//! How an input's records and times are written: the settings, and the layout that they compile to.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::{JsonSchema, Schema as Described, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use weirstat_formats::{Layout, Schema};
use weirstat_record::csv::{Numerals, Table};
use weirstat_record::time::{Parser, TimeZone};
use weirstat_service::{Problem, parse_settings};

use crate::input::Settings;
use crate::units::Scalar;

const MAX_SCHEMA_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    #[serde(alias = "tsv")]
    Csv,
    Avro,
    Protobuf,
    Text,
}

/// A strftime pattern that gives a whole date.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub(crate) struct TimeFormat(pub String);

impl TryFrom<String> for TimeFormat {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        match Parser::new(None, TimeZone::UTC).with_pattern(&pattern) {
            Ok(_) => Ok(Self(pattern)),
            Err(why) => {
                Err(format!("`{pattern}` is not a strftime pattern for a time, such as '%d/%m/%Y %H:%M': {why}"))
            }
        }
    }
}

/// How to reach a Confluent-compatible schema registry.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "registry")]
pub struct Registry {
    /// Its address, or several separated by commas.
    pub url: Scalar,
    /// The user or API key of a login.
    #[serde(alias = "user")]
    pub username: Option<Scalar>,
    /// Its password or secret.
    pub password: Option<Scalar>,
    /// A file that holds the password.
    pub password_file: Option<PathBuf>,
    /// A file that holds a bearer token, in place of a login.
    pub token_file: Option<PathBuf>,
    /// The certificates to trust, in PEM. By default the system's.
    pub ca_file: Option<PathBuf>,
    /// A client certificate, in PEM.
    pub certificate_file: Option<PathBuf>,
    /// Its key, in PEM.
    pub key_file: Option<PathBuf>,
}

/// A [`Registry`], or just its URL.
#[derive(Clone, Deserialize)]
pub(crate) struct RegistryOrUrl(Json);

impl JsonSchema for RegistryOrUrl {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "registry or URL".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Described {
        json_schema!({ "anyOf": [generator.subschema_for::<Registry>(), { "type": "string" }] })
    }
}

impl RegistryOrUrl {
    /// No error repeats a value, as it may hold a secret.
    pub fn resolve(&self, folder: &Path) -> Result<Registry, Problem> {
        let settings = if self.0.is_object() { self.0.clone() } else { json!({ "url": self.0 }) };
        let mut registry: Registry = parse_settings(&settings)?;
        if !registry.urls().all(|url| url.starts_with("http://") || url.starts_with("https://")) {
            return Err(Problem::new("url", "it must begin with http:// or https://"));
        }
        let Registry { username, password, password_file, token_file, ca_file, certificate_file, key_file, .. } =
            &mut registry;
        if password.is_some() && password_file.is_some() {
            return Err(Problem::new("password_file", "set `password` or `password_file`, not both"));
        } else if username.is_none() && (password.is_some() || password_file.is_some()) {
            return Err(Problem::new("", "a password needs a `username`"));
        }
        for path in [password_file, token_file, ca_file, certificate_file, key_file].into_iter().flatten() {
            *path = folder.join(&*path);
        }
        Ok(registry)
    }
}

impl Registry {
    /// A comma that no URL follows is part of a password.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        let all = self.url.0.as_str();
        let commas =
            all.match_indices(',').map(|(at, _)| at).filter(|at| all[at + 1..].trim_start().starts_with("http"));
        commas.chain([all.len()]).scan(0, |start, end| Some(all[std::mem::replace(start, end + 1)..end].trim()))
    }
}

impl Settings {
    pub(crate) fn says_encoding(&self) -> bool {
        self.format.is_some()
            || self.schema.is_some()
            || self.registry.is_some()
            || !self.columns.is_empty()
            || self.separator.is_some()
            || self.decimal_mark.is_some()
    }

    pub(crate) fn separator(&self) -> Result<Option<u8>, Problem> {
        match self.separator.as_deref().map(str::as_bytes) {
            None => Ok(None),
            Some(b"tab" | b"\\t") => Ok(Some(b'\t')),
            Some(&[byte]) if !b"\"\r\n".contains(&byte) => Ok(Some(byte)),
            Some(_) => Err(Problem::new("separator", "it is one ASCII character other than a quote, or `tab`")),
        }
    }

    /// How its topic is written. With a registry that is JSON, until one is attached.
    pub(crate) fn layout(&self, folder: &Path) -> Result<Layout, Problem> {
        let allows = |formats: &[Format]| self.format.is_none_or(|format| formats.contains(&format));
        let (has_schema, has_registry) = (self.schema.is_some(), self.registry.is_some());
        let is_csv = allows(&[Format::Csv]) && !has_schema && !has_registry;
        let faults = [
            (has_schema && has_registry, "schema", "set `schema` or `registry`, not both"),
            (has_schema && !allows(&[Format::Avro, Format::Protobuf]), "schema", "it is for `avro` and `protobuf`"),
            (
                has_registry && self.format.is_some() && allows(&[Format::Csv, Format::Text]),
                "registry",
                "it is for `avro`, `protobuf` and `json`",
            ),
            (self.message.is_some() && !has_schema, "message", "it picks a message of a Protobuf `schema` file"),
            (!self.columns.is_empty() && !is_csv, "columns", "it is for `csv`"),
            (self.separator.is_some() && !is_csv, "separator", "it is for `csv`"),
            (self.decimal_mark.is_some() && !is_csv, "decimal_mark", "it is for `csv`"),
            (
                self.format == Some(Format::Protobuf) && !has_schema && !has_registry,
                "format",
                "`protobuf` needs a `schema` file or a `registry`",
            ),
        ];
        if let Some((_, setting, why)) = faults.into_iter().find(|(is_at_fault, ..)| *is_at_fault) {
            return Err(Problem::new(setting, why));
        }
        Ok(match &self.schema {
            Some(path) => Layout::Schema(Arc::new(self.load_schema(&folder.join(path))?)),
            None if !self.columns.is_empty() => Layout::Csv(self.table()?),
            None if self.format == Some(Format::Text) => Layout::Text,
            None => Layout::Json,
        })
    }

    fn table(&self) -> Result<Table, Problem> {
        let columns: Vec<_> = self.columns.iter().map(|name| name.0.clone()).collect();
        if let Some((_, name)) = columns.iter().enumerate().find(|(at, name)| columns[..*at].contains(name)) {
            return Err(Problem::new("columns", format!("`{name}` is there twice")));
        }
        let mut table = Table::new(self.separator()?.unwrap_or(b','), columns);
        table.numerals.fill(self.decimal_mark.map_or(Numerals::Plain, Numerals::Marked));
        Ok(table)
    }

    fn load_schema(&self, path: &Path) -> Result<Schema, Problem> {
        let fault =
            |why: &dyn std::fmt::Display| Problem::new("schema", format!("cannot read {}: {why}", path.display()));
        let mut text = String::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_SCHEMA_BYTES).read_to_string(&mut text));
        read.map_err(|error| fault(&error))?;
        let by_name = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("proto") => Some(Format::Protobuf),
            Some("avsc" | "json") => Some(Format::Avro),
            _ => None,
        };
        match self.format.or(by_name) {
            Some(Format::Protobuf) => Schema::protobuf(path, text, self.message.as_deref()).map_err(|why| fault(&why)),
            Some(_) if self.message.is_some() => {
                Err(Problem::new("message", "it is for Protobuf, and the schema is Avro"))
            }
            Some(_) => Schema::avro(text.trim_start_matches('\u{FEFF}'), &[]).map_err(|why| fault(&why)),
            None => Err(Problem::new(
                "schema",
                "its name does not end in .avsc or .proto; set `format` to `avro` or `protobuf`",
            )),
        }
    }
}
