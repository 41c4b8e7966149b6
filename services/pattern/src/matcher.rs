//! A key's attempts, and which of them wins.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use weirstat_service::{Captured, Conduct, Emits, Event, Key, Order, Output, Reject, Sequence, Step, Time, Verdict};

use crate::attempt::{Attempt, Rules};
use crate::log::{Entry, Id, Log};
use crate::thread::Thread;

/// A key's log holds this many records for each attempt that it may have.
const LOG_PER_ATTEMPT: usize = 100;

/// A step as a member of the output.
pub struct Member {
    pub step: usize,
    pub name: String,
    /// What comes before its records.
    pub label: String,
    pub is_list: bool,
}

pub struct Matcher {
    pub rules: Rules,
    /// For each input, unless there is no key.
    pub keys: Vec<Key>,
    pub members: Vec<Member>,
    pub has_one_input: bool,
    /// An attempt that began with one of these steps finishes no later than any that began with it afterwards. So those
    /// sleep until it has gone, which spares them every match that they would have had to give records back to.
    pub patient: u64,
    pub overlap: bool,
    pub max_attempts: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    log: Log,
    /// Oldest first.
    attempts: VecDeque<Attempt>,
    /// Every time before this has passed.
    now: Time,
    /// Of the attempts together, so that a record which none listens for costs nothing for each. After attempts have
    /// gone, the first two may allow for more than there is.
    listens: u64,
    deadline: Option<Time>,
    bytes: usize,
}

impl State {
    fn forget_needless_records(&mut self) {
        self.log.forget_before(self.attempts.front().map_or(self.log.end(), |oldest| oldest.first));
        if self.attempts.len() < self.attempts.capacity() / 8 {
            self.attempts.shrink_to(self.attempts.len() * 2);
        }
    }
}

impl Matcher {
    fn offer(&self, State { attempts, log, .. }: &mut State, id: Id, output: &mut Output) {
        let mut covered = 0;
        for attempt in attempts {
            if attempt.starts & !covered == 0 {
                attempt.sleep(id);
                continue;
            }
            attempt.catch_up(id, log, &self.rules, output);
            covered |= if attempt.threads.is_empty() { 0 } else { attempt.starts & self.patient };
            // It wins, so later attempts are spared taking the record only to give it back.
            if !self.overlap && attempt.finished.is_some_and(|(_, last)| last == id) {
                log.use_up(id);
            }
        }
    }

    /// Emits the attempts that have finished, earliest first, and takes stock of the rest.
    fn settle(&self, state: &mut State, output: &mut Output) {
        let State { log, attempts, now, .. } = state;
        attempts.retain(|attempt| !attempt.threads.is_empty());
        let earliest = |attempts: &VecDeque<Attempt>| {
            attempts.iter().enumerate().filter_map(|(at, attempt)| Some((attempt.finished?, at))).min()
        };
        while let Some(((time, _), at)) = earliest(attempts) {
            let winner = attempts.remove(at).expect("it was just found");
            self.emit(&winner.threads[0], time, log, output);
            if !self.overlap {
                winner.threads[0].taken.iter().for_each(|(id, _)| log.use_up(*id));
                attempts.retain_mut(|attempt| {
                    attempt.give_back(winner.first, log, *now, &self.rules, output);
                    !attempt.threads.is_empty()
                });
            }
        }
        self.take_stock(state);
    }

    fn take_stock(&self, state: &mut State) {
        (state.listens, state.deadline, state.bytes) = (0, None, 0);
        (0..state.attempts.len()).for_each(|at| self.count_in(state, at));
    }

    fn count_in(&self, state: &mut State, at: usize) {
        let (attempt, automaton) = (&state.attempts[at], &self.rules.automaton);
        state.listens |= attempt.listens(automaton);
        state.deadline = [state.deadline, attempt.deadline(automaton)].into_iter().flatten().min();
        state.bytes += attempt.heap_bytes();
    }

    /// Forgets the oldest attempts, if they have run out of time or there is no room for them.
    fn trim(&self, state: &mut State, output: &mut Output) {
        while let Some(oldest) = state.attempts.front() {
            let is_over = oldest.end(&self.rules.automaton).is_some_and(|end| end < state.now);
            let is_crowded = state.attempts.len() > self.max_attempts
                || state.log.end() - oldest.first > (LOG_PER_ATTEMPT * self.max_attempts) as Id;
            if !is_over && !is_crowded {
                break;
            }
            output.dropped += u64::from(!is_over);
            state.bytes -= oldest.heap_bytes();
            state.attempts.pop_front();
        }
        state.forget_needless_records();
    }

    fn emit(&self, thread: &Thread, time: Time, log: &Log, output: &mut Output) {
        let json = output.record(time);
        for member in &self.members {
            json.extend_from_slice(member.label.as_bytes());
            let taken = thread.taken.iter().filter(|(_, step)| usize::from(*step) == member.step);
            let mut records = taken.map(|(id, _)| &*log.get(*id).json);
            if member.is_list {
                json.push(b'[');
                for (number, record) in records.enumerate() {
                    json.extend((number > 0).then_some(b','));
                    json.extend_from_slice(record.as_bytes());
                }
                json.push(b']');
            } else {
                json.extend_from_slice(records.next().unwrap_or("null").as_bytes());
            }
        }
        json.push(b'}');
    }
}

impl Sequence for Matcher {
    /// The steps that it may fit, and its values.
    type Item = (u64, Captured);
    type State = State;

    fn conduct(&self) -> Conduct {
        let records = self.members.iter().filter(|member| !member.is_list);
        Conduct {
            order: Order::Strict,
            emits: Emits::Records,
            grouped: false,
            keyed: !self.keys.is_empty(),
            reads_records: true,
            needs_time: !self.rules.automaton.limits.is_empty(),
            shape: self.members.iter().map(|member| (member.name.clone(), Json::Null)).collect(),
            members: records.map(|member| (member.name.clone(), self.has_one_input.then_some(0))).collect(),
            accuracy: format!("exact up to {} attempts for each key; then the oldest are dropped", self.max_attempts),
        }
    }

    fn prepare(&self, event: &Event<'_>, key: &mut Vec<u8>) -> Result<Option<Self::Item>, Reject> {
        let Some(item) = self.rules.steps.read(event)? else { return Ok(None) };
        let text = self.keys.get(event.input).map_or(Ok(Some("")), |key| key.of(&event.record))?;
        Ok(text.map(|text| key.extend_from_slice(text.as_bytes())).and(Some(item)))
    }

    fn step(&self, state: &mut State, (fits, values): Self::Item, step: &Step<'_>, output: &mut Output) -> Verdict {
        let (rules, time) = (&self.rules, step.time);
        let may_begin = fits & rules.automaton.stage(0).listens != 0;
        state.now = time;
        if !may_begin && state.attempts.is_empty() {
            return Verdict::Used;
        }
        let id = state.log.push(Entry { time, input: step.input, fits, values, json: step.record.into(), used: false });
        if fits & state.listens != 0 {
            self.offer(state, id, output);
            self.settle(state, output);
        }
        if may_begin && !state.log.get(id).used {
            let attempt = Attempt::begin(id, &state.log, rules, output);
            let is_running = attempt.is_running();
            state.attempts.push_back(attempt);
            if is_running { self.count_in(state, state.attempts.len() - 1) } else { self.settle(state, output) }
        }
        self.trim(state, output);
        Verdict::Used
    }

    fn deadline(&self, state: &State) -> Option<Time> {
        state.deadline
    }

    fn fire(&self, state: &mut State, output: &mut Output) {
        let Some(deadline) = state.deadline else { return };
        state.now = deadline.saturating_add(1);
        state.attempts.iter_mut().for_each(|attempt| attempt.wait(state.now, &self.rules.automaton));
        self.settle(state, output);
        self.trim(state, output);
    }

    /// While records come, they clear old attempts away. With none, a state only says that an earlier record is late.
    fn expiry(&self, state: &State) -> Option<Time> {
        state.attempts.back().map_or(Some(state.now), |newest| newest.end(&self.rules.automaton))
    }

    fn expire(&self, state: &mut State) -> bool {
        let expiry = self.expiry(state);
        state.attempts.retain(|attempt| attempt.end(&self.rules.automaton).is_none_or(|end| Some(end) > expiry));
        self.take_stock(state);
        state.forget_needless_records();
        state.attempts.is_empty()
    }

    fn heap_bytes(&self, state: &State) -> usize {
        state.bytes + state.log.heap_bytes()
    }
}
