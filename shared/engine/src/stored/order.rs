//! The stored types of jobs that need order.
//!
//! Such a shard's journal holds a snapshot, and after it only what the shard decided and when. The records themselves
//! stay in the exchange until the next snapshot, so a restore reads both and takes the same steps again.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use weirstat_formats::Cursor;
use weirstat_record::Envelope;
use weirstat_record::time::Time;

/// Where a record comes among those that wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// Its event time, unless the job goes by something else.
    pub rank: Time,
    pub source: u16,
    /// Its partition and offset. For another job's result, the hash of its key and its revision negated, so that the
    /// revisions of one come together, the latest first.
    pub lane: u64,
    pub position: i64,
    pub input: u16,
}

impl Place {
    pub const fn first_at(rank: Time) -> Self {
        Self { rank, source: 0, lane: 0, position: i64::MIN, input: 0 }
    }
}

/// The place of the record at `start` of a run, and where its packed part is. Sorting reads these again and again, and
/// this is quicker than postcard's own reader.
#[inline(always)]
pub fn record_at(run: &[u8], start: usize) -> Option<(Place, Range<usize>)> {
    let mut cursor = Cursor(run.get(start..)?);
    let place = Place {
        rank: cursor.zigzag().ok()?,
        source: cursor.varint().ok()? as u16,
        lane: cursor.varint().ok()?,
        position: cursor.zigzag().ok()?,
        input: cursor.varint().ok()? as u16,
    };
    let length = cursor.varint().and_then(|length| cursor.take(length)).ok()?.len();
    let end = run.len() - cursor.0.len();
    Some((place, end - length..end))
}

/// Appends a record as [`record_at`] reads it.
#[inline]
pub fn push_record(run: &mut Vec<u8>, place: &Place, packed: &[u8]) {
    let (mut head, mut length) = ([0; 64], 0);
    let zigzag = |number: i64| (number << 1 ^ number >> 63) as u64;
    let Place { rank, source, lane, position, input } = *place;
    let mut put = |mut number: u64| {
        while number >= 0x80 {
            (head[length % 64], length, number) = (number as u8 | 0x80, length + 1, number >> 7);
        }
        (head[length % 64], length) = (number as u8, length + 1);
    };
    put(zigzag(rank));
    put(source.into());
    put(lane);
    put(zigzag(position));
    put(input.into());
    put(packed.len() as u64);
    run.extend_from_slice(&head[..length]);
    run.extend_from_slice(packed);
}

/// Records in order, with what can be known of them without reading each.
pub struct Run {
    pub(crate) bytes: Vec<u8>,
    pub(crate) last: Place,
    pub(crate) count: u64,
}

impl Run {
    /// `None` if the bytes are not a run.
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let (mut last, mut end, mut count) = (0, 0, 0);
        while end < bytes.len() {
            (last, end, count) = (end, record_at(bytes, end)?.1.end, count + 1);
        }
        Some(Self { last: record_at(bytes, last)?.0, bytes: bytes.to_vec(), count })
    }
}

/// A record on its way to its turn. A run of them is each one's place and then its bytes, in order.
#[derive(Serialize, Deserialize)]
pub struct Packed<'a> {
    /// Its time, unless that is its rank.
    pub time: Option<Time>,
    /// Its partition and offset, if it is a result.
    pub origin: Option<(u32, i64)>,
    pub live: bool,
    #[serde(borrow)]
    pub key: &'a Bytes,
    pub item: &'a Bytes,
    /// The record as JSON, unless `value` is that or nothing reads it.
    pub json: Option<&'a Bytes>,
    /// The message as it came, in case it is late or is passed on.
    pub value: Option<&'a Bytes>,
    pub message_key: Option<&'a Bytes>,
    pub headers: Vec<(&'a Bytes, Option<&'a Bytes>)>,
}

impl Envelope for Packed<'_> {
    fn key(&self) -> Option<&[u8]> {
        self.message_key.map(|key| &**key)
    }

    fn header_at(&self, index: usize) -> Option<(&[u8], Option<&[u8]>)> {
        self.headers.get(index).map(|(name, value)| (&***name, value.map(|value| &**value)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pace {
    /// It has a backlog.
    Behind,
    Flowing,
    Idle,
    /// `--exit-at-end` has stopped it.
    Stopped,
    /// A look-up table's partition, before and after its first reading.
    Loading,
    Loaded,
}

/// How far an input partition has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reached {
    pub pace: Pace,
    /// The median of its recent times, its newest time that is no stray, and its last punctuation's.
    pub progress: Time,
    pub newest: Time,
    pub promised: Time,
}

impl Reached {
    pub const UNKNOWN: Self = Self { pace: Pace::Behind, progress: Time::MIN, newest: Time::MIN, promised: Time::MIN };
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Room {
    Enough,
    NoNewKeys,
    None,
}

/// A decision to let time go on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Flow {
    /// Records take their turns up to this place, deadlines before `until` fire, and state before `settled` expires.
    pub before: Place,
    pub until: Time,
    pub settled: Time,
    pub room: Room,
    pub room_bytes: usize,
}

/// What a shard knows of a key besides its state.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KeyStatus {
    /// In strict order, an earlier record is late.
    pub frontier: Time,
    pub events: u64,
    pub live: bool,
    pub cut: bool,
    /// Of its last report, and whether `having` let that through.
    pub revision: u32,
    pub shown: bool,
}

/// How far a shard's time has come.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Passed {
    pub flowed: Time,
    /// The latest expiry. What a record at or before it needs may be gone.
    pub forgotten: Time,
    /// The furthest place of a result that has had its turn.
    pub last_result: Place,
}

#[derive(Serialize, Deserialize)]
pub enum Act<'a> {
    /// Begins a snapshot, which holds all of the exchange before `offset`.
    Base {
        offset: i64,
        passed: Passed,
        marks: Vec<Vec<Reached>>,
    },
    Waiting(#[serde(borrow)] &'a Bytes),
    Key {
        key: &'a Bytes,
        standing: KeyStatus,
        is_due: bool,
        state: &'a Bytes,
    },
    /// With the exchange read up to `offset`, so many steps were taken, or with no `flow`, reports published.
    Did {
        offset: i64,
        flow: Option<Flow>,
        count: u32,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_written_and_read_as_postcard_does() {
        for bits in (0..64).flat_map(|shift| [1u64 << shift, u64::MAX >> shift, 0xA5C3_96F0_1E87_D24B >> shift]) {
            let (rank, position) = (bits as i64, !bits as i64);
            let place = Place { rank, source: bits as u16, lane: bits, position, input: !bits as u16 };
            let packed = vec![0xFF; bits as usize % 200];
            let mut run = vec![0; 3];
            push_record(&mut run, &place, &packed);
            assert_eq!(run[3..], postcard::to_vec(&(place, Bytes::new(&packed))).unwrap());
            assert_eq!(record_at(&run, 3), Some((place, run.len() - packed.len()..run.len())));
            assert!((3..run.len()).all(|cut| record_at(&run[..cut], 3).is_none()));
        }
    }
}
