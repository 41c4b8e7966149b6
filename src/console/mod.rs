//! Where a file run's output goes: outputs to stdout, rejects to stderr, and any topic to a file.

mod bar;
mod rows;
mod table;

use std::fs::File;
use std::io::{self, BufWriter, Stdout, Write};
use std::sync::Arc;

use base64::Engine;
use serde_json::json;
use weirstat_engine::{Outgoing, headers};
use weirstat_files::Sink;
use weirstat_job::{Job, Topic};
use weirstat_query::Local;
use weirstat_record::{Envelope, excerpt};

pub use bar::bar;
pub use table::Tables;

const REJECT_EXCERPT_BYTES: usize = 1024;

pub struct Console {
    /// The inputs' names, by the partition that their records are said to come from.
    inputs: Vec<String>,
    /// Each by the job and topic that it takes, and its place in `files`.
    routes: Vec<(String, Topic, usize)>,
    files: Vec<BufWriter<File>>,
    tables: Option<Tables>,
    store: Option<Arc<Local>>,
    stdout: BufWriter<Stdout>,
    stderr: Vec<u8>,
}

impl Console {
    pub fn new(inputs: Vec<String>, tables: Option<Tables>) -> Self {
        let stdout = BufWriter::with_capacity(1 << 16, io::stdout());
        Self { inputs, routes: Vec::new(), files: Vec::new(), tables, store: None, stdout, stderr: Vec::new() }
    }

    /// Gives the store that history, and the latest outputs and rejects, will also go to.
    pub fn keep_for_questions(&mut self, jobs: &[Arc<Job>], is_stream: bool) -> Arc<Local> {
        Arc::clone(self.store.insert(Arc::new(Local::new(jobs.iter().map(|job| &**job), is_stream))))
    }

    pub fn redirect(&mut self, topics: impl Iterator<Item = (String, Topic)>, file: File) {
        self.routes.extend(topics.map(|(job, topic)| (job, topic, self.files.len())));
        self.files.push(BufWriter::with_capacity(1 << 16, file));
    }

    fn flush_stderr(&mut self) -> io::Result<()> {
        io::stderr().write_all(&std::mem::take(&mut self.stderr))
    }
}

fn write_line(out: &mut impl Write, message: &Outgoing<'_>) -> io::Result<()> {
    match message.value {
        Some(value) => out.write_all(value)?,
        // A result that no longer stands is its key, marked.
        None => out.write_all(
            &[message.key.and_then(|key| key.strip_suffix(b"}")).unwrap_or_default(), br#","tombstone":true}"#]
                .concat(),
        )?,
    }
    out.write_all(b"\n")
}

impl Sink for Console {
    fn write(&mut self, job: &Job, message: &Outgoing<'_>) -> io::Result<()> {
        // What another job has made comes from no file, and is known by its topic and number.
        let input = || match self.inputs.get(message.partition.unwrap_or(0) as usize) {
            Some(name) => name.as_str(),
            None => message.header(headers::TOPIC).and_then(|topic| str::from_utf8(topic).ok()).unwrap_or_default(),
        };
        if let Some(store) = &self.store {
            let written = store.write(job, message, || format!("{}:{}", input(), message.offset));
            written.map_err(|error| io::Error::other(format!("history goes to a temporary file: {error}")))?;
        }
        let route = self.routes.iter().find(|(name, topic, _)| *topic == message.topic && *name == job.name);
        let file = route.map(|(.., at)| &mut self.files[*at]);
        if message.topic != Topic::Rejects {
            return match (file, &mut self.tables) {
                (Some(file), _) => write_line(file, message),
                (None, _) if !matches!(message.topic, Topic::Output | Topic::Predictions) => Ok(()),
                (None, Some(tables)) => {
                    tables.push(job, message.topic, message.value.unwrap_or_default(), &mut self.stdout)
                }
                (None, None) => write_line(&mut self.stdout, message),
            };
        }
        let header = |name| String::from_utf8_lossy(message.header(name).unwrap_or_default());
        let (reason, detail, bytes) =
            (header(headers::REASON), header(headers::DETAIL), message.value.unwrap_or_default());
        let (input, line) = (input(), message.offset);
        let Some(file) = file else {
            let record = excerpt(bytes, REJECT_EXCERPT_BYTES);
            writeln!(self.stderr, "{input}:{line}: rejected by {}: {reason}: {detail}: {record}", job.name)?;
            return if self.stderr.len() > 1 << 16 { self.flush_stderr() } else { Ok(()) };
        };
        let mut reject = json!({ "job": job.name, "file": input, "line": line, "reason": reason, "detail": detail });
        match str::from_utf8(bytes) {
            Ok(text) => reject["record"] = text.into(),
            Err(_) => reject["record_base64"] = base64::engine::general_purpose::STANDARD.encode(bytes).into(),
        }
        writeln!(file, "{reject}")
    }

    fn reads_keys(&self) -> bool {
        self.store.is_some()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.flush_stderr()?;
        self.tables.iter_mut().try_for_each(|tables| tables.print(&mut self.stdout))?;
        self.files.iter_mut().try_for_each(Write::flush)?;
        self.stdout.flush()
    }
}

impl Drop for Console {
    /// Rejects found before a failure are still worth seeing.
    fn drop(&mut self) {
        let _ = self.flush_stderr();
    }
}
