//! The JSON Schema and the settings reference, both made from the settings' own types and comments.

use std::fmt::Write;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value as Json, json};
use weirstat_service::Entry;

use crate::Query;
use crate::settings::{Common, Root};

type MakeSchema = fn(&mut SchemaGenerator) -> Schema;

fn properties(schema: &Json) -> Map<String, Json> {
    schema["properties"].as_object().cloned().unwrap_or_default()
}

pub(crate) fn names(schema: MakeSchema) -> Vec<String> {
    properties(schema(&mut SchemaGenerator::default()).as_value()).into_iter().map(|(name, _)| name).collect()
}

pub fn json_schema(services: &[Entry]) -> Json {
    let mut generator = SchemaGenerator::default();
    let mut root = Root::json_schema(&mut generator).to_value();
    let common = properties(Common::json_schema(&mut generator).as_value());
    let job = |service: &Entry| {
        let mut job = (service.schema)(&mut generator).to_value();
        let mut all = common.clone();
        all.retain(|name, _| name == "service" || service.name != Query::ENTRY.name);
        all.extend(properties(&job));
        all["service"] = json!({ "const": service.name });
        let required = job["required"].as_array().into_iter().flatten().cloned().chain(["service".into()]).collect();
        (job["properties"], job["required"]) = (all.into(), Json::Array(required));
        job
    };
    root["properties"]["jobs"]["additionalProperties"] =
        json!({ "oneOf": services.iter().chain([&Query::ENTRY]).map(job).collect::<Json>() });
    root["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    root["$defs"] = generator.take_definitions(true).into();
    root
}

pub fn markdown(services: &[Entry]) -> String {
    let mut generator = SchemaGenerator::default();
    let mut sections = vec![("The file".to_owned(), Root::json_schema(&mut generator).to_value())];
    let common = ("Every job".to_owned(), Common::json_schema(&mut generator).to_value());
    let own: Vec<_> = services
        .iter()
        .chain([&Query::ENTRY])
        .map(|service| (format!("`service: {}`", service.name), (service.schema)(&mut generator).to_value()))
        .collect();
    let definitions = generator.take_definitions(true);
    let nested = |name: &str| (format!("`{name}`"), definitions[name].clone());
    let (before, after) = (["kafka", "http"], ["input", "registry", "window", "shed", "alert"]);
    sections.extend(before.map(nested).into_iter().chain([common]).chain(after.map(nested)));
    let is_listed = |name: &str| before.contains(&name) || after.contains(&name);
    let of_services = definitions.iter().filter(|(name, it)| it["properties"].is_object() && !is_listed(name));
    let of_services = of_services.map(|(name, _)| nested(name));

    let mut page = include_str!("reference-head.md").to_owned();
    for (title, schema) in sections.into_iter().chain(own).chain(of_services) {
        let _ = write!(
            page,
            "\n## {title}\n\n{}\n\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n",
            prose(&schema)
        );
        for (name, setting) in properties(&schema) {
            let default = match &setting["default"] {
                _ if schema["required"].as_array().is_some_and(|required| required.contains(&json!(name))) => {
                    "required".to_owned()
                }
                Json::String(text) => format!("`{text}`"),
                default @ (Json::Number(_) | Json::Bool(_)) => format!("`{default}`"),
                _ => String::new(),
            };
            let _ = writeln!(
                page,
                "| `{name}` | {} | {default} | {} |",
                type_name(&setting, &definitions),
                prose(&setting)
            );
        }
    }
    page
}

fn prose(schema: &Json) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn type_name(schema: &Json, definitions: &Map<String, Json>) -> String {
    if let Some(name) = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next()) {
        let choices = definitions[name]["enum"].as_array().map(|choices| choices.iter().filter_map(Json::as_str));
        return choices.map_or(name.to_owned(), |choices| format!("`{}`", choices.collect::<Vec<_>>().join("`, `")));
    }
    if let Some(first) = schema["anyOf"].get(0) {
        return type_name(first, definitions);
    }
    match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        Some("object") if schema["additionalProperties"]["type"] == "object" => "map".to_owned(),
        Some("object") => format!("map of {}", type_name(&schema["additionalProperties"], definitions)),
        Some("array") => format!("array of {}", type_name(&schema["items"], definitions)),
        Some("string") | None => "text".to_owned(),
        Some(other) => other.to_owned(),
    }
}
