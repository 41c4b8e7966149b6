//! What a process runs at one moment, and the metrics that are not a worker's.

use prometheus::{IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};
use weirstat_engine::Watched;

#[derive(Clone, Default)]
pub struct Process {
    pub jobs: Vec<Watched>,
    pub query: Option<Querying>,
    /// Whether the job file, as it now is, is in force. `None` where it is not watched.
    pub is_file_valid: Option<bool>,
}

/// The state of the `query` service.
#[derive(Clone)]
pub struct Querying {
    pub name: String,
    pub ready: bool,
    pub memory_bytes: usize,
    /// Questions by outcome.
    pub questions: Vec<(&'static str, u64)>,
}

impl Process {
    /// The jobs that are not ready.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = &str> {
        let jobs = self.jobs.iter().filter(|watched| watched.monitors.iter().any(|monitor| !monitor.status().ready));
        let query = self.query.iter().filter(|query| !query.ready);
        jobs.map(|watched| &*watched.job.name).chain(query.map(|query| &*query.name))
    }

    pub(crate) fn scrape(&self) -> String {
        self.gather().and_then(|registry| TextEncoder::new().encode_to_string(&registry.gather())).expect("it is valid")
    }

    fn gather(&self) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        let gauge = |name: &str, help: &str| {
            let gauge = IntGaugeVec::new(Opts::new(name, help), &["job_name"])?;
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        if let Some(is_valid) = self.is_file_valid {
            let valid = gauge("weirstat_job_file_valid", "0 while a change to the job file has been refused.")?;
            let names = self.jobs.iter().map(|it| &it.job.name).chain(self.query.iter().map(|it| &it.name));
            names.for_each(|name| valid.with_label_values(&[name]).set(is_valid.into()));
        }
        if let Some(Querying { name, ready, memory_bytes, questions }) = &self.query {
            let help = "1 if the query service has read all history and can reach it.";
            gauge("weirstat_query_ready", help)?.with_label_values(&[name]).set((*ready).into());
            let help = "What the query service's index and cache of history take.";
            gauge("weirstat_query_memory_bytes", help)?.with_label_values(&[name]).set(*memory_bytes as i64);
            let options = Opts::new("weirstat_questions_total", "Questions by their outcome.");
            let counter = IntCounterVec::new(options, &["job_name", "outcome"])?;
            questions.iter().for_each(|(outcome, count)| counter.with_label_values(&[&**name, outcome]).inc_by(*count));
            registry.register(Box::new(counter))?;
        }
        Ok(registry)
    }
}
