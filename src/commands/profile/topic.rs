//! Reads the newest records of a topic. It joins no group, and commits and creates nothing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use weirstat_engine::{Fold, Incoming, Interrupt, Medium, Message, Outbox, Partition};
use weirstat_files::Sink;
use weirstat_job::{Job, JobFile, Topic};
use weirstat_kafka::{Cluster, Fetched, Fetcher};
use weirstat_record::time;

use super::Intake;
use crate::commands::kafka_error;
use crate::{Usage, load};

/// How long a cluster may give nothing before that counts as a failure.
const PATIENCE: Duration = Duration::from_secs(20);

type Offsets = BTreeMap<Partition, i64>;

/// Says whether the limit left records unread. `may_be_file` is whether the user may have meant one.
pub fn read(file: &JobFile, job: &Arc<Job>, intake: &mut Intake, may_be_file: bool) -> Result<bool> {
    let (name, cluster) = (&job.sources[0].topic, Cluster::new(load::connection(file)?).map_err(Usage)?);
    if let Some(why) = job.unfit_for_kafka() {
        bail!(Usage(format!("only a job can read `{name}` so: this one {why}")));
    }
    let no_file = if may_be_file { format!("there is no file `{name}`, and ") } else { String::new() };
    let partitions = match cluster.describe(name) {
        Ok(Some(info)) => info.partitions,
        Ok(None) => bail!(Usage(format!("{no_file}Kafka at {} has no topic `{name}`", cluster.connection.brokers))),
        Err(Interrupt::Unavailable(why)) => {
            bail!("{no_file}weirstat {}", why.replace("`kafka.brokers`", "--brokers"))
        }
        Err(other) => return Err(kafka_error(other)),
    };
    let topics = vec![(Topic::Source(0), name.clone())];
    let mut fetcher = Fetcher::new(&cluster.connection, &job.full_name, topics).map_err(kafka_error)?;
    let (ends, starts) =
        (locate(&mut fetcher, partitions, Fetcher::END)?, locate(&mut fetcher, partitions, Fetcher::BEGINNING)?);
    let held: Vec<_> = starts.iter().map(|(partition, &start)| start..ends[partition].max(start)).collect();
    let wanted = newest(&held, intake.limit);
    let from = ends.keys().zip(&wanted).filter(|(_, range)| !range.is_empty());

    let (mut fold, mut outbox, now) = (Fold::new(job, 1, Medium::Files), Outbox::default(), time::now());
    follow(&mut fetcher, from.map(|(partition, range)| (*partition, range.start)).collect(), |message| {
        let (partition, offset, end) = (message.partition().index, message.offset(), ends[&message.partition()]);
        if !message.is_end() && offset < end {
            let value = message.value();
            fold.push(
                &Incoming { value, envelope: message, source: 0, partition, offset, live: false, now },
                &mut outbox,
            );
            if let Some(why) = fold.stalled.take() {
                bail!(why);
            }
            outbox.iter().try_for_each(|output| intake.write(job, &output))?;
            outbox.settle();
        }
        Ok(message.is_end() || offset + 1 >= end)
    })?;
    Ok(wanted != held)
}

/// Where each partition begins or ends, as the first thing that comes from there shows.
fn locate(fetcher: &mut Fetcher, partitions: u32, end: i64) -> Result<Offsets> {
    let (all, mut found) = ((0..partitions).map(|index| Partition { topic: Topic::Source(0), index }), Offsets::new());
    follow(fetcher, all.map(|partition| (partition, end)).collect(), |message| {
        found.insert(message.partition(), message.offset());
        Ok(true)
    })?;
    Ok(found)
}

/// Reads each partition from its offset until `is_done` says so of one of its messages.
fn follow(fetcher: &mut Fetcher, mut next: Offsets, mut is_done: impl FnMut(&Fetched) -> Result<bool>) -> Result<()> {
    let (mut batch, mut heard_at, mut must_assign) = (Vec::new(), Instant::now(), true);
    while !next.is_empty() {
        if std::mem::take(&mut must_assign) {
            fetcher.read(&Vec::from_iter(next.clone())).map_err(kafka_error)?;
        }
        fetcher.fetch(Duration::from_millis(20), &mut batch).map_err(kafka_error)?;
        for message in &batch {
            // One that is done but has more to give would crowd out the others.
            let Some(offset) = next.get_mut(&message.partition()) else {
                must_assign |= !message.is_end();
                continue;
            };
            *offset = message.offset() + 1;
            if is_done(message)? {
                next.remove(&message.partition());
            }
        }
        heard_at = if batch.is_empty() { heard_at } else { Instant::now() };
        ensure!(heard_at.elapsed() < PATIENCE, "{} partitions gave nothing for {PATIENCE:?}", next.len());
    }
    Ok(())
}

/// The last `limit` offsets in all, taken from each partition in proportion to its length.
fn newest(held: &[Range<i64>], limit: u64) -> Vec<Range<i64>> {
    let length = |range: &Range<i64>| i128::from(range.end - range.start);
    let (total, mut so_far) = (held.iter().map(length).sum::<i128>().max(1), 0);
    let share = |offsets: i128| offsets * total.min(limit.into()) / total;
    let tail = |range: &Range<i64>| {
        so_far += length(range);
        range.end - (share(so_far) - share(so_far - length(range))) as i64..range.end
    };
    held.iter().map(tail).collect()
}
