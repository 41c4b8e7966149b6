//! What a job reads: the settings, and what they compile to.

mod encoding;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_formats::Layout;
use weirstat_record::csv::DecimalMark;
use weirstat_record::time::{self, Unit};
use weirstat_service::{Builder, Columns, Expr, NamedInput, Problem, Sql, Within};

use crate::compile::check_topic;
use crate::settings::Common;
use crate::units::{Scalar, Zone};
pub use encoding::{Format, Registry};
use encoding::{RegistryOrUrl, TimeFormat};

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
    /// A strftime pattern, such as `'%d/%m/%Y %H:%M'`, for times whose spelling leaves doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_format: Option<TimeFormat>,
    /// How records are written. By default a file's extension, `schema`, `registry` or `columns` decides, else `json`.
    #[serde(skip_serializing)]
    pub format: Option<Format>,
    /// The Avro (`.avsc`) or Protobuf (`.proto`) schema that wrote the records, relative to the job file.
    #[serde(skip_serializing)]
    pub schema: Option<PathBuf>,
    /// Which message of a Protobuf `schema` the records are, if neither it nor their framing tells.
    #[serde(skip_serializing)]
    pub message: Option<String>,
    /// The schema registry that knows each record's schema: its URL, or its settings.
    #[serde(skip_serializing)]
    pub registry: Option<RegistryOrUrl>,
    /// The names of the columns of CSV that has no header, as on a topic.
    #[serde(default, skip_serializing)]
    pub columns: Vec<Scalar>,
    /// What parts the cells of CSV: a character, or `tab`. By default the header shows it; with `columns`, a comma.
    #[serde(skip_serializing)]
    pub separator: Option<String>,
    /// What marks the decimals of numbers in CSV. By default a file's first rows show it.
    #[serde(skip_serializing)]
    pub decimal_mark: Option<DecimalMark>,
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
    /// If the job says. A file may be in another than the topic is.
    pub format: Option<Format>,
    /// How the topic's records are written.
    pub layout: Layout,
    pub registry: Option<Registry>,
    pub separator: Option<u8>,
    pub decimal_mark: Option<DecimalMark>,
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
    /// `encoding` is the one among the topic's inputs that says how it is written.
    fn new(input: &Settings, encoding: &Settings, folder: &Path) -> Result<Self, Problem> {
        let registry = encoding.registry.as_ref().map(|registry| registry.resolve(folder)).transpose();
        Ok(Self {
            topic: input.topic.clone(),
            format: encoding.format,
            layout: encoding.layout(folder)?,
            registry: registry.map_err(|problem| problem.under("registry"))?,
            separator: encoding.separator()?,
            decimal_mark: encoding.decimal_mark,
            start: input.start,
            on_gap: input.on_gap,
        })
    }

    pub fn unfit_for_kafka(&self) -> Option<String> {
        let why = match (self.format, &self.layout) {
            (Some(Format::Csv), Layout::Json) => "has `format: csv`, and a topic has no header; name its `columns`",
            (Some(Format::Avro), Layout::Json) if self.registry.is_none() => {
                "has `format: avro`, which on a topic needs a `schema` file or a `registry`"
            }
            _ => return None,
        };
        Some(why.to_owned())
    }
}

impl Settings {
    pub fn clock(&self) -> time::Parser {
        let clock = time::Parser::new(self.time_unit, self.time_zone.0.clone());
        match &self.time_format {
            Some(TimeFormat(pattern)) => clock.with_pattern(pattern).expect("it was checked when it was read"),
            None => clock,
        }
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
    folder: &Path,
) -> Result<(Vec<Source>, Vec<Input>), Problem> {
    let condition = builder.optional("where", condition)?;
    let (mut sources, mut inputs) = (Vec::<Source>::new(), Vec::new());
    for (index, (place, input)) in declared.iter().enumerate() {
        check_topic(&format!("{place}.topic"), &input.topic)?;
        let source = sources.iter().position(|source| source.topic == input.topic).unwrap_or(sources.len());
        if source == sources.len() {
            let same_topic = |(_, other): &&(String, &Settings)| other.topic == input.topic && other.says_encoding();
            let (place, encoding) = declared.iter().find(same_topic).unwrap_or(&declared[index]);
            let source = Source::new(input, encoding, folder);
            sources.push(source.map_err(|problem| place.rsplit('.').fold(problem, Problem::under))?);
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
