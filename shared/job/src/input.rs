//! What a job reads: the settings, and what they compile to.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_record::time::{self, Unit};
use weirstat_service::{Builder, Columns, Expr, NamedInput, Problem, Sql, Within};

use crate::compile::check_topic;
use crate::settings::Common;
use crate::units::{Scalar, Zone};

/// What a job reads.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "input")]
pub(crate) struct Settings {
    /// The topic. In a file run, the name that `--input TOPIC=PATH` refers to.
    pub topic: String,
    /// The field that holds the event time. By default the time that an earlier job put in the header, else the Kafka
    /// timestamp.
    pub time: Option<Sql>,
    /// The unit of a time that is a number. By default the one that puts it between 1990 and 2100.
    pub time_unit: Option<Unit>,
    /// The zone of a time that names none.
    #[serde(default)]
    pub time_zone: Zone,
    /// How records are written. By default a file's extension decides. A topic is always `json`.
    #[serde(skip_serializing)]
    pub format: Option<Format>,
    /// Values that mean null, such as `[NA]`.
    #[serde(default)]
    pub null_values: Vec<Scalar>,
    /// Where a new job begins.
    #[serde(default, skip_serializing)]
    #[schemars(extend("default" = "earliest"))]
    pub start: Start,
    /// What to do when unread offsets are gone. After `continue`, results that may lack records say `partial`.
    #[serde(default, skip_serializing)]
    #[schemars(extend("default" = "stop"))]
    pub on_gap: OnGap,
    /// Use only this input's records for which this is true.
    #[serde(rename = "where")]
    pub condition: Option<Sql>,
    /// In `inputs`: this input's own `field`.
    pub field: Option<Columns>,
    /// In `inputs`: this input's own `weight`.
    pub weight: Option<Sql>,
    /// In `inputs`: this input's own `key`.
    pub key: Option<Columns>,
    /// In the `inputs` of a join: how many of this input's last records it keeps, as `{records: 100}`.
    pub within: Option<Within>,
    /// In the `inputs` of a join: where nothing of this input matched in time, it is null.
    #[serde(default)]
    pub optional: bool,
    /// In the `inputs` of a join: it is a look-up table of each key's latest record.
    #[serde(default)]
    pub table: bool,
    /// The records are change events: an update takes back `before` and adds `after`, and a delete takes back.
    pub changes: Option<Changes>,
    /// A record for which this is true is not data. It says that its partition has passed its time.
    #[serde(skip_serializing)]
    pub punctuation: Option<Sql>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    #[default]
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnGap {
    #[default]
    Stop,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Changes {
    Debezium,
}

/// A topic that one or more of a job's inputs read.
pub struct Source {
    pub topic: String,
    pub format: Option<Format>,
    pub start: Start,
    pub on_gap: OnGap,
}

pub struct Input {
    /// If it is one of `inputs`.
    pub name: Option<String>,
    pub is_table: bool,
    pub changes: Option<Changes>,
    pub punctuation: Option<Expr>,
    /// Its place in [`Job::sources`].
    pub source: usize,
    pub time: Option<Expr>,
    pub time_parser: time::Parser,
    pub null_values: Vec<String>,
    /// The input's own `where` and the job's.
    pub conditions: Vec<Expr>,
    /// The slots of the fields that it is expected to have.
    pub required: Vec<usize>,
}

impl Source {
    pub fn unfit_for_kafka(&self) -> Option<String> {
        (self.format == Some(Format::Csv))
            .then(|| "has `format: csv`, which needs a file with a header; a topic must hold JSON".to_owned())
    }
}

impl Settings {
    pub fn clock(&self) -> time::Parser {
        time::Parser::new(self.time_unit, self.time_zone.0.clone())
    }
}

pub(crate) fn named(name: &str, input: &Settings) -> NamedInput {
    let Settings { field, weight, key, within, optional, table, .. } = input.clone();
    NamedInput { name: name.to_owned(), field, weight, key, within, optional, table }
}

/// Each input with the path of its settings.
pub(crate) fn declared(common: &Common) -> Result<Vec<(String, &Settings)>, Problem> {
    match (&common.input, common.inputs.is_empty()) {
        (Some(input), true) if input.optional || input.table => {
            Err(Problem::new("input", "`optional` and `table` are for the `inputs` of a join"))
        }
        (Some(input), true)
            if input.field.is_some() || input.weight.is_some() || input.key.is_some() || input.within.is_some() =>
        {
            Err(Problem::new("input", "`field`, `weight`, `key` and `within` belong beside `input`, not in it"))
        }
        (Some(input), true) => Ok(vec![("input".to_owned(), input)]),
        (None, false) => Ok(common.inputs.iter().map(|(name, input)| (format!("inputs.{name}"), input)).collect()),
        (Some(_), false) => Err(Problem::new("inputs", "set `input` or `inputs`, not both")),
        (None, true) => Err(Problem::new("", "`input` must be set, such as input: {topic: events, time: time}")),
    }
}

pub(crate) fn compile(
    declared: &[(String, &Settings)],
    condition: Option<&Sql>,
    builder: &mut Builder,
    _folder: &Path,
) -> Result<(Vec<Source>, Vec<Input>), Problem> {
    let condition = builder.optional("where", condition)?;
    let (mut sources, mut inputs) = (Vec::<Source>::new(), Vec::new());
    for (index, (place, input)) in declared.iter().enumerate() {
        check_topic(&format!("{place}.topic"), &input.topic)?;
        let source = sources.iter().position(|source| source.topic == input.topic).unwrap_or(sources.len());
        if source == sources.len() {
            let (format, start, on_gap) = (input.format, input.start, input.on_gap);
            sources.push(Source { topic: input.topic.clone(), format, start, on_gap });
        }
        let mut own = |name, sql| builder.for_input(index, |builder| builder.optional(&format!("{place}.{name}"), sql));
        let (time, own_condition) = (own("time", input.time.as_ref())?, own("where", input.condition.as_ref())?);
        // An input may well have had no punctuation yet, so its fields are not required.
        let punctuation = input.punctuation.as_ref().map(|sql| Expr::compile(&sql.0, &mut builder.fields)).transpose();
        let punctuation = punctuation.map_err(|why| Problem::new(&format!("{place}.punctuation"), why))?;
        let required = builder.required.iter().filter(|(of, _)| of.is_none_or(|of| of == index));
        let mut required: Vec<_> = required.map(|(_, slot)| *slot).collect();
        required.sort_unstable();
        required.dedup();
        inputs.push(Input {
            source,
            time,
            time_parser: input.clock(),
            name: place.strip_prefix("inputs.").map(str::to_owned),
            is_table: input.table,
            changes: input.changes,
            punctuation,
            null_values: input.null_values.iter().map(|null| null.0.clone()).collect(),
            conditions: own_condition.into_iter().chain(condition.clone()).collect(),
            required,
        });
    }
    Ok((sources, inputs))
}
