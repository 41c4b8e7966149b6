//! Joins whose members are close in time, whole joins of files, and look-ups. Each key has a state of its own.
//!
//! A row with a record of every stream is emitted as its last member comes. One with a null belongs to its earliest
//! required member, and is emitted when time has passed the last moment at which a record could join that one.

use serde::{Deserialize, Serialize};
use weirstat_service::{Captured, Conduct, Event, Order, Output, Reject, Sequence, Span, Step, Time, Verdict, bits};

use crate::plan::Plan;
use crate::route::Route;
use crate::runs::{Held, Runs};
use crate::search::{Goal, Row, Search};

/// A key's records are forgotten in batches, so one may be kept this much longer than it must.
const GRACE: Time = 5_000_000_000;

pub struct ByTime {
    plan: Plan,
    order: Order,
    /// In a whole join it is 0, as all of a key's records have their turn at one time.
    within: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    /// `None` if it can match nothing, which in a table deletes.
    values: Option<Captured>,
    /// Where that is not the time of its turn.
    event_time: Option<Time>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    runs: Runs,
    /// The times of the earliest record that is not settled, and of the latest that is.
    unsettled: Option<Time>,
    settled: Option<Time>,
    /// The earliest and the latest time until which a stream's record must be kept.
    kept: Option<(Time, Time)>,
}

impl ByTime {
    pub fn new(plan: Plan, within: Option<Span>) -> Self {
        let order = match within {
            _ if plan.streams.count_ones() == 1 => Order::Arrival,
            Some(_) => Order::Loose,
            None => Order::ByKey,
        };
        Self { plan, order, within: within.map_or(0, |span| span.0) }
    }

    fn search<'a>(&'a self, route: &'a Route, runs: &'a Runs, pinned: &'a Held, goal: Goal) -> Search<'a> {
        Search { plan: &self.plan, route, runs, pinned, within: Some(self.within), goal }
    }

    /// The record at whose deadline a row with a null is reported.
    fn owner<'a>(&self, route: &Route, row: &Row<'a>) -> &'a Held {
        let required = bits(route.required & self.plan.streams).filter_map(|input| row[input]);
        required.min_by_key(|held| held.time).expect("a row has a required stream")
    }

    /// The last time at which a record is of use. That is after the deadline of any row that it could be in.
    fn kept_until(&self, input: usize, held: &Held) -> Time {
        let reaches = 1 + (self.plan.optional >> input & 1) as Time;
        let after_deadline = Time::from(self.plan.optional != 0 && self.order != Order::ByKey);
        held.time.saturating_add(reaches * self.within + after_deadline)
    }

    /// Whether a record would have been in a row that was reported with a null in its place.
    fn contradicts(&self, runs: &Runs, input: usize, held: &Held) -> bool {
        let Some(route) = &self.plan.inputs[input].challenge else { return false };
        let mut contradicts = false;
        self.search(route, runs, held, Goal::Displaced).each(|row| contradicts |= self.owner(route, row).settled.get());
        contradicts
    }
}

impl Sequence for ByTime {
    type Item = Item;
    type State = State;

    fn conduct(&self) -> Conduct {
        let reach = match self.order {
            Order::Arrival => "in tables as they are when a record comes".to_owned(),
            Order::ByKey => "over whole files".to_owned(),
            _ => format!("over time-sorted runs, within {}", Span(self.within)),
        };
        Conduct { needs_time: self.order == Order::Loose, ..self.plan.conduct(self.order, &reach) }
    }

    fn prepare(&self, event: &Event<'_>, key: &mut Vec<u8>) -> Result<Option<Item>, Reject> {
        let (text, values) = self.plan.read(event)?;
        let deletes = text.is_some() && self.plan.is_table(event.input);
        if values.is_none() && !deletes && !self.plan.stands_alone(event.input) {
            return Ok(None);
        }
        key.extend_from_slice(text.unwrap_or_default().as_bytes());
        Ok(Some(Item { values, event_time: (self.order == Order::ByKey).then_some(event.time) }))
    }

    fn prepare_removal(&self, text: &str, event: Option<&Event<'_>>, input: usize, key: &mut Vec<u8>) -> Option<Item> {
        key.extend(self.plan.removed_key(text, event, input)?.bytes());
        Some(Item { values: None, event_time: None })
    }

    fn step(&self, state: &mut State, item: Item, step: &Step<'_>, output: &mut Output) -> Verdict {
        let (plan, input, event_time) = (&self.plan, step.input, item.event_time.unwrap_or(step.time));
        let held = item.values.map(|values| Held::new(step.time, event_time, step.record, values));
        if plan.is_table(input) {
            state.runs.replace(input, held);
            return Verdict::Used;
        }
        let Some(held) = held else {
            plan.emit_alone(input, step.record, event_time, output);
            return Verdict::Used;
        };

        let is_straggler = state.settled.is_some_and(|settled| step.time <= settled.saturating_add(self.within));
        if is_straggler && self.contradicts(&state.runs, input, &held) {
            return Verdict::Late;
        }
        let route = &plan.inputs[input].probe;
        self.search(route, &state.runs, &held, if is_straggler { Goal::Both } else { Goal::Matched }).each(|row| {
            let is_matched = || bits(plan.optional).all(|input| row[input].is_some());
            if !is_straggler || is_matched() || self.owner(route, row).settled.get() {
                plan.emit(row, output);
            }
        });
        if plan.is_anchor(input) {
            state.unsettled = Some(state.unsettled.map_or(step.time, |time| time.min(step.time)));
        }
        if self.order != Order::Arrival {
            let until = self.kept_until(input, &held);
            state.kept = Some(state.kept.map_or((until, until), |(first, last)| (first.min(until), last.max(until))));
            state.runs.insert(input, held);
        }
        Verdict::Used
    }

    fn deadline(&self, state: &State) -> Option<Time> {
        Some(state.unsettled?.saturating_add(self.within))
    }

    fn fire(&self, state: &mut State, output: &mut Output) {
        let Some(due) = state.unsettled.take() else { return };
        state.settled = state.settled.max(Some(due));
        for input in bits(self.plan.anchors) {
            let route = &self.plan.inputs[input].probe;
            for held in state.runs.between(input, due..=Time::MAX).filter(|held| !held.settled.get()) {
                if held.time > due {
                    state.unsettled = Some(state.unsettled.map_or(held.time, |time| time.min(held.time)));
                    break;
                }
                held.settled.set(true);
                self.search(route, &state.runs, held, Goal::Unmatched).each(|row| {
                    if std::ptr::eq(self.owner(route, row), held) {
                        self.plan.emit(row, output);
                    }
                });
            }
        }
    }

    fn expiry(&self, state: &State) -> Option<Time> {
        // A state that holds nothing matters to no record.
        let empty = (state.runs.present == 0).then_some(Time::MIN);
        state.kept.map(|(first, last)| first.saturating_add(GRACE).min(last)).or(empty)
    }

    fn expire(&self, state: &mut State) -> bool {
        let (expiry, State { runs, kept, .. }) = (self.expiry(state), state);
        let oldest = |runs: &Runs, input| Some(self.kept_until(input, runs.oldest(input)?));
        for input in bits(runs.present & self.plan.streams) {
            while oldest(runs, input).is_some_and(|until| Some(until) <= expiry) {
                runs.remove_oldest(input);
            }
        }
        let first = bits(runs.present & self.plan.streams).filter_map(|input| oldest(runs, input)).min();
        *kept = first.zip(kept.map(|(_, last)| last));
        runs.present == 0
    }

    /// The runs are empty, and keep room for a record.
    fn clear(&self, state: &mut State) {
        (state.unsettled, state.settled, state.kept) = (None, None, None);
        state.runs.forget_others();
    }

    fn heap_bytes(&self, state: &State) -> usize {
        state.runs.heap_bytes()
    }
}
