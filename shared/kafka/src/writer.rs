//! Producers: the transactional one of a worker, and a plain one for generated traffic.

use std::time::{Duration, Instant};

use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, TopicPartitionList};
use weirstat_engine::{Interrupt, Outbox, Outgoing};
use weirstat_job::Topic;
use weirstat_record::Envelope;

use crate::config::{Connection, explain};
use crate::context::{Context, failure};
use crate::native;

/// Longer than a transaction's own timeout, which is what normally ends a wait.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A producer.
pub struct Sender(BaseProducer<Context>);

impl Sender {
    pub fn new(connection: &Connection) -> Result<Self, Interrupt> {
        Self::from_config(connection.producer().set("message.timeout.ms", "60000"))
    }

    fn from_config(config: &ClientConfig) -> Result<Self, Interrupt> {
        config.create_with_context(Context::default()).map(Self).map_err(|error| Interrupt::Refused(explain(&error)))
    }

    pub fn send(&self, topic: &str, value: &[u8]) -> Result<(), Interrupt> {
        self.send_record(BaseRecord::to(topic).payload(value))
    }

    fn send_record(&self, record: BaseRecord<'_, [u8], [u8]>) -> Result<(), Interrupt> {
        self.0.send(record).map_err(|(error, record)| {
            self.0.poll(Duration::ZERO);
            self.undelivered().err().unwrap_or_else(|| failure(format_args!("write to `{}`", record.topic), &error))
        })
    }

    /// Waits until all that was sent is in the log.
    pub fn flush(&self) -> Result<(), Interrupt> {
        let start = Instant::now();
        while !native::flush(self.0.client(), Duration::from_millis(20)) {
            self.0.poll(Duration::ZERO);
            self.undelivered()?;
            if start.elapsed() > 6 * TIMEOUT {
                return Err(failure("write to Kafka", &KafkaError::Flush(Code::OperationTimedOut)));
            }
        }
        self.0.poll(Duration::ZERO);
        self.undelivered()
    }

    fn undelivered(&self) -> Result<(), Interrupt> {
        match self.0.context().reports().undelivered.take() {
            Some((error @ KafkaError::MessageProduction(Code::MessageSizeTooLarge), topic, bytes)) => {
                // Rounded, so that the message is the same when the next attempt fails.
                Err(failure(
                    format_args!("write a message of up to {} bytes to `{topic}`", bytes.next_power_of_two()),
                    &error,
                ))
            }
            Some((error, topic, _)) => Err(failure(format_args!("write to `{topic}`"), &error)),
            None => Ok(()),
        }
    }
}

/// A topic that a worker writes.
pub struct Destination {
    pub topic: Topic,
    pub name: String,
    /// If not, the partitioner chooses, as the topic does not have the same partitions as the input.
    pub keeps_partition: bool,
}

pub struct Writer {
    config: ClientConfig,
    sender: Option<Sender>,
    pub destinations: Vec<Destination>,
}

impl Writer {
    pub fn new(connection: &Connection, group: &str) -> Self {
        let mut config = connection.producer();
        // The group does the fencing, so the id need only differ from every other worker's.
        config.set("transactional.id", format!("{group}.{:016x}", rand::random::<u64>()));
        Self { config, sender: None, destinations: Vec::new() }
    }

    /// Makes sure that there is a producer. A new one settles any transaction that the last left open.
    pub fn prepare(&mut self) -> Result<(), Interrupt> {
        if self.sender.is_none() {
            let sender = Sender::from_config(&self.config)?;
            sender.0.init_transactions(TIMEOUT).map_err(|error| failure("begin transactions", &error))?;
            self.sender = Some(sender);
        }
        Ok(())
    }

    pub fn commit(
        &mut self,
        outboxes: &[&Outbox],
        offsets: Option<(TopicPartitionList, &ConsumerGroupMetadata)>,
    ) -> Result<(), Interrupt> {
        self.prepare()?;
        // It is put back only after a success. Replacing it is the one remedy that serves for every failure.
        let sender = self.sender.take().expect("it was just prepared");
        let step = |result: KafkaResult<()>| result.map_err(|error| failure("commit", &error));
        step(sender.0.begin_transaction())?;
        for message in outboxes.iter().flat_map(|outbox| outbox.iter()) {
            sender.send_record(self.record(&message))?;
        }
        sender.flush()?;
        if let Some((offsets, fence)) = offsets {
            step(sender.0.send_offsets_to_transaction(&offsets, fence, TIMEOUT))?;
        }
        step(sender.0.commit_transaction(TIMEOUT))?;
        self.sender = Some(sender);
        Ok(())
    }

    fn record<'a>(&'a self, message: &Outgoing<'a>) -> BaseRecord<'a, [u8], [u8]> {
        let destination =
            self.destinations.iter().find(|it| it.topic == message.topic).expect("a job writes its own topics");
        let mut record = BaseRecord::to(&destination.name);
        (record.key, record.payload) = (message.key, message.value);
        record.partition = message.partition.filter(|_| destination.keeps_partition).map(|index| index as i32);
        for (name, value) in (0..).map_while(|index| message.header_at(index)) {
            let headers = record.headers.take().unwrap_or_else(|| OwnedHeaders::new_with_capacity(1));
            record.headers = Some(headers.insert(Header { key: &String::from_utf8_lossy(name), value }));
        }
        record
    }
}
