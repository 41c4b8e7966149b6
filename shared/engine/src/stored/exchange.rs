//! What folds send to shards through the exchange topic.

use serde::{Deserialize, Serialize};
use weirstat_job::{Job, Topic};
use weirstat_record::time::Time;

use super::order::Reached;
use super::{StoredCell, seal};
use crate::{Outbox, Partial};

pub const MESSAGE_BYTES: usize = 256 << 10;
/// Bounds the output that one message can cause, as each cell may make a result in every window over its pane.
const OUTPUT_BYTES: usize = 4 << 20;
const RESULT_OVERHEAD: usize = 400;

/// An input partition has passed every pane before `pane`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mark {
    pub source: usize,
    pub partition: u32,
    pub pane: i64,
}

#[derive(Serialize, Deserialize)]
pub enum Exchanged<'a> {
    Cells(#[serde(borrow)] Vec<StoredCell<'a>>),
    /// With the number of partitions of each source, as one that has sent no mark yet must be waited for.
    Progress {
        partitions: Vec<u32>,
        marks: Vec<Mark>,
    },
    /// Input from before this time is lost. A topic that was made again may have fewer partitions than it had.
    Gap {
        before: Time,
        partitions: Vec<u32>,
    },
    /// Publish everything, open windows too.
    Drain,
    /// A [run](super::order::Packed) of records.
    Records(&'a serde_bytes::Bytes),
    /// As `Progress`, for a job that needs order. Each mark is with its source and partition.
    Reached {
        partitions: Vec<u32>,
        marks: Vec<(usize, u32, Reached)>,
    },
    Revised(Vec<Revised<'a>>),
    /// Only one record in `factor` was read for these panes.
    Thinned {
        panes: Vec<i64>,
        factor: u32,
    },
}

/// What one of another job's results now adds to this one's, in place of what its last revision did.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Revised<'a> {
    pub id: u128,
    pub is_first: bool,
    #[serde(borrow)]
    pub cell: Option<StoredCell<'a>>,
}

impl Exchanged<'_> {
    pub fn send(&self, shards: impl IntoIterator<Item = u32>, outbox: &mut Outbox) {
        let sealed = seal(self);
        shards.into_iter().for_each(|shard| outbox.push(Topic::Exchange, Some(shard), None, Some(&sealed)));
    }
}

/// Packs partials for one shard into messages.
pub struct Shipper<'a> {
    job: &'a Job,
    shard: u32,
    /// Each partial with its synopsis saved.
    waiting: Vec<(Partial, Vec<u8>)>,
    bytes: usize,
}

impl<'a> Shipper<'a> {
    pub fn new(job: &'a Job, shard: u32) -> Self {
        Self { job, shard, waiting: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, partial: Partial, outbox: &mut Outbox) {
        let saved = self.job.summary().expect("partials come from a summary").save(&partial.cell.synopsis);
        self.bytes += saved.len() + partial.group.bytes().len();
        self.waiting.push((partial, saved));
        let output = (self.bytes + self.waiting.len() * RESULT_OVERHEAD) * self.job.windows.windows_per_pane();
        if self.bytes >= MESSAGE_BYTES || output >= OUTPUT_BYTES {
            self.flush(outbox);
        }
    }

    pub fn flush(&mut self, outbox: &mut Outbox) {
        if !self.waiting.is_empty() {
            let cells = self.waiting.iter().map(|(it, saved)| StoredCell::new(it.pane, &it.group, &it.cell, saved));
            Exchanged::Cells(cells.collect()).send([self.shard], outbox);
            self.waiting.clear();
            self.bytes = 0;
        }
    }
}
