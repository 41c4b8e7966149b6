use core::fmt::NumBuffer;
use std::ops::Range;

use weirstat_job::Topic;
use weirstat_record::Envelope;

use crate::{Incoming, Tally};

/// The names of the headers that weirstat writes.
pub mod headers {
    /// The event time, in nanoseconds since 1970.
    pub const TIME: &str = "weirstat-time";
    /// On a result and its tombstone: the revision, followed by ` open` until the window has closed.
    pub const REVISION: &str = "weirstat-revision";
    /// How often the record has passed through a job with `max_passes`.
    pub const PASSES: &str = "weirstat-passes";
    pub const REASON: &str = "weirstat-reason";
    pub const DETAIL: &str = "weirstat-detail";
    pub const TOPIC: &str = "weirstat-topic";
    pub const PARTITION: &str = "weirstat-partition";
    pub const OFFSET: &str = "weirstat-offset";
}

/// How much may gather before it should be sent on.
const FULL_BYTES: usize = 4 << 20;
/// What the Kafka client keeps for each message while it is on its way.
const MESSAGE_OVERHEAD: usize = 200;

type Span = Range<usize>;

struct Placed {
    topic: Topic,
    partition: Option<u32>,
    offset: i64,
    key: Option<Span>,
    value: Option<Span>,
    headers: Span,
}

/// Messages to be written together or not at all, and what is to be counted once they are.
#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    messages: Vec<Placed>,
    headers: Vec<(Span, Option<Span>)>,
    pub tally: Tally,
}

impl Outbox {
    #[inline]
    pub fn push(&mut self, topic: Topic, partition: Option<u32>, key: Option<&[u8]>, value: Option<&[u8]>) {
        let (key, value) = (key.map(|key| self.place(key)), value.map(|value| self.place(value)));
        self.messages.push(Placed {
            topic,
            partition,
            offset: 0,
            key,
            value,
            headers: self.headers.len()..self.headers.len(),
        });
    }

    /// Writes `value` with an incoming record's key, and with its place as the partition and offset.
    #[inline]
    pub(crate) fn push_from(&mut self, topic: Topic, incoming: &Incoming<'_>, value: Option<&[u8]>) {
        self.push(topic, Some(incoming.partition), incoming.envelope.key(), value);
        self.messages.last_mut().expect("it was just pushed").offset = incoming.offset;
    }

    /// Adds a header to the message pushed last.
    #[inline]
    pub fn header(&mut self, name: &[u8], value: Option<&[u8]>) {
        let header = (self.place(name), value.map(|value| self.place(value)));
        self.headers.push(header);
        self.messages.last_mut().expect("a message was pushed").headers.end += 1;
    }

    #[inline]
    pub(crate) fn number_header(&mut self, name: &str, number: i64) {
        self.header(name.as_bytes(), Some(number.format_into(&mut NumBuffer::new()).as_bytes()));
    }

    #[inline]
    fn place(&mut self, bytes: &[u8]) -> Span {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }

    /// What its messages take while they are on their way.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.len() + self.messages.len() * MESSAGE_OVERHEAD
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes() >= FULL_BYTES
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Outgoing<'_>> {
        self.messages.iter().map(|placed| Outgoing {
            topic: placed.topic,
            partition: placed.partition,
            offset: placed.offset,
            key: self.get(&placed.key),
            value: self.get(&placed.value),
            headers: &self.headers[placed.headers.clone()],
            outbox: self,
        })
    }

    /// Empties it, once its messages are written, and gives what that makes true.
    pub fn settle(&mut self) -> Tally {
        self.clear_messages();
        std::mem::take(&mut self.tally)
    }

    pub(crate) fn clear_messages(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(FULL_BYTES);
        self.messages.clear();
        self.headers.clear();
    }

    fn get(&self, span: &Option<Span>) -> Option<&[u8]> {
        span.clone().map(|span| &self.bytes[span])
    }
}

pub struct Outgoing<'a> {
    pub topic: Topic,
    pub partition: Option<u32>,
    /// Where the record that it was made from stood in its input.
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    headers: &'a [(Span, Option<Span>)],
    outbox: &'a Outbox,
}

impl Envelope for Outgoing<'_> {
    fn key(&self) -> Option<&[u8]> {
        self.key
    }

    fn header_at(&self, index: usize) -> Option<(&[u8], Option<&[u8]>)> {
        let (name, value) = self.headers.get(index)?;
        Some((&self.outbox.bytes[name.clone()], self.outbox.get(value)))
    }
}
