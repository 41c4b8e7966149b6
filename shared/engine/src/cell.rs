//! The unit of state: the synopsis of one group in one pane.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use weirstat_record::time::Time;
use weirstat_service::{AnySummary, Synopsis};

/// The values of `group_by`, each followed by `END`. No UTF-8 text holds these three bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group(Held);

/// A short group lies in place, padded with zeros, which spares an allocation and a trip to memory.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Held {
    Short(u8, [u8; SHORT]),
    Shared(Arc<[u8]>),
}

const SHORT: usize = 22;
const END: u8 = 0xFF;
const NULL: u8 = 0xFD;
const OVERFLOW: u8 = 0xFE;

impl Group {
    pub(crate) const OVERFLOW: &[u8] = &[OVERFLOW];

    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let mut short = [0; SHORT];
        let Some(start) = short.get_mut(..bytes.len()) else { return Self(Held::Shared(bytes.into())) };
        start.copy_from_slice(bytes);
        Self(Held::Short(bytes.len() as u8, short))
    }

    /// The group that takes what memory has no room for.
    pub fn overflow() -> Self {
        Self::new(&[OVERFLOW])
    }

    pub fn is_overflow(&self) -> bool {
        self.bytes() == [OVERFLOW]
    }

    #[inline]
    pub fn append(bytes: &mut Vec<u8>, value: Option<&str>) {
        bytes.extend_from_slice(value.map_or(&[NULL], str::as_bytes));
        bytes.push(END);
    }

    /// From its first value, unless the job has no groups, and the bytes of the rest, which it uses up.
    #[inline(never)]
    pub fn of(first: Option<Option<&str>>, rest: &mut Vec<u8>) -> Self {
        let length = rest.len();
        first.into_iter().for_each(|first| Self::append(rest, first));
        rest.rotate_left(length);
        Self::new(rest)
    }

    #[inline]
    pub fn is(&self, first: Option<&str>, rest: &[u8]) -> bool {
        let first = first.map_or(&[NULL][..], str::as_bytes);
        let Some((own_first, [END, own_rest @ ..])) = self.bytes().split_at_checked(first.len()) else { return false };
        own_first == first && own_rest == rest
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Held::Short(length, bytes) => &bytes[..usize::from(*length)],
            Held::Shared(bytes) => bytes,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        let parts = self.bytes().split_inclusive(|&byte| byte == END).filter_map(|part| part.strip_suffix(&[END]));
        parts.map(|part| str::from_utf8(part).ok())
    }

    pub fn labels(&self) -> Vec<Option<String>> {
        self.values().map(|value| value.map(str::to_owned)).collect()
    }

    pub fn shard(&self, shards: u32) -> u32 {
        (xxhash_rust::xxh3::xxh3_64(self.bytes()) % u64::from(shards)) as u32
    }
}

impl Borrow<[u8]> for Group {
    fn borrow(&self) -> &[u8] {
        self.bytes()
    }
}

impl Hash for Group {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}

/// By value, as text; then nulls, then the overflow.
impl Ord for Group {
    fn cmp(&self, other: &Self) -> Ordering {
        let end_first = |byte: &u8| byte.wrapping_add(1);
        self.bytes().iter().map(end_first).cmp(other.bytes().iter().map(end_first))
    }
}

impl PartialOrd for Group {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone)]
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
    /// A slot in a hash table that is half full, and what an allocation adds.
    const OVERHEAD: usize = 2 * size_of::<(Group, Self)>() + 16;

    pub fn new(synopsis: Synopsis) -> Self {
        Self { synopsis, events: 0, live: false, cut: false, touched: 0 }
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
