//! The first partition of the state topic: what the job is, and how far each of its parts has come.
//!
//! This, and not the consumer group's offsets, says where reading resumes. Every worker follows it, which is all that
//! workers know of each other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weirstat_job::Topic;
use weirstat_record::time::Time;

use super::{Chunks, Unreadable, seal, unseal};
use crate::Outbox;

/// What a job fixes when it first runs. If two are written, the first holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub meaning: String,
    pub shards: u32,
    pub exchange_id: u128,
    pub backlogs: Vec<Backlog>,
}

/// What one source already held.
#[derive(Clone, Serialize, Deserialize)]
pub struct Backlog {
    pub topic_id: u128,
    pub skipped: bool,
    /// By partition.
    pub ends: Vec<i64>,
}

/// How far an input partition has been folded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// Tells a topic from another of the same name.
    pub topic_id: u128,
    pub offset: i64,
    /// The last mark sent for it.
    pub pane: i64,
    pub idle: bool,
}

/// What a shard knows apart from its synopses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The next offset of its exchange partition.
    pub offset: i64,
    /// The last mark of each partition of each source.
    pub marks: Vec<Vec<i64>>,
    /// How long the job has run.
    pub uptime: Time,
    /// Windows that start before this may lack records.
    pub gap_before: Option<Time>,
    /// The offsets of the last drain asked for, and of the last one done.
    pub drain_wanted: Option<i64>,
    pub drained: Option<i64>,
    /// How many supplements it has published, which numbers the next.
    pub supplements: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub bookmark: Bookmark,
    pub chunks: Chunks,
    pub memory_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Manifest(Manifest),
    Position(usize, u32, Position),
    Head(u32, Head),
}

impl Entry {
    pub fn send(&self, outbox: &mut Outbox) {
        let sealed = seal(self);
        let key = match self {
            // Compaction must not let a later manifest replace the first.
            Self::Manifest(_) => format!("manifest/{:016x}", xxhash_rust::xxh3::xxh3_64(&sealed)),
            Self::Position(source, partition, _) => format!("input/{source}/{partition}"),
            Self::Head(shard, _) => format!("shard/{shard}"),
        };
        outbox.push(Topic::State, Some(0), Some(key.as_bytes()), Some(&sealed));
    }
}

#[derive(Default)]
pub struct Ledger {
    /// The offset to read next.
    pub next: i64,
    pub manifest: Option<Manifest>,
    pub positions: BTreeMap<(usize, u32), Position>,
    pub heads: BTreeMap<u32, Head>,
}

impl Ledger {
    pub fn take(&mut self, value: Option<&[u8]>) -> Result<(), Unreadable> {
        match unseal(value)? {
            Entry::Manifest(manifest) => drop(self.manifest.get_or_insert(manifest)),
            Entry::Position(source, partition, position) => drop(self.positions.insert((source, partition), position)),
            Entry::Head(shard, head) => drop(self.heads.insert(shard, head)),
        }
        Ok(())
    }
}
