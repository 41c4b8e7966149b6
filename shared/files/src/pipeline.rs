//! One thread's folds: a block goes to the jobs that read its file, and what they pass on to the jobs that read that.

use std::sync::Arc;

use weirstat_engine::{Fold, Incoming, Outbox, Partial, Progress};
use weirstat_formats::Layout;
use weirstat_job::Job;
use weirstat_record::NoEnvelope;
use weirstat_record::time::{self, Time};

use crate::blocks::Block;
use crate::feed::Reader;

/// What a block caused in one job.
#[derive(Default)]
pub struct Folded {
    pub outbox: Outbox,
    /// How far the block is in event time.
    pub time: Option<Time>,
}

pub struct Pipeline {
    jobs: Vec<Arc<Job>>,
    pub folds: Vec<Fold>,
    /// For each job and source, the feed whose header its fold is reading by.
    tables: Vec<Vec<Option<u32>>>,
}

impl Pipeline {
    pub fn new(jobs: &[Arc<Job>], threads: usize) -> Self {
        let folds = jobs.iter().map(|job| Fold::new(job, threads)).collect();
        Self { jobs: jobs.to_vec(), folds, tables: jobs.iter().map(|job| vec![None; job.sources.len()]).collect() }
    }

    fn read_as(&mut self, (job, source): Reader, block: Option<&Block>) {
        let feed = block.map(|block| block.feed);
        if std::mem::replace(&mut self.tables[job][source], feed) != feed {
            self.folds[job].read_as(source, Some(&block.map_or(Layout::Json, Block::layout)));
        }
    }

    /// Gives what the block caused in each job.
    pub fn process(&mut self, block: &Block, readers: &[Reader]) -> Vec<Folded> {
        let (now, partition, mut done) = (time::now(), block.feed, Vec::<Folded>::new());
        for at in 0..self.jobs.len() {
            let (job, mut outbox, mut progress) = (Arc::clone(&self.jobs[at]), Outbox::default(), Progress::new(now));
            for (source, input) in job.sources.iter().enumerate() {
                if readers.contains(&(at, source)) {
                    self.read_as((at, source), Some(block));
                    let fold = &mut self.folds[at];
                    block.for_each(|offset, row| {
                        let incoming = Incoming {
                            value: Some(row),
                            envelope: &NoEnvelope,
                            source,
                            partition,
                            offset,
                            live: true,
                            now,
                        };
                        fold.push(&incoming, &mut outbox).into_iter().for_each(|time| progress.observe(time));
                    });
                }
                for (earlier, folded) in done.iter().enumerate() {
                    let Some(topic) = self.jobs[earlier].writes(&input.topic) else { continue };
                    for message in folded.outbox.iter().filter(|message| message.topic == topic) {
                        self.read_as((at, source), None);
                        let (value, offset) = (message.value, message.offset);
                        let incoming =
                            Incoming { value, envelope: &message, source, partition, offset, live: true, now };
                        self.folds[at].push(&incoming, &mut outbox).into_iter().for_each(|time| progress.observe(time));
                    }
                }
            }
            done.push(Folded { outbox, time: progress.reckon(now) });
        }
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
