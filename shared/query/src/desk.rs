//! The jobs that can be asked about. All that is done here may block.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::Value as Json;
use serde_json::value::RawValue;
use weirstat_engine::{Monitor, Watched};
use weirstat_job::{Job, Query, Topic};
use weirstat_service::Problem;

use crate::answer::answer;
use crate::history::History;
use crate::limits::Limits;
use crate::question::Question;
use crate::{Fault, Store, lock, overview};

const FOLLOW_EVERY: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 4;
const OUTCOMES: [&str; 3] = ["answered", "refused", "failed"];

#[derive(Default)]
struct Kept {
    history: Mutex<History>,
    /// These are for probes, which must not wait for a question.
    is_current: AtomicBool,
    bytes: AtomicUsize,
    trouble: Monitor,
}

#[derive(Default)]
struct Catalog {
    settings: Option<Query>,
    jobs: Vec<(Watched, Arc<Kept>)>,
}

pub struct Desk {
    store: Arc<dyn Store>,
    catalog: Mutex<Arc<Catalog>>,
    /// By [`OUTCOMES`].
    questions: [AtomicU64; OUTCOMES.len()],
}

impl Catalog {
    fn memory(&self) -> usize {
        self.settings.as_ref().map_or(0, |settings| settings.memory)
    }

    fn with_history(&self) -> impl Iterator<Item = (&Job, &Kept)> {
        self.jobs.iter().map(|(served, kept)| (&*served.job, &**kept)).filter(|(job, _)| !job.history.is_empty())
    }

    /// For each job's history. The rest of `memory` is for questions.
    fn budget(&self) -> usize {
        self.memory() / 8 * 5 / self.with_history().count().max(1)
    }

    fn find(&self, name: &str) -> Result<(&Job, &Kept), Fault> {
        let names = self.jobs.iter().map(|(served, _)| &*served.job.name);
        let found = self.jobs.iter().find(|(served, _)| served.job.name == name);
        let found = found.ok_or_else(|| Fault::NotFound(Problem::unknown("job", name, names)))?;
        Ok((&found.0.job, &found.1))
    }
}

impl Desk {
    /// It follows history on a thread of its own, for as long as it lives, so that a question finds little left to read.
    pub fn new(store: Arc<dyn Store>) -> Arc<Self> {
        let desk = Arc::new(Self { store, catalog: Mutex::default(), questions: Default::default() });
        let weak = Arc::downgrade(&desk);
        std::thread::spawn(move || {
            while let Some(is_ready) = Weak::upgrade(&weak).map(|desk| desk.follow()) {
                std::thread::sleep(if is_ready { FOLLOW_EVERY } else { FOLLOW_EVERY / 10 });
            }
        });
        desk
    }

    /// Serves these jobs from now on, or with no `settings` nothing. What has been read of the same ones is kept.
    pub fn serve(&self, settings: Option<Query>, jobs: Vec<Watched>) {
        let mut catalog = lock(&self.catalog);
        let with_kept = |served: Watched| {
            let known = catalog.jobs.iter().find(|(known, _)| Arc::ptr_eq(&known.job, &served.job));
            (served, known.map(|(_, kept)| Arc::clone(kept)).unwrap_or_default())
        };
        let jobs = jobs.into_iter().filter(|_| settings.is_some()).map(with_kept).collect();
        *catalog = Arc::new(Catalog { settings, jobs });
    }

    fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&lock(&self.catalog))
    }

    /// The service's own name, while it is on.
    pub fn name(&self) -> Option<String> {
        Some(self.catalog().settings.as_ref()?.name.clone())
    }

    pub fn is_ready(&self) -> bool {
        !self.store.is_filling() && self.catalog().with_history().all(|(_, kept)| kept.is_current.load(Relaxed))
    }

    pub fn memory_bytes(&self) -> usize {
        self.catalog().with_history().map(|(_, kept)| kept.bytes.load(Relaxed)).sum()
    }

    pub fn questions(&self) -> Vec<(&'static str, u64)> {
        OUTCOMES.into_iter().zip(self.questions.iter().map(|count| count.load(Relaxed))).collect()
    }

    fn follow(&self) -> bool {
        let catalog = self.catalog();
        for (job, kept) in catalog.with_history().filter(|_| !self.store.is_filling()) {
            let _ = self.catch_up(job, kept, &mut lock(&kept.history), catalog.budget());
        }
        catalog.settings.is_some() && self.is_ready()
    }

    fn catch_up(&self, job: &Job, kept: &Kept, history: &mut History, budget: usize) -> Result<(), Fault> {
        let outcome = history.catch_up(job, &*self.store, budget);
        kept.bytes.store(history.bytes(), Relaxed);
        match &outcome {
            Ok(()) => kept.trouble.status().trouble = None,
            Err(Fault::Unavailable(why)) => kept.trouble.trouble(why),
            Err(_) => return outcome,
        }
        kept.is_current.store(outcome.is_ok(), Relaxed);
        outcome
    }

    pub(crate) fn jobs(&self) -> Json {
        self.catalog().jobs.iter().map(|(served, _)| overview::describe(served, &*self.store)).collect()
    }

    pub(crate) fn recent(&self, name: &str, topic: Topic) -> Result<Vec<Box<RawValue>>, Fault> {
        Ok(self.store.recent(self.catalog().find(name)?.0, topic)?.values())
    }

    pub(crate) fn ask(&self, name: &str, parameters: &[(String, String)]) -> Result<Vec<u8>, Fault> {
        let attempt = |_| Some(self.attempt(name, parameters)).filter(|outcome| *outcome != Err(Fault::Moved));
        let outcome = (0..ATTEMPTS).find_map(attempt).unwrap_or(Err(Fault::Moved));
        let counted = match outcome {
            Ok(_) => 0,
            Err(Fault::BadQuestion(_) | Fault::NotFound(_) | Fault::TooLarge(_)) => 1,
            Err(Fault::Unavailable(_) | Fault::Moved) => 2,
        };
        self.questions[counted].fetch_add(1, Relaxed);
        outcome
    }

    fn attempt(&self, name: &str, parameters: &[(String, String)]) -> Result<Vec<u8>, Fault> {
        let catalog = self.catalog();
        let (job, kept) = catalog.find(name)?;
        let summary = job.summary().filter(|_| !job.history.is_empty()).ok_or_else(|| {
            Fault::BadQuestion(format!("job `{name}` keeps no `history`; give it one, such as `history: {{1h: 7d}}`"))
        })?;
        let question = Question::read(parameters, job, summary)?;
        if self.store.is_filling() {
            return Err(Fault::Unavailable("the input is still being read".to_owned()));
        }
        let mut history = lock(&kept.history);
        self.catch_up(job, kept, &mut history, catalog.budget())?;
        answer((job, summary), &history, &*self.store, &question, &Limits::new(catalog.memory()))
    }
}
