//! Records that are another job's results. Each replaces the last one of its key.

use weirstat_job::Job;
use weirstat_record::{Envelope, Reason, Reject};
use weirstat_service::Event;

use crate::cell::{Cell, Group};
use crate::stored::{Exchanged, MESSAGE_BYTES, Revised, StoredCell};
use crate::{Outbox, Partial, headers};

#[derive(Clone, Copy)]
pub struct Revision {
    /// The hash of its key.
    pub id: u128,
    pub number: u32,
    pub is_open: bool,
}

impl Revision {
    #[inline]
    pub fn of(envelope: &dyn Envelope) -> Option<Self> {
        // Headers take longer to look at than the key does.
        let key = envelope.key().filter(|key| key.starts_with(br#"{"job":"#))?;
        let header = str::from_utf8(envelope.header(headers::REVISION)?).ok()?;
        let number = header.trim_end_matches(" open").parse().ok()?;
        Some(Self { id: xxhash_rust::xxh3::xxh3_128(key), number, is_open: header.ends_with(" open") })
    }
}

/// A partial with its synopsis saved.
type Saved = (Partial, Vec<u8>);

/// What has been read since the last commit, in order.
#[derive(Default)]
pub struct Revisions {
    read: Vec<(Revision, Option<Saved>)>,
    pub bytes: usize,
}

impl Revisions {
    pub fn offer(&mut self, job: &Job, revision: Revision, event: &Event<'_>, live: bool) -> Result<(), Reject> {
        if !job.history.is_empty() {
            return Err(
                Reason::BadValue.because("it is another job's result, whose revisions `history` cannot take back")
            );
        }
        let (summary, mut group) = (job.summary().expect("only synopses are revised"), Vec::new());
        for (_, column) in &job.groups {
            Group::append(&mut group, column.text(&event.record)?);
        }
        let mut cell = Cell { events: 1, live, ..Cell::new(summary.empty()) };
        summary.update(&mut cell.synopsis, event)?;
        let (saved, group) = (summary.save(&cell.synopsis), Group::new(&group));
        self.bytes += 2 * cell.bytes(&group, summary);
        self.push(revision, event.input, Some((Partial { pane: job.windows.pane(event.time), group, cell }, saved)));
        Ok(())
    }

    /// With no partial, it takes back the last revision.
    pub fn push(&mut self, revision: Revision, input: usize, partial: Option<Saved>) {
        self.bytes += size_of_val(&(revision, &partial)) * 4;
        self.read.push((Revision { id: revision.id ^ input as u128, ..revision }, partial));
    }

    /// A revision may be in another group than the last was, so every other shard is told to take that back.
    pub fn ship(&mut self, job: &Job, shards: u32, outbox: &mut Outbox) {
        let read = std::mem::take(self).read;
        for shard in 0..shards {
            let (mut revised, mut bytes) = (Vec::new(), 0);
            for (at, (revision, partial)) in read.iter().enumerate() {
                let own = partial.as_ref().filter(|(partial, _)| partial.group.shard(shards) == shard);
                let cell = own.map(|(it, saved)| StoredCell::new(it.pane, &it.group, &it.cell, saved));
                if cell.is_some() || partial.is_none() || revision.number > 1 {
                    bytes += (50 + cell.map_or(0, |cell| cell.synopsis.len() + cell.group.len()))
                        * job.windows.windows_per_pane();
                    revised.push(Revised { id: revision.id, is_first: revision.number == 1, cell });
                }
                if bytes >= MESSAGE_BYTES || (at + 1 == read.len() && bytes > 0) {
                    Exchanged::Revised(std::mem::take(&mut revised)).send([shard], outbox);
                    bytes = 0;
                }
            }
        }
    }
}
