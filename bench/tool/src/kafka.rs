//! Topics and clients, through rdkafka's safe interface.

use std::time::Duration;

use anyhow::{Result, bail};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

pub const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Topic {
    #[arg(long)]
    pub brokers: String,
    #[arg(long = "topic")]
    pub name: String,
}

#[derive(clap::Args)]
pub struct Layout {
    #[command(flatten)]
    pub topic: Topic,
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(i32).range(1..))]
    pub partitions: i32,
}

impl Layout {
    pub fn create(&self) -> Result<()> {
        let admin: AdminClient<DefaultClientContext> = config(&self.topic.brokers).create()?;
        let topic = NewTopic::new(&self.topic.name, self.partitions, TopicReplication::Fixed(-1));
        for outcome in futures_executor::block_on(admin.create_topics([&topic], &AdminOptions::new()))? {
            match outcome {
                Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((name, code)) => bail!("cannot create {name}: {code}"),
            }
        }
        Ok(())
    }

    /// The sum of the end offsets, which counts the records of a topic written without transactions.
    pub fn records(&self) -> Result<u64> {
        let consumer: BaseConsumer = config(&self.topic.brokers).create()?;
        let mut records = 0;
        for partition in 0..partitions(&consumer, &self.topic.name)? {
            // A new partition takes a moment to get its leader.
            let end = || consumer.fetch_watermarks(&self.topic.name, partition, TIMEOUT);
            let wait = |_: &_| std::thread::sleep(Duration::from_millis(100));
            records += (0..10).find_map(|_| end().inspect_err(wait).ok()).map_or_else(end, Ok)?.1;
        }
        Ok(records.try_into()?)
    }
}

pub fn config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers);
    config
}

/// How many partitions a topic has. It waits a little, as a new topic takes a moment to show.
pub fn partitions(consumer: &BaseConsumer, topic: &str) -> Result<i32> {
    for _ in 0..100 {
        let metadata = consumer.fetch_metadata(Some(topic), TIMEOUT)?;
        match metadata.topics().first().map(|topic| topic.partitions().len()) {
            Some(0) | None => std::thread::sleep(Duration::from_millis(100)),
            Some(count) => return Ok(count.try_into()?),
        }
    }
    bail!("there is no topic {topic}")
}

/// A `read_committed` consumer of a whole topic from its start, which joins no group.
pub fn consumer(config: &mut ClientConfig, topic: &str) -> Result<BaseConsumer> {
    let consumer: BaseConsumer = config
        .set("group.id", "weirstat-bench")
        .set("isolation.level", "read_committed")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("fetch.queue.backoff.ms", "1")
        .set("fetch.wait.max.ms", "10")
        .create()?;
    let mut assignment = TopicPartitionList::new();
    for partition in 0..partitions(&consumer, topic)? {
        assignment.add_partition_offset(topic, partition, Offset::Beginning)?;
    }
    consumer.assign(&assignment)?;
    Ok(consumer)
}

/// An idempotent producer that spends nothing on reports of success.
pub fn producer(config: &mut ClientConfig) -> Result<BaseProducer> {
    Ok(config.set("enable.idempotence", "true").set("delivery.report.only.error", "true").create()?)
}

/// Sends a record, waiting while the producer's queue is full.
pub fn send(producer: &BaseProducer, mut record: BaseRecord<'_, [u8], [u8]>) -> Result<()> {
    loop {
        match producer.send(record) {
            Ok(()) => return Ok(()),
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => {
                record = unsent;
                serve(producer);
            }
            Err((error, _)) => return Err(error.into()),
        }
    }
}

/// Waits for every delivery. rdkafka's own `flush` takes 100 ms at least.
pub fn drain(producer: &BaseProducer) {
    while producer.in_flight_count() > 0 {
        serve(producer);
    }
}

fn serve(producer: &BaseProducer) {
    producer.poll(Duration::ZERO);
    std::thread::sleep(Duration::from_millis(1));
}
