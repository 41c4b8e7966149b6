//! The merges of all jobs, and the way from them to the sink and to the jobs that read them.

use std::sync::Arc;

use weirstat_engine::{Medium, Merge, Monitor, Outbox, Partial, Place};
use weirstat_job::{Job, Topic};
use weirstat_record::time;
use weirstat_service::Order;

use crate::feed::Chain;
use crate::pipeline::{Folded, Pipeline};
use crate::reach::Reach;
use crate::spill::Spill;
use crate::survey::Survey;
use crate::{Error, Sink};

pub struct Merges<'a> {
    jobs: &'a [Arc<Job>],
    pub medium: Medium,
    pub monitors: &'a [Monitor],
    pub merges: Vec<Option<Merge>>,
    pub reach: Reach<'a>,
    spills: Vec<Spill>,
    surveys: Vec<Option<Survey>>,
    /// Folds what the merges write.
    relay: Pipeline,
    pub sink: &'a mut dyn Sink,
}

fn spill_error(error: std::io::Error) -> Error {
    Error::Input(format!(
        "cannot sort in {}: {error}; set TMPDIR to a folder with more room",
        std::env::temp_dir().display()
    ))
}

impl<'a> Merges<'a> {
    pub fn new(
        jobs: &'a [Arc<Job>],
        medium: Medium,
        monitors: &'a [Monitor],
        chains: &[Chain],
        sink: &'a mut dyn Sink,
    ) -> Self {
        let merge = |job: &Arc<Job>| {
            let mut merge = Merge::alone(job, medium, time::now());
            if !sink.reads_keys() && !jobs.iter().any(|other| job.feeds(other)) {
                merge.omit_keys();
            }
            merge
        };
        let merges = jobs.iter().map(|job| job.merges().then(|| merge(job))).collect();
        let (spills, relay) = (jobs.iter().map(|_| Spill::default()).collect(), Pipeline::new(jobs, 1, medium));
        Self {
            jobs,
            medium,
            monitors,
            merges,
            reach: Reach::new(jobs, chains),
            spills,
            surveys: Vec::new(),
            relay,
            sink,
        }
    }

    /// For regular files, before any is read.
    pub fn survey(&mut self, chains: &[Chain]) -> Result<(), Error> {
        self.surveys =
            (0..self.jobs.len()).map(|job| Survey::take(self.jobs, job, chains)).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Takes in what a block of `chain` caused.
    pub fn receive(&mut self, chain: usize, folded: Vec<Folded>) -> Result<(), Error> {
        let through = folded.first().and_then(|folded| folded.through);
        self.take_in(chain, folded)?;
        for job in 0..self.jobs.len() {
            // Only now, as several of a job's sources may read the one block.
            let survey = self.surveys.get_mut(job).and_then(Option::as_mut).filter(|_| self.spills[job].is_empty());
            if let Some(floor) = survey.zip(through).and_then(|(survey, through)| survey.pass(chain, through)) {
                self.merge(job).release(Some(Place::first_at(floor.max(time::VALID.start))));
                self.publish(job)?;
            }
            self.flow_if_free(job)?;
        }
        Ok(())
    }

    fn take_in(&mut self, chain: usize, folded: Vec<Folded>) -> Result<(), Error> {
        for Folded { job, mut outbox, run, time, newest, promised, stalled, .. } in folded {
            if let Some(why) = stalled {
                return Err(Error::Input(why));
            }
            self.reach.note(job, chain, time, newest, promised);
            let mut merged = Outbox::default();
            for message in outbox.iter().filter(|message| message.topic == Topic::Exchange) {
                self.merge(job).receive(0, 0, message.value, &mut merged).expect("it was just made");
            }
            run.into_iter().for_each(|run| self.merge(job).receive_run(run));
            self.write(job, &mut outbox)?;
            self.deliver(job, &mut merged)?;
            let sorts_whole = self.medium == Medium::Files || self.jobs[job].order() == Some(Order::ByKey);
            if sorts_whole
                && self.merges[job].as_ref().is_some_and(Merge::must_spill)
                && !self.may_flow_freely(job)
                && !self.reach.leads(job, job)
            {
                self.spill(job)?;
            }
        }
        Ok(())
    }

    fn merge(&mut self, job: usize) -> &mut Merge {
        self.merges[job].as_mut().expect("the job has a merge")
    }

    fn spill(&mut self, job: usize) -> Result<(), Error> {
        while let Some((first, run)) = self.merge(job).spill() {
            self.spills[job].push(first, &run).map_err(spill_error)?;
        }
        Ok(())
    }

    fn may_flow_freely(&self, job: usize) -> bool {
        self.reach.comes_in_order(job) && self.spills[job].is_empty()
    }

    /// Records whose order is that in which they come need no sorting.
    fn flow_if_free(&mut self, job: usize) -> Result<(), Error> {
        if !self.may_flow_freely(job) {
            return Ok(());
        }
        self.merge(job).release(None);
        self.publish(job)
    }

    /// Merges all that the folds held. If memory runs short, older windows are published early to make room.
    pub fn absorb(&mut self, partials: Vec<Vec<Partial>>) -> Result<(), Error> {
        partials.into_iter().enumerate().try_for_each(|(job, partials)| self.absorb_in(job, partials))
    }

    fn absorb_in(&mut self, job: usize, mut partials: Vec<Partial>) -> Result<(), Error> {
        partials.sort_by_key(|partial| partial.pane);
        let (mut partials, reached, mut outbox) =
            (partials.into_iter().peekable(), self.reach.job_time(job), Outbox::default());
        while let Some(pane) = partials.peek().map(|partial| partial.pane) {
            if !self.merge(job).has_room() {
                let start = self.jobs[job].grain.times(pane).start;
                self.merge(job).retire_older_half(reached.min(start));
            }
            self.publish(job)?;
            self.merge(job).absorb(
                std::iter::from_fn(|| partials.next_if(|partial| partial.pane == pane)).take(1000),
                &mut outbox,
            );
            self.deliver(job, &mut outbox)?;
        }
        Ok(())
    }

    fn absorb_relayed(&mut self, job: usize) -> Result<(), Error> {
        let partials = self.relay.folds[job].take();
        self.absorb_in(job, partials)
    }

    /// For streams: publishes the windows that the inputs have passed, and what `emit` asks for.
    pub fn keep_up(&mut self) -> Result<(), Error> {
        for job in 0..self.jobs.len() {
            self.absorb_relayed(job)?;
            if let Some(merge) = &mut self.merges[job] {
                let mut outbox = Outbox::default();
                merge.advance(Some(self.reach.job_time(job)));
                merge.tick(time::now(), &mut outbox);
                merge.listen(self.reach.has_tables(job), self.reach.newest(job), self.reach.promised(job));
                self.deliver(job, &mut outbox)?;
            }
            self.publish(job)?;
        }
        self.sink.flush().map_err(Error::Output)
    }

    fn publish(&mut self, job: usize) -> Result<(), Error> {
        let mut outbox = Outbox::default();
        while let Some(merge) = self.merges[job].as_mut().filter(|merge| merge.has_output()) {
            merge.publish(&mut outbox);
            self.deliver(job, &mut outbox)?;
        }
        Ok(())
    }

    /// For what a merge has written.
    fn deliver(&mut self, job: usize, outbox: &mut Outbox) -> Result<(), Error> {
        let caused = if outbox.is_empty() { Vec::new() } else { self.relay.relay(job, outbox) };
        self.write(job, outbox)?;
        let readers: Vec<_> = caused.iter().map(|folded| folded.job).collect();
        self.take_in(self.reach.relay(), caused)?;
        for reader in readers {
            if self.relay.folds[reader].is_full() {
                self.absorb_relayed(reader)?;
            }
            if !self.reach.leads(reader, reader) {
                self.flow_if_free(reader)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, job: usize, outbox: &mut Outbox) -> Result<(), Error> {
        let mut public = outbox.iter().filter(|message| message.topic != Topic::Exchange);
        public.try_for_each(|message| self.sink.write(&self.jobs[job], &message)).map_err(Error::Output)?;
        drop(public);
        self.monitors[job].status().tally.add(outbox.settle(), time::now());
        Ok(())
    }

    /// The end of the input lets all time pass. But results that rest on a misspelt field are worse than none.
    pub fn finish(mut self, mut pipeline: Pipeline) -> Result<(), Error> {
        let mut outcome = self.check_fields(&mut pipeline);
        for job in 0..self.jobs.len() {
            outcome = outcome.and_then(|()| self.finish_job(job)).and_then(|()| self.check_fields(&mut pipeline));
        }
        self.sink.flush().map_err(Error::Output).and(outcome)
    }

    /// A job that has been finished feeds others, so this is asked again after each.
    fn check_fields(&self, pipeline: &mut Pipeline) -> Result<(), Error> {
        let mut typos = Vec::new();
        for (at, (job, fold)) in self.jobs.iter().zip(&mut pipeline.folds).enumerate() {
            let awaits_more = |writer: usize| {
                writer != at
                    && self.merges[writer].is_some()
                    && self.reach.leads(writer, at)
                    && !self.reach.leads(at, writer)
            };
            if !(0..self.jobs.len()).any(awaits_more) {
                fold.pool_sightings(&self.relay.folds[at]);
                typos.extend(
                    fold.missing_fields().into_iter().map(|(_, message)| format!("job `{}`: {message}", job.name)),
                );
            }
        }
        if typos.is_empty() { Ok(()) } else { Err(Error::Usage(typos.join("\n"))) }
    }

    fn finish_job(&mut self, job: usize) -> Result<(), Error> {
        if self.merges[job].is_none() {
            return Ok(());
        }
        self.absorb_relayed(job)?;
        if !self.spills[job].is_empty() {
            self.spill(job)?;
            let (mut spill, mut run) = (std::mem::take(&mut self.spills[job]), Vec::new());
            while let Some(first) = spill.pop(&mut run).map_err(spill_error)? {
                self.merge(job).release(Some(first));
                self.publish(job)?;
                self.merge(job)
                    .receive(0, 0, Some(&run), &mut Outbox::default())
                    .map_err(|why| Error::Input(format!("the temporary file {why}")))?;
            }
        }
        self.merge(job).advance(None);
        // In a cycle, it may give more to those that were finished before it.
        while let Some(unfinished) = (0..=job).rfind(|&at| self.merges[at].as_ref().is_some_and(Merge::has_output)) {
            self.publish(unfinished)?;
        }
        if !self.reach.leads(job, job) {
            self.merges[job] = None;
        }
        Ok(())
    }
}
