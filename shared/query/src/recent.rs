//! The last few outputs or rejects of a job.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;
use weirstat_engine::headers;
use weirstat_job::Job;
use weirstat_record::time::Time;
use weirstat_record::{Envelope, excerpt};

const MAX_BYTES: usize = 2 << 20;
const EXCERPT_BYTES: usize = 1024;

/// When it was written, and how many were pushed before it.
type Place = (Time, u64);
type Key = Arc<[u8]>;

#[derive(Clone, Default)]
pub struct Recent {
    /// Each with its key, if it is a result.
    entries: BTreeMap<Place, (Option<Key>, Vec<u8>)>,
    places: HashMap<Key, Place>,
    pushed: u64,
    bytes: usize,
}

impl Recent {
    pub const MAX_RESULTS: usize = 1000;
    pub const MAX_RECORDS: usize = 100;

    /// A result replaces its earlier revision, and a tombstone removes that.
    pub fn push_output(&mut self, job: &Job, envelope: &dyn Envelope, value: Option<&[u8]>) {
        let key = envelope.key().filter(|_| job.emits_results());
        if let Some(place) = key.and_then(|key| self.places.get(key)) {
            self.remove(*place);
        }
        if let Some(value) = value {
            self.push(envelope, key, value.to_vec());
        }
    }

    pub fn push_reject(&mut self, envelope: &dyn Envelope, record: Option<&[u8]>, origin: String) {
        let start = |bytes: Option<&[u8]>| {
            let bytes = bytes.unwrap_or_default();
            String::from_utf8_lossy(&bytes[..bytes.len().min(EXCERPT_BYTES)]).into_owned()
        };
        let [reason, detail] = [headers::REASON, headers::DETAIL].map(|name| start(envelope.header(name)));
        let reject = json!({ "reason": reason, "detail": detail, "origin": origin, "record": start(record) });
        self.push(envelope, None, reject.to_string().into_bytes());
    }

    fn push(&mut self, envelope: &dyn Envelope, key: Option<&[u8]>, value: Vec<u8>) {
        // A key is the start of its result, and is held beside it.
        let bytes = value.len() + key.map_or(0, <[u8]>::len);
        if bytes > MAX_BYTES {
            return;
        }
        let (place, key) = ((envelope.timestamp().unwrap_or(0), self.pushed), key.map(Key::from));
        let most = if key.is_some() { Self::MAX_RESULTS } else { Self::MAX_RECORDS };
        (self.pushed, self.bytes) = (self.pushed + 1, self.bytes + bytes);
        self.places.extend(key.clone().map(|key| (key, place)));
        self.entries.insert(place, (key, value));
        while let Some(&oldest) =
            self.entries.keys().next().filter(|_| self.entries.len() > most || self.bytes > MAX_BYTES)
        {
            self.remove(oldest);
        }
    }

    fn remove(&mut self, place: Place) {
        let Some((key, value)) = self.entries.remove(&place) else { return };
        self.bytes -= value.len() + key.as_ref().map_or(0, |key| key.len());
        key.and_then(|key| self.places.remove(&key));
    }

    /// Oldest first. A record that was passed on in another format becomes a string.
    pub(crate) fn values(&self) -> Vec<Box<RawValue>> {
        let json = |(_, bytes): &(_, Vec<u8>)| {
            let as_text = |_| serde_json::value::to_raw_value(&excerpt(bytes, EXCERPT_BYTES)).expect("text is JSON");
            serde_json::from_slice(bytes).unwrap_or_else(as_text)
        };
        self.entries.values().map(json).collect()
    }
}
