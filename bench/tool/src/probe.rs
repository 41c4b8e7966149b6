//! Follows a topic as a `read_committed` reader, and compares the clock with a time in each record.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use rdkafka::Message;
use serde_json::{Value, json};

use crate::kafka::{self, Topic};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    topic: Topic,
    /// A JSON pointer to the time at which a record was due, such as /time or /window/end.
    #[arg(long)]
    due: String,
    /// Seconds from now in which records that are due do not count.
    #[arg(long, default_value_t = 0)]
    warm_up: u32,
    /// Seconds, after those, in which they do.
    #[arg(long)]
    seconds: u32,
    /// Seconds, after those, to wait for the slowest.
    #[arg(long, default_value_t = 3)]
    linger: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let seconds = |count: u32| SignedDuration::from_secs(count.into());
    let from = Timestamp::now() + seconds(options.warm_up);
    let counted = from..from + seconds(options.seconds);
    let consumer = kafka::consumer(&mut kafka::config(&options.topic.brokers), &options.topic.name)?;

    let mut delays = Vec::new();
    let mut keys = HashSet::new();
    let mut caught_up = false;
    while Timestamp::now() < counted.end + seconds(options.linger) {
        let Some(message) = consumer.poll(Duration::from_millis(100)).transpose()? else { continue };
        let arrived = Timestamp::now();
        // A key's later records are revisions of a result that has already arrived.
        if message.key().is_some_and(|key| !keys.insert(key.to_vec())) {
            continue;
        }
        let record: Value = serde_json::from_slice(message.payload().unwrap_or_default())?;
        let due = record.pointer(&options.due).and_then(Value::as_str);
        let due: Timestamp = due.with_context(|| format!("no time at {} in {record}", options.due))?.parse()?;
        caught_up |= due >= counted.end;
        if counted.contains(&due) {
            delays.push(arrived.duration_since(due).as_secs_f64() * 1e3);
        }
    }
    // Otherwise the slowest records would be missing from the figures.
    ensure!(caught_up, "{} is more than {} s behind", options.topic.name, options.linger);
    ensure!(!delays.is_empty(), "no record of {} was due in the time measured", options.topic.name);

    delays.sort_by(f64::total_cmp);
    let at = |percent: usize| delays[(delays.len() * percent).div_ceil(100) - 1];
    println!("{}", json!({ "records": delays.len(), "p50_ms": at(50), "p99_ms": at(99), "max_ms": at(100) }));
    Ok(())
}
