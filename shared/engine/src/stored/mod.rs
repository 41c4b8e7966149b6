//! Everything that weirstat stores in Kafka for itself. A change to these types changes the stored format:
//! add variants at the end, or raise [`VERSION`] and migrate.

mod exchange;
#[cfg(test)]
mod golden;
pub mod history;
mod journal;
mod ledger;
pub(crate) mod order;

use std::fmt;

use serde::{Deserialize, Serialize};
use weirstat_service::AnySummary;

use crate::Partial;
use crate::cell::{Cell, Group};
pub(crate) use exchange::{Exchanged, MESSAGE_BYTES, Mark, Revised, Shipper};
pub(crate) use journal::{Chunks, Journal, Op, Replay};
pub(crate) use ledger::{Backlog, Bookmark, Entry, Head, Ledger, Manifest, Position};

const MAGIC: u8 = b'w';
pub const VERSION: u8 = 1;

/// Why stored bytes cannot be used.
#[derive(Debug, PartialEq)]
pub enum Unreadable {
    Damaged(&'static str),
    Newer(u8),
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(how) => write!(f, "is damaged ({how})"),
            Self::Newer(version) => write!(
                f,
                "has format version {version} and this release reads up to {VERSION}, so a newer one wrote it; \
                 upgrade weirstat to keep it"
            ),
        }
    }
}

pub(crate) const UNDECODABLE: Unreadable = Unreadable::Damaged("its content cannot be decoded");

/// A magic byte, the format version, the CRC-32 of the rest, and then the value in postcard's encoding.
pub(crate) fn seal(value: &impl Serialize) -> Vec<u8> {
    seal_with(value, &[])
}

/// For a value of which `rest` is encoded already.
fn seal_with(value: &impl Serialize, rest: &[u8]) -> Vec<u8> {
    let mut sealed = vec![MAGIC, VERSION, 0, 0, 0, 0];
    postcard::to_extend(value, &mut sealed).expect("stored types serialize");
    sealed.extend_from_slice(rest);
    let checksum = crc32fast::hash(&sealed[6..]);
    sealed[2..6].copy_from_slice(&checksum.to_le_bytes());
    sealed
}

pub(crate) fn unseal<'a, T: Deserialize<'a>>(sealed: Option<&'a [u8]>) -> Result<T, Unreadable> {
    match sealed.ok_or(Unreadable::Damaged("it was deleted"))?.split_first_chunk::<6>() {
        Some((&[MAGIC, version, ..], _)) if version > VERSION => Err(Unreadable::Newer(version)),
        Some((&[MAGIC, VERSION, a, b, c, d], body)) if crc32fast::hash(body) == u32::from_le_bytes([a, b, c, d]) => {
            postcard::from_bytes(body).map_err(|_| UNDECODABLE)
        }
        Some((&[MAGIC, ..], _)) => Err(Unreadable::Damaged("its checksum is wrong")),
        _ => Err(Unreadable::Damaged("weirstat did not write it")),
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StoredCell<'a> {
    pub pane: i64,
    #[serde(with = "serde_bytes")]
    pub group: &'a [u8],
    pub events: u64,
    pub live: bool,
    pub cut: bool,
    #[serde(with = "serde_bytes")]
    pub synopsis: &'a [u8],
}

impl<'a> StoredCell<'a> {
    pub fn new(pane: i64, group: &'a Group, cell: &Cell, synopsis: &'a [u8]) -> Self {
        Self { pane, group: group.bytes(), events: cell.events, live: cell.live, cut: cell.cut, synopsis }
    }

    pub fn restore(&self, summary: &dyn AnySummary) -> Result<Partial, Unreadable> {
        let synopsis = summary.restore(self.synopsis).ok_or(UNDECODABLE)?;
        let cell = Cell { synopsis, events: self.events, live: self.live, cut: self.cut, touched: 0 };
        Ok(Partial { pane: self.pane, group: Group::new(self.group), cell })
    }
}

#[cfg(fuzzing)]
pub fn decode_as_each_stored_type(bytes: &[u8]) {
    let sealed = [&[MAGIC, VERSION][..], &crc32fast::hash(bytes).to_le_bytes(), bytes].concat();
    let _ =
        (unseal::<Exchanged<'_>>(Some(&sealed)), unseal::<Entry>(Some(bytes)), Ledger::default().take(Some(&sealed)));
    let mut replay = Replay::new(Journal::new(0, Chunks::default(), 1));
    let _ = (replay.take(Some(b"0/0"), Some(&sealed), |_| Ok(())), replay.take(Some(bytes), None, |_| Ok(())));
}
