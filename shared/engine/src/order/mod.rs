//! A shard of a job that needs order: records wait, and then each takes its turn at its key's state.
//!
//! Given the same records and the same [`Flow`]s, it takes the same steps. That is how it is restored.

mod clock;
mod keys;
mod timers;
mod voice;
mod waiting;

use std::collections::VecDeque;
use std::sync::Arc;

use serde_bytes::Bytes;
use weirstat_job::Job;
use weirstat_record::time::Time;
use weirstat_service::{AnySequence, Emits, Order, Output, Step, Verdict};

use crate::cell::Group;
use crate::merge::{Recording, recording};
use crate::result::ResultWriter;
use crate::stored::order::{Act, Flow, Packed, Passed, Place, Room, Run};
use crate::stored::{Bookmark, Exchanged, Op, UNDECODABLE, Unreadable, unseal};
use crate::{Medium, Outbox};
use clock::Clock;
use keys::{Due, Keys, Slot};
use voice::Fate;
pub use voice::{Audience, Voice};
use waiting::Waiting;

pub struct Sequencer {
    job: Arc<Job>,
    pub waiting: Waiting,
    pub keys: Keys,
    pub clock: Clock,
    passed: Passed,
    /// The exchange offset of the last snapshot, and the bytes that have come since.
    pub base: i64,
    pub to_replay: usize,
    /// During a restore, what was done after that snapshot and is yet to be done again.
    script: VecDeque<(i64, Option<Flow>, u32)>,
    /// At the end of a file, the keys that have not been told so, last first.
    unfinished: Option<Vec<Group>>,
    output: Output,
}

fn sequence(job: &Job) -> &dyn AnySequence {
    job.sequence().expect("the job needs order")
}

impl Sequencer {
    pub fn new(job: &Arc<Job>) -> Self {
        Self {
            job: Arc::clone(job),
            waiting: Waiting::default(),
            keys: Keys::default(),
            clock: Clock::new(),
            passed: Passed { flowed: Time::MIN, forgotten: Time::MIN, last_result: Place::first_at(Time::MIN) },
            base: 0,
            to_replay: 0,
            script: VecDeque::new(),
            unfinished: None,
            output: Output::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.waiting.bytes + self.keys.bytes
    }

    pub fn receive(&mut self, message: Exchanged<'_>, uptime: Time) -> Result<(), Unreadable> {
        match message {
            Exchanged::Records(run) => self.receive_run(Run::read(run).ok_or(UNDECODABLE)?, uptime),
            Exchanged::Reached { partitions, marks } => {
                self.clock.mark(&partitions, &marks, uptime);
                // Each message costs a restore about what this many bytes do.
                self.to_replay += 400;
            }
            Exchanged::Gap { partitions, .. } => self.clock.truncate(&partitions),
            _ => {}
        }
        Ok(())
    }

    pub fn receive_run(&mut self, run: Run, uptime: Time) {
        self.to_replay += run.bytes.len();
        self.clock.hear(self.waiting.push(run).rank, uptime);
    }

    /// May be true when it cannot after all, but not twice running.
    pub fn can_step(&self, flow: &Flow) -> bool {
        self.waiting.first().is_some_and(|place| place < flow.before) || self.keys.may_be_due(Due::Deadline, flow.until)
    }

    /// Takes up to `most` steps, and lets state expire. Says how many it took, or `None` if nothing has changed.
    pub fn flow(&mut self, flow: &Flow, most: u32, mut audience: Option<&mut Audience<'_>>) -> Option<u32> {
        let (job, mut count) = (Arc::clone(&self.job), 0);
        while count < most && audience.as_ref().is_none_or(|audience| !audience.outbox.is_full()) {
            let next = self.waiting.first().filter(|place| *place < flow.before);
            if let Some((deadline, slot)) =
                self.keys.take_due(Due::Deadline, next.map_or(flow.until, |place| place.rank))
            {
                self.fire(&job, deadline, slot, audience.as_deref_mut());
            } else if next.is_some() {
                self.take_turn(&job, flow, audience.as_deref_mut());
            } else {
                break;
            }
            count += 1;
        }
        // Nothing may expire that a record in waiting needs, or that has a deadline yet to fire.
        let ahead = self.waiting.first().map_or(Time::MAX, |place| place.rank);
        let settled = flow.settled.min(ahead).min(self.passed.flowed.max(flow.until));
        let settled = self.keys.first_due(Due::Deadline, settled).unwrap_or(settled);
        let expired = self.keys.expire(settled, sequence(&job));
        self.passed.forgotten = self.passed.forgotten.max(expired.unwrap_or(Time::MIN));
        (count > 0 || expired.is_some()).then_some(count)
    }

    fn fire(&mut self, job: &Job, deadline: Time, slot: Slot, audience: Option<&mut Audience<'_>>) {
        self.output.clear();
        self.passed.flowed = self.passed.flowed.max(deadline);
        self.keys.change(slot, sequence(job), |entry| {
            sequence(job).fire(&mut entry.memo, &mut self.output);
            entry.standing.frontier = entry.standing.frontier.max(deadline.saturating_add(1));
        });
        audience.into_iter().for_each(|audience| audience.hear(&self.output, self.keys.entry(slot), None));
    }

    #[inline]
    fn take_turn(&mut self, job: &Job, flow: &Flow, audience: Option<&mut Audience<'_>>) {
        let (place, bytes) = self.waiting.peek().expect("one waits");
        let packed: Packed<'_> = postcard::from_bytes(bytes).expect("its checksum held");
        let (conduct, passed) = (job.conduct.as_ref().expect("the job needs order"), &mut self.passed);
        let is_table = job.inputs[usize::from(place.input)].is_table;
        let (known, time) =
            (self.keys.find(packed.key), packed.time.filter(|_| conduct.order == Order::Arrival).unwrap_or(place.rank));
        let is_late = match conduct.order {
            _ if is_table => false,
            Order::Strict => {
                time <= passed.forgotten || known.is_some_and(|slot| time < self.keys.entry(slot).standing.frontier)
            }
            Order::Loose => time <= passed.forgotten,
            Order::Forgiving | Order::Arrival | Order::ByKey => false,
        };
        let has_room = match (flow.room, conduct.emits) {
            (Room::Enough, _) | (_, Emits::Passed { .. }) => true,
            _ if conduct.order == Order::Arrival && !is_table => true,
            (Room::NoNewKeys, _) => known.is_some(),
            (Room::None, _) => known.is_some() && (conduct.order == Order::Forgiving || is_table),
        };
        let same_result =
            |other: Place| (other.rank, other.source, other.lane) == (place.rank, place.source, place.lane);
        let fate = match packed.origin {
            Some(_) if same_result(passed.last_result) && place.position > passed.last_result.position => {
                Some(Fate::Superseded)
            }
            Some(_) if place.position < -1 && place <= passed.last_result => Some(Fate::Revised),
            _ if is_late => Some(Fate::Late),
            _ if !has_room && !job.emits_results() => Some(Fate::NoRoom),
            _ => None,
        };
        self.output.clear();
        let stepped = fate.is_none().then(|| {
            if packed.origin.is_some() {
                passed.last_result = passed.last_result.max(place);
            }
            passed.flowed = passed.flowed.max(place.rank);
            if let Some(slot) = known.filter(|_| !has_room) {
                self.keys.change(slot, sequence(job), |entry| entry.standing.cut = true);
            }
            let (key, known) =
                if has_room { (&**packed.key, known) } else { (Group::OVERFLOW, self.keys.find(Group::OVERFLOW)) };
            let slot = known.unwrap_or_else(|| self.keys.begin(key, sequence(job)));
            // Keys that came first may have taken more than what is now their share.
            let may_grow = flow.room == Room::Enough || !job.emits_results();
            let room = if may_grow { flow.room_bytes / self.keys.len() } else { 0 };
            let json = packed.json.or(packed.value).filter(|_| conduct.reads_records).map_or(&[][..], |json| json);
            let record = simdutf8::basic::from_utf8(json).expect("the fold read it as text");
            let step = Step { time, input: place.input.into(), record, room };
            let verdict = self.keys.change(slot, sequence(job), |entry| {
                let verdict = sequence(job)
                    .step(&mut entry.memo, packed.item, &step, &mut self.output)
                    .expect("its checksum held");
                let standing = &mut entry.standing;
                (standing.frontier, standing.events, standing.live) =
                    (standing.frontier.max(time), standing.events + 1, packed.live);
                verdict
            });
            if matches!(conduct.emits, Emits::Reports { .. }) {
                self.keys.unreported.insert(self.keys.entry(slot).key.clone());
            }
            (slot, verdict)
        });
        if let Some(audience) = audience {
            let verdict = stepped.map_or(Verdict::Used, |(slot, verdict)| {
                audience.hear(&self.output, self.keys.entry(slot), Some(&packed));
                verdict
            });
            audience.settle(fate.unwrap_or(Fate::Judged(verdict)), place, &packed);
        }
        self.waiting.pop();
    }

    /// Publishes up to `most` of the reports that have changed, and says how many, unless there were none.
    pub fn report(&mut self, most: u32, closed: bool, audience: &mut Audience<'_>) -> Option<u32> {
        let mut count = 0;
        while count < most
            && !audience.outbox.is_full()
            && let Some(slot) = self.keys.unreported.pop_first().and_then(|key| self.keys.find(key.bytes()))
        {
            self.keys.change(slot, sequence(&self.job), |entry| {
                let mut answer = Vec::new();
                sequence(&self.job).report(&entry.memo, &mut answer);
                audience.report(&answer, &entry.key, &mut entry.standing, closed);
            });
            count += 1;
        }
        (count > 0).then_some(count)
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.as_ref().is_some_and(Vec::is_empty)
    }

    /// Tells one more key that the file has ended. False if all have been told.
    pub fn finish(&mut self, audience: &mut Audience<'_>) -> bool {
        let last_first = || {
            let mut keys: Vec<_> = self.keys.entries().map(|entry| entry.key.clone()).collect();
            keys.sort_unstable_by(|a, b| b.cmp(a));
            keys
        };
        let Some(key) = self.unfinished.get_or_insert_with(last_first).pop() else { return false };
        self.output.clear();
        if let Some(slot) = self.keys.find(key.bytes()) {
            self.keys.change(slot, sequence(&self.job), |entry| {
                sequence(&self.job).finish(&mut entry.memo, &mut self.output)
            });
            audience.hear(&self.output, self.keys.entry(slot), None);
        }
        if matches!(self.job.conduct.as_ref().map(|conduct| conduct.emits), Some(Emits::Reports { .. })) {
            self.keys.unreported = [key].into();
            self.report(1, true, audience);
        }
        true
    }

    pub fn snapshot(&self, offset: i64) -> impl Iterator<Item = Recording<'_>> {
        let base = Act::Base { offset, passed: self.passed, marks: self.clock.marks() };
        let waiting = self.waiting.runs().map(|run| Act::Waiting(Bytes::new(run)));
        let keys = self.keys.entries().map(move |entry| -> Recording<'_> {
            Box::new(move |journal| {
                let (state, is_due) =
                    (sequence(&self.job).save(&entry.memo), self.keys.unreported.contains(&entry.key));
                let (key, state) = (Bytes::new(entry.key.bytes()), Bytes::new(&state));
                journal.record(&Op::Order(Act::Key { key, standing: entry.standing, is_due, state }));
            })
        });
        [base].into_iter().chain(waiting).map(|act| recording(Op::Order(act))).chain(keys)
    }

    pub fn apply(&mut self, act: Act<'_>) -> Result<(), Unreadable> {
        match act {
            Act::Base { offset, passed, marks } => {
                (self.base, self.passed, self.clock) = (offset, passed, Clock::from_marks(marks))
            }
            Act::Waiting(run) => drop(self.waiting.push(Run::read(run).ok_or(UNDECODABLE)?)),
            Act::Key { key, standing, is_due, state } => {
                let slot = self.keys.insert(key, sequence(&self.job).restore(state).ok_or(UNDECODABLE)?, standing);
                self.keys.change(slot, sequence(&self.job), |_| ());
                self.keys.unreported.extend(is_due.then(|| Group::new(key)));
            }
            Act::Did { offset, flow, count } => self.script.push_back((offset, flow, count)),
        }
        Ok(())
    }

    /// Does again, in silence, what was done before the exchange's message at `offset`, and then takes that in.
    /// `None` is the end of what the shard had read.
    pub fn replay(
        &mut self,
        offset: i64,
        message: Option<Option<&[u8]>>,
        bookmark: &Bookmark,
    ) -> Result<(), Unreadable> {
        while let Some((_, flow, count)) = self.script.pop_front_if(|(at, ..)| *at <= offset) {
            let done = match flow {
                Some(flow) => self.flow(&flow, count, None),
                None => {
                    let (voice, writer) =
                        (&mut Voice::new(&self.job, Medium::Kafka), &mut ResultWriter::new(&self.job, 0));
                    let reports = (0..count).map_while(|_| {
                        self.report(
                            1,
                            false,
                            &mut Audience { voice, writer, shard: 0, bookmark, outbox: &mut Outbox::default() },
                        )
                    });
                    Some(reports.sum())
                }
            };
            if done != Some(count) {
                return Err(Unreadable::Damaged("the journal does not fit the exchange"));
            }
        }
        if let Some(sealed) = message {
            self.receive(unseal(sealed)?, bookmark.uptime)?;
        }
        Ok(())
    }
}
