//! The unit of state: the synopsis of one group in one pane.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::sync::Arc;

use weirstat_record::time::Time;
use weirstat_service::{AnySummary, Synopsis};

/// The values of `group_by`, each followed by `END`. No UTF-8 text holds these three bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group(Arc<[u8]>);

const END: u8 = 0xFF;
const NULL: u8 = 0xFD;
const OVERFLOW: u8 = 0xFE;

impl Group {
    pub(crate) const OVERFLOW: &[u8] = &[OVERFLOW];

    pub fn new(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// The group that takes what memory has no room for.
    pub fn overflow() -> Self {
        Self::new(&[OVERFLOW])
    }

    pub fn is_overflow(&self) -> bool {
        *self.0 == [OVERFLOW]
    }

    #[inline]
    pub fn append(bytes: &mut Vec<u8>, value: Option<&str>) {
        bytes.extend_from_slice(value.map_or(&[NULL], str::as_bytes));
        bytes.push(END);
    }

    /// From its first value, unless the job has no groups, and the bytes of the rest.
    #[cold]
    pub fn of(first: Option<Option<&str>>, rest: &[u8]) -> Self {
        let Some(first) = first else { return Self::new(&[]) };
        Self(first.map_or(&[NULL][..], str::as_bytes).iter().chain(&[END]).chain(rest).copied().collect())
    }

    #[inline]
    pub fn is(&self, first: Option<&str>, rest: &[u8]) -> bool {
        let first = first.map_or(&[NULL][..], str::as_bytes);
        let Some((own_first, [END, own_rest @ ..])) = self.0.split_at_checked(first.len()) else { return false };
        // Calling the library's comparison costs more than a few bytes do.
        let same = |a: &[u8], b: &[u8]| if a.len() <= 4 { a.iter().eq(b) } else { a == b };
        same(own_first, first) && same(own_rest, rest)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        let parts = self.0.split_inclusive(|&byte| byte == END).filter_map(|part| part.strip_suffix(&[END]));
        parts.map(|part| str::from_utf8(part).ok())
    }

    pub fn labels(&self) -> Vec<Option<String>> {
        self.values().map(|value| value.map(str::to_owned)).collect()
    }

    pub fn shard(&self, shards: u32) -> u32 {
        (xxhash_rust::xxh3::xxh3_64(&self.0) % u64::from(shards)) as u32
    }
}

impl Borrow<[u8]> for Group {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// By value, as text; then nulls, then the overflow.
impl Ord for Group {
    fn cmp(&self, other: &Self) -> Ordering {
        let end_first = |byte: &u8| byte.wrapping_add(1);
        self.0.iter().map(end_first).cmp(other.0.iter().map(end_first))
    }
}

impl PartialOrd for Group {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub struct Cell {
    pub synopsis: Synopsis,
    pub events: u64,
    /// Whether any event came after the backlog that the job first found.
    pub live: bool,
    /// Whether events were left out for want of memory.
    pub cut: bool,
    /// The job's running time when it last changed.
    pub touched: Time,
}

impl Cell {
    /// A slot in a hash table that is half full, and the group's allocation.
    const OVERHEAD: usize = 2 * size_of::<(Group, Self)>() + 32;

    pub fn new(synopsis: Synopsis) -> Self {
        Self { synopsis, events: 0, live: false, cut: false, touched: 0 }
    }

    pub fn copy(&self, summary: &dyn AnySummary) -> Self {
        Self { synopsis: summary.copy(&self.synopsis), ..*self }
    }

    pub fn merge(&mut self, other: &Self, summary: &dyn AnySummary) {
        summary.merge(&mut self.synopsis, &other.synopsis);
        self.events += other.events;
        self.live |= other.live;
        self.cut |= other.cut;
        self.touched = self.touched.max(other.touched);
    }

    pub fn bytes(&self, group: &Group, summary: &dyn AnySummary) -> usize {
        // The allocator rounds a size up by at most a quarter.
        Self::OVERHEAD + group.bytes().len() / 4 * 5 + summary.bytes(&self.synopsis)
    }
}

/// What a fold has gathered for one pane and group.
pub struct Partial {
    pub pane: i64,
    pub(crate) group: Group,
    pub(crate) cell: Cell,
}
