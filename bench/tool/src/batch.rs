//! Reads a topic as weirstat does: with its batch reader and its consumer settings.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow};
use weirstat_engine::{Message, Partition};
use weirstat_job::Topic;
use weirstat_job::settings::Kafka;
use weirstat_kafka::{Connection, Fetched, Fetcher};
use weirstat_record::Envelope;

use crate::kafka;

const WAIT: Duration = Duration::from_millis(50);

pub struct Record<'a> {
    pub partition: i32,
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Reads the committed records of every partition of a topic, from the start.
pub struct Reader {
    batch: Vec<Fetched>,
    fetcher: Fetcher,
    unfinished: BTreeSet<u32>,
}

impl Reader {
    pub fn open(brokers: &str, topic: &str) -> Result<Self> {
        let unfinished: BTreeSet<_> =
            (0..kafka::partitions(&kafka::config(brokers).create()?, topic)?.try_into()?).collect();
        let connection =
            Connection::new(&Kafka { brokers: brokers.to_owned(), ..Kafka::default() }).map_err(|why| anyhow!(why))?;
        let from: Vec<_> = unfinished
            .iter()
            .map(|&index| (Partition { topic: Topic::Source(0), index }, Fetcher::BEGINNING))
            .collect();
        let opened = Fetcher::new(&connection, "weirstat-bench", vec![(Topic::Source(0), topic.to_owned())]);
        let fetcher =
            opened.and_then(|mut fetcher| fetcher.read(&from).map(|()| fetcher)).map_err(|why| anyhow!("{why:?}"))?;
        Ok(Self { batch: Vec::new(), fetcher, unfinished })
    }

    /// Passes the next batch to `each`. The batch is empty if nothing comes within a few milliseconds.
    pub fn next_batch(&mut self, mut each: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        self.fetcher.fetch(WAIT, &mut self.batch).map_err(|why| anyhow!("{why:?}"))?;
        for message in &self.batch {
            let (index, offset) = (message.partition().index, message.offset());
            if message.is_end() {
                self.unfinished.remove(&index);
            } else {
                each(Record { partition: index.try_into()?, offset, key: message.key(), value: message.value() })?;
            }
        }
        Ok(())
    }

    /// Whether every partition has been read to its end.
    pub fn at_end(&self) -> bool {
        self.unfinished.is_empty()
    }
}
