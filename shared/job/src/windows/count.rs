//! Windows of so many records.

use core::fmt::NumBuffer;

use serde::{Deserialize, Serialize};
use weirstat_service::{AnySummary, Conduct, Emits, Event, Nested, Output, Reject, Sequence, Step, Time, Verdict};

use super::panes::greatest_common_divisor;
use super::queue::Queue;

pub struct Counted {
    summary: Box<dyn AnySummary>,
    records: u64,
    every: u64,
    /// Records in a pane.
    pane: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    seen: u64,
    /// The last record of the last full window.
    covered: u64,
    newest: Time,
    full: Queue,
    open: Nested,
}

impl Counted {
    pub fn new(summary: Box<dyn AnySummary>, records: u64, every: u64) -> Self {
        Self { summary, records, every, pane: greatest_common_divisor(records as i64, every as i64).unsigned_abs() }
    }

    fn publish(&self, tally: &Tally, mut total: Nested, events: u64, output: &mut Output) {
        let (mut first, mut last) = (NumBuffer::new(), NumBuffer::new());
        let (first, last) = ((tally.seen - events + 1).format_into(&mut first), tally.seen.format_into(&mut last));
        let window = String::with_capacity(64) + r#"{"first":"# + first + r#","last":"# + last + "}";
        let json = output.result(window, tally.newest, events == self.records, events);
        self.summary.write_answer(total.open(&*self.summary), json);
    }
}

impl Sequence for Counted {
    type Item = Nested;
    type State = Tally;

    fn conduct(&self) -> Conduct {
        super::conduct(&*self.summary, Emits::Windows, false)
    }

    fn prepare(&self, event: &Event<'_>, _: &mut Vec<u8>) -> Result<Option<Nested>, Reject> {
        super::alone(&*self.summary, event)
    }

    fn step(&self, tally: &mut Tally, item: Nested, step: &Step<'_>, output: &mut Output) -> Verdict {
        let summary = &*self.summary;
        tally.open.absorb(item, summary);
        (tally.seen, tally.newest) = (tally.seen + 1, step.time);
        if self.pane < self.records && tally.seen.is_multiple_of(self.pane) {
            tally.full.push(std::mem::take(&mut tally.open), summary);
        }
        if tally.seen.checked_sub(self.records).is_some_and(|beyond| beyond.is_multiple_of(self.every)) {
            let total =
                if self.pane < self.records { tally.full.total(summary) } else { std::mem::take(&mut tally.open) };
            self.publish(tally, total, self.records, output);
            (0..self.every / self.pane).for_each(|_| tally.full.pop(summary));
            tally.covered = tally.seen;
        }
        Verdict::Used
    }

    fn finish(&self, tally: &mut Tally, output: &mut Output) {
        let (left, panes) = (tally.seen - tally.covered, tally.full.len());
        if left > 0 {
            let mut total = tally.full.merged(panes - (left / self.pane) as usize..panes, &*self.summary);
            total.merge(&tally.open, &*self.summary);
            self.publish(tally, total, left, output);
        }
    }

    fn heap_bytes(&self, tally: &Tally) -> usize {
        tally.full.bytes(&*self.summary) + tally.open.bytes(&*self.summary)
    }
}
