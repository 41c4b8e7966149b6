//! The store of a run without Kafka.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use weirstat_engine::Outgoing;
use weirstat_engine::history::Archive;
use weirstat_job::{Job, Topic};

use crate::spool::Spool;
use crate::{Extent, Fault, Health, Recent, Store, Take, lock};

#[derive(Default)]
struct Written {
    history: Option<Spool>,
    outputs: Recent,
    rejects: Recent,
}

pub struct Local {
    jobs: HashMap<String, Mutex<Written>>,
    /// A pipe may never end, so it is asked about as it goes.
    is_stream: bool,
    is_done: AtomicBool,
}

impl Local {
    pub fn new<'a>(jobs: impl IntoIterator<Item = &'a Job>, is_stream: bool) -> Self {
        let jobs = jobs.into_iter().map(|job| (job.name.clone(), Mutex::default())).collect();
        Self { jobs, is_stream, is_done: AtomicBool::new(false) }
    }

    /// Takes what a job writes. `origin` says where a rejected record stood.
    pub fn write(&self, job: &Job, message: &Outgoing<'_>, origin: impl FnOnce() -> String) -> io::Result<()> {
        let written = &mut *lock(&self.jobs[&job.name]);
        match message.topic {
            Topic::Output => written.outputs.push_output(job, message, message.value),
            Topic::Rejects => written.rejects.push_reject(message, message.value, origin()),
            Topic::History => {
                let spool = match &mut written.history {
                    Some(spool) => spool,
                    none => none.insert(Spool::new(0)?),
                };
                spool.append(message.key.unwrap_or_default(), message.value)?;
                if let Ok(Archive::Coverage(_)) = Archive::read(message.key, message.value) {
                    spool.commit()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Says that the inputs have ended.
    pub fn finish(&self) -> io::Result<()> {
        self.jobs.values().try_for_each(|written| lock(written).history.as_mut().map_or(Ok(()), Spool::commit))?;
        self.is_done.store(true, Ordering::Release);
        Ok(())
    }
}

impl Store for Local {
    fn extent(&self, job: &Job) -> Result<Extent, Fault> {
        Ok(lock(&self.jobs[&job.name]).history.as_ref().map(Spool::extent).unwrap_or_default())
    }

    fn read(&self, job: &Job, _: u32, offsets: Range<i64>, take: Take<'_>) -> Result<(), Fault> {
        let view = lock(&self.jobs[&job.name]).history.as_ref().map(Spool::view);
        view.ok_or(Fault::Moved)?.read(offsets, take)
    }

    fn recent(&self, job: &Job, topic: Topic) -> Result<Recent, Fault> {
        let written = lock(&self.jobs[&job.name]);
        Ok(if topic == Topic::Rejects { &written.rejects } else { &written.outputs }.clone())
    }

    fn health(&self, _: &Job) -> Health {
        Health::default()
    }

    fn is_filling(&self) -> bool {
        !self.is_stream && !self.is_done()
    }

    fn is_done(&self) -> bool {
        self.is_done.load(Ordering::Acquire)
    }
}
