//! Producers: the transactional one of a worker, and a plain one for generated traffic.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, TopicPartitionList};
use weirstat_engine::{Interrupt, Outbox};
use weirstat_job::Topic;
use weirstat_record::time::{self, MILLISECOND};

use crate::config::{Connection, explain};
use crate::context::{Context, failure};
use crate::native::{self, Outlet};

/// Longer than a transaction's own timeout, which is what normally ends a wait.
const TIMEOUT: Duration = Duration::from_secs(10);

/// How much of what was written ahead may be on its way.
const IN_FLIGHT_BYTES: usize = 4 << 20;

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
        let record = BaseRecord::<[u8], _>::to(topic).payload(value);
        self.0.send(record).map_err(|(error, _)| self.refusal(topic, &error))
    }

    /// An earlier message's failure may be the cause.
    fn refusal(&self, topic: &str, error: &KafkaError) -> Interrupt {
        self.0.poll(Duration::ZERO);
        self.undelivered().err().unwrap_or_else(|| failure(format_args!("write to `{topic}`"), error))
    }

    /// Waits until all that was sent is in the log.
    pub fn flush(&self) -> Result<(), Interrupt> {
        self.wait_until(|| native::flush(self.0.client(), Duration::from_millis(20)))
    }

    /// While no broker is up, librdkafka waits for the group's coordinator whatever the timeout. So the call has a thread
    /// of its own, with which the producer is left behind if it takes too long.
    fn send_offsets(self, offsets: TopicPartitionList, fence: Arc<ConsumerGroupMetadata>) -> Result<Self, Interrupt> {
        let (answer, answered) = mpsc::channel();
        std::thread::spawn(move || {
            answer.send(self.0.send_offsets_to_transaction(&offsets, &fence, TIMEOUT).map(|()| self))
        });
        let outcome = answered.recv_timeout(TIMEOUT).unwrap_or(Err(KafkaError::Flush(Code::OperationTimedOut)));
        outcome.map_err(|error| failure("commit", &error))
    }

    fn wait_until(&self, is_done: impl Fn() -> bool) -> Result<(), Interrupt> {
        let start = Instant::now();
        loop {
            let is_done = is_done();
            self.0.poll(Duration::ZERO);
            self.undelivered()?;
            if is_done {
                return Ok(());
            } else if start.elapsed() > 6 * TIMEOUT {
                return Err(failure("write to Kafka", &KafkaError::Flush(Code::OperationTimedOut)));
            }
        }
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

struct Transaction {
    sender: Sender,
    /// The messages and bytes of each of the last outboxes written ahead.
    written: VecDeque<(usize, usize)>,
}

pub struct Writer {
    config: ClientConfig,
    /// The producer, between transactions or inside one. It is put back only after a success, as replacing it is the one
    /// remedy that serves for every failure.
    sender: Option<Sender>,
    open: Option<Transaction>,
    pub destinations: Vec<Destination>,
}

impl Writer {
    pub fn new(connection: &Connection, group: &str) -> Self {
        let mut config = connection.producer();
        // The group does the fencing, so the id need only differ from every other worker's.
        config.set("transactional.id", format!("{group}.{:016x}", rand::random::<u64>()));
        Self { config, sender: None, open: None, destinations: Vec::new() }
    }

    /// Makes sure that there is a producer. A new one settles any transaction that the last left open.
    pub fn prepare(&mut self) -> Result<(), Interrupt> {
        if self.sender.is_none() && self.open.is_none() {
            let sender = Sender::from_config(&self.config)?;
            sender.0.init_transactions(TIMEOUT).map_err(|error| failure("begin transactions", &error))?;
            self.sender = Some(sender);
        }
        Ok(())
    }

    pub fn write_ahead(&mut self, outbox: &Outbox) -> Result<(), Interrupt> {
        let Transaction { sender, mut written } = self.write(&[outbox])?;
        written.push_back((outbox.len(), outbox.bytes()));
        while written.iter().map(|(_, bytes)| bytes).sum::<usize>() > IN_FLIGHT_BYTES {
            written.pop_front();
        }
        let allowed: usize = written.iter().map(|(messages, _)| messages).sum();
        sender.wait_until(|| {
            sender.0.in_flight_count() as usize <= allowed || native::flush(sender.0.client(), Duration::from_millis(2))
        })?;
        self.open = Some(Transaction { sender, written });
        Ok(())
    }

    pub fn abandon(&mut self) {
        self.open = None;
    }

    pub fn commit(
        &mut self,
        outboxes: &[&Outbox],
        offsets: Option<(TopicPartitionList, Arc<ConsumerGroupMetadata>)>,
    ) -> Result<(), Interrupt> {
        let Transaction { mut sender, .. } = self.write(outboxes)?;
        sender.flush()?;
        if let Some((offsets, fence)) = offsets {
            sender = sender.send_offsets(offsets, fence)?;
        }
        step(sender.0.commit_transaction(TIMEOUT))?;
        self.sender = Some(sender);
        Ok(())
    }

    /// Takes the open transaction, or begins one, and adds to it.
    fn write(&mut self, outboxes: &[&Outbox]) -> Result<Transaction, Interrupt> {
        self.prepare()?;
        let transaction = match self.sender.take() {
            Some(sender) => {
                step(sender.0.begin_transaction()).map(|()| Transaction { sender, written: VecDeque::new() })?
            }
            None => self.open.take().expect("it was just prepared"),
        };
        self.send(&transaction.sender, outboxes)?;
        Ok(transaction)
    }

    fn send(&self, sender: &Sender, outboxes: &[&Outbox]) -> Result<(), Interrupt> {
        let mut outlets: Vec<_> = self.destinations.iter().map(|destination| (destination, None)).collect();
        let now = time::now() / MILLISECOND;
        for message in outboxes.iter().flat_map(|outbox| outbox.iter()) {
            let (destination, outlet) =
                outlets.iter_mut().find(|(it, _)| it.topic == message.topic).expect("a job writes its own topics");
            let refusal = |code| sender.refusal(&destination.name, &KafkaError::MessageProduction(code));
            let outlet = match outlet {
                Some(outlet) => outlet,
                None => outlet.insert(Outlet::new(sender.0.client(), &destination.name).map_err(refusal)?),
            };
            outlet.send(&message, message.partition.filter(|_| destination.keeps_partition), now).map_err(refusal)?;
        }
        Ok(())
    }
}

fn step(result: KafkaResult<()>) -> Result<(), Interrupt> {
    result.map_err(|error| failure("commit", &error))
}
