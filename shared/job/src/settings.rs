//! The settings of a job file. The reference and the JSON Schema are made from these comments.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weirstat_record::time::HOUR;
use weirstat_service::{Columns, Span, Sql};

use crate::units::{Scalar, Size};
use crate::{input, windows};

/// A job file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Root {
    /// How to reach Kafka. File runs ignore it.
    #[serde(default)]
    pub kafka: Kafka,
    /// Where metrics, probes and the web page are served. A file run serves only with `--serve`.
    #[serde(default)]
    pub http: Http,
    /// The jobs by name. A name has letters, digits, `-` and `_`.
    pub jobs: IndexMap<String, serde_json::Map<String, serde_json::Value>>,
}

/// How to reach Kafka.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "kafka")]
pub struct Kafka {
    /// Bootstrap servers, separated by commas.
    pub brokers: String,
    /// Passed to librdkafka, such as `security.protocol: SASL_SSL`.
    pub properties: BTreeMap<String, Scalar>,
    /// Properties whose values are read from files, such as `sasl.password: /run/secrets/password`. A
    /// relative path starts from the job file's folder.
    pub property_files: BTreeMap<String, std::path::PathBuf>,
    /// What the names of the jobs' own topics, consumer groups and transactions begin with. Teams that share a
    /// cluster each pick one.
    pub name_prefix: String,
}

impl Default for Kafka {
    fn default() -> Self {
        let (properties, property_files) = (BTreeMap::new(), BTreeMap::new());
        Self { brokers: "127.0.0.1:9092".to_owned(), properties, property_files, name_prefix: "weirstat".to_owned() }
    }
}

/// Where `/metrics`, `/healthz` and `/readyz` are served.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "http")]
pub struct Http {
    /// An address and port. By default 127.0.0.1:9464, or the next port that is free.
    pub listen: Option<SocketAddr>,
    /// What the web page and the API ask for. Off loopback they are served only if there is one.
    pub token: Option<Scalar>,
    /// A file that holds the token.
    pub token_file: Option<PathBuf>,
}

/// Settings that every job has.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "job")]
pub(crate) struct Common {
    /// Which service runs the job.
    pub service: String,
    /// What the job reads.
    pub input: Option<input::Settings>,
    /// Several inputs by name, for the services that take them.
    #[serde(default)]
    pub inputs: BTreeMap<String, input::Settings>,
    /// Use only records for which this is true.
    #[serde(rename = "where")]
    pub condition: Option<Sql>,
    /// Give a result for each value of these. An entry may be `EXPRESSION as NAME`.
    #[serde(default)]
    pub group_by: Columns,
    /// Give a result for each window. Without it, a result covers the whole stream.
    pub window: Option<windows::Settings>,
    /// Also publish results this often while their window is open. By default 5s for the whole stream, else never.
    pub emit: Option<Span>,
    /// How much of the job's running time a closed window stays revisable after its last change, while memory
    /// allows. On files it is for ever.
    #[serde(default = "an_hour")]
    pub keep: Span,
    /// For a job with no window: forget a group, and publish a tombstone for it, after this much running time with no
    /// record.
    pub expire: Option<Span>,
    /// For a job that needs its records in time order: how long they wait for earlier ones on Kafka. By default 5s.
    #[serde(default, deserialize_with = "span_or_zero")]
    pub lateness: Option<Span>,
    /// Keep synopses for later questions: each granularity, and for how long, such as `{1h: 7d, 1d: 2y}`.
    #[serde(default)]
    pub history: IndexMap<String, Span>,
    /// Sample the input while the job is too far behind. Results are scaled up, with wider bounds.
    pub shed: Option<Shed>,
    /// For a job in a cycle: how often one record may pass through it. The next time it is rejected.
    pub max_passes: Option<NonZeroU16>,
    /// For a job that emits records: the fields of each, by name, instead of the record as it came.
    #[serde(default)]
    pub select: IndexMap<String, Sql>,
    /// Publish only results for which this is true, such as `result.n > 1000`. A revision that stops qualifying is
    /// published as a tombstone.
    pub having: Option<Sql>,
    /// Alerts by name, raised by the job's results or emitted records.
    #[serde(default)]
    pub alerts: IndexMap<String, Alert>,
    /// The topic to write, or `none`. By default `weirstat.JOB`.
    pub output: Option<String>,
    /// Export this many of the largest groups, and as many heavy-hitter keys, as metric labels. Without it no result's
    /// group or key becomes a label.
    #[serde(default)]
    pub labels: u16,
    /// The most memory that the job's synopses or list may take. Past it, closed windows are evicted and then new
    /// groups share one result marked `overflow`.
    #[serde(default = "default_memory")]
    pub memory: Size,
    /// How many cores the job may use in one process. By default 1 on Kafka, and on files all, up to 8.
    pub threads: Option<NonZeroUsize>,
    /// Into how many parts the groups or keys are split, for replicas to share. By default 1 with no `group_by` or `key`, else the
    /// input's partitions, up to 4. It is fixed when the job first runs.
    pub shards: Option<NonZeroU16>,
}

fn span_or_zero<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Span>, D::Error> {
    Span::or_zero(Deserialize::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

fn an_hour() -> Span {
    Span(HOUR)
}

fn default_memory() -> Size {
    Size(256 << 20)
}

/// When a job may sample its input.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "shed")]
pub(crate) struct Shed {
    /// How long a record may have waited to be read.
    pub lag: Span,
}

/// An alert. It sets `weirstat_alert_firing`, which a shipped Prometheus rule watches.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "alert")]
pub(crate) struct Alert {
    /// A condition over a result, such as `result.hottest > 1500`, or over an emitted record. Without it any output
    /// fires.
    pub when: Option<Sql>,
    /// The `severity` label. By default `warning`.
    pub severity: Option<String>,
    /// How long it fires after the last output that qualified. By default 5m or two window steps, whichever is longer.
    pub hold: Option<Span>,
}

/// A secret's file, without the byte-order mark and the last line break that editors add. The error names the path.
pub fn read_secret(path: &std::path::Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}
