use weirstat_record::{Fields, time::Time};
use weirstat_service::{AnySequence, AnySummary, Conduct, Emits, Entry, Expr, ListSource, Order, Weighing, Work};

use crate::{Input, Level, Select, Source, Standing, Windows, meaning};

/// A job, compiled and ready to run anywhere.
pub struct Job {
    pub name: String,
    pub service: Entry,
    /// The job's consumer group, and what its own topics' names begin with.
    pub full_name: String,
    pub output: Option<String>,
    pub sources: Vec<Source>,
    pub inputs: Vec<Input>,
    pub list: Option<ListSource>,
    pub fields: Fields,
    pub groups: Vec<(String, Expr)>,
    /// Fields that it is enough for one input to have.
    pub required_somewhere: Vec<usize>,
    /// With `changes`: the slots of `op`, `before`, `after` and `payload`.
    pub change_slots: Option<[usize; 4]>,
    /// Windows of time whose synopses the engine merges. Any other kind is part of `work`.
    pub windows: Windows,
    pub window_description: String,
    /// The panes by which folds divide time, which lie within those of `windows` and of `history`.
    pub grain: Windows,
    /// For a job that needs order.
    pub conduct: Option<Conduct>,
    pub lateness: Time,
    pub weighing: Option<Weighing>,
    pub shed: Option<Time>,
    pub max_passes: Option<i64>,
    /// Finest first.
    pub history: Vec<Level>,
    pub work: Work,
    pub select: Select,
    pub standing: Standing,
    pub emit: Option<Time>,
    pub keep: Time,
    pub expire: Option<Time>,
    pub labels: usize,
    pub memory: Budget,
    pub threads: Option<usize>,
    pub shards: Option<u32>,
    /// The settings that give stored state its meaning, as JSON.
    pub meaning: String,
}

/// A topic by its role in a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Source(usize),
    List,
    Exchange,
    State,
    Output,
    Rejects,
    Blocked,
    Predictions,
    History,
}

/// The job's `memory`, and how it is shared out.
#[derive(Clone, Copy)]
pub struct Budget {
    pub total: usize,
}

impl Budget {
    /// What a job takes besides, for each thread: code, Kafka's buffers and output on its way.
    pub const OVERHEAD: usize = 64 << 20;

    /// For the merged synopses of all shards, so that any one replica can hold them. The rest of the total is for
    /// the folds, the copies that a commit makes of them, and what the allocator cannot reuse.
    pub fn state(self) -> usize {
        self.total / 5 * 3
    }

    /// For one synopsis. Storing or publishing it makes a few copies, all at once.
    pub fn synopsis(self) -> usize {
        (self.total / 10).max(8 << 20)
    }

    /// For what all the folds of a process have read since their last commits.
    pub fn folds(self) -> usize {
        (self.total / 10).min(32 << 20)
    }
}

impl Job {
    /// The most resident memory that it adds to its process.
    pub fn memory_bound(&self) -> usize {
        self.memory.total + self.threads.unwrap_or(1) * Budget::OVERHEAD
    }

    pub fn summary(&self) -> Option<&dyn AnySummary> {
        match &self.work {
            Work::Summarize(summary) => Some(&**summary),
            _ => None,
        }
    }

    pub fn sequence(&self) -> Option<&dyn AnySequence> {
        if let Work::Sequence(sequence) = &self.work { Some(&**sequence) } else { None }
    }

    pub fn order(&self) -> Option<Order> {
        self.conduct.as_ref().map(|conduct| conduct.order)
    }

    fn emits(&self) -> Option<Emits> {
        self.conduct.as_ref().map(|conduct| conduct.emits)
    }

    /// Whether it has a second stage. If not, it passes records on as they come.
    pub fn merges(&self) -> bool {
        !matches!(self.work, Work::Pass { .. })
    }

    /// Whether its outputs are results, as opposed to records.
    pub fn emits_results(&self) -> bool {
        self.summary().is_some() || matches!(self.emits(), Some(Emits::Windows | Emits::Reports { .. }))
    }

    /// Whether its state has parts that replicas can share.
    pub fn is_divisible(&self) -> bool {
        let is_keyed = self.conduct.as_ref().is_some_and(|conduct| conduct.keyed && !conduct.grouped);
        (is_keyed || !self.groups.is_empty()) && self.weighing != Some(Weighing::Decay)
    }

    /// A record that comes round again has an old time, so only jobs to which none is late can take it.
    pub(crate) fn may_be_in_cycle(&self) -> bool {
        !self.emits_results() && matches!(self.order(), None | Some(Order::Arrival | Order::Forgiving))
    }

    /// For a run in which nobody can ask.
    pub fn forgo_history(&mut self) {
        if !std::mem::take(&mut self.history).is_empty() {
            self.grain = self.windows.clone();
        }
    }

    pub fn is_table(&self, source: usize) -> bool {
        self.inputs.iter().all(|input| input.source != source || input.is_table)
    }

    /// Whether a record with no time is of no use to it.
    pub fn needs_time(&self) -> bool {
        self.conduct
            .as_ref()
            .map_or(!self.grain.is_whole_stream() || self.weighing == Some(Weighing::Decay), |conduct| {
                conduct.needs_time
            })
    }

    /// Why it runs on files only, as the rest of a sentence about it.
    pub fn unfit_for_kafka(&self) -> Option<String> {
        let endless =
            "joins whole inputs, and a topic has no end; set `within`, or `table: true` on all inputs but one";
        self.sources
            .iter()
            .find_map(Source::unfit_for_kafka)
            .or((self.order() == Some(Order::ByKey)).then(|| endless.to_owned()))
    }

    /// The topic's name, if this job has such a topic.
    pub fn topic(&self, topic: Topic) -> Option<String> {
        let own = |suffix| Some(format!("{}.{suffix}", self.full_name));
        match (topic, &self.list) {
            (Topic::Source(source), _) => Some(self.sources.get(source)?.topic.clone()),
            (Topic::List, Some(ListSource::Topic(name))) => Some(name.clone()),
            (Topic::Exchange, _) if self.merges() => own("exchange"),
            (Topic::State, _) => own("state"),
            (Topic::Output, _) => self.output.clone(),
            (Topic::History, _) if !self.history.is_empty() => own("history"),
            (Topic::Rejects, _) => own("rejects"),
            (Topic::Blocked, _)
                if matches!(self.work, Work::Pass { keep_blocked: true, .. })
                    || self.emits() == Some(Emits::Passed { keep_blocked: true }) =>
            {
                own("blocked")
            }
            (Topic::Predictions, _) if self.emits() == Some(Emits::Reports { predictions: true }) => own("predictions"),
            _ => None,
        }
    }

    pub fn topics_read(&self) -> Vec<(Topic, String)> {
        self.named((0..self.sources.len()).map(Topic::Source).chain([Topic::List]))
    }

    /// The topics that the job writes for others to read.
    pub fn topics_written(&self) -> Vec<(Topic, String)> {
        self.named([Topic::Output, Topic::Predictions, Topic::Blocked, Topic::Rejects])
    }

    pub fn topics_internal(&self) -> Vec<(Topic, String)> {
        self.named([Topic::Exchange, Topic::State, Topic::History])
    }

    fn named(&self, topics: impl IntoIterator<Item = Topic>) -> Vec<(Topic, String)> {
        topics.into_iter().filter_map(|topic| Some((topic, self.topic(topic)?))).collect()
    }

    /// Which of this job's topics `name` is, if it writes it.
    pub fn writes(&self, name: &str) -> Option<Topic> {
        self.topics_written().into_iter().find(|(_, written)| written == name).map(|(topic, _)| topic)
    }

    pub fn feeds(&self, other: &Self) -> bool {
        other.topics_read().iter().any(|(_, name)| self.writes(name).is_some())
    }

    /// How this job differs from the one that stored `meaning`, a phrase for each setting.
    pub fn changes_since(&self, meaning: &str) -> Vec<String> {
        if meaning == self.meaning {
            return Vec::new();
        }
        meaning::changes(self.service, meaning, &self.meaning)
    }
}
