use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use weirstat_expr::did_you_mean;

/// A fault in a job file: the path of the setting, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub setting: Vec<String>,
    pub message: String,
}

impl Problem {
    /// `setting` is dotted; an empty one means the whole of what is being read.
    pub fn new(setting: &str, message: impl Into<String>) -> Self {
        Self { setting: setting.split_terminator('.').map(str::to_owned).collect(), message: message.into() }
    }

    pub fn under(mut self, parent: &str) -> Self {
        self.setting.insert(0, parent.to_owned());
        self
    }

    pub fn unknown<'a>(kind: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
        let known: Vec<_> = known.into_iter().collect();
        match did_you_mean(word, known.iter().copied()) {
            none if none.is_empty() => format!("unknown {kind} `{word}`; use one of: {}", known.join(", ")),
            suggestion => format!("unknown {kind} `{word}`{suggestion}"),
        }
    }
}

pub fn parse_settings<T: DeserializeOwned>(settings: &serde_json::Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(settings).map_err(|error| {
        let name = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        Problem { setting: error.path().iter().map(name).collect(), message: reword(&error.inner().to_string()) }
    })
}

/// serde speaks of fields, variants and Rust's types; a job file has settings and values.
fn reword(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), quoted.next()) {
        (Some("unknown field"), Some(word)) => Problem::unknown("setting", word, quoted),
        (Some("unknown variant"), Some(word)) => Problem::unknown("value", word, quoted),
        (Some("missing field"), Some(word)) => format!("`{word}` must be set"),
        _ => match message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: ")) {
            Some(mismatch) => match mismatch.rsplit_once(", expected ").unwrap_or((mismatch, "")) {
                (found, "f64") => format!("found {found}, expected a number"),
                (found, "u64" | "u32" | "usize") => format!("found {found}, expected a whole number"),
                (found, "a nonzero usize" | "a nonzero u16") => {
                    format!("found {found}, expected a whole number from 1")
                }
                (found, wanted) if wanted.starts_with("struct") => format!("found {found}, expected a map of settings"),
                _ => format!("found {mismatch}"),
            },
            None => message.to_owned(),
        },
    }
}
