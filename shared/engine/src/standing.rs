//! Asks a job's standing questions of one output.

use weirstat_job::Standing;
use weirstat_record::time::Time;
use weirstat_record::{NoEnvelope, json};
use weirstat_service::Expr;

use crate::{Firing, Tally};

pub struct Judge {
    reader: json::Reader,
    has_warned: bool,
}

impl Judge {
    pub fn new(standing: &Standing) -> Self {
        Self { reader: json::Reader::new(&standing.fields, &[]), has_warned: false }
    }

    /// The alerts that `output` raises, or `None` if `having` keeps it back. A condition that fails is not true.
    pub fn judge(&mut self, standing: &Standing, output: &[u8]) -> Option<Vec<usize>> {
        if standing.having.is_none() && standing.alerts.is_empty() {
            return Some(Vec::new());
        }
        let record = self.reader.read_any_size(output, &NoEnvelope);
        let mut holds = |condition: &Option<Expr>| {
            let Some(condition) = condition else { return true };
            record.clone().and_then(|record| condition.holds(&record)).unwrap_or_else(|why| {
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!(
                        "a `having` or `when` cannot be judged for some outputs, and counts as false: {}",
                        why.detail()
                    );
                }
                false
            })
        };
        holds(&standing.having)
            .then(|| (0..standing.alerts.len()).filter(|&at| holds(&standing.alerts[at].when)).collect())
    }

    /// Fires the alerts that an emitted record raises.
    pub fn raise(
        &mut self,
        standing: &Standing,
        record: &[u8],
        group: impl Fn() -> Vec<Option<String>>,
        now: Time,
        tally: &mut Tally,
    ) {
        fire(standing, &self.judge(standing, record).unwrap_or_default(), group, now, tally);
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
