//! What a job writes to its history topic, a partition for each shard.
//!
//! Every event goes into one bucket of each level, so the levels are copies of each other at different granularities.
//! A bucket's synopsis for a group is the merge of the [`Piece`]s that its slots hold in all partitions.

use serde::{Deserialize, Serialize};
use weirstat_job::Topic;
use weirstat_service::AnySummary;

use super::{StoredCell, Unreadable, seal, unseal};
use crate::Outbox;
use crate::cell::{Cell, Group};

/// A place for one piece. A later piece replaces it, and a tombstone empties it. Slots count up from 0 in each bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub level: usize,
    pub bucket: i64,
    pub number: u32,
}

/// Where each of a shard's levels holds all that the shard has. It ends each run of changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// By level, the first bucket that is kept. It is also the start of one of the next level's.
    pub first: Vec<i64>,
    /// By level: buckets from this one on may lack what the finer level has. They are then within that level's reach.
    pub unfinished: Vec<i64>,
    /// The settings that the pieces were made under.
    pub meaning: String,
}

#[derive(Serialize, Deserialize)]
enum Archived<'a> {
    Piece(#[serde(borrow)] StoredCell<'a>),
    Coverage(Coverage),
}

/// A change to what a shard holds for its history.
#[derive(Serialize, Deserialize)]
pub(crate) enum Deed<'a> {
    /// Merge a partial, whose pane is of the job's grain, into every level. `at` is the job's running time.
    Add {
        #[serde(borrow)]
        cell: StoredCell<'a>,
        at: i64,
    },
    /// The first `count` changed pieces of a bucket have been written.
    Written {
        level: usize,
        bucket: i64,
        count: usize,
    },
    /// Forget a bucket's pieces. Further events go into new ones.
    Release {
        level: usize,
        bucket: i64,
    },
    Cover(Coverage),
    /// The last `count` slots of a bucket that is no longer kept have been emptied.
    Emptied {
        level: usize,
        bucket: i64,
        count: u32,
    },
    /// These three make a snapshot.
    Latest([i64; 2]),
    Bucket {
        level: usize,
        bucket: i64,
        slots: u32,
        at: i64,
    },
    Piece {
        level: usize,
        slot: u32,
        is_changed: bool,
        cell: StoredCell<'a>,
    },
}

/// A message of the history topic.
pub enum Archive<'a> {
    Piece(Slot, Piece<'a>),
    Emptied(Slot),
    Coverage(Coverage),
}

/// Some of a group's events in a bucket.
pub struct Piece<'a>(pub(crate) StoredCell<'a>);

impl Piece<'_> {
    pub fn group(&self) -> Group {
        Group::new(self.0.group)
    }

    pub fn restore(&self, summary: &dyn AnySummary) -> Result<Cell, Unreadable> {
        Ok(self.0.restore(summary)?.cell)
    }
}

impl<'a> Archive<'a> {
    pub fn read(key: Option<&[u8]>, value: Option<&'a [u8]>) -> Result<Self, Unreadable> {
        let slot = || {
            let mut parts = str::from_utf8(key?).ok()?.split('/');
            Some(Slot {
                level: parts.next()?.parse().ok()?,
                bucket: parts.next()?.parse().ok()?,
                number: parts.next()?.parse().ok()?,
            })
        };
        let slot = || slot().ok_or(Unreadable::Damaged("weirstat did not write it"));
        Ok(match value.map(|value| unseal(Some(value))).transpose()? {
            Some(Archived::Piece(cell)) => Self::Piece(slot()?, Piece(cell)),
            Some(Archived::Coverage(coverage)) => Self::Coverage(coverage),
            None => Self::Emptied(slot()?),
        })
    }

    pub(crate) fn send(self, shard: u32, outbox: &mut Outbox) {
        let name = |Slot { level, bucket, number }| format!("{level}/{bucket}/{number}");
        let (key, value) = match self {
            Self::Piece(slot, Piece(cell)) => (name(slot), Some(seal(&Archived::Piece(cell)))),
            Self::Emptied(slot) => (name(slot), None),
            Self::Coverage(coverage) => ("coverage".to_owned(), Some(seal(&Archived::Coverage(coverage)))),
        };
        outbox.push(Topic::History, Some(shard), Some(key.as_bytes()), value.as_deref());
    }
}
