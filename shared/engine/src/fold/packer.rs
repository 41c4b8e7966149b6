//! The rest of the fold for a job that needs order: packs records by key, for the shards to take in time order.

use std::ops::Range;

use serde_bytes::Bytes;
use weirstat_job::Job;
use weirstat_record::time::Time;
use weirstat_record::{Reject, Value};
use weirstat_service::{Event, Order};
use xxhash_rust::xxh3::xxh3_64;

use super::revisions::Revision;
use super::{Incoming, Medium};
use crate::Outbox;
use crate::cell::Group;
use crate::stored::order::{Packed, Place, Run, push_record};
use crate::stored::{Exchanged, MESSAGE_BYTES};

const USUAL_PLACE_BYTES: usize = 20;

pub struct Packer {
    medium: Medium,
    needs_json: bool,
    is_grouped: bool,
    order: Order,
    packed: Vec<u8>,
    /// Each record's place, the hash of its key, and where it is in `packed`.
    index: Vec<(Place, u64, Range<usize>)>,
    key: Vec<u8>,
    item: Vec<u8>,
    json: Vec<u8>,
}

impl Packer {
    pub fn new(job: &Job, medium: Medium) -> Option<Self> {
        let conduct = job.conduct.as_ref()?;
        let shows_passed = medium != Medium::Kafka || !job.select.is_empty() || !job.standing.alerts.is_empty();
        let needs_json = conduct.holds_records() && (conduct.reads_records || shows_passed);
        let (packed, index, key, item, json) = Default::default();
        Some(Self {
            medium,
            needs_json,
            is_grouped: conduct.grouped,
            order: conduct.order,
            packed,
            index,
            key,
            item,
            json,
        })
    }

    pub fn bytes(&self) -> usize {
        self.packed.len() + size_of_val(&self.index[..])
    }

    /// False if the service has no use for the record.
    #[inline(never)]
    pub fn offer(
        &mut self,
        job: &Job,
        event: &Event<'_>,
        incoming: &Incoming<'_>,
        revision: Option<Revision>,
    ) -> Result<bool, Reject> {
        self.key.clear();
        self.item.clear();
        self.json.clear();
        for (_, column) in job.groups.iter().filter(|_| self.is_grouped) {
            Group::append(&mut self.key, column.text(&event.record)?);
        }
        if !job.sequence().expect("it needs order").prepare(event, &mut self.key, &mut self.item)? {
            return Ok(false);
        }
        let is_one_line = |bytes: &&[u8]| bytes.starts_with(b"{") && memchr::memchr2(b'\n', b'\r', bytes).is_none();
        let is_json = self.needs_json && event.record.is_json() && incoming.value.filter(is_one_line).is_some();
        if self.needs_json && !is_json {
            event.record.write_json(&mut self.json);
        }
        // Nothing in a regular file is late, and its line number says enough of a record that finds no room.
        let value = incoming.value.filter(|_| is_json || self.medium != Medium::Files);
        self.pack(job, event.input, event.time, value, incoming, revision);
        Ok(true)
    }

    /// A tombstone in a look-up table. `event` is its key, if that is a JSON object.
    pub fn remove(&mut self, job: &Job, input: usize, event: Option<&Event<'_>>, incoming: &Incoming<'_>) -> bool {
        let Some(text) = incoming.envelope.key().and_then(|key| str::from_utf8(key).ok()) else { return false };
        let unquoted = serde_json::from_str::<String>(text).ok();
        let arena = bumpalo::Bump::new();
        let canonical = weirstat_record::json::is_number(text).then(|| Value::Literal(text).text(&arena)).flatten();
        self.key.clear();
        self.json.clear();
        let text = unquoted.as_deref().or(canonical).unwrap_or(text);
        let Some(item) = job.sequence().and_then(|it| it.prepare_removal(text, event, input, &mut self.key)) else {
            return false;
        };
        self.item = item;
        self.pack(job, input, 0, None, incoming, None);
        true
    }

    #[inline]
    fn pack(
        &mut self,
        job: &Job,
        input: usize,
        time: Time,
        value: Option<&[u8]>,
        incoming: &Incoming<'_>,
        revision: Option<Revision>,
    ) {
        let (hash, is_table, envelope) = (xxh3_64(&self.key), job.inputs[input].is_table, incoming.envelope);
        let rank = match self.order {
            _ if is_table => Time::MIN,
            Order::Arrival => 0,
            Order::ByKey => (hash >> 2) as Time,
            _ => time,
        };
        // A table's records replace each other anyway, a look-up does not wait, and a cycle's come round under one key.
        let revision = revision.filter(|_| !is_table && self.order != Order::Arrival && job.max_passes.is_none());
        let (lane, position) = match revision {
            Some(revision) => (revision.id as u64, -i64::from(revision.number)),
            None => (incoming.partition.into(), incoming.offset),
        };
        let header = |(name, value): (_, Option<_>)| (Bytes::new(name), value.map(Bytes::new));
        let packed = Packed {
            time: (time != rank).then_some(time),
            origin: revision.map(|_| (incoming.partition, incoming.offset)),
            live: incoming.live,
            key: Bytes::new(&self.key),
            item: Bytes::new(&self.item),
            json: (!self.json.is_empty()).then(|| Bytes::new(&self.json)),
            value: value.map(Bytes::new),
            message_key: envelope.key().map(Bytes::new),
            headers: (0..).map_while(|index| envelope.header_at(index)).map(header).collect(),
        };
        let (place, start) =
            (Place { rank, source: incoming.source as u16, lane, position, input: input as u16 }, self.packed.len());
        postcard::to_extend(&packed, &mut self.packed).expect("stored types serialize");
        self.index.push((place, hash, start..self.packed.len()));
    }

    /// Empties it into the exchange. `sent` is told each message's last rank and size.
    pub fn ship(&mut self, shards: u32, outbox: &mut Outbox, mut sent: impl FnMut(Time, usize)) {
        self.index.sort_by_key(|(place, ..)| *place);
        // All shards are served in one pass, which reads `packed` nearly in order.
        let room = (self.packed.len() + self.index.len() * USUAL_PLACE_BYTES) / shards as usize;
        let mut runs: Vec<_> = (0..shards).map(|_| (Vec::with_capacity(room.min(MESSAGE_BYTES) / 8 * 9), 0)).collect();
        let mut send = |shard, (run, last_rank): &mut (Vec<u8>, Time)| {
            Exchanged::Records(Bytes::new(run)).send([shard], outbox);
            sent(*last_rank, run.len());
            run.clear();
        };
        for (place, hash, span) in &self.index {
            let shard = (*hash >> 32) as u32 % shards;
            let run = &mut runs[shard as usize];
            push_record(&mut run.0, place, &self.packed[span.clone()]);
            run.1 = place.rank;
            if run.0.len() >= MESSAGE_BYTES {
                send(shard, run);
            }
        }
        (0..).zip(&mut runs).filter(|(_, run)| !run.0.is_empty()).for_each(|(shard, run)| send(shard, run));
        self.clear();
    }

    /// Empties it into one run, for a merge in this process.
    pub fn take_run(&mut self) -> Option<Run> {
        self.index.sort_by_key(|(place, ..)| *place);
        let (last, count) = (self.index.last()?.0, self.index.len());
        let mut bytes = Vec::with_capacity(self.packed.len() + count * USUAL_PLACE_BYTES);
        self.index.iter().for_each(|(place, _, span)| push_record(&mut bytes, place, &self.packed[span.clone()]));
        self.clear();
        Some(Run { bytes, last, count: count as u64 })
    }

    pub fn clear(&mut self) {
        self.packed.clear();
        self.index.clear();
    }
}
