//! A job file's YAML as a tree of settings that remembers where each came from.

use std::collections::HashMap;

use config::Source;
use saphyr::{LoadableYamlNode, MarkedYaml, Scalar, YamlData};
use serde_json::{Map, Value as Json};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Line(usize),
    Variable(String),
}

#[derive(Default)]
pub struct Document {
    pub settings: Json,
    origins: HashMap<Vec<String>, Origin>,
}

type Parsed<T> = Result<T, (usize, String)>;

impl Document {
    /// The error has the line at fault.
    pub fn parse(text: &str) -> Parsed<Self> {
        let documents =
            MarkedYaml::load_from_str(text).map_err(|error| (error.marker().line(), explain(text, &error)))?;
        let mut document = Self::default();
        let mut filled = documents.iter().filter(|node| !node.data.is_null() && !node.data.is_badvalue());
        let root = filled.next().ok_or((1, "the file is empty; it needs `jobs`".to_owned()))?;
        if let Some(second) = filled.next() {
            return Err((second.span.start.line(), "a job file is one YAML document; remove the `---`".to_owned()));
        }
        document.settings = document.convert(root, &mut Vec::new())?;
        Ok(document)
    }

    fn convert(&mut self, node: &MarkedYaml<'_>, path: &mut Vec<String>) -> Parsed<Json> {
        let line = node.span.start.line();
        if path.len() > MAX_DEPTH {
            return Err((line, format!("settings may nest at most {MAX_DEPTH} deep")));
        }
        Ok(match &node.data {
            YamlData::Value(Scalar::Null) => Json::Null,
            YamlData::Value(Scalar::Boolean(truth)) => (*truth).into(),
            YamlData::Value(Scalar::Integer(int)) => (*int).into(),
            YamlData::Value(Scalar::FloatingPoint(float)) if float.is_finite() => float.0.into(),
            YamlData::Value(Scalar::FloatingPoint(float)) => float.to_string().into(),
            YamlData::Value(Scalar::String(text)) => text.as_ref().into(),
            YamlData::Sequence(items) => {
                let item = |(index, item): (usize, &MarkedYaml<'_>)| self.child(index.to_string(), item, item, path);
                Json::Array(items.iter().enumerate().map(item).collect::<Parsed<_>>()?)
            }
            YamlData::Mapping(entries) => {
                let mut map = Map::new();
                for (key, value) in entries {
                    let name = match self.convert(key, path)? {
                        Json::String(name) => name,
                        other => other.to_string(),
                    };
                    if name.ends_with(')') && value.data.is_null() {
                        return Err((key.span.start.line(), weirstat_expr::UNCLOSED.to_owned()));
                    } else if name == "<<" {
                        let merged = self.convert(value, path)?;
                        let maps = merged.as_array().map_or(std::slice::from_ref(&merged), Vec::as_slice);
                        for (name, value) in maps.iter().filter_map(Json::as_object).flatten() {
                            map.entry(name).or_insert_with(|| value.clone());
                        }
                    } else {
                        map.insert(name.clone(), self.child(name, key, value, path)?);
                    }
                }
                map.into()
            }
            _ => return Err((line, "YAML tags are not supported; quote a value that starts with `!`".to_owned())),
        })
    }

    fn child(
        &mut self,
        name: String,
        at: &MarkedYaml<'_>,
        node: &MarkedYaml<'_>,
        path: &mut Vec<String>,
    ) -> Parsed<Json> {
        path.push(name);
        self.origins.insert(path.clone(), Origin::Line(at.span.start.line()));
        let converted = self.convert(node, path);
        path.pop();
        converted
    }

    /// Applies variables such as `WEIRSTAT_KAFKA__BROKERS`, in which `__` parts the names of a setting's path.
    pub fn override_from(&mut self, variables: HashMap<String, String>) {
        let environment = config::Environment::with_prefix("WEIRSTAT").prefix_separator("_").separator("__");
        let mut overrides: Vec<_> = environment.source(Some(variables)).collect().into_iter().flatten().collect();
        overrides.sort_by(|a, b| a.0.cmp(&b.0));
        // Kubernetes makes variables such as WEIRSTAT_PORT, which have no path and are not meant for us.
        for (dotted, value) in overrides.into_iter().filter(|(dotted, _)| dotted.contains('.')) {
            let variable = format!("WEIRSTAT_{}", dotted.replace('.', "__").to_uppercase());
            let (text, mut path, mut place) = (value.to_string(), Vec::new(), &mut self.settings);
            let is_property = dotted.starts_with("kafka.propert");
            for word in dotted.splitn(if is_property { 3 } else { MAX_DEPTH }, '.') {
                if place.is_string() && path.last().is_some_and(|name| name == "registry") {
                    *place = serde_json::json!({ "url": place.take() });
                } else if !place.is_object() {
                    *place = Map::new().into();
                }
                let is_it = |key: &&String| key.replace('-', "_").eq_ignore_ascii_case(word);
                let known = place.as_object().and_then(|map| map.keys().find(is_it)).cloned();
                let name = if is_property && path.len() == 2 { word.replace('_', ".") } else { word.to_owned() };
                path.push(known.unwrap_or(name));
                self.origins.entry(path.clone()).or_insert_with(|| Origin::Variable(variable.clone()));
                place = &mut place[&path[path.len() - 1]];
            }
            // A secret is text, whatever YAML would make of it.
            let is_text = dotted.starts_with("kafka.") || dotted.contains(".registry.") || dotted == "http.token";
            let typed = Self::parse(&text).ok().filter(|_| !is_text);
            *place = typed.map_or(text.into(), |document| document.settings);
            self.origins.retain(|known, _| !known.starts_with(&path));
            self.origins.insert(path, Origin::Variable(variable));
        }
    }

    /// Where the setting was given, or else the nearest one around it.
    pub fn origin(&self, setting: &[String]) -> Origin {
        (1..=setting.len())
            .rev()
            .find_map(|depth| self.origins.get(&setting[..depth]))
            .cloned()
            .unwrap_or(Origin::Line(1))
    }
}

/// The line itself is not shown, as it may hold a secret.
fn explain(text: &str, error: &saphyr::ScanError) -> String {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let hint = match line.trim_start_matches(' ') {
        rest if rest.starts_with('\t') => "; indent with spaces, not tabs",
        rest if rest.starts_with("```") => "; remove the fences that came with it from Markdown",
        _ if error.info().contains("duplicate") => "",
        _ if text.lines().take(error.marker().line()).any(|line| line.contains('\u{A0}')) => {
            "; this line or one above holds a no-break space, as text from a web page may; use plain spaces"
        }
        _ => "; check the indentation, and quote a value that holds `: ` or ` #` or starts with a quote or symbol",
    };
    format!("not valid YAML: {}{hint}", error.info())
}
