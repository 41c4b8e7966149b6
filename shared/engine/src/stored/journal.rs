//! A shard's state as the list of changes that made it, cut into chunks for its partition of the state topic.
//!
//! When the list grows much longer than the state, a new epoch begins with the shortest list that gives the same state,
//! and the old chunks are deleted. The shard's [`super::Head`] says which chunks count.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use weirstat_job::Topic;
use weirstat_record::time::Time;

use super::history::Deed;
use super::order::Act;
use super::{StoredCell, UNDECODABLE, Unreadable, seal, unseal};
use crate::Outbox;

#[derive(Serialize, Deserialize)]
pub(crate) enum Op<'a> {
    /// Merge a partial into its pane. `at` is the job's running time.
    Add {
        #[serde(borrow)]
        cell: StoredCell<'a>,
        at: Time,
    },
    /// Memory had no room for events of this group, or of some group that has nothing to revise.
    Cut {
        pane: i64,
        group: Option<&'a Bytes>,
    },
    /// A window has been, or is about to be, published.
    Start {
        window: i64,
        closed: bool,
        all_due: bool,
        at: Time,
    },
    Published {
        window: i64,
        group: &'a Bytes,
        revision: u32,
        shown: bool,
    },
    Due {
        window: i64,
        group: &'a Bytes,
    },
    Evict {
        windows: RangeInclusive<i64>,
    },
    Expire {
        group: &'a Bytes,
    },
    Order(Act<'a>),
    History(Deed<'a>),
    /// Replace what another job's result adds.
    Revise {
        id: u128,
        cell: Option<StoredCell<'a>>,
        at: Time,
    },
    /// Results that were last revised before this running time can no longer be replaced.
    Seal {
        before: Time,
    },
    Thin {
        pane: i64,
        factor: u32,
    },
}

/// Which chunks hold a shard's state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chunks {
    /// An offset at or before the first chunk's. No two epochs share one, as writing moves it on.
    pub epoch: i64,
    pub count: u32,
    pub bytes: u64,
}

pub struct Journal {
    shard: u32,
    /// A change that is larger spans chunks.
    chunk_bytes: usize,
    pub chunks: Chunks,
    unwritten: Vec<u8>,
    /// Its length when this epoch had just been written, if that was here.
    fresh_length: usize,
    /// The keys of chunks that no longer count.
    obsolete: BTreeSet<(i64, u32)>,
}

impl Journal {
    pub fn new(shard: u32, chunks: Chunks, chunk_bytes: usize) -> Self {
        Self { shard, chunk_bytes, chunks, unwritten: Vec::new(), fresh_length: 0, obsolete: BTreeSet::new() }
    }

    /// The state topic's first partition is the ledger.
    pub fn partition(shard: u32) -> u32 {
        shard + 1
    }

    pub fn record(&mut self, op: &Op<'_>) {
        let start = self.unwritten.len();
        self.unwritten.extend([0; 4]);
        postcard::to_extend(op, &mut self.unwritten).expect("stored types serialize");
        let length = (self.unwritten.len() - start - 4) as u32;
        self.unwritten[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    /// Whether enough has been recorded for one transaction.
    pub fn is_full(&self) -> bool {
        self.unwritten.len() >= 4 * self.chunk_bytes
    }

    fn length(&self) -> usize {
        // Each chunk costs the broker an index entry, and a tombstone later.
        self.chunks.bytes as usize + self.unwritten.len() + 400 * self.chunks.count as usize
    }

    /// Whether it is so much longer than a state of `state_bytes` that a new epoch is worth its writing. A state can take
    /// more room here than in memory, where windows share their groups' keys. `to_replay` is what a restore must read of the
    /// exchange as well.
    pub fn is_long(&self, state_bytes: usize, to_replay: usize) -> bool {
        self.length() + to_replay / 2 > (state_bytes / 2 * 3).max(2 * self.fresh_length) + 8 * self.chunk_bytes
    }

    /// To be called once the whole state has been recorded.
    pub fn end_snapshot(&mut self) {
        self.fresh_length = self.length();
    }

    /// Starts again with nothing. The caller records the whole state next.
    pub fn begin_epoch(&mut self, epoch: i64) {
        self.obsolete.extend((0..self.chunks.count).map(|index| (self.chunks.epoch, index)));
        self.chunks = Chunks { epoch, count: 0, bytes: 0 };
        self.unwritten.clear();
    }

    pub fn write(&mut self, outbox: &mut Outbox) {
        for chunk in std::mem::take(&mut self.unwritten).chunks(self.chunk_bytes) {
            self.send((self.chunks.epoch, self.chunks.count), Some(&seal(&Bytes::new(chunk))), outbox);
            self.chunks.count += 1;
            self.chunks.bytes += chunk.len() as u64;
        }
    }

    /// Only for the transaction that also writes the head.
    pub fn delete_obsolete(&mut self, outbox: &mut Outbox) {
        std::mem::take(&mut self.obsolete).into_iter().for_each(|key| self.send(key, None, outbox));
    }

    fn send(&self, (epoch, index): (i64, u32), value: Option<&[u8]>, outbox: &mut Outbox) {
        outbox.push(
            Topic::State,
            Some(Self::partition(self.shard)),
            Some(format!("{epoch}/{index}").as_bytes()),
            value,
        );
    }
}

/// Reads a journal back, checking that no chunk is missing, repeated or altered.
pub struct Replay {
    journal: Journal,
    read: u32,
    /// The start of a change that goes on in the next chunk.
    rest: Vec<u8>,
}

impl Replay {
    pub fn new(journal: Journal) -> Self {
        Self { journal, read: 0, rest: Vec::new() }
    }

    pub fn take(
        &mut self,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        mut apply: impl FnMut(Op<'_>) -> Result<(), Unreadable>,
    ) -> Result<(), Unreadable> {
        let parts = key.and_then(|key| str::from_utf8(key).ok()?.split_once('/'));
        let key = parts.and_then(|(epoch, index)| Some((epoch.parse().ok()?, index.parse().ok()?)));
        let (epoch, index) = key.ok_or(Unreadable::Damaged("weirstat did not write it"))?;
        if epoch != self.journal.chunks.epoch {
            // A crash while writing a new epoch leaves chunks that nothing refers to.
            match value {
                Some(_) => self.journal.obsolete.insert((epoch, index)),
                None => self.journal.obsolete.remove(&(epoch, index)),
            };
            return Ok(());
        }
        let chunk: &Bytes = unseal(value)?;
        if index != self.read {
            return Err(Unreadable::Damaged("a chunk is missing or repeated"));
        }
        self.read += 1;
        self.rest.extend_from_slice(chunk);
        let mut unread = &self.rest[..];
        while let Some((length, after)) = unread.split_first_chunk()
            && let Some((op, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
        {
            apply(postcard::from_bytes(op).map_err(|_| UNDECODABLE)?)?;
            unread = after;
        }
        self.rest.drain(..self.rest.len() - unread.len());
        Ok(())
    }

    pub fn finish(self) -> Result<Journal, Unreadable> {
        let whole = self.read == self.journal.chunks.count && self.rest.is_empty();
        whole.then_some(self.journal).ok_or(Unreadable::Damaged("a chunk is missing or repeated"))
    }
}
