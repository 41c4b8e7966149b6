//! Passes a key's record unless one has passed a short while before.
//!
//! The engine's keys are a fixed number of buckets, as a Bloom filter must be shared by many of the job's keys.

use weirstat_service::{Conduct, Emits, Event, Key, Order, Output, Reject, Sequence, Share, Span, Step, Verdict};

use crate::members;
use crate::passed::{Limits, Passed};

const BUCKETS: usize = 64;

pub struct Dedup {
    pub key: Key,
    pub within: Span,
    pub error: Share,
    pub ignore_case: bool,
    pub keep_blocked: bool,
}

impl Sequence for Dedup {
    /// The key's hash, unless it is null.
    type Item = Option<[u8; 16]>;
    type State = Passed;

    fn conduct(&self) -> Conduct {
        Conduct {
            order: Order::Forgiving,
            emits: Emits::Passed { keep_blocked: self.keep_blocked },
            grouped: false,
            keyed: true,
            reads_records: false,
            needs_time: false,
            shape: serde_json::Value::Null,
            members: Vec::new(),
            accuracy: format!(
                "exact while the keys of {} fit in memory; then up to {} of new keys are blocked, and keys are \
                 forgotten sooner",
                self.within,
                self.error.percent()
            ),
        }
    }

    fn prepare(&self, event: &Event<'_>, bucket: &mut Vec<u8>) -> Result<Option<Self::Item>, Reject> {
        let hash = self.key.of(&event.record)?.map(|key| members::hash(key, self.ignore_case).to_le_bytes());
        // A Bloom filter draws on the low half.
        bucket.push(hash.map_or(0, |hash| hash[15] % BUCKETS as u8));
        Ok(Some(hash))
    }

    fn step(&self, passed: &mut Passed, hash: Self::Item, step: &Step<'_>, output: &mut Output) -> Verdict {
        let Some(hash) = hash else { return Verdict::Used };
        let limits = Limits { within: self.within.0, error: self.error.0, room: step.room };
        if passed.admit(hash, step.time, &limits, &mut output.dropped) { Verdict::Used } else { Verdict::Blocked }
    }

    fn heap_bytes(&self, passed: &Passed) -> usize {
        passed.heap_bytes()
    }
}
