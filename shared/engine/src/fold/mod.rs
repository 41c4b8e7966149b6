//! The first stage: decode a record, apply `where`, and add it to a partial synopsis or pass it on.
//!
//! A fold holds only what it has read since it was last emptied, so after a failure it forgets and reads again.

mod cells;
mod changes;
mod packer;
mod pass;
mod progress;
mod reader;
mod revisions;

use std::sync::Arc;

use smallvec::SmallVec;
use weirstat_formats::Layout;
use weirstat_job::{Input, Job, Topic};
use weirstat_record::time::Time;
use weirstat_record::{Envelope, MAX_RECORD_BYTES, Reason, Record, Reject};
use weirstat_service::{Event, Expr, FORESEEN, Glimpse, List};

use crate::forward::{check_passes, forward, reject};
use crate::{Outbox, Outcome, Partial, Run};
use cells::Cells;
use packer::Packer;
use pass::Pass;
pub use progress::Progress;
use reader::{Inner, Reader, Share};
pub(crate) use revisions::Revision;
use revisions::Revisions;

const MIN_BUDGET: usize = 1 << 20;
/// Only so much of each partial may be in borrowed memory, as a commit makes copies of the large ones.
const SMALL_CELL: usize = 512;
/// A fold with no more groups than this gains nothing by borrowing.
const FEW_GROUPS: usize = 1000;
/// Records gain nothing by gathering, as synopses do.
const MAX_PACKED: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Kafka,
    /// Regular files, on which a job gives each result once.
    Files,
    Pipes,
}

pub struct Incoming<'a> {
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    pub envelope: &'a dyn Envelope,
    pub source: usize,
    pub partition: u32,
    pub offset: i64,
    /// False for the backlog that the job first found, which pages nobody.
    pub live: bool,
    pub now: Time,
}

pub struct Fold {
    job: Arc<Job>,
    medium: Medium,
    shares: Vec<Share>,
    readers: Vec<Reader>,
    /// With `changes`, for the rows inside the records.
    row_readers: Vec<Inner>,
    /// With `changes`, for the events inside Kafka Connect's envelope.
    payload_readers: Vec<Inner>,
    cells: Cells,
    /// If the job's groups are by one field.
    group_glimpse: Option<Glimpse>,
    revisions: Revisions,
    pass: Option<Pass>,
    packer: Option<Packer>,
    /// How much it may hold now, and at most.
    budget: usize,
    full_budget: usize,
    /// Memory that the merge is not using. With very many groups, a fold that is too small for them all would meet
    /// each only once or twice, and send a partial for nearly every record.
    pub borrowed: usize,
    /// How many records the next one stands for.
    pub(crate) factor: f64,
    /// Changes the luck of records that an earlier job has drawn from, and that still have the place they had there.
    pub salt: u32,
    /// The time of the last punctuation, for the caller to take.
    pub promised: Option<Time>,
    /// Why the last record could not be read for now. It has had no outcome, and the caller must not go on.
    pub stalled: Option<String>,
}

#[inline(always)]
fn event_of<'a>(
    record: Record<'a>,
    input: usize,
    time: Option<Time>,
    factor: f64,
    incoming: &Incoming<'_>,
    job: &Job,
) -> Event<'a> {
    let Incoming { partition, offset, .. } = *incoming;
    let sequence = if job.inputs[input].time.is_some() { 0 } else { (i64::from(partition) << 48) + offset };
    Event { record, input, time: time.unwrap_or(0), sequence, partition, offset, factor }
}

impl Fold {
    /// `threads` is how many folds share the job's memory.
    pub fn new(job: &Arc<Job>, threads: usize, medium: Medium) -> Self {
        let json_reader = |input| Inner::new(job, input);
        let has_inner_json = job.change_slots.is_some() || job.inputs.iter().any(|input| input.is_table);
        let budget = (job.memory.folds() / threads).min(if job.conduct.is_some() { MAX_PACKED } else { usize::MAX });
        Self {
            shares: Share::all(job),
            readers: job.inputs.iter().map(Reader::new).collect(),
            row_readers: job.inputs.iter().filter(|_| has_inner_json).map(json_reader).collect(),
            payload_readers: job.inputs.iter().filter(|_| job.change_slots.is_some()).map(json_reader).collect(),
            cells: Cells::default(),
            group_glimpse: match &job.groups[..] {
                [(_, only)] => only.field().and_then(|slot| Glimpse::new(&job.fields.paths()[slot])),
                _ => None,
            },
            revisions: Revisions::default(),
            pass: Pass::new(job, medium),
            packer: Packer::new(job, medium),
            budget,
            full_budget: budget,
            borrowed: 0,
            factor: 1.0,
            salt: 0,
            promised: None,
            stalled: None,
            medium,
            job: Arc::clone(job),
        }
    }

    /// From now on, reads a source's records as a file lays them out.
    pub fn read_as(&mut self, source: usize, layout: &Layout) {
        self.shares
            .iter_mut()
            .filter(|share| share.source == source)
            .for_each(|share| share.read_as(&self.job, layout));
    }

    /// Gives the record one outcome for each input that reads its source, and returns its event time. One that must wait
    /// for its turn gets its outcome then.
    #[inline]
    pub fn push(&mut self, incoming: &Incoming<'_>, outbox: &mut Outbox) -> Option<Time> {
        // A record borrows from its share while the rest of the fold changes.
        let (mut shares, mut time) = (std::mem::take(&mut self.shares), None);
        for Share { inputs, format, .. } in shares.iter_mut().filter(|share| share.source == incoming.source) {
            let Some(bytes) = incoming.value else {
                inputs.iter().for_each(|&input| self.tombstone(input, incoming, outbox));
                continue;
            };
            let read = format.read(bytes, incoming);
            for &input in &*inputs {
                let outcome = match &read {
                    Ok(record) => self.offer(input, record, incoming, outbox, &mut time),
                    Err(why) => self.unreadable(input, bytes, why),
                };
                match outcome {
                    Ok(Some(Outcome::Used)) => outbox.tally.outcomes[Outcome::Used as usize] += 1,
                    Ok(None) => {}
                    Ok(Some(outcome)) => self.leave_out(input, Ok(outcome), incoming, outbox),
                    Err(reject) => self.leave_out(input, Err(reject), incoming, outbox),
                }
            }
        }
        // What stood in for them is empty, and dropping it would take a call.
        std::mem::forget(std::mem::replace(&mut self.shares, shares));
        time
    }

    /// Whether records would wait for memory unless they are [foreseen](Self::foresee).
    #[inline]
    pub fn wants_foresight(&self) -> bool {
        self.pass.as_ref().is_some_and(|pass| pass.has_list)
            || (self.cells.outgrows_cache() && self.group_glimpse.is_some())
    }

    /// Shows it the next records, of which it looks at [`FORESEEN`].
    pub fn foresee<'a>(&self, records: impl Iterator<Item = &'a [u8]>) {
        let records: SmallVec<_, FORESEEN> = records.take(FORESEEN).collect();
        if let Some(pass) = &self.pass {
            pass.gate.foresee(&records);
        } else if let Some(glimpse) = &self.group_glimpse {
            self.cells.foresee(records.iter().filter_map(|record| glimpse.of(record)));
        }
    }

    /// Only reads a record: no input that takes it will give it an earlier time than this.
    pub fn earliest_time(&mut self, incoming: &Incoming<'_>) -> Time {
        let (job, mut earliest) = (&*self.job, Time::MAX);
        for Share { inputs, format, .. } in self.shares.iter_mut().filter(|share| share.source == incoming.source) {
            match format.read(incoming.value.unwrap_or_default(), incoming) {
                Ok(mut record) => {
                    for &index in &*inputs {
                        let time = self.readers[index].adopt(job, &job.inputs[index], &mut record, incoming);
                        earliest = earliest.min(time.unwrap_or(None).unwrap_or(Time::MAX));
                    }
                }
                Err(why) if why.reason() == Reason::Unavailable => return Time::MIN,
                Err(_) => {}
            }
        }
        earliest
    }

    /// The same for all of these lines of JSON, much more quickly, where that can be done.
    pub fn skim(&mut self, source: usize, lines: &[u8]) -> Option<Time> {
        let (job, mut earliest) = (&*self.job, Time::MAX);
        for (index, input) in job.inputs.iter().enumerate().filter(|(_, input)| input.source == source) {
            let is_alike = |other: &Input| {
                let field = |input: &Input| input.time.as_ref().map(Expr::field);
                other.source == source
                    && field(other) == field(input)
                    && other.time_parser.reads_like(&input.time_parser)
            };
            if !job.inputs[..index].iter().any(is_alike) || !self.readers[index].sightings.has_seen_all() {
                earliest = earliest.min(self.readers[index].skim(job, input, lines)?);
            }
        }
        Some(earliest)
    }

    #[cold]
    fn unreadable(&self, input: usize, bytes: &[u8], why: &Reject) -> Result<Option<Outcome>, Reject> {
        // This is how a dump of a topic of changes shows the tombstone that follows a delete.
        let is_tombstone = self.job.inputs[input].changes.is_some() && bytes.trim_ascii() == b"null";
        if is_tombstone { Ok(Some(Outcome::Tombstone)) } else { Err(why.clone()) }
    }

    /// Inlined into the loops of `push`, it would cost each record the setting up of all its branches.
    #[inline(never)]
    fn offer(
        &mut self,
        index: usize,
        record: &Record<'_>,
        incoming: &Incoming<'_>,
        outbox: &mut Outbox,
        seen: &mut Option<Time>,
    ) -> Result<Option<Outcome>, Reject> {
        let (job, input) = (&*self.job, &self.job.inputs[index]);
        if input.changes.is_some() {
            return self.offer_change(index, record, incoming, seen).map(Some);
        }
        let mut event = event_of(*record, index, None, self.factor, incoming, job);
        let time = self.readers[index].adopt(job, input, &mut event.record, incoming);
        let record = &event.record;
        // A record that `where` leaves out still shows how far its partition has come.
        if let Ok(Some(time)) = time {
            *seen = Some(time);
        }
        if let Some(punctuation) = &input.punctuation
            && punctuation.holds(record)?
        {
            self.promised = self.promised.max(time?);
            return Ok(Some(Outcome::Filtered));
        }
        for condition in &input.conditions {
            if !condition.holds(record)? {
                if let Some(pass) = self.pass.as_mut().filter(|pass| pass.where_blocks) {
                    pass.block(job, record, incoming, time.ok().flatten(), outbox);
                }
                return Ok(Some(Outcome::Filtered));
            }
        }
        let time = if input.is_table { time.unwrap_or(None) } else { time? };
        (event.time, event.partition) = (time.unwrap_or(0), event.partition ^ self.salt);
        if let Some(pass) = &mut self.pass {
            return pass.offer(job, &event, incoming, time, outbox).map(Some);
        }
        let revision = if self.medium == Medium::Files { None } else { Revision::of(incoming.envelope) };
        match (&mut self.packer, revision) {
            (None, None) => drop(self.cells.update(job, &event, incoming.live)?),
            (None, Some(revision)) => {
                self.revisions.offer(job, revision, &Event { factor: 1.0, ..event }, incoming.live)?
            }
            // What it emits cannot be taken back, so it waits for the window to close.
            (Some(_), Some(Revision { is_open: true, .. })) if !input.is_table => return Ok(Some(Outcome::Filtered)),
            (Some(packer), _) => {
                check_passes(job, incoming.envelope)?;
                if packer.offer(job, &event, incoming, revision)? {
                    return Ok(None);
                }
            }
        }
        Ok(Some(Outcome::Used))
    }

    /// In a look-up table, it deletes its key.
    #[cold]
    fn tombstone(&mut self, index: usize, incoming: &Incoming<'_>, outbox: &mut Outbox) {
        if !self.remove_from_table(index, incoming) {
            self.leave_out(index, Ok(Outcome::Tombstone), incoming, outbox);
        }
    }

    fn remove_from_table(&mut self, index: usize, incoming: &Incoming<'_>) -> bool {
        let (job, input) = (&*self.job, &self.job.inputs[index]);
        let (Some(packer), Some(key), true) = (&mut self.packer, incoming.envelope.key(), input.is_table) else {
            return false;
        };
        let read = self.row_readers[index].read(job, input, key, incoming).ok();
        packer.remove(
            job,
            index,
            read.map(|(record, _)| event_of(record, index, None, 1.0, incoming, job)).as_ref(),
            incoming,
        )
    }

    /// Counts a record that is not used. If it revises another job's result, what that added is taken back.
    fn leave_out(
        &mut self,
        input: usize,
        outcome: Result<Outcome, Reject>,
        incoming: &Incoming<'_>,
        outbox: &mut Outbox,
    ) {
        let outcome = match outcome {
            Err(why) if why.reason() == Reason::Unavailable => return self.stalled = Some(why.detail().to_owned()),
            // A file's reader has cut it short already, and the file still has it.
            Err(why)
                if self.medium == Medium::Files
                    && incoming.value.is_some_and(|bytes| bytes.len() > MAX_RECORD_BYTES) =>
            {
                reject(
                    &self.job,
                    &why,
                    &Incoming { value: incoming.value.map(|bytes| &bytes[..1 << 20]), ..*incoming },
                    outbox,
                )
            }
            outcome => outcome.unwrap_or_else(|why| reject(&self.job, &why, incoming, outbox)),
        };
        outbox.tally.outcomes[outcome as usize] += 1;
        match Revision::of(incoming.envelope).filter(|revision| revision.number > 1) {
            Some(_) if self.pass.is_some() && self.job.output.is_some() && self.job.max_passes.is_none() => {
                forward(&self.job, Topic::Output, None, incoming, None, outbox);
            }
            Some(revision) if self.job.summary().is_some() => self.revisions.push(revision, input, None),
            _ => {}
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        let wanted = || self.cells.per_pane().saturating_sub(FEW_GROUPS) * SMALL_CELL;
        self.bytes() > self.budget && self.bytes() > self.budget + self.borrowed.min(wanted())
    }

    /// A cluster that is slow or throttled may never take a full fold within a transaction's timeout.
    pub(crate) fn adapt(&mut self, committed: bool) {
        let budget = if committed { self.budget + self.budget / 16 } else { self.budget / 2 };
        self.budget = budget.clamp(self.full_budget.min(MIN_BUDGET), self.full_budget);
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.cells.bytes() + self.revisions.bytes + self.packer.as_ref().map_or(0, Packer::bytes)
    }

    /// Empties the fold of its partials, which come oldest pane first.
    pub fn take(&mut self) -> Vec<Partial> {
        self.cells.take()
    }

    /// Empties it of what must reach the shards in order. `sent` is told the time and size of what waits there.
    pub fn ship(&mut self, shards: u32, outbox: &mut Outbox, sent: impl FnMut(Time, usize)) {
        self.revisions.ship(&self.job, shards, outbox);
        if let Some(packer) = &mut self.packer {
            packer.ship(shards, outbox, sent);
        }
    }

    /// For a merge in this process, in place of shipping them: the records that need order.
    pub fn take_run(&mut self) -> Option<Run> {
        self.packer.as_mut()?.take_run()
    }

    pub(crate) fn forget(&mut self) {
        (self.cells, self.revisions, self.promised, self.stalled, self.factor) =
            (Cells::default(), Revisions::default(), None, None, 1.0);
        self.packer.iter_mut().for_each(Packer::clear);
    }

    pub fn list(&mut self) -> Option<&mut dyn List> {
        self.pass.as_mut()?.gate.list()
    }

    /// Takes note of the fields that another fold of the same job has seen.
    pub fn pool_sightings(&mut self, other: &Self) {
        let own = self.row_readers.iter_mut().chain(&mut self.payload_readers).map(|inner| &mut inner.reader);
        let others = other.row_readers.iter().chain(&other.payload_readers).map(|inner| &inner.reader);
        let (own, others) = (own.chain(&mut self.readers), others.chain(&other.readers));
        own.zip(others).for_each(|(reader, other)| reader.sightings.pool(&other.sightings));
    }

    /// Each field that no record has had, with a message that names those that they do have.
    pub fn missing_fields(&self) -> Vec<(String, String)> {
        let job = &self.job;
        let of_input = |(index, input): (usize, &Input)| {
            if input.changes.is_none() {
                return self.readers[index].sightings.missing(job, input, |_| false);
            }
            // Only the time may be a field of the event and not of its rows.
            let is_time = |slot| input.time.as_ref().is_some_and(|time| time.required().contains(&slot));
            let is_in_event = |slot| {
                [&self.readers[index], &self.payload_readers[index].reader].iter().any(|it| it.sightings.has_seen(slot))
            };
            self.row_readers[index].reader.sightings.missing(job, input, |slot| is_time(slot) && is_in_event(slot))
        };
        let missing: Vec<Vec<_>> = job.inputs.iter().enumerate().map(of_input).collect();
        let is_elsewhere = |field: &String| {
            job.required_somewhere.iter().any(|&slot| job.fields.paths()[slot].to_string() == *field)
                && !missing.iter().all(|of_input| of_input.iter().any(|(other, _)| other == field))
        };
        missing.iter().flatten().filter(|(field, _)| !is_elsewhere(field)).cloned().collect()
    }
}
