//! Lets records through by a list of keys, once for each key, or by `where` alone.

mod bloom;
mod dedup;
mod list;
mod members;
mod passed;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{
    Builder, Columns, Event, Gate, Glimpse, Key, List, ListSource, Problem, Reject, Service, Share, Span, Work,
};

use dedup::Dedup;
use list::{KeyList, Policy};

/// Lets records through by an `allow` list, a `deny` list, `dedup`, or `where` alone.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The key to look up. A null is on no list, and never a duplicate.
    field: Option<Columns>,
    /// Only records whose key is on this list pass. It is held in a Bloom filter, so a few others pass too.
    allow: Option<ListSource>,
    /// Records whose key is on this list are blocked. It is held exactly.
    deny: Option<ListSource>,
    /// Blocks a record if one with its key has passed a short while before.
    dedup: Option<Repeats>,
    /// The share of unlisted keys that may be taken for listed ones; 0.0001 by default for `allow`. Setting it lets
    /// a `deny` list that outgrows `memory` become a Bloom filter, where the job would otherwise stop. For `dedup`
    /// beyond `memory`, the share of new keys that may be blocked; 0.0001 by default.
    error: Option<Share>,
    /// Whether keys that differ only in case are the same. By default they are for a list, and not for `dedup`.
    ignore_case: Option<bool>,
    /// Whether to write the records that the list or `dedup` turns down (or `where`, if there is neither) to
    /// `weirstat.JOB.blocked`.
    #[serde(default = "yes", skip_serializing)]
    #[schemars(extend("default" = true))]
    keep_blocked: bool,
}

/// Which records are duplicates.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "dedup")]
struct Repeats {
    /// For how long after the last record that passed, inclusive.
    within: Span,
}

const DEFAULT_ERROR: Share = Share(0.0001);

fn yes() -> bool {
    true
}

impl Service for Settings {
    const NAME: &str = "filter";
    const TRIALS: &[&str] = &[
        "where: amount > 3",
        "field: key, deny: {topic: list}",
        "field: key, allow: {topic: list}",
        "field: key, dedup: {within: 5s}",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        if let Some(Repeats { within }) = self.dedup {
            if self.allow.is_some() || self.deny.is_some() {
                return Err(Problem::new("dedup", "set it or a list; for both, chain two jobs"));
            }
            let field =
                self.field.ok_or_else(|| Problem::new("", "`field` must be set, to say what makes a duplicate"))?;
            return Ok(Work::Sequence(Box::new(Dedup {
                key: job.key("field", &field)?,
                within,
                error: self.error.unwrap_or(DEFAULT_ERROR),
                ignore_case: self.ignore_case.unwrap_or(false),
                keep_blocked: self.keep_blocked,
            })));
        }
        let ignore_case = self.ignore_case.unwrap_or(true);
        let listed = match (self.allow, self.deny) {
            (Some(_), Some(_)) => return Err(Problem::new("deny", "set `allow` or `deny`; for both, chain two jobs")),
            (Some(source), None) => Some((source, Policy::Allow(self.error.unwrap_or(DEFAULT_ERROR)))),
            (None, Some(source)) => Some((source, Policy::Deny(self.error))),
            (None, None) => None,
        };
        let lookup = match (listed, &self.field) {
            (Some((source, policy)), Some(field)) => {
                Some((job.key("field", field)?, KeyList::new(source, policy, ignore_case, field.0.len() > 1)))
            }
            (Some(_), None) => {
                return Err(Problem::new("", "`field` must be set, to say what is looked up in the list"));
            }
            (None, None) if job.narrows => None,
            (None, _) => {
                return Err(Problem::new(
                    "",
                    "set `allow`, `deny` or `dedup` with `field`, or else `where` or `select` alone",
                ));
            }
        };
        Ok(Work::Pass {
            where_blocks: lookup.is_none(),
            gate: Box::new(Filter { glimpse: lookup.as_ref().and_then(|(key, _)| job.glimpse(key)), lookup }),
            keep_blocked: self.keep_blocked,
        })
    }
}

#[derive(Clone)]
struct Filter {
    lookup: Option<(Key, KeyList)>,
    glimpse: Option<Glimpse>,
}

impl Gate for Filter {
    fn passes(&self, event: &Event<'_>) -> Result<bool, Reject> {
        let Some((key, list)) = &self.lookup else { return Ok(true) };
        let listed = key.of(&event.record)?.is_some_and(|key| list.contains(key));
        Ok(listed == matches!(list.policy, Policy::Allow(_)))
    }

    fn foresee(&self, records: &[&[u8]]) {
        if let (Some((_, list)), Some(glimpse)) = (&self.lookup, &self.glimpse) {
            list.foresee(records.iter().filter_map(|record| glimpse.of(record)));
        }
    }

    fn fork(&self) -> Box<dyn Gate> {
        Box::new(self.clone())
    }

    fn accuracy(&self) -> String {
        match self.lookup.as_ref().map(|(_, list)| list.policy) {
            Some(Policy::Allow(error)) => format!("every listed key passes, and {} of the others", error.percent()),
            Some(Policy::Deny(Some(error))) => {
                format!("exact while the list fits in memory, then {} of unlisted keys are blocked", error.percent())
            }
            _ => "exact".to_owned(),
        }
    }

    fn list(&mut self) -> Option<&mut dyn List> {
        Some(&mut self.lookup.as_mut()?.1)
    }
}
