//! One way in which an attempt may come to a match.

use serde::{Deserialize, Serialize};
use weirstat_service::Time;

use crate::automaton::Automaton;
use crate::log::Id;
use crate::part::Move;
use crate::syntax::MAX_LIMITS;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Thread {
    pub stage: u32,
    /// When each open limit ends. The others mean nothing.
    ends: [Time; MAX_LIMITS],
    /// Each record, with the step that it was taken as.
    pub taken: Vec<(Id, u8)>,
    /// By step, the last record of those that conditions name.
    last: Vec<Option<Id>>,
}

/// What becomes of a thread if no more records come.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// Once this time has passed.
    Matches(Time),
    Ends(Time),
    Stays,
}

impl Thread {
    pub fn heap_bytes(&self) -> usize {
        2 * (size_of::<Self>() + size_of_val(&self.taken[..])) + size_of_val(&self.last[..])
    }

    #[inline]
    pub fn last(&self, step: usize) -> Option<Id> {
        *self.last.get(step)?
    }

    pub fn take(&mut self, next: &Move<u32>, (id, time): (Id, Time), remembered: u64, automaton: &Automaton) {
        self.stage = next.to;
        self.taken.push((id, next.step as u8));
        for limit in weirstat_service::bits(next.opens.into()) {
            self.ends[limit] = time.saturating_add(automaton.limits[limit]);
        }
        if remembered >> next.step & 1 == 1 {
            self.last.resize(self.last.len().max(next.step + 1), None);
            self.last[next.step] = Some(id);
        }
    }

    /// Whether the same records would bring both to a match.
    pub fn is_like(&self, other: &Self, automaton: &Automaton) -> bool {
        let mut limits = automaton.stage(self.stage).lapses.iter();
        self.stage == other.stage && self.last == other.last && limits.all(|&(at, _)| self.ends[at] == other.ends[at])
    }

    /// The stage that it reaches as time passes up to `until`, exclusive, and its fate by then.
    #[inline]
    fn look_ahead(&self, until: Time, automaton: &Automaton) -> (u32, Fate) {
        let mut stage = self.stage;
        loop {
            let next = automaton.stage(stage).lapses.iter().min_by_key(|(limit, _)| self.ends[*limit]);
            match next.map(|&(limit, to)| (self.ends[limit], to)).filter(|(end, _)| *end < until) {
                None => return (stage, Fate::Stays),
                Some((end, None)) => return (stage, Fate::Ends(end)),
                Some((end, Some(to))) if automaton.stage(to).is_match => return (to, Fate::Matches(end)),
                Some((_, Some(to))) => stage = to,
            }
        }
    }

    #[inline]
    pub fn fate(&self, automaton: &Automaton) -> Fate {
        self.look_ahead(Time::MAX, automaton).1
    }

    #[inline]
    pub fn wait(&mut self, until: Time, automaton: &Automaton) -> Fate {
        let fate;
        (self.stage, fate) = self.look_ahead(until, automaton);
        fate
    }
}
