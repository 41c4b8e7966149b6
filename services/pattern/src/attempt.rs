//! The search for a match that begins with one record.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weirstat_service::{Output, Time, bits};

use crate::automaton::Automaton;
use crate::log::{Id, Log};
use crate::steps::Steps;
use crate::thread::{Fate, Thread};

/// What attempts go by.
pub struct Rules {
    pub automaton: Automaton,
    pub steps: Steps,
    pub max_threads: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub first: Id,
    /// The steps that its first record could begin a match as.
    pub starts: u64,
    /// While it sleeps, the first record that it has not been given.
    missed: Option<Id>,
    /// No record between the first and this one made any difference to it.
    changed_by: Option<Id>,
    /// In order of preference: those that took a record come before one that passed it over. None if it has failed.
    pub threads: Vec<Thread>,
    /// When its one thread matched: the time, and the record or, for an absence, a number above any record's.
    pub finished: Option<(Time, Id)>,
}

impl Attempt {
    pub fn begin(first: Id, log: &Log, rules: &Rules, output: &mut Output) -> Self {
        let starts = log.get(first).fits & rules.automaton.stage(0).listens;
        let mut attempt =
            Self { first, starts, missed: None, changed_by: None, threads: vec![Thread::default()], finished: None };
        attempt.offer(first, log, rules, output);
        attempt
    }

    pub fn heap_bytes(&self) -> usize {
        2 * size_of::<Self>() + self.threads.iter().map(Thread::heap_bytes).sum::<usize>()
    }

    pub fn is_running(&self) -> bool {
        self.finished.is_none() && !self.threads.is_empty()
    }

    #[inline]
    pub fn listens(&self, automaton: &Automaton) -> u64 {
        let unknown = if self.missed.is_some() { u64::MAX } else { 0 };
        self.threads.iter().fold(unknown, |steps, thread| steps | automaton.stage(thread.stage).listens)
    }

    /// When it matches if no more records come.
    pub fn deadline(&self, automaton: &Automaton) -> Option<Time> {
        let matches =
            |thread: &Thread| if let Fate::Matches(time) = thread.fate(automaton) { Some(time) } else { None };
        self.threads.iter().filter_map(matches).min()
    }

    /// The last time at which it may be running if no more records come, or just after if it then matches.
    pub fn end(&self, automaton: &Automaton) -> Option<Time> {
        self.threads.iter().try_fold(Time::MIN, |latest, thread| match thread.fate(automaton) {
            Fate::Matches(time) => Some(latest.max(time.saturating_add(1))),
            Fate::Ends(time) => Some(latest.max(time)),
            Fate::Stays => None,
        })
    }

    fn finish(&mut self, thread: usize, when: (Time, Id)) {
        self.threads.swap(0, thread);
        self.threads.truncate(1);
        self.finished = Some(when);
    }

    /// Lets time pass up to `until`, exclusive.
    #[inline]
    pub fn wait(&mut self, until: Time, automaton: &Automaton) {
        let (mut kept, mut earliest) = (0, None);
        self.threads.retain_mut(|thread| {
            match thread.wait(until, automaton) {
                Fate::Ends(_) => return false,
                Fate::Matches(time) if earliest.is_none_or(|(earliest, _)| time < earliest) => {
                    earliest = Some((time, kept));
                }
                _ => {}
            }
            kept += 1;
            true
        });
        if let Some((time, thread)) = earliest {
            self.finish(thread, (time, Id::MAX));
        }
    }

    pub fn sleep(&mut self, missed: Id) {
        self.missed.get_or_insert(missed);
    }

    /// Gives it the newest record, after any that it slept through.
    #[inline]
    pub fn catch_up(&mut self, id: Id, log: &Log, rules: &Rules, output: &mut Output) {
        if let Some(missed) = self.missed.take() {
            self.offer_each(missed..id, log, rules, output);
        }
        if self.is_running() {
            self.offer(id, log, rules, output);
        }
    }

    fn offer_each(&mut self, ids: Range<Id>, log: &Log, rules: &Rules, output: &mut Output) {
        let (mut listens, forbidden) = (self.listens(&rules.automaton), rules.automaton.forbidden);
        for (id, entry) in ids.clone().zip(log.range(ids)) {
            if entry.fits & listens & if entry.used { forbidden } else { u64::MAX } != 0 && self.is_running() {
                self.offer(id, log, rules, output);
                listens = self.listens(&rules.automaton);
            }
        }
    }

    #[inline]
    fn offer(&mut self, id: Id, log: &Log, rules: &Rules, output: &mut Output) {
        let entry = log.get(id);
        self.wait(entry.time, &rules.automaton);
        let (mut at, mut changed) = (0, false);
        while self.finished.is_none() && at < self.threads.len() {
            let successors = self.advance(at, id, log, rules);
            changed |= successors.is_some();
            at += successors.unwrap_or(1);
        }
        if !changed {
            return;
        }
        self.changed_by = self.changed_by.or((id != self.first).then_some(id));
        if let Some(thread) = self.threads.iter().position(|thread| rules.automaton.stage(thread.stage).is_match) {
            return self.finish(thread, (entry.time, id));
        }
        self.merge(id, &rules.automaton);
        // The first took their records longest ago, and so are the nearest to running out of time.
        output.dropped += self.threads.drain(..self.threads.len().saturating_sub(rules.max_threads)).len() as u64;
    }

    /// Of threads that taking a record has made alike, keeps the preferred one.
    fn merge(&mut self, id: Id, automaton: &Automaton) {
        let (threads, mut at) = (&mut self.threads, 0);
        while at < threads.len() {
            let has_moved = threads[at].taken.last().is_some_and(|(last, _)| *last == id);
            let is_twin = |&other: &usize| other != at && threads[other].is_like(&threads[at], automaton);
            match has_moved.then(|| (0..threads.len()).find(is_twin)).flatten() {
                Some(twin) => drop(threads.remove(twin.max(at))),
                None => at += 1,
            }
        }
    }

    /// Puts in a thread's place those that follow from it, and says how many they are; `None` if the record leaves it be.
    #[inline]
    fn advance(&mut self, at: usize, id: Id, log: &Log, rules: &Rules) -> Option<usize> {
        let (entry, thread) = (log.get(id), &self.threads[at]);
        let stage = rules.automaton.stage(thread.stage);
        let last = |step| Some(log.get(thread.last(step)?).seen());
        let heard = entry.fits & if entry.used { stage.forbids } else { stage.listens };
        let fits: u64 =
            bits(heard).filter(|&step| rules.steps.agrees(step, entry.seen(), last)).map(|step| 1 << step).sum();
        let mut stays = fits & stage.forbids == 0 && id != self.first;
        if fits == 0 && stays {
            return None;
        }

        let mut chosen = 0u64;
        for (number, next) in stage.moves.iter().enumerate() {
            if !entry.used && fits >> next.step & 1 == 1 && fits & next.unless == 0 {
                chosen |= 1 << number;
                stays &= next.forks;
            }
        }
        let successors = chosen.count_ones() as usize + usize::from(stays);
        if successors == 0 {
            self.threads.remove(at);
        }
        for _ in 1..successors {
            self.threads.insert(at, self.threads[at].clone());
        }
        for (thread, number) in self.threads[at..].iter_mut().zip(bits(chosen)) {
            thread.take(&stage.moves[number], (id, entry.time), rules.steps.remembered, &rules.automaton);
        }
        Some(successors)
    }

    /// Goes on as if the records that have just been used up, none of them before `earliest`, had never come.
    pub fn give_back(&mut self, earliest: Id, log: &Log, now: Time, rules: &Rules, output: &mut Output) {
        let has_used = |thread: &Thread| {
            thread.taken.iter().rev().take_while(|(id, _)| *id >= earliest).any(|(id, _)| log.get(*id).used)
        };
        if !self.threads.iter().any(has_used) {
            return;
        }
        if log.get(self.first).used {
            self.finished = None;
            return self.threads.clear();
        }
        // What is dropped on the way was counted the first time.
        let (from, dropped) = (self.changed_by.unwrap_or(self.first + 1), output.dropped);
        *self = Self::begin(self.first, log, rules, output);
        self.offer_each(from..log.end(), log, rules, output);
        if self.is_running() {
            self.wait(now, &rules.automaton);
        }
        output.dropped = dropped;
    }
}
