//! Reads regular files on several threads.
//!
//! Blocks are dealt out in turn and collected in the same order, so records keep their order and a run can be repeated.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use weirstat_engine::{Medium, Partial};
use weirstat_job::Job;
use weirstat_record::time::Time;

use crate::Error;
use crate::blocks::Block;
use crate::feed::{Chain, Reader};
use crate::merges::Merges;
use crate::pipeline::{Folded, Pipeline};

const MAX_DEFAULT_THREADS: usize = 8;
const BLOCKS_PER_THREAD: usize = 4;
/// With few cores this thread waits its turn for one, and the others need more at hand meanwhile. Records are limited too,
/// as each may add to a fold that is full already.
const AHEAD_BYTES: usize = 8 << 20;
const AHEAD_RECORDS: usize = 50_000;

enum Task {
    Fold(usize, Block),
    Empty,
}

enum Done {
    Folded { chain: usize, folded: Vec<Folded>, buffer: Vec<u8>, is_full: bool },
    Emptied(Vec<Vec<Partial>>),
}

fn work(mut pipeline: Pipeline, readers: &[Vec<Reader>], tasks: Receiver<Task>, done: &Sender<Done>) -> Pipeline {
    for task in tasks {
        let _ = done.send(match task {
            Task::Fold(chain, block) => {
                let folded = pipeline.process(&block, &readers[chain]);
                Done::Folded { chain, folded, buffer: block.buffer, is_full: pipeline.is_full() }
            }
            Task::Empty => Done::Emptied(pipeline.take()),
        });
    }
    pipeline
}

struct Crew {
    threads: Vec<(Sender<Task>, Receiver<Done>)>,
    /// The thread, bytes and records of each block that is out, oldest first.
    out: VecDeque<(usize, usize, usize)>,
    dealt: usize,
    spare: Vec<Vec<u8>>,
    is_full: bool,
}

impl Crew {
    /// Unless the chain `is_alone`, little may be out, as what comes back decides which chain is read next.
    fn deal(&mut self, chain: usize, block: Block, is_alone: bool, merges: &mut Merges<'_>) -> Result<(), Error> {
        let thread = self.dealt % self.threads.len();
        self.dealt += 1;
        self.out.push_back((thread, block.buffer.len(), block.records()));
        let _ = self.threads[thread].0.send(Task::Fold(chain, block));
        while self.has_too_much_out(is_alone) {
            self.collect(merges)?;
        }
        if self.is_full { self.empty(merges) } else { Ok(()) }
    }

    fn has_too_much_out(&self, may_run_ahead: bool) -> bool {
        let (bytes, records) = self.out.iter().fold((0, 0), |sum, block| (sum.0 + block.1, sum.1 + block.2));
        let is_little = self.out.len() <= BLOCKS_PER_THREAD * self.threads.len() && bytes <= self.threads.len() << 21;
        !(is_little || (may_run_ahead && bytes <= AHEAD_BYTES && records <= AHEAD_RECORDS))
    }

    /// False if no block was out.
    fn collect(&mut self, merges: &mut Merges<'_>) -> Result<bool, Error> {
        let Some((thread, ..)) = self.out.pop_front() else { return Ok(false) };
        let Ok(Done::Folded { chain, folded, buffer, is_full }) = self.threads[thread].1.recv() else {
            unreachable!("a thread answers each task in turn")
        };
        self.is_full |= is_full;
        self.spare.push(buffer);
        merges.receive(chain, folded).map(|()| true)
    }

    /// Empties all folds at once, so that nothing older is left behind when windows close to make room.
    fn empty(&mut self, merges: &mut Merges<'_>) -> Result<(), Error> {
        self.threads.iter().for_each(|(tasks, _)| drop(tasks.send(Task::Empty)));
        while self.collect(merges)? {}
        let mut all = Vec::<Vec<Partial>>::new();
        for (_, done) in &self.threads {
            let Ok(Done::Emptied(partials)) = done.recv() else { unreachable!("a thread answers each task in turn") };
            all.resize_with(partials.len(), Vec::new);
            all.iter_mut().zip(partials).for_each(|(all, partials)| all.extend(partials));
        }
        self.is_full = false;
        merges.absorb(all)
    }
}

/// Gives a pipeline that knows which fields any thread has seen.
pub fn run(jobs: &[Arc<Job>], mut chains: Vec<Chain>, merges: &mut Merges<'_>) -> Result<Pipeline, Error> {
    merges.survey(&chains)?;
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_DEFAULT_THREADS));
    let count = jobs.iter().filter_map(|job| job.threads).max().unwrap_or(cores);
    let readers: Vec<_> = chains.iter().map(|chain| chain.readers.clone()).collect();
    thread::scope(|scope| {
        let start = |_| {
            let ((tasks, inbox), (outbox, done), readers) = (channel(), channel(), &readers);
            (
                scope.spawn(move || work(Pipeline::new(jobs, count, Medium::Files), readers, inbox, &outbox)),
                (tasks, done),
            )
        };
        let (handles, threads): (Vec<_>, Vec<_>) = (0..count).map(start).unzip();
        let mut crew = Crew { threads, out: VecDeque::new(), dealt: 0, spare: Vec::new(), is_full: false };
        let mut unfinished: Vec<_> = (0..chains.len()).collect();
        // The chain that is furthest behind goes next, so that few windows are open at once.
        while let Some(&chain) = unfinished.iter().min_by_key(|&&chain| merges.reach.urgency(chain)) {
            match chains[chain].next(crew.spare.pop().unwrap_or_default())? {
                Some(block) => crew.deal(chain, block, unfinished.len() == 1, merges)?,
                None => {
                    crew.empty(merges)?;
                    merges.reach.pass(chain, Time::MAX);
                    unfinished.retain(|other| *other != chain);
                }
            }
        }
        drop(crew);
        let pipelines = handles.into_iter().map(|handle| handle.join().expect("a fold does not panic"));
        let pooled = pipelines.reduce(|mut all, other| {
            all.folds.iter_mut().zip(&other.folds).for_each(|(fold, other)| fold.pool_sightings(other));
            all
        });
        Ok(pooled.expect("there is a thread"))
    })
}
