//! An exactly-once copy that never looks inside a record.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};

use crate::batch::Reader;
use crate::kafka::{self, TIMEOUT, Topic};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    from: Topic,
    /// A topic with as many partitions.
    #[arg(long)]
    to: String,
    #[arg(long, default_value_t = 100)]
    commit_ms: u64,
    /// Wait for more records at the end of the topic.
    #[arg(long)]
    follow: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { from, to, .. } = options;
    let producer = kafka::producer(
        kafka::config(&from.brokers)
            .set("transactional.id", to)
            .set("compression.type", "lz4")
            .set("retry.backoff.ms", "10"),
    )?;
    producer.init_transactions(TIMEOUT)?;
    // Offsets are committed in a group's name, and only a consumer can give that.
    let member: BaseConsumer = kafka::config(&from.brokers).set("group.id", to).create()?;
    let group = member.group_metadata().context("the consumer has no group")?;
    let mut positions = vec![0; kafka::partitions(&member, &from.name)?.try_into()?];

    let mut reader = Reader::open(&from.brokers, &from.name)?;
    let wanted = |reader: &Reader| options.follow || !reader.at_end();
    while wanted(&reader) {
        producer.begin_transaction()?;
        let commit_at = Instant::now() + Duration::from_millis(options.commit_ms);
        while wanted(&reader) && Instant::now() < commit_at {
            reader.next_batch(|record| {
                positions[record.partition as usize] = record.offset + 1;
                let copy = BaseRecord::to(to).partition(record.partition);
                kafka::send(&producer, BaseRecord { key: record.key, payload: record.value, ..copy })
            })?;
        }
        let mut offsets = TopicPartitionList::new();
        for (partition, &position) in (0..).zip(&positions) {
            offsets.add_partition_offset(&from.name, partition, Offset::Offset(position))?;
        }
        producer.send_offsets_to_transaction(&offsets, &group, TIMEOUT)?;
        kafka::drain(&producer);
        producer.commit_transaction(TIMEOUT)?;
    }
    Ok(())
}
