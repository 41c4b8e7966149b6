//! The settings that give stored state its meaning, and whether they have changed.

use serde_json::{Map, Value as Json, json};
use weirstat_service::{Entry, Problem};

use crate::compile::split;
use crate::{history, windows};

/// What a job stores about itself. One that keeps no synopses stores only its place in its input.
pub fn of(service: Entry, settings: &Map<String, Json>, keeps_synopses: bool) -> Result<Map<String, Json>, Problem> {
    let (mut common, own) = split(settings, Some(service))?;
    common.window.iter_mut().for_each(windows::Settings::fill_in_defaults);
    let parts = if keeps_synopses {
        let mut shared = json!({
            "input": common.input, "inputs": common.inputs, "where": common.condition,
            "group_by": common.group_by, "window": common.window,
        });
        // Only the granularities shape what is stored, so each stands in for how long it is kept.
        let lengths = history::spans(&common.history)?.into_iter().map(|(length, _)| (length.to_string(), length));
        shared["history"] = lengths.map(|(name, length)| (name, json!(length))).collect();

        vec![shared, (service.normalize)(&own)?]
    } else {
        vec![json!({ "input": { "topic": common.input.map(|input| input.topic) } })]
    };
    let parts = [json!({ "service": common.service })].into_iter().chain(parts);
    Ok(parts.flat_map(|part| part.as_object().cloned().unwrap_or_default()).collect())
}

pub fn changes(service: Entry, stored: &str, present: &str) -> Vec<String> {
    let [mut stored, present]: [Map<String, Json>; 2] =
        [stored, present].map(|meaning| serde_json::from_str(meaning).unwrap_or_default());
    let mut changes = Vec::new();
    if stored.get("service") != present.get("service") {
        compare("service", stored.get("service"), present.get("service"), &mut changes);
        return changes;
    }
    // Reading it again gives it the defaults and spelling of this release, whichever stored it.
    if stored.contains_key("window")
        && let Ok(respelt) = of(service, &stored, true)
    {
        stored = respelt;
    }
    compare("", Some(&stored.into()), Some(&present.into()), &mut changes);
    changes
}

fn compare(setting: &str, old: Option<&Json>, new: Option<&Json>, changes: &mut Vec<String>) {
    if setting == "history" && old != new {
        changes.push("`history` was added or removed, or has other granularities".to_owned());
    } else if let (Some(Json::Object(old)), Some(Json::Object(new))) = (old, new) {
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            compare(format!("{setting}.{key}").trim_start_matches('.'), old.get(key), new.get(key), changes);
        }
    } else if old != new {
        changes.push(format!("`{setting}` was {} and is now {}", show(old), show(new)));
    }
}

fn show(value: Option<&Json>) -> String {
    match value {
        None | Some(Json::Null) => "not set".to_owned(),
        Some(Json::String(text)) => format!("`{text}`"),
        Some(Json::Array(items)) if items.len() <= 1 => show(items.first()),
        Some(other) => format!("`{other}`"),
    }
}
