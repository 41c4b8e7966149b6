//! The calls into librdkafka that rdkafka has no safe form of.
//!
//! The batch call is why it exists: it halves what reading a record costs.
#![expect(unsafe_code, reason = "librdkafka's batch call has no safe wrapper")]

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr;
use weirstat_engine::{Message, Outgoing, Partition, TopicInfo};
use weirstat_job::Topic;
use weirstat_record::Envelope;
use weirstat_record::time::{MILLISECOND, Time};

use crate::context::Context;

const NO_ERROR: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;

/// Owns something of librdkafka's, which may be null.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it was made with its own destructor, and this is its only owner.
            unsafe { (self.1)(self.0) }
        }
    }
}

/// # Safety
/// Unless `start` is null, it points to `length` bytes that outlive `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// A queue of our own that partitions are forwarded to. On the consumer's queue the batch call would swallow rebalances.
pub struct BatchQueue {
    // Declared first, as it must be destroyed before the consumer.
    queue: Owned<c::rd_kafka_queue_t>,
    pub consumer: Rc<BaseConsumer<Context>>,
    topics: Vec<(Topic, CString)>,
    raw: Vec<*mut c::rd_kafka_message_t>,
}

impl BatchQueue {
    pub fn new(consumer: BaseConsumer<Context>, topics: &[(Topic, String)]) -> Self {
        // SAFETY: the client is alive.
        let queue = Owned(unsafe { c::rd_kafka_queue_new(consumer.client().native_ptr()) }, c::rd_kafka_queue_destroy);
        let topics = topics.iter().map(|(topic, name)| (*topic, CString::new(&**name).unwrap_or_default())).collect();
        Self { queue, consumer: Rc::new(consumer), topics, raw: Vec::new() }
    }

    fn name(&self, topic: Topic) -> &CStr {
        self.topics.iter().find(|(known, _)| *known == topic).map_or(c"", |(_, name)| name)
    }

    /// To be called before the partition is assigned.
    pub fn attach(&self, Partition { topic, index }: Partition) {
        let (client, name) = (self.consumer.client().native_ptr(), self.name(topic).as_ptr());
        // SAFETY: the client, the name and our queue are alive. Forwarding outlasts the handle that it is set through.
        unsafe {
            let source = Owned(c::rd_kafka_queue_get_partition(client, name, index as i32), c::rd_kafka_queue_destroy);
            if !source.0.is_null() {
                c::rd_kafka_queue_forward(source.0, self.queue.0);
            }
        }
    }

    /// Appends messages to `batch` until there are `most` or `wait` has passed.
    pub fn take(&mut self, wait: Duration, most: usize, batch: &mut Vec<Fetched>) {
        self.raw.resize(most, ptr::null_mut());
        // SAFETY: `raw` has room for `most` pointers, and `&mut self` keeps batch calls from overlapping.
        let count = unsafe {
            c::rd_kafka_consume_batch_queue(self.queue.0, wait.as_millis() as i32, self.raw.as_mut_ptr(), most)
        };
        let mut last = (ptr::null_mut(), Topic::State);
        for message in self.raw[..count.max(0) as usize].iter().filter_map(|message| NonNull::new(*message)) {
            // SAFETY: the message is ours until it is dropped, and keeps its topic alive.
            let handle = unsafe { message.as_ref() }.rkt;
            if handle != last.0 && !handle.is_null() {
                let name = unsafe { CStr::from_ptr(c::rd_kafka_topic_name(handle)) };
                last = (
                    handle,
                    self.topics.iter().find(|(_, known)| **known == *name).map_or(last.1, |(topic, _)| *topic),
                );
            }
            batch.push(Fetched { message, topic: last.1, _consumer: Rc::clone(&self.consumer) });
        }
    }

    /// Changes `fetch.max.bytes`, while no partition is assigned.
    ///
    /// librdkafka has no call for this, but reads the setting for each fetch. A test on Kafka holds it to that.
    pub fn limit_fetches(&self, bytes: usize) {
        let value = CString::new(bytes.to_string()).unwrap_or_default();
        // SAFETY: the client owns its settings and is alive. This one is an aligned integer, read only to fetch.
        unsafe {
            let settings = c::rd_kafka_conf(self.consumer.client().native_ptr()).cast_mut();
            c::rd_kafka_conf_set(settings, c"fetch.max.bytes".as_ptr(), value.as_ptr(), ptr::null_mut(), 0);
        }
    }

    pub fn messages_waiting(&self) -> usize {
        // SAFETY: the queue is alive.
        unsafe { c::rd_kafka_queue_length(self.queue.0) }
    }

    /// The high watermark in the last fetch's response.
    pub fn known_end(&self, Partition { topic, index }: Partition) -> Option<i64> {
        let (client, name, mut low, mut high) =
            (self.consumer.client().native_ptr(), self.name(topic).as_ptr(), -1, -1);
        // SAFETY: the client and the name are alive, and the call only writes the two numbers.
        unsafe { c::rd_kafka_get_watermark_offsets(client, name, index as i32, &mut low, &mut high) };
        (high >= 0).then_some(high)
    }
}

/// A record, the end of a partition, or an error. It keeps the whole response that it came in alive.
pub struct Fetched {
    message: NonNull<c::rd_kafka_message_t>,
    topic: Topic,
    _consumer: Rc<BaseConsumer<Context>>,
}

impl Fetched {
    #[inline]
    fn raw(&self) -> &c::rd_kafka_message_t {
        // SAFETY: it is valid until `drop`.
        unsafe { self.message.as_ref() }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.raw().len + self.raw().key_len
    }

    /// librdkafka sets up a parser even to find no headers, which costs as much as reading the record's fields.
    #[inline]
    fn surely_lacks_headers(&self) -> bool {
        let raw = self.raw();
        let value = raw.payload.cast::<u8>();
        // SAFETY: a value that is not empty lies where it was fetched or unpacked, at least six bytes into its record. In
        // Kafka's old formats the four before it are its length. In the present one the count of headers follows it, and a
        // broker takes no record without that.
        unsafe {
            raw.len > 0
                && raw.err == NO_ERROR
                && value.sub(4).cast::<[u8; 4]>().read() != (raw.len as u32).to_be_bytes()
                && value.add(raw.len).read() == 0
        }
    }

    #[inline]
    pub(crate) fn error(&self) -> Option<Code> {
        (self.raw().err != NO_ERROR && !self.is_end()).then(|| self.raw().err.into())
    }
}

impl Drop for Fetched {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is its only owner, and the consumer is still alive.
        unsafe { c::rd_kafka_message_destroy(self.message.as_ptr()) }
    }
}

impl Message for Fetched {
    #[inline]
    fn partition(&self) -> Partition {
        Partition { topic: self.topic, index: self.raw().partition as u32 }
    }

    #[inline]
    fn offset(&self) -> i64 {
        self.raw().offset
    }

    #[inline]
    fn is_end(&self) -> bool {
        self.raw().err == RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF
    }

    #[inline]
    fn value(&self) -> Option<&[u8]> {
        // SAFETY: the payload lives as long as the message.
        unsafe { bytes(self.raw().payload, self.raw().len) }
    }

    #[inline]
    fn prefetch(&self) {
        weirstat_engine::prefetch(self.raw());
    }
}

impl Envelope for Fetched {
    fn key(&self) -> Option<&[u8]> {
        // SAFETY: the key lives as long as the message.
        unsafe { bytes(self.raw().key, self.raw().key_len) }
    }

    fn timestamp(&self) -> Option<Time> {
        // SAFETY: the message is valid, and the kind of timestamp may be left out.
        let milliseconds = unsafe { c::rd_kafka_message_timestamp(self.raw(), ptr::null_mut()) };
        (milliseconds >= 0).then(|| milliseconds.saturating_mul(MILLISECOND))
    }

    fn header_at(&self, index: usize) -> Option<(&[u8], Option<&[u8]>)> {
        if index == 0 && self.surely_lacks_headers() {
            return None;
        }
        // SAFETY: the message lives as long as `self`.
        unsafe { header(self.message.as_ptr(), index) }
    }
}

pub fn header_of<'a>(message: &'a BorrowedMessage<'_>, index: usize) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    // SAFETY: the message is borrowed for as long as the result.
    unsafe { header(message.ptr(), index) }
}

/// # Safety
/// `message` outlives `'a`, and so its headers do.
#[inline]
unsafe fn header<'a>(message: *const c::rd_kafka_message_t, index: usize) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    let (mut headers, mut name, mut value, mut length) = (ptr::null_mut(), ptr::null(), ptr::null(), 0);
    // SAFETY: a name is set whenever the call succeeds.
    unsafe {
        let found = c::rd_kafka_message_headers(message, &mut headers) == NO_ERROR
            && c::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut length) == NO_ERROR;
        found.then(|| (CStr::from_ptr(name).to_bytes(), bytes(value, length)))
    }
}

/// How many rebalances, errors and log lines a consumer's own queue holds.
pub fn events_waiting(consumer: &BaseConsumer<Context>) -> usize {
    // SAFETY: the client is alive, and the handle is checked before it is used.
    unsafe {
        let own = Owned(c::rd_kafka_queue_get_consumer(consumer.client().native_ptr()), c::rd_kafka_queue_destroy);
        if own.0.is_null() { 0 } else { c::rd_kafka_queue_length(own.0) }
    }
}

/// A producer's handle on a topic. rdkafka looks the topic up for each message, and takes only text for a header's name.
pub struct Outlet<'a> {
    topic: Owned<c::rd_kafka_topic_t>,
    client: &'a Client<Context>,
}

impl<'a> Outlet<'a> {
    pub fn new(client: &'a Client<Context>, topic: &str) -> Result<Self, Code> {
        let name = CString::new(topic).map_err(|_| Code::InvalidTopic)?;
        // SAFETY: the client and the name are alive.
        let topic = unsafe { c::rd_kafka_topic_new(client.native_ptr(), name.as_ptr(), ptr::null_mut()) };
        if topic.is_null() {
            Err(Code::InvalidTopic)
        } else {
            Ok(Self { topic: Owned(topic, c::rd_kafka_topic_destroy), client })
        }
    }

    /// With no `partition`, the partitioner chooses.
    pub fn send(&self, message: &Outgoing<'_>, partition: Option<u32>, milliseconds: i64) -> Result<(), Code> {
        use c::rd_kafka_vtype_t::*;
        let parts = |bytes: Option<&[u8]>| {
            bytes.map_or((ptr::null(), 0), |bytes| (bytes.as_ptr().cast::<c_void>(), bytes.len()))
        };
        let (key, value) = (parts(message.key), parts(message.value));
        let mut headers = Owned(ptr::null_mut(), c::rd_kafka_headers_destroy);
        // SAFETY: each tag is followed by values of the types that it stands for. All bytes are copied, and the message
        // takes the headers over only if it is accepted.
        let error = unsafe {
            for (name, value) in (0..).map_while(|index| message.header_at(index)) {
                if headers.0.is_null() {
                    headers.0 = c::rd_kafka_headers_new(1);
                }
                let value = parts(value);
                c::rd_kafka_header_add(headers.0, name.as_ptr().cast(), name.len() as isize, value.0, value.1 as isize);
            }
            #[rustfmt::skip]
            let error = c::rd_kafka_producev(
                self.client.native_ptr(),
                RD_KAFKA_VTYPE_RKT, self.topic.0,
                RD_KAFKA_VTYPE_PARTITION, partition.map_or(-1, u32::cast_signed),
                RD_KAFKA_VTYPE_MSGFLAGS, c::RD_KAFKA_MSG_F_COPY,
                RD_KAFKA_VTYPE_KEY, key.0, key.1,
                RD_KAFKA_VTYPE_VALUE, value.0, value.1,
                RD_KAFKA_VTYPE_TIMESTAMP, milliseconds,
                RD_KAFKA_VTYPE_HEADERS, headers.0,
                RD_KAFKA_VTYPE_END,
            );
            error
        };
        if error != NO_ERROR {
            return Err(error.into());
        }
        std::mem::forget(headers);
        Ok(())
    }
}

/// Whether everything produced has been delivered or has failed. rdkafka's own flush sleeps 100 ms at a time.
pub fn flush(client: &Client<Context>, wait: Duration) -> bool {
    // SAFETY: the client is alive.
    unsafe { c::rd_kafka_flush(client.native_ptr(), wait.as_millis() as i32) == NO_ERROR }
}

/// Asks a broker for a topic's id and number of partitions.
pub fn describe(client: &Client<impl ClientContext>, topic: &str, wait: Duration) -> Result<TopicInfo, Code> {
    let (client, name) = (client.native_ptr(), CString::new(topic).map_err(|_| Code::InvalidTopic)?);
    // SAFETY: the client is alive, each object made here is owned until the end, and all that is read from the result
    // belongs to `event`.
    unsafe {
        let queue = Owned(c::rd_kafka_queue_new(client), c::rd_kafka_queue_destroy);
        let topics = Owned(
            c::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1),
            c::rd_kafka_TopicCollection_destroy,
        );
        let operation = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = Owned(c::rd_kafka_AdminOptions_new(client, operation), c::rd_kafka_AdminOptions_destroy);
        c::rd_kafka_AdminOptions_set_request_timeout(options.0, wait.as_millis() as i32, ptr::null_mut(), 0);
        c::rd_kafka_DescribeTopics(client, topics.0, options.0, queue.0);
        let event = Owned(c::rd_kafka_queue_poll(queue.0, wait.as_millis() as i32 + 1000), c::rd_kafka_event_destroy);
        if event.0.is_null() {
            return Err(Code::OperationTimedOut);
        }
        if c::rd_kafka_event_error(event.0) != NO_ERROR {
            return Err(c::rd_kafka_event_error(event.0).into());
        }
        let (mut count, mut partitions) = (0, 0);
        let described =
            c::rd_kafka_DescribeTopics_result_topics(c::rd_kafka_event_DescribeTopics_result(event.0), &mut count);
        let description = if count == 1 { *described } else { return Err(Code::UnknownTopicOrPartition) };
        let error = c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(description));
        if error != NO_ERROR {
            return Err(error.into());
        }
        c::rd_kafka_TopicDescription_partitions(description, &mut partitions);
        let id = c::rd_kafka_TopicDescription_topic_id(description);
        let (high, low) = (c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id));
        Ok(TopicInfo { id: u128::from(high as u64) << 64 | u128::from(low as u64), partitions: partitions as u32 })
    }
}
