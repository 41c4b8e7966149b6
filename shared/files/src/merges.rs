//! The merges of all jobs, and the way from them to the sink.

use std::sync::Arc;

use weirstat_engine::{Merge, Monitor, Outbox, Partial};
use weirstat_job::Job;
use weirstat_record::time::{self, Time};

use crate::feed::Chain;
use crate::pipeline::{Folded, Pipeline};
use crate::{Error, Sink};

pub struct Merges<'a> {
    jobs: &'a [Arc<Job>],
    pub monitors: &'a [Monitor],
    pub merges: Vec<Option<Merge>>,
    /// For each job, how far each chain that reaches it has come in event time.
    reached: Vec<Vec<Option<Time>>>,
    outbox: Outbox,
    pub sink: &'a mut dyn Sink,
}

impl<'a> Merges<'a> {
    pub fn new(jobs: &'a [Arc<Job>], monitors: &'a [Monitor], chains: &[Chain], sink: &'a mut dyn Sink) -> Self {
        let mut reached = Vec::<Vec<Option<Time>>>::new();
        for (at, job) in jobs.iter().enumerate() {
            let reaches = |(index, chain): (usize, &Chain)| {
                let through = |earlier: usize| jobs[earlier].feeds(job) && reached[earlier][index].is_some();
                (chain.readers.iter().any(|(job, _)| *job == at) || (0..at).any(through)).then_some(Time::MIN)
            };
            reached.push(chains.iter().enumerate().map(reaches).collect());
        }
        let merges = jobs.iter().map(|job| job.summary().map(|_| Merge::alone(job, time::now()))).collect();
        Self { jobs, monitors, merges, reached, outbox: Outbox::default(), sink }
    }

    /// Takes in what a block of `chain` caused.
    pub fn receive(&mut self, chain: usize, folded: Vec<Folded>) -> Result<(), Error> {
        for (job, Folded { outbox, time }) in folded.into_iter().enumerate() {
            self.reached[job][chain] = time.or(self.reached[job][chain]);
            self.outbox = outbox;
            self.deliver(job)?;
        }
        Ok(())
    }

    /// Lets a chain that has ended or is silent stand at `time`, unless it is past that.
    pub fn pass(&mut self, chain: usize, time: Time) {
        self.reached.iter_mut().filter_map(|job| job[chain].as_mut()).for_each(|reached| *reached = time.max(*reached));
    }

    /// How far a chain has come for the windowed jobs that read it.
    pub fn chain_time(&self, chain: usize) -> Option<Time> {
        let windowed = self.jobs.iter().zip(&self.reached).filter(|(job, _)| !job.windows.is_whole_stream());
        windowed.filter_map(|(_, reached)| reached[chain]).min()
    }

    fn job_time(&self, job: usize) -> Time {
        self.reached[job]
            .iter()
            .flatten()
            .min()
            .map_or(Time::MIN, |time| *time)
            .clamp(time::VALID.start, time::VALID.end)
    }

    /// Merges all that the folds held. If memory runs short, older windows are published early to make room.
    pub fn absorb(&mut self, partials: Vec<Vec<Partial>>) -> Result<(), Error> {
        for (job, mut partials) in partials.into_iter().enumerate() {
            partials.sort_by_key(|partial| partial.pane);
            let (mut partials, reached) = (partials.into_iter().peekable(), self.job_time(job));
            while let (Some(pane), Some(merge)) = (partials.peek().map(|partial| partial.pane), &mut self.merges[job]) {
                if !merge.has_room() {
                    merge.retire_older_half(reached.min(self.jobs[job].windows.times(pane).start));
                    self.publish(job)?;
                }
                let merge = self.merges[job].as_mut().expect("it was there above");
                merge.absorb(
                    std::iter::from_fn(|| partials.next_if(|partial| partial.pane == pane)).take(1000),
                    &mut self.outbox,
                );
                self.deliver(job)?;
            }
        }
        Ok(())
    }

    /// For streams: publishes the windows that the inputs have passed, and what `emit` asks for.
    pub fn keep_up(&mut self) -> Result<(), Error> {
        for job in 0..self.jobs.len() {
            let reached = self.job_time(job);
            if let Some(merge) = &mut self.merges[job] {
                merge.advance(Some(reached));
                merge.tick(time::now(), &mut self.outbox);
            }
            self.publish(job)?;
        }
        self.sink.flush().map_err(Error::Output)
    }

    fn publish(&mut self, job: usize) -> Result<(), Error> {
        while let Some(merge) = self.merges[job].as_mut().filter(|merge| merge.has_output()) {
            merge.publish(&mut self.outbox);
            self.deliver(job)?;
        }
        self.deliver(job)
    }

    fn deliver(&mut self, job: usize) -> Result<(), Error> {
        self.outbox.iter().try_for_each(|message| self.sink.write(&self.jobs[job], &message)).map_err(Error::Output)?;
        self.monitors[job].status().tally.add(self.outbox.settle(), time::now());
        Ok(())
    }

    /// The end of the input lets all time pass. But results that rest on a misspelt field are worse than none.
    pub fn finish(mut self, pipeline: Pipeline) -> Result<(), Error> {
        let mut typos = Vec::new();
        for (job, fold) in self.jobs.iter().zip(&pipeline.folds) {
            typos
                .extend(fold.missing_fields().into_iter().map(|(_, message)| format!("job `{}`: {message}", job.name)));
        }
        for job in (0..self.jobs.len()).filter(|_| typos.is_empty()) {
            self.merges[job].iter_mut().for_each(|merge| merge.advance(None));
            self.publish(job)?;
            self.merges[job] = None;
        }
        self.sink.flush().map_err(Error::Output)?;
        if typos.is_empty() { Ok(()) } else { Err(Error::Usage(typos.join("\n"))) }
    }
}
