//! Windows of time, for a summary that needs its events in order.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weirstat_service::{AnySummary, Conduct, Emits, Event, Nested, Output, Reject, Sequence, Step, Time, Verdict};

use super::Windows;

pub struct InOrder {
    pub summary: Box<dyn AnySummary>,
    pub windows: Windows,
}

#[derive(Serialize, Deserialize)]
struct Pane {
    number: i64,
    events: u64,
    synopsis: Nested,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Panes {
    held: VecDeque<Pane>,
    /// What all but the last take.
    full_bytes: usize,
    /// The next window to publish, and the last moment of it, or once all are published, of the last.
    next: i64,
    ends: Option<Time>,
    pane_ends: Time,
}

impl InOrder {
    fn aim_at(&self, panes: &mut Panes, window: i64) {
        (panes.next, panes.ends) = (window, self.windows.bounds(window).map(|times| times.end - 1));
    }

    fn answer<'a>(&self, panes: impl Iterator<Item = &'a Pane>, json: &mut Vec<u8>) {
        let mut total = Nested::Empty;
        panes.for_each(|pane| total.merge(&pane.synopsis, &*self.summary));
        self.summary.write_answer(total.open(&*self.summary), json);
    }
}

impl Sequence for InOrder {
    type Item = Nested;
    type State = Panes;

    fn conduct(&self) -> Conduct {
        let is_whole = self.windows.is_whole_stream();
        super::conduct(
            &*self.summary,
            if is_whole { Emits::Reports { predictions: false } } else { Emits::Windows },
            true,
        )
    }

    fn prepare(&self, event: &Event<'_>, _: &mut Vec<u8>) -> Result<Option<Nested>, Reject> {
        super::alone(&*self.summary, event)
    }

    fn step(&self, panes: &mut Panes, item: Nested, step: &Step<'_>, _: &mut Output) -> Verdict {
        if panes.held.is_empty() || step.time >= panes.pane_ends {
            let number = self.windows.pane(step.time);
            match panes.held.back_mut() {
                Some(full) => {
                    full.synopsis = std::mem::take(&mut full.synopsis).saved();
                    panes.full_bytes += full.synopsis.bytes(&*self.summary);
                }
                None => self.aim_at(panes, *self.windows.covering(number).start()),
            }
            panes.held.push_back(Pane { number, events: 0, synopsis: Nested::Empty });
            panes.pane_ends = self.windows.times(number).end;
        }
        let pane = panes.held.back_mut().expect("there is one by now");
        pane.synopsis.absorb(item, &*self.summary);
        pane.events += 1;
        Verdict::Used
    }

    fn deadline(&self, panes: &Panes) -> Option<Time> {
        panes.ends.filter(|_| !panes.held.is_empty())
    }

    /// Every pane that is held is in the next window: no event comes after a deadline that has not fired.
    fn fire(&self, panes: &mut Panes, output: &mut Output) {
        let Some(times) = self.windows.bounds(panes.next) else { return };
        let events = panes.held.iter().map(|pane| pane.events).sum();
        self.answer(panes.held.iter(), output.result(super::span_json(&times), times.start, true, events));
        let first_needed = self.windows.panes(panes.next + 1).start;
        while let Some(gone) = panes.held.pop_front_if(|pane| pane.number < first_needed) {
            panes.full_bytes = panes.full_bytes.saturating_sub(gone.synopsis.bytes(&*self.summary));
        }
        if !panes.held.is_empty() {
            self.aim_at(panes, panes.next + 1);
        }
    }

    fn expiry(&self, panes: &Panes) -> Option<Time> {
        panes.ends
    }

    fn report(&self, panes: &Panes, json: &mut Vec<u8>) {
        self.answer(panes.held.iter(), json);
    }

    fn heap_bytes(&self, panes: &Panes) -> usize {
        let open = panes.held.back().map_or(0, |pane| pane.synopsis.bytes(&*self.summary));
        panes.full_bytes + open + panes.held.capacity() * size_of::<Pane>()
    }
}
