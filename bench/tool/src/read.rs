//! Commands that read a topic to its end.

use std::collections::HashMap;
use std::io::{BufWriter, Write};

use anyhow::Result;
use serde_json::json;

use crate::batch::{Reader, Record};
use crate::kafka::Topic;

pub fn floor(topic: &Topic) -> Result<()> {
    let (mut records, mut bytes) = (0_u64, 0);
    read_all(topic, |record| {
        records += 1;
        bytes += record.value.map_or(0, <[u8]>::len);
    })?;
    println!("{}", json!({ "records": records, "bytes": bytes }));
    Ok(())
}

pub fn latest(topic: &Topic) -> Result<()> {
    let mut values = HashMap::new();
    read_all(topic, |record| {
        values.insert(record.key.map(<[u8]>::to_vec), record.value.map(<[u8]>::to_vec));
    })?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    for value in values.values().flatten() {
        out.write_all(value)?;
        out.write_all(b"\n")?;
    }
    Ok(out.flush()?)
}

pub fn values(topic: &Topic) -> Result<()> {
    let mut lines = Vec::new();
    read_all(topic, |record| lines.extend(record.value.into_iter().flat_map(|value| value.iter().chain(b"\n"))))?;
    Ok(std::io::stdout().write_all(&lines)?)
}

fn read_all(topic: &Topic, mut each: impl FnMut(Record<'_>)) -> Result<()> {
    let mut reader = Reader::open(&topic.brokers, &topic.name)?;
    while !reader.at_end() {
        reader.next_batch(|record| {
            each(record);
            Ok(())
        })?;
    }
    Ok(())
}
