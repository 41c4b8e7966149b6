//! Finds sequences of records, and absences, among each key's. It is exact while a key's attempts stay within a limit.
//!
//! A pattern is compiled to an automaton. Each record that could begin a match begins an attempt, which has a thread
//! for each way through the automaton that is still open to it.

mod attempt;
mod automaton;
mod log;
mod matcher;
mod part;
mod steps;
mod syntax;
mod thread;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_service::{Builder, Columns, Problem, Service, Span, Sql, Work, bits};

use attempt::Rules;
use automaton::Automaton;
use matcher::{Matcher, Member};
use part::Part;
use steps::{Outline, Steps};
use syntax::Parsed;

const MOST_ATTEMPTS: usize = 1_000_000;

/// Finds a pattern among each key's records, and emits `{STEP: record, ...}` for each match.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Only records with the same key can be in one match. An input may name its own.
    key: Option<Columns>,
    /// `a b` is a, later b; `a & b` both in any order; `a | b` either; `a+`, `a*`, `a?`, `a{3}`, `a{3,}` and `a{3,5}`
    /// repeat; `a not b` is a with no b before the next step or the time limit; `(b c)[5s]` limits a part.
    pattern: String,
    /// Each step's condition, which may name earlier steps, as in `item = order.item`. A step with the name of an input
    /// takes that input's records, and needs none.
    #[serde(default)]
    define: BTreeMap<String, Sql>,
    /// How long a match may take from its first record, inclusive.
    within: Option<Span>,
    /// Whether a record may be in several matches. If not, the first match to finish uses its records up.
    #[serde(default)]
    overlap: bool,
    /// How many attempts a key may have in progress. Past it the oldest is dropped, which is counted and raises an alert.
    #[serde(default = "a_thousand")]
    max_attempts: NonZeroUsize,
}

fn a_thousand() -> NonZeroUsize {
    NonZeroUsize::new(1000).expect("it is not zero")
}

impl Service for Settings {
    const NAME: &str = "pattern";
    const DROPS: (&str, &str) = ("attempts", "max_attempts");
    const TRIALS: &[&str] = &[
        "key: key, pattern: a b+ c, within: 20s, define: {a: amount <= 3, b: amount > a.amount, c: amount >= 5}",
        "key: key, pattern: a not b, within: 4s, define: {a: amount <= 4, b: amount > 4}",
        "pattern: 'a & (b c)[2s]', within: 6s, overlap: true, define: {a: amount = 1, b: amount <= 4, c: amount > 4}, \
         inputs: {a: {topic: events, time: ts}, b: {topic: others, time: ts}, c: {topic: events, time: ts}}",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let max_attempts = self.max_attempts.get();
        if max_attempts > MOST_ATTEMPTS {
            return Err(Problem::new("max_attempts", format!("it may be at most {MOST_ATTEMPTS}")));
        }
        let in_pattern = |message| Problem::new("pattern", message);
        let Parsed { mut part, names, mut limits } = syntax::parse(&self.pattern).map_err(in_pattern)?;
        if let Some(Span(within)) = self.within {
            part = Part::limit(limits.len(), part, false);
            limits.push(within);
        }
        let automaton = Automaton::new(&part, limits).map_err(in_pattern)?;

        let inputs = job.take_inputs(&["key"])?;
        let has_one_input = inputs.is_empty();
        let keys = match &self.key {
            Some(key) if has_one_input => vec![job.key("key", key)?],
            shared => job.keys(&inputs, shared.as_ref())?,
        };
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let outline = Outline { part: &part, names: &names, predecessors: &automaton.predecessors(names.len()) };
        let inputs = inputs.into_iter().map(|input| input.name).collect();
        let compile = |job: &mut Builder| Steps::new(&outline, &self.define, inputs, job);
        let steps = if has_one_input { compile(job) } else { job.for_any_input(compile) }?;

        let within = self.within.map_or(0, |_| 1 << (automaton.limits.len() - 1));
        let patient = if self.overlap || steps.remembered != 0 { 0 } else { automaton.patient_starts(within) };

        let member = |(number, step): (usize, usize)| Member {
            step,
            name: names[step].to_owned(),
            label: format!("{}{}:", if number == 0 { '{' } else { ',' }, Json::from(names[step])),
            is_list: part.repeated() >> step & 1 == 1,
        };
        Ok(Work::Sequence(Box::new(Matcher {
            rules: Rules { automaton, steps, max_threads: (max_attempts / 10).max(16) },
            keys,
            members: bits(part.steps()).enumerate().map(member).collect(),
            has_one_input,
            patient,
            overlap: self.overlap,
            max_attempts,
        })))
    }
}
