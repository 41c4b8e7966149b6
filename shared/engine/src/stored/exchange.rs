//! What folds send to shards through the exchange topic.

use serde::{Deserialize, Serialize};
use weirstat_job::{Job, Topic};
use weirstat_record::time::Time;

use super::order::Reached;
use super::{StoredCell, seal, seal_with};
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
    /// A [`Shipper`] writes it.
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
    /// The cells of the next message, one after the other, and how many they are.
    cells: Vec<u8>,
    count: usize,
}

impl<'a> Shipper<'a> {
    pub fn new(job: &'a Job, shard: u32) -> Self {
        Self { job, shard, cells: Vec::new(), count: 0 }
    }

    pub fn push(&mut self, Partial { pane, group, cell }: &Partial, outbox: &mut Outbox) {
        let saved = self.job.summary().expect("partials come from a summary").save(&cell.synopsis);
        postcard::to_extend(&StoredCell::new(*pane, group, cell, &saved), &mut self.cells)
            .expect("stored types serialize");
        self.count += 1;
        let output = (self.cells.len() + self.count * RESULT_OVERHEAD) * self.job.windows.windows_per_pane();
        if self.cells.len() >= MESSAGE_BYTES || output >= OUTPUT_BYTES {
            self.flush(outbox);
        }
    }

    pub fn flush(&mut self, outbox: &mut Outbox) {
        if self.count > 0 {
            // This is how `Exchanged::Cells` begins: its variant, and its length.
            let sealed = seal_with(&(0u32, std::mem::take(&mut self.count)), &self.cells);
            outbox.push(Topic::Exchange, Some(self.shard), None, Some(&sealed));
            self.cells.clear();
        }
    }
}
