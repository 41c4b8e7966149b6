use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser};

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
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub jobs: Jobs,
    /// Process the topics up to their present end, publish everything, and exit
    #[arg(long)]
    pub exit_at_end: bool,
    /// Read JSON lines or CSV, gzipped or not, instead of Kafka; `-` is stdin. A bare PATH feeds every input that no job writes
    #[arg(long = "input", value_name = "[TOPIC=]PATH", num_args = 1..)]
    pub inputs: Vec<String>,
    /// With --input, write one of the jobs' topics to a file
    #[arg(long = "output", value_name = "TOPIC=PATH", requires = "inputs")]
    pub outputs: Vec<String>,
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
