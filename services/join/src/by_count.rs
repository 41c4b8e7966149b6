//! Joins over each input's last so many records. Those are counted over all keys, so there is one state with an index
//! of its own. One record at a time probes and is then held, so no pair can slip past another.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weirstat_service::{Captured, Conduct, Event, Map, Order, Output, Problem, Reject, Sequence, Step, Verdict, bits};

use crate::plan::Plan;
use crate::runs::{Held, Runs};
use crate::search::{Goal, Search};

pub struct ByCount {
    plan: Plan,
    counts: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    key: Box<str>,
    /// `None` if it can match nothing, which in a table deletes.
    values: Option<Captured>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    by_key: Map<String, Runs>,
    /// The keys of each stream's last records, oldest first. One that can match nothing has none, but takes its place.
    windows: Vec<VecDeque<Option<Box<str>>>>,
    /// What `by_key` and the keys' text take.
    bytes: usize,
}

impl State {
    /// Changes what is held under a key.
    fn change<T>(&mut self, key: &str, change: impl FnOnce(&mut Runs) -> T) -> T {
        let entry = 2 * size_of::<(String, Runs)>() + key.len();
        let bytes = |runs: &Runs| if runs.present == 0 { 0 } else { entry + runs.heap_bytes() };
        let runs = self.by_key.entry_ref(key).or_default();
        self.bytes -= bytes(runs);
        let changed = change(runs);
        self.bytes += bytes(runs);
        if runs.present == 0 {
            self.by_key.remove(key);
        }
        changed
    }
}

impl ByCount {
    pub fn new(plan: Plan, counts: Vec<usize>) -> Result<Self, Problem> {
        if plan.optional != 0 && plan.streams.count_ones() > 2 {
            let message = "among three or more streams, an `optional` one needs a `within` that is a length of time";
            return Err(Problem::new("inputs", message));
        }
        Ok(Self { plan, counts })
    }

    fn search<'a>(&'a self, input: usize, runs: &'a Runs, pinned: &'a Held, goal: Goal) -> Search<'a> {
        Search { plan: &self.plan, route: &self.plan.inputs[input].probe, runs, pinned, within: None, goal }
    }

    /// A record that leaves its window without having matched gives its row with a null.
    fn evict_oldest(&self, state: &mut State, input: usize, output: &mut Output) {
        let Some(key) = state.windows[input].pop_front().flatten() else { return };
        state.bytes -= key.len();
        state.change(&key, |runs| {
            if let Some(held) =
                runs.remove_oldest(input).filter(|held| self.plan.is_anchor(input) && !held.settled.get())
            {
                self.search(input, runs, &held, Goal::Alone).each(|row| self.plan.emit(row, output));
            }
        });
    }
}

impl Sequence for ByCount {
    type Item = Item;
    type State = State;

    fn conduct(&self) -> Conduct {
        Conduct { keyed: false, ..self.plan.conduct(Order::Strict, "over each input's last records") }
    }

    fn prepare(&self, event: &Event<'_>, _: &mut Vec<u8>) -> Result<Option<Item>, Reject> {
        let (key, values) = self.plan.read(event)?;
        let counts = key.is_some() || !self.plan.is_table(event.input);
        Ok(counts.then(|| Item { key: key.unwrap_or_default().into(), values }))
    }

    fn prepare_removal(&self, text: &str, event: Option<&Event<'_>>, input: usize, _: &mut Vec<u8>) -> Option<Item> {
        Some(Item { key: self.plan.removed_key(text, event, input)?.into(), values: None })
    }

    fn step(&self, state: &mut State, Item { key, values }: Item, step: &Step<'_>, output: &mut Output) -> Verdict {
        let (plan, input) = (&self.plan, step.input);
        let held = values.map(|values| Held::new(step.time, step.time, step.record, values));
        if plan.is_table(input) {
            state.change(&key, |runs| runs.replace(input, held));
            return Verdict::Used;
        }
        state.windows.resize_with(plan.inputs.len(), VecDeque::new);
        if state.windows[input].len() >= self.counts[input] {
            self.evict_oldest(state, input, output);
        }
        let Some(held) = held else {
            plan.emit_alone(input, step.record, step.time, output);
            state.windows[input].push_back(None);
            return Verdict::Used;
        };
        state.change(&key, |runs| {
            self.search(input, runs, &held, Goal::Matched).each(|row| {
                bits(plan.anchors).filter_map(|input| row[input]).for_each(|member| member.settled.set(true));
                plan.emit(row, output);
            });
            runs.insert(input, held);
        });
        state.bytes += key.len();
        state.windows[input].push_back(Some(key));
        Verdict::Used
    }

    fn finish(&self, state: &mut State, output: &mut Output) {
        for input in bits(self.plan.anchors) {
            while state.windows.get(input).is_some_and(|window| !window.is_empty()) {
                self.evict_oldest(state, input, output);
            }
        }
    }

    fn heap_bytes(&self, state: &State) -> usize {
        state.bytes + state.windows.iter().map(|window| 2 * window.len() * size_of::<Box<str>>()).sum::<usize>()
    }
}
