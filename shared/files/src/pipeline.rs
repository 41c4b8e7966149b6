//! One thread's folds: records go to the jobs that read them, and what those pass on to the jobs that read that.

use std::sync::Arc;

use weirstat_engine::{Fold, Incoming, Medium, Outbox, Partial, Progress, Run};
use weirstat_formats::Layout;
use weirstat_job::{Job, Topic};
use weirstat_record::time::{self, Time};
use weirstat_record::{Envelope, NoEnvelope};
use weirstat_service::FORESEEN;

use crate::blocks::Block;
use crate::feed::Reader;
use crate::survey::Position;

/// What some records caused in one job.
pub struct Folded {
    pub job: usize,
    pub outbox: Outbox,
    pub run: Option<Run>,
    /// How far they are in event time, and how far their last punctuation said that they are.
    pub time: Option<Time>,
    pub promised: Option<Time>,
    /// For a job that needs order, on pipes: the newest time so far that is no stray.
    pub newest: Option<Time>,
    /// Why they could not all be read.
    pub stalled: Option<String>,
    /// The last of them.
    pub through: Option<Position>,
}

/// Gives the records of one source to a fold.
struct Intake<'a> {
    fold: &'a mut Fold,
    source: usize,
    now: Time,
    outbox: Outbox,
    /// The times of the records at hand, and if they are kept, of all before them too.
    progress: Progress,
    history: Option<&'a mut Progress>,
    through: Option<Position>,
}

impl Intake<'_> {
    #[inline(always)]
    fn push_all(&mut self, block: &Block) {
        if !self.fold.wants_foresight() {
            return block.for_each(|offset, row| self.push(Some(row), &NoEnvelope, block.feed, offset));
        }
        let mut rows = Vec::new();
        block.for_each(|offset, row| rows.push((offset, row)));
        for rows in rows.chunks(FORESEEN) {
            self.fold.foresee(rows.iter().map(|(_, row)| *row));
            rows.iter().for_each(|&(offset, row)| self.push(Some(row), &NoEnvelope, block.feed, offset));
        }
    }

    #[inline(always)]
    fn push(&mut self, value: Option<&[u8]>, envelope: &dyn Envelope, partition: u32, offset: i64) {
        let incoming = Incoming { value, envelope, source: self.source, partition, offset, live: true, now: self.now };
        self.through = Some((partition, offset));
        let Some(time) = self.fold.push(&incoming, &mut self.outbox) else { return };
        self.progress.observe(time);
        if let Some(history) = &mut self.history {
            history.track_newest(time);
            history.observe(time);
        }
    }
}

pub struct Pipeline {
    jobs: Vec<Arc<Job>>,
    pub folds: Vec<Fold>,
    /// For each job and source, the feed whose layout its fold is reading by, or `None` for another job's output.
    layouts: Vec<Vec<Option<Option<u32>>>>,
    /// How many of the merges' outputs it has taken, which numbers the next.
    relayed: i64,
    /// For each job and source that has a [`Folded::newest`], all the times so far.
    histories: Vec<Vec<Option<Progress>>>,
}

impl Pipeline {
    /// The partition that the outputs of a job's merge are said to come from.
    const RELAYED: u32 = u32::MAX;

    pub fn new(jobs: &[Arc<Job>], threads: usize, medium: Medium) -> Self {
        let folds = jobs.iter().map(|job| Fold::new(job, threads, medium)).collect();
        let history = |job: &Job| (medium == Medium::Pipes && job.conduct.is_some()).then(Progress::default);
        let histories = jobs.iter().map(|job| job.sources.iter().map(|_| history(job)).collect()).collect();
        Self {
            jobs: jobs.to_vec(),
            folds,
            layouts: jobs.iter().map(|job| vec![None; job.sources.len()]).collect(),
            relayed: 0,
            histories,
        }
    }

    /// Lets `push` give a job's fold the records of `block`, or with `None` another job's output.
    fn fold(&mut self, (job, source): Reader, block: Option<&Block>, push: impl FnOnce(&mut Intake<'_>)) -> Folded {
        let (fold, feed, now) = (&mut self.folds[job], block.map(|block| block.feed), time::now());
        if self.layouts[job][source].replace(feed) != Some(feed) {
            fold.read_as(source, &block.map_or(Layout::Json, Block::layout));
        }
        fold.salt = if block.is_some() { 0 } else { (job as u32 + 1) << 16 };
        let history = self.histories[job][source].as_mut();
        let mut intake = Intake {
            fold,
            source,
            now,
            outbox: Outbox::default(),
            progress: Progress::new(now),
            history,
            through: None,
        };
        push(&mut intake);
        let Intake { fold, mut outbox, mut progress, history, through, .. } = intake;
        let newest = history.and_then(|history| history.newest(now));
        let run = fold.take_run();
        fold.ship(1, &mut outbox, |_, _| ());
        progress.promised = fold.promised.take();
        Folded {
            job,
            outbox,
            run,
            time: progress.reckon(now),
            newest,
            promised: progress.promised,
            stalled: fold.stalled.take(),
            through,
        }
    }

    pub fn process(&mut self, block: &Block, readers: &[Reader]) -> Vec<Folded> {
        let read = |&reader: &Reader| {
            self.fold(reader, Some(block), |intake| {
                intake.push_all(block);
            })
        };
        let done = readers.iter().map(read).collect();
        self.cascade(done)
    }

    /// For what a job's merge has written.
    pub fn relay(&mut self, writer: usize, outbox: &Outbox) -> Vec<Folded> {
        let done = self.hand_on(writer, outbox, true);
        self.cascade(done)
    }

    /// It ends even in a cycle, as `max_passes` rejects what keeps going round.
    fn cascade(&mut self, mut done: Vec<Folded>) -> Vec<Folded> {
        let mut next = 0;
        while let Some(folded) = done.get(next) {
            let caused = self.hand_on(folded.job, &folded.outbox, false);
            done.extend(caused);
            next += 1;
        }
        done
    }

    fn hand_on(&mut self, writer: usize, written: &Outbox, is_relayed: bool) -> Vec<Folded> {
        let (mut done, first) = (Vec::new(), self.relayed);
        let sources =
            self.jobs.iter().enumerate().flat_map(|(at, job)| {
                job.sources.iter().enumerate().map(move |(source, it)| ((at, source), &it.topic))
            });
        let readers: Vec<(Reader, Topic)> =
            sources.filter_map(|(reader, name)| Some((reader, self.jobs[writer].writes(name)?))).collect();
        for (reader, topic) in
            readers.into_iter().filter(|(_, topic)| written.iter().any(|message| message.topic == *topic))
        {
            done.push(self.fold(reader, None, |intake| {
                for (number, message) in (first + 1..).zip(written.iter()).filter(|(_, message)| message.topic == topic)
                {
                    let (partition, offset) = if is_relayed {
                        (Self::RELAYED, number)
                    } else {
                        (message.partition.unwrap_or(0), message.offset)
                    };
                    intake.push(message.value, &message, partition, offset);
                }
            }));
        }
        self.relayed += if is_relayed { written.len() as i64 } else { 0 };
        done
    }

    pub fn is_full(&self) -> bool {
        self.folds.iter().any(Fold::is_full)
    }

    /// Empties each job's fold.
    pub fn take(&mut self) -> Vec<Vec<Partial>> {
        self.folds.iter_mut().map(Fold::take).collect()
    }
}
