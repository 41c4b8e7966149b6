//! Loads a list in two readings: one to learn its size, and one to fill a set of that size.

use std::sync::Arc;

use bytesize::ByteSize;
use hashbrown::HashSet;
use smallvec::SmallVec;
use weirstat_service::{FORESEEN, List, ListSource, Loading, Share};

use crate::bloom::Shape;
use crate::members::{self, Members};

const BATCH: usize = 256;

#[derive(Clone, Copy)]
pub enum Policy {
    Allow(Share),
    /// With the error that is tolerated if an exact list does not fit.
    Deny(Option<Share>),
}

#[derive(Clone, PartialEq)]
enum Stage {
    Counting,
    Filling,
    /// Filling found more keys than an exact set can hold.
    Outgrown,
    Loaded,
}

#[derive(Clone)]
pub struct KeyList {
    pub policy: Policy,
    source: ListSource,
    ignore_case: bool,
    /// Whether keys are compound, and whether an entry was not written as one.
    compound: bool,
    misspelt: bool,
    memory: usize,
    stage: Stage,
    /// Found while counting: how many entries there are, repeats included, and the keys that end up removed.
    entries: usize,
    gone: HashSet<u128>,
    /// The keys that `members` was made for.
    capacity: usize,
    members: Arc<Members>,
    /// While a Bloom filter is filled, the keys that are to go into it together.
    batch: Vec<u128>,
}

impl KeyList {
    pub fn new(source: ListSource, policy: Policy, ignore_case: bool, compound: bool) -> Self {
        let (stage, gone, members) = (Stage::Counting, HashSet::new(), Arc::new(Members::Exact(HashSet::new())));
        Self {
            policy,
            source,
            ignore_case,
            compound,
            misspelt: false,
            memory: 0,
            stage,
            entries: 0,
            gone,
            capacity: 0,
            members,
            batch: Vec::new(),
        }
    }

    #[inline]
    pub fn contains(&self, key: &str) -> bool {
        self.members.contains(self.hash(key))
    }

    #[inline]
    pub fn foresee<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) {
        if let Members::Bloom { filter, .. } = &*self.members
            && filter.shape.is_blocked()
        {
            let hashes: SmallVec<_, FORESEEN> = keys.map(|key| members::hash_bytes(key, self.ignore_case)).collect();
            filter.prefetch(&hashes);
        }
    }

    #[inline]
    fn hash(&self, key: &str) -> u128 {
        members::hash(key, self.ignore_case)
    }

    fn add_batch(&mut self) {
        Arc::make_mut(&mut self.members).add_all(&self.batch);
        self.batch.clear();
    }

    fn make_bloom(&mut self, error: Share) -> Result<(), String> {
        // A topic's list may grow, and should not have to be loaded anew for each entry.
        let roomy = self.entries + self.entries / 4 + 1024;
        let has_room = matches!(self.source, ListSource::Topic(_))
            && Shape::new(roomy, error.0, self.memory).bytes() <= self.memory;
        self.capacity = if has_room { roomy } else { self.entries };
        let shape = Shape::new(self.capacity, error.0, self.memory);
        if shape.bytes() > self.memory {
            let (entries, needed) = (self.entries, ByteSize(shape.bytes() as u64));
            return Err(format!("its {entries} entries need {needed} at error {}; raise `memory` or `error`", error.0));
        }
        self.members = Arc::new(Members::bloom(shape));
        Ok(())
    }
}

impl List for KeyList {
    fn source(&self) -> &ListSource {
        &self.source
    }

    fn begin(&mut self, memory: usize) {
        *self = Self { memory, ..Self::new(self.source.clone(), self.policy, self.ignore_case, self.compound) };
    }

    fn set(&mut self, key: &str, listed: bool) {
        self.misspelt |= self.compound && listed && !key.starts_with("[\"");
        if self.stage == Stage::Counting && listed && self.gone.is_empty() {
            return self.entries += 1;
        }
        let hash = self.hash(key);
        match self.stage {
            Stage::Counting if listed => {
                self.entries += 1;
                self.gone.remove(&hash);
            }
            Stage::Counting => drop(self.gone.insert(hash)),
            Stage::Filling if !listed || self.gone.contains(&hash) => {}
            Stage::Outgrown => {}
            Stage::Filling if matches!(*self.members, Members::Bloom { .. }) => {
                self.batch.push(hash);
                if self.batch.len() == BATCH {
                    self.add_batch();
                }
            }
            Stage::Filling | Stage::Loaded => match Arc::make_mut(&mut self.members) {
                // Growing would hold two tables at once, so a full one is loaded anew.
                Members::Exact(keys) if listed && keys.len() == keys.capacity() && !keys.contains(&hash) => {
                    self.stage = Stage::Outgrown;
                }
                members => members.set(hash, listed),
            },
        }
    }

    fn finish(&mut self) -> Result<Loading, String> {
        if self.stage == Stage::Filling {
            self.add_batch();
        }
        match (&self.stage, self.policy) {
            _ if self.misspelt => return Err(r#"`field` is a list, so write each entry as ["a","b"]"#.to_owned()),
            (Stage::Counting, Policy::Allow(error)) => self.make_bloom(error)?,
            (Stage::Counting, Policy::Deny(_)) => {
                self.capacity = (self.entries + self.entries / 4 + 1024)
                    .min(members::table_capacity(self.memory, size_of::<u128>()));
                self.members = Arc::new(Members::Exact(HashSet::with_capacity(self.capacity)));
            }
            (Stage::Outgrown, Policy::Deny(Some(error))) => {
                self.members = Arc::new(Members::Exact(HashSet::new()));
                self.make_bloom(error)?;
            }
            (Stage::Outgrown, _) => {
                return Err(format!(
                    "it has more than the {} keys that fit in `memory`; raise that, or set `error` to accept that a \
                     few good records are blocked",
                    self.capacity
                ));
            }
            (_, Policy::Allow(_)) if self.members.occupancy().0 == 0 => {
                return Err("it is empty, so every record would be blocked".to_owned());
            }
            _ => {
                (self.stage, self.gone) = (Stage::Loaded, HashSet::new());
                return Ok(Loading::Done);
            }
        }
        self.stage = Stage::Filling;
        Ok(Loading::Again)
    }

    fn is_worn(&self) -> bool {
        let (held, removed) = self.members.occupancy();
        let overfull = matches!(*self.members, Members::Bloom { .. }) && held > self.capacity;
        self.stage != Stage::Loaded || overfull || removed > (held / 100).clamp(1024, 100_000)
    }

    fn size(&self) -> (usize, usize, f64) {
        let ((held, removed), (bytes, false_positives)) = (self.members.occupancy(), self.members.cost());
        (held.saturating_sub(removed), bytes, false_positives)
    }
}
