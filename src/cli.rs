use std::cell::OnceCell;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser};

use crate::Usage;
use crate::traffic::Kind;

/// Distinct counts, heavy hitters and other synopses of Kafka topics, in bounded memory and with error bounds.
#[derive(Parser)]
#[command(name = "weirstat", version, after_help = "Exit status: 0 done, 1 failed, 2 bad usage or job file.")]
pub enum Command {
    /// Run every service on generated traffic, with nothing else installed
    Demo(Demo),
    /// Show the fields of a topic or a file: their types, nulls, distinct counts, top values and quantiles
    Profile(crate::commands::profile::Arguments),
    /// Run jobs on Kafka, or with --input on files
    Run(Run),
    /// Ask a running weirstat a question about a job's history
    Ask(Ask),
    /// Check a job file offline, and show each job's memory, error bounds, topics and ACLs
    Check(Jobs),
    /// Forget a job's state and position, so that it starts again
    Reset(Reset),
    /// Write the demo's traffic to Kafka or to stdout
    Generate(Generate),
    /// Print the reference of all settings
    Reference {
        /// Print it as a JSON Schema, for editors
        #[arg(long)]
        json_schema: bool,
    },
    /// Ask a running weirstat whether it is ready, for a container's health check
    Probe {
        /// Where it listens
        #[arg(default_value = "127.0.0.1:9464")]
        address: SocketAddr,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Jobs {
    /// The job file
    #[arg(value_name = "JOBS.yaml")]
    pub file: PathBuf,
    /// Only this job; may be repeated
    #[arg(long = "job", value_name = "NAME")]
    pub names: Vec<String>,
    /// The file as it was first read. A pipe can be read only once.
    #[arg(skip)]
    pub text: OnceCell<Result<String, Usage>>,
}

impl Jobs {
    pub fn includes(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|named| named == name)
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Process the topics up to their present end, publish everything, and exit
    #[arg(long)]
    pub exit_at_end: bool,
    /// Read files (JSON, CSV, Avro, Protobuf or text, packed or not) instead of Kafka; `-` is stdin. A bare PATH feeds every input that no job writes
    #[arg(long = "input", value_name = "[TOPIC=]PATH", num_args = 1..)]
    pub inputs: Vec<String>,
    /// With --input, write one of the jobs' topics to a file
    #[arg(long = "output", value_name = "TOPIC=PATH", requires = "inputs")]
    pub outputs: Vec<String>,
    /// Serve the web page and answer questions, even with no `query` job. With --input, stay up once the files are read
    #[arg(long, conflicts_with = "exit_at_end")]
    pub serve: bool,
}

#[derive(Args)]
#[command(after_help = "If the server has a token, put it in WEIRSTAT_HTTP__TOKEN.")]
pub struct Ask {
    /// A job that has `history`
    pub job: String,
    /// The start, such as 2026-01-31 or 2026-01-31T10:00:00Z [default: the start of history]
    #[arg(long, value_name = "TIME")]
    pub from: Option<String>,
    /// The end, which is not included [default: the end of history]
    #[arg(long, value_name = "TIME")]
    pub to: Option<String>,
    /// Give a result for each window of this length, such as 1d [default: one window]
    #[arg(long, value_name = "DURATION")]
    pub step: Option<String>,
    /// Give a result for each value of these, separated by commas [default: all groups merged]
    #[arg(long, alias = "group_by", value_name = "EXPRESSIONS")]
    pub group_by: Vec<String>,
    /// Use only the groups, or a sample's records, for which this is true
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// Ask heavy hitters for this one key
    #[arg(long, allow_negative_numbers = true)]
    pub key: Option<String>,
    /// Ask for these quantiles, such as 0.5,0.99
    #[arg(long, value_name = "QUANTILES")]
    pub q: Vec<String>,
    /// Add each synopsis in base64, and print JSON lines even on a terminal
    #[arg(long)]
    pub sketch: bool,
    /// Where the query service listens
    #[arg(long, default_value = "http://127.0.0.1:9464")]
    pub url: String,
}

#[derive(Args)]
#[command(mut_arg("names", |names| names.required(true).help("The job to reset; may be repeated")))]
pub struct Reset {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Demo {
    /// Run on this Kafka, instead of without one
    #[arg(long, value_name = "HOST:PORT")]
    pub brokers: Option<String>,
    /// Stop after this many seconds
    #[arg(long)]
    pub seconds: Option<u64>,
}

#[derive(Args)]
pub struct Generate {
    /// The kinds of traffic. Each goes to the topic of its name [default: all on Kafka, web on stdout]
    pub kinds: Vec<Kind>,
    /// Write to this Kafka, instead of stdout
    #[arg(long, value_name = "HOST:PORT")]
    pub brokers: Option<String>,
    /// Write to this topic instead
    #[arg(long, requires = "brokers")]
    pub topic: Option<String>,
    /// Records a second of each kind
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pub rate: u32,
    /// Write this many of each kind at once, as if they had come at that rate up to now, and stop
    #[arg(long)]
    pub count: Option<u32>,
    /// The same seed gives the same records, but for their times
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}
