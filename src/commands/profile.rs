//! Reads a file or a topic through a job that passes every record on as JSON, and describes what comes out.

mod tables;
mod topic;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Map, json};
use weirstat_engine::{Monitor, Outgoing, headers};
use weirstat_files::{Feed, Origin, Sink};
use weirstat_job::{Job, JobFile, Topic};
use weirstat_profile::{MAX_DEPTH, MAX_FIELDS, MAX_MEMBERS, MAX_NAME_BYTES, Profile, Report, Source};
use weirstat_record::{Envelope, excerpt, time};

use crate::{SERVICES, Usage, supervisor};

const TOPIC_LIMIT: u64 = 1_000_000;
/// A missing file that ends so is more likely misspelt than a topic.
const FILE_ENDINGS: [&str; 9] = ["csv", "tsv", "json", "jsonl", "ndjson", "avro", "txt", "gz", "zst"];
const KAFKA_VARIABLES: &str = "WEIRSTAT_KAFKA__";

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, `-` for stdin, or else a topic
    #[arg(value_name = "TOPIC|PATH")]
    input: PathBuf,
    /// Read a topic of this Kafka [default: $WEIRSTAT_KAFKA__BROKERS, or 127.0.0.1:9092]
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// Read at most this many records: a topic's newest, or a file's first [default: 1000000 of a topic, all of a file]
    #[arg(long, value_name = "RECORDS", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// How the records are written, as in a job's input [default: by a file's extension, or json]
    #[arg(long)]
    format: Option<String>,
    /// The Avro or Protobuf schema that wrote the records
    #[arg(long, value_name = "PATH")]
    schema: Option<String>,
    /// The schema registry that knows each record's schema
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// Print a job file to start from, instead of the fields
    #[arg(long)]
    jobs: bool,
}

pub fn profile(arguments: &Arguments) -> Result<()> {
    let (name, source) = (excerpt(arguments.input.as_os_str().as_encoded_bytes(), 300), source(arguments)?);
    let mut file = reading_job(&source)?;
    file.jobs.iter_mut().for_each(weirstat_registry::attach);
    let job = Arc::new(file.jobs.remove(0));
    let limit = arguments.limit.unwrap_or(if source.is_kafka { TOPIC_LIMIT } else { u64::MAX });
    let mut intake = Intake { profile: Profile::default(), limit, rejects: 0, first_reject: None };
    let has_more = match source.is_kafka {
        true => topic::read(&file, &job, &mut intake, arguments.brokers.is_none())?,
        false => read_file(&arguments.input, job, &mut intake)?,
    };
    let Intake { profile, rejects, first_reject, .. } = intake;
    match first_reject {
        Some(why) if profile.records() == 0 => {
            bail!("{name}: no record could be read; try --format, --schema or --registry. The first is {why}")
        }
        Some(why) => eprintln!("{name}: {rejects} unreadable records are left out; the first is {why}"),
        None => {}
    }
    let report = profile.report();
    summarize(&name, &report, has_more.then_some(if source.is_kafka { "newest" } else { "first" }));
    let mut stdout = io::stdout().lock();
    if arguments.jobs {
        Ok(stdout.write_all(weirstat_profile::job_file(&report, &source, time::now()).as_bytes())?)
    } else if stdout.is_terminal() {
        Ok(tables::print(&report, &mut stdout)?)
    } else {
        report.fields.iter().try_for_each(|field| Ok(writeln!(stdout, "{}", serde_json::to_string(field)?)?))
    }
}

/// What could be either is a file if there is one, unless `--brokers` is given.
fn source(Arguments { input, brokers, format, schema, registry, .. }: &Arguments) -> Result<Source, Usage> {
    let given = [("format", format), ("schema", schema), ("registry", registry)];
    let settings = given.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect();
    let text = input.to_string_lossy();
    let is_file = text == "-" || input.metadata().is_ok_and(|found| !found.is_dir());
    if is_file && brokers.is_none() {
        let name = input.file_name().unwrap_or_default().to_string_lossy();
        let words: Vec<_> = weirstat_profile::words(name.split('.').next().unwrap_or_default()).take(4).collect();
        let topic = if words.is_empty() { "events".to_owned() } else { words.join("-") };
        return Ok(Source { topic, settings, ..Source::default() });
    }
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let has_ending = input.extension().is_some_and(|ending| FILE_ENDINGS.iter().any(|known| ending == *known));
    let names_kafka = brokers.is_some() || std::env::var_os(format!("{KAFKA_VARIABLES}BROKERS")).is_some();
    if !is_name || (has_ending && !names_kafka) {
        let why = match input.metadata() {
            Err(error) => error.to_string(),
            Ok(_) if is_file => "a file is read only without --brokers".to_owned(),
            Ok(_) => "it is a folder".to_owned(),
        };
        let hint = if is_name { "if it is a topic, add --brokers" } else { "nor is that a topic's name" };
        return Err(Usage(format!("cannot read {}: {why}; {hint}", excerpt(text.as_bytes(), 300))));
    }
    Ok(Source { topic: text.into_owned(), is_kafka: true, brokers: brokers.clone(), settings })
}

fn reading_job(source: &Source) -> Result<JobFile, Usage> {
    let settings = source.settings.iter().cloned().chain([("topic", source.topic.clone())]);
    let input: Map<_, _> = settings.map(|(name, value)| (name.to_owned(), value.into())).collect();
    let file = json!({ "jobs": { "profile": { "service": "sample", "fraction": 1, "input": input } } });
    // Other variables are meant for the user's own jobs.
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| name.starts_with(KAFKA_VARIABLES))
        .chain(source.brokers.clone().map(|brokers| (format!("{KAFKA_VARIABLES}BROKERS"), brokers)));
    JobFile::parse(&format!("{file:#}"), Path::new(""), variables.collect(), SERVICES).map_err(|error| {
        let message = error.to_string();
        Usage(message.split_once("jobs.profile.input.").map_or(message.clone(), |(_, fault)| format!("--{fault}")))
    })
}

/// Takes what the job puts out.
struct Intake {
    profile: Profile,
    limit: u64,
    rejects: u64,
    first_reject: Option<String>,
}

impl Sink for Intake {
    /// Fails once it has had enough, which is how a run is ended early.
    fn write(&mut self, _: &Job, message: &Outgoing<'_>) -> io::Result<()> {
        if self.profile.records() + self.rejects >= self.limit {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        if message.topic == Topic::Rejects {
            self.rejects += 1;
            let detail = excerpt(message.header(headers::DETAIL).unwrap_or_default(), 300);
            self.first_reject.get_or_insert_with(|| format!("at {}: {detail}", message.offset));
        } else if let Some(record) = message.value {
            self.profile.add(record);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Says whether the limit left records unread.
fn read_file(path: &Path, job: Arc<Job>, intake: &mut Intake) -> Result<bool> {
    let origin =
        if path == "-" { Origin::Stream(Box::new(io::stdin()), "stdin".to_owned()) } else { Origin::Path(path.into()) };
    // A pipe may never end, so there Ctrl-C shows what has come.
    let stop = if origin.is_stream() { supervisor::start()? } else { Arc::default() };
    match weirstat_files::run(&[job], &[Monitor::default()], vec![Feed { topic: None, origin }], intake, &stop) {
        Err(weirstat_files::Error::Output(_)) => Ok(true),
        outcome => Ok(outcome.map(|()| false)?),
    }
}

fn summarize(name: &str, report: &Report, which: Option<&str>) {
    let (records, fields) = (report.records, report.fields.len());
    match which {
        Some(which) => eprintln!("{name}: {fields} fields in the {which} {records} records; --limit reads more"),
        None => eprintln!("{name}: {fields} fields in {records} records"),
    }
    if !report.null_values.is_empty() {
        eprintln!("{name}: {} is taken for null; a job needs it in `null_values`", report.null_values.join(" or "));
    }
    if report.is_cut_short {
        eprintln!(
            "{name}: some fields are left out; the limits are {MAX_FIELDS} fields, {MAX_MEMBERS} in a nested object, \
             {MAX_DEPTH} levels and names of {MAX_NAME_BYTES} bytes"
        );
    }
}
