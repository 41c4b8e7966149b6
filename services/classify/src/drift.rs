//! Noticing that part of a tree has gone stale, and judging what grows to replace it.

use serde::{Deserialize, Serialize};

/// The usual error rate is that of about this many records.
const MEMORY: f64 = 5000.0;
/// A record passes many nodes, so each does its sums only once in so many.
const ROUND: u8 = 32;
/// A rival that has not won after this many records was started for nothing.
const PATIENCE: u64 = 20_000;

/// Page's cumulative sum, tuned to a rise in the error rate of a fifth of a standard deviation.
#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    /// Of the present round.
    records: u8,
    errors: u8,
    remembered: f64,
    usual: f64,
    excess: f64,
}

impl Watch {
    /// Says whether errors have become more common than chance explains, and then starts afresh.
    #[inline]
    pub fn is_alarmed_by(&mut self, is_wrong: bool) -> bool {
        (self.records, self.errors) = (self.records + 1, self.errors + u8::from(is_wrong));
        self.records == ROUND && self.end_round()
    }

    fn end_round(&mut self) -> bool {
        let [records, errors] = [&mut self.records, &mut self.errors].map(|count| f64::from(std::mem::take(count)));
        self.remembered = (self.remembered + records).min(MEMORY);
        self.usual += (errors - records * self.usual) / self.remembered;
        let deviation = (self.usual * (1.0 - self.usual)).max(0.0).sqrt();
        self.excess = (self.excess + errors - records * (self.usual + 0.1 * deviation + 0.002)).max(0.0);
        let is_alarmed = self.excess > 4.0 + 50.0 * deviation;
        if is_alarmed {
            *self = Self::default();
        }
        is_alarmed
    }
}

/// A sign test of a rival against the subtree that it would replace, on the records that only one gets right. It
/// starts again whenever the rival falls behind, so that its first mistakes are not held against it.
#[derive(Default, Serialize, Deserialize)]
pub struct Duel {
    records: u64,
    lead: u64,
    disputes: u64,
}

impl Duel {
    #[inline]
    pub fn score(&mut self, rival_is_right: bool, holder_is_right: bool) {
        self.records += 1;
        self.lead = (self.lead + u64::from(rival_is_right)).saturating_sub(holder_is_right.into());
        self.disputes = if self.lead == 0 { 0 } else { self.disputes + u64::from(rival_is_right != holder_is_right) };
    }

    /// Far enough to be believed, though not yet to throw the other away.
    #[inline]
    pub fn is_ahead(&self) -> bool {
        self.lead >= 3
    }

    #[inline]
    pub fn is_won(&self) -> bool {
        self.lead > 0 && self.lead.saturating_mul(self.lead) >= 16 * self.disputes
    }

    #[inline]
    pub fn is_lost(&self) -> bool {
        self.records >= if self.lead == 0 { PATIENCE } else { 5 * PATIENCE }
    }
}

/// One change in the data can make many subtrees stale. It counts once.
#[derive(Default, Serialize, Deserialize)]
pub struct Drifts {
    pub count: u64,
    /// After how many records the last was confirmed.
    last: u64,
}

impl Drifts {
    pub fn confirm(&mut self, suspected: u64, now: u64) {
        self.count += u64::from(suspected > self.last);
        self.last = now;
    }
}
