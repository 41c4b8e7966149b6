//! Joins streams with each other and with look-up tables. It is exact, and keeps each record while it can still match.
//!
//! The join is symmetric: a record that comes probes what the other inputs hold under its key, and is then held itself.

mod by_count;
mod by_time;
mod keys;
mod plan;
mod route;
mod runs;
mod search;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Columns, NamedInput, Problem, Service, Sql, Within, Work};

use by_count::ByCount;
use by_time::ByTime;
use plan::Plan;

/// Joins two or more `inputs`, and emits `{NAME: record, ...}` for each match.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// What the members of a match have in common. An input may name its own. By default it is taken from equalities in
    /// `match` that reach every input.
    key: Option<Columns>,
    /// A further condition, or the only one, such as `a.amount < b.amount`.
    #[serde(rename = "match")]
    condition: Option<Sql>,
    /// How far apart every two members may be, inclusive, such as `5m`; or `{records: 100}` for each input's last so
    /// many. Without it, two or more streams can be joined only on files.
    within: Option<Within>,
}

impl Service for Settings {
    const NAME: &str = "join";
    const TRIALS: &[&str] = &[
        "key: key, within: 5s, inputs: {a: {topic: events, time: ts}, b: {topic: others, time: ts}}",
        "key: key, within: 3s, match: a.amount < b.amount, \
         inputs: {a: {topic: events, time: ts}, b: {topic: others, time: ts, optional: true}}",
        "match: a.key = b.key and b.key = c.key and a.n < c.n, within: 8s, \
         inputs: {a: {topic: events, time: ts}, b: {topic: others, time: ts}, c: {topic: events, time: ts}}",
        "key: key, within: {records: 10}, inputs: {a: {topic: events, time: ts}, b: {topic: others, time: ts}}",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let inputs = job.take_inputs(&["key", "within", "optional", "table"])?;
        let plan = Plan::new(&inputs, self.key.as_ref(), self.condition.as_ref(), job)?;
        Ok(Work::Sequence(match (counts(&inputs, self.within)?, self.within) {
            (Some(counts), _) if plan.streams.count_ones() > 1 => Box::new(ByCount::new(plan, counts)?),
            (_, Some(Within::Time(span))) => Box::new(ByTime::new(plan, Some(span))),
            _ => Box::new(ByTime::new(plan, None)),
        }))
    }
}

/// How many records of each input are kept, if that is how the join is limited.
fn counts(inputs: &[NamedInput], shared: Option<Within>) -> Result<Option<Vec<usize>>, Problem> {
    if !matches!(shared, Some(Within::Records(_))) && inputs.iter().all(|input| input.within.is_none()) {
        return Ok(None);
    }
    let count = |input: &NamedInput| {
        let (setting, message) = match (input.within, shared) {
            (None, _) if input.table => return Ok(1),
            (Some(_), _) if input.table => ("within", "a table keeps each key's latest record, so it does not apply"),
            (Some(Within::Time(_)), _) => ("within", "a length of time holds between all inputs, so set it on the job"),
            (_, Some(Within::Time(_))) if input.within.is_some() => {
                ("within", "the job's `within` is a length of time, and a join cannot also count records")
            }
            (Some(Within::Records(count)), _) | (None, Some(Within::Records(count))) => return Ok(count.get()),
            (None, _) => ("", "`within: {records: N}` must be set, as another input has it"),
        };
        Err(Problem::new(setting, message).under(&input.name).under("inputs"))
    };
    // An input that sets it is the likelier one to be at fault.
    inputs.iter().filter(|input| input.within.is_some()).try_for_each(|input| count(input).map(drop))?;
    inputs.iter().map(count).collect::<Result<_, _>>().map(Some)
}
