//! A first reading of large files, for their times alone.
//!
//! A job that needs order can let records take their turns once nothing earlier is still to come. Where a file is nearly
//! in order that is almost at once, and sorting it takes neither memory nor a copy on disk.

use std::collections::VecDeque;
use std::sync::Arc;

use weirstat_engine::{Fold, Incoming, Medium};
use weirstat_job::Job;
use weirstat_record::NoEnvelope;
use weirstat_record::time::{self, Time};
use weirstat_service::Order;

use crate::Error;
use crate::feed::Chain;

/// A record's feed, and its line or number there.
pub type Position = (u32, i64);

/// For each block of a chain that is yet to come: its last record, and the earliest time in it or after it.
type Floors = VecDeque<(Position, Time)>;

/// What is still to come for one job, by chain.
pub struct Survey(Vec<(usize, Floors)>);

impl Survey {
    /// `None` where it cannot be known, or is not worth knowing. A file that cannot be skimmed takes longer to read again
    /// than to sort, unless whole records are sorted.
    pub fn take(jobs: &[Arc<Job>], at: usize, chains: &[Chain]) -> Result<Option<Self>, Error> {
        let job = &jobs[at];
        let own = || chains.iter().enumerate().filter(|(_, chain)| chain.readers.iter().any(|reader| reader.0 == at));
        let is_quick = own().all(|(_, chain)| chain.is_plain_json())
            && job.inputs.iter().all(|input| input.time.as_ref().is_some_and(|time| time.field().is_some()));
        let is_worth_it = job.conduct.as_ref().is_some_and(|conduct| {
            !matches!(conduct.order, Order::Arrival | Order::ByKey) && (is_quick || conduct.holds_records())
        });
        if !is_worth_it
            || job.inputs.iter().any(|input| input.time.is_none() || input.is_table)
            || jobs.iter().any(|other| other.feeds(job))
            || own().map(|(_, chain)| chain.bytes()).sum::<u64>() < job.memory.state() as u64 / 4
        {
            return Ok(None);
        }
        let mut fold = Fold::new(job, 1, Medium::Files);
        let read = |(index, chain): (_, &Chain)| Ok((index, floors(chain.again(jobs), at, &mut fold)?));
        let survey = Self(own().map(read).collect::<Result<_, _>>()?);
        // Nothing may be published that rests on a misspelt field.
        Ok(fold.missing_fields().is_empty().then_some(survey))
    }

    /// Notes how far a chain has been read, and gives a time before which no record is still to come.
    pub fn pass(&mut self, chain: usize, through: Position) -> Option<Time> {
        let (_, floors) = self.0.iter_mut().find(|(index, _)| *index == chain)?;
        while floors.pop_front_if(|(last, _)| *last <= through).is_some() {}
        self.0.iter().filter_map(|(_, floors)| Some(floors.front()?.1)).min().filter(|time| *time < Time::MAX)
    }
}

fn floors(mut chain: Chain, job: usize, fold: &mut Fold) -> Result<Floors, Error> {
    let sources: Vec<_> = chain.readers.iter().filter(|reader| reader.0 == job).map(|reader| reader.1).collect();
    let (mut floors, mut spare, mut feed) = (Floors::new(), Vec::new(), None);
    while let Some(block) = chain.next(spare)? {
        let (mut last, mut earliest, now) = (None, Time::MAX, time::now());
        let is_new = feed.replace(block.feed) != Some(block.feed);
        for &source in &sources {
            if is_new {
                fold.read_as(source, &block.layout());
            }
            if let Some((lines, offset)) = block.json_lines()
                && let Some(time) = fold.skim(source, lines)
            {
                (last, earliest) = (Some((block.feed, offset)), earliest.min(time));
                continue;
            }
            block.for_each(|offset, row| {
                let (value, partition) = (Some(row), block.feed);
                let incoming = Incoming { value, envelope: &NoEnvelope, source, partition, offset, live: true, now };
                (last, earliest) = (Some((partition, offset)), earliest.min(fold.earliest_time(&incoming)));
            });
        }
        floors.extend(last.map(|last| (last, earliest)));
        spare = block.buffer;
    }
    let mut earliest = Time::MAX;
    for (_, floor) in floors.iter_mut().rev() {
        earliest = earliest.min(*floor);
        *floor = earliest;
    }
    Ok(floors)
}
