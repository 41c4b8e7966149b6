use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde_json::Value as Json;
use weirstat_service::{Entry, Problem, parse_settings};

use crate::Job;
use crate::compile::{Context, compile, is_name};
use crate::document::{Document, Origin};
pub use crate::query::Query;
use crate::settings::{Http, Kafka, Root};
use crate::wiring::{in_feeding_order, misconnection};

pub struct JobFile {
    pub kafka: Kafka,
    pub http: Http,
    /// In the file's order, except that a job comes after those that feed it.
    pub jobs: Vec<Job>,
    pub query: Option<Query>,
    /// As they were written, to tell what an edit has changed. They may hold secrets.
    pub settings: Json,
}

/// What is wrong with a job file, a line for each fault.
#[derive(Debug)]
pub struct FileError(pub Vec<String>);

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for FileError {}

impl JobFile {
    pub const MAX_BYTES: usize = 1 << 20;

    /// `path` is for messages and relative paths; `variables` are the environment's.
    pub fn parse(
        text: &str,
        path: &Path,
        variables: HashMap<String, String>,
        services: &[Entry],
    ) -> Result<Self, FileError> {
        let file = path.display();
        if text.len() > Self::MAX_BYTES {
            return Err(FileError(vec![format!("{file}: a job file may be at most 1 MiB")]));
        }
        let mut document =
            Document::parse(text).map_err(|(line, why)| FileError(vec![format!("{file}:{line}: {why}")]))?;
        let token = variables.get("WEIRSTAT_HTTP__TOKEN").cloned();
        document.override_from(variables);
        // YAML would make `007` the number 7.
        if let (Some(token), Some(setting)) = (token, document.settings.pointer_mut("/http/token")) {
            *setting = token.into();
        }
        let locate = |Problem { setting, message }: Problem| {
            let place = match document.origin(&setting) {
                Origin::Line(line) => format!("{file}:{line}"),
                Origin::Variable(name) => name,
            };
            [place, setting.join("."), message]
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(": ")
        };
        let mut settings = document.settings.clone();
        drop_blanks(&mut settings, "");
        Self::compile(&settings, path.parent().unwrap_or(Path::new("")), services)
            .map_err(|problems| FileError(problems.into_iter().map(locate).collect()))
    }

    fn compile(settings: &Json, folder: &Path, services: &[Entry]) -> Result<Self, Vec<Problem>> {
        if !settings.is_object()
            || ["/kafka", "/kafka/properties"].iter().any(|at| settings.pointer(at).is_some_and(|it| !it.is_object()))
        {
            // serde's message would repeat the text, which may hold a secret.
            let place = if settings.is_object() { "kafka" } else { "" };
            return Err(vec![Problem::new(place, "expected a map of settings, each as `name: value`")]);
        }
        if settings.get("http").is_some_and(|http| !http.is_object()) {
            return Err(vec![Problem::new("http", "expected a map of settings, each as `name: value`")]);
        }
        let mut root: Root = parse_settings(settings).map_err(|problem| vec![problem])?;
        if root.http.token.is_some() && root.http.token_file.is_some() {
            return Err(vec![Problem::new("http.token_file", "set `token` or `token_file`, not both")]);
        }
        root.http.token_file = root.http.token_file.map(|path| folder.join(path));
        root.kafka.property_files.values_mut().for_each(|path| *path = folder.join(&path));
        if !is_name(&root.kafka.name_prefix, &['-', '_', '.'], 100) {
            return Err(vec![Problem::new("kafka.name_prefix", "it is up to 100 letters, digits, `.`, `-` and `_`")]);
        }
        if root.jobs.is_empty() {
            return Err(vec![Problem::new("jobs", "there are no jobs")]);
        }
        let services = &[services, &[Query::ENTRY]].concat();
        let context = Context { services, name_prefix: &root.kafka.name_prefix, folder };
        let (mut jobs, mut query, mut problems) = (Vec::new(), None, Vec::new());
        for (name, settings) in &root.jobs {
            let outcome = match Query::read(name, settings) {
                None => compile(name, settings, &context).map(|job| jobs.push(job)),
                Some(_) if query.is_some() => Err(Problem::new("service", "one `query` serves all of a file's jobs")),
                Some(read) => read.map(|read| query = Some(read)),
            };
            problems.extend(outcome.err().map(|problem| problem.under(name).under("jobs")));
        }
        problems.extend(jobs.iter().filter_map(|job| Some(misconnection(job, &jobs)?.under(&job.name).under("jobs"))));
        if !problems.is_empty() {
            return Err(problems);
        }
        let jobs = in_feeding_order(jobs).map_err(|problem| vec![problem])?;
        Ok(Self { jobs, query, kafka: root.kafka, http: root.http, settings: settings.clone() })
    }
}

/// A setting left blank is not set. But an alert needs no settings, and `null` is among the spellings of null.
fn drop_blanks(settings: &mut Json, name: &str) {
    match settings {
        Json::Object(alerts) if name == "alerts" => {
            alerts.values_mut().filter(|alert| alert.is_null()).for_each(|alert| *alert = serde_json::json!({}));
        }
        Json::Object(map) if !["select", "aggregates"].contains(&name) => {
            map.retain(|_, value| !value.is_null());
            // These maps' keys are names that the user chose.
            let holds_names = ["jobs", "inputs"].contains(&name);
            map.iter_mut().for_each(|(name, value)| drop_blanks(value, if holds_names { "" } else { name }));
        }
        Json::Array(items) if name == "null_values" => {
            if let Some(at) = items.iter().position(Json::is_null) {
                items.retain(|item| !item.is_null());
                items.splice(at..at, ["null", "NULL", "Null"].map(Json::from));
            }
        }
        _ => {}
    }
}
