//! Asks a job's standing questions of one output.

use weirstat_job::Standing;
use weirstat_record::time::Time;
use weirstat_record::{NoEnvelope, json};
use weirstat_service::Expr;

use crate::{Firing, Tally};

pub struct Judge(json::Reader);

impl Judge {
    pub fn new(standing: &Standing) -> Self {
        Self(json::Reader::new(&standing.fields, &[]))
    }

    /// The alerts that `output` raises, or `None` if `having` keeps it back. A condition that fails is not true.
    pub fn judge(&mut self, standing: &Standing, output: &[u8]) -> Option<Vec<usize>> {
        if standing.having.is_none() && standing.alerts.is_empty() {
            return Some(Vec::new());
        }
        let record = self.0.read_any_size(output, &NoEnvelope).ok();
        let holds = |condition: &Option<Expr>| {
            condition.as_ref().is_none_or(|condition| record.is_some_and(|record| condition.holds(&record) == Ok(true)))
        };
        holds(&standing.having)
            .then(|| (0..standing.alerts.len()).filter(|&at| holds(&standing.alerts[at].when)).collect())
    }
}

pub fn fire(
    standing: &Standing,
    alerts: &[usize],
    group: impl Fn() -> Vec<Option<String>>,
    now: Time,
    tally: &mut Tally,
) {
    for &alert in alerts {
        tally.fire(Firing { alert, group: group() }, now + standing.alerts[alert].hold);
    }
}
