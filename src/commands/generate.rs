use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use weirstat_engine::{Interrupt, Monitor};
use weirstat_job::settings::Kafka;
use weirstat_kafka::{Cluster, Connection, Policy, Sender};

use super::kafka_error;
use crate::traffic::{Kind, Traffic};
use crate::{Usage, cli, supervisor};

const PARTITIONS: u32 = 3;

pub fn generate(arguments: &cli::Generate) -> Result<()> {
    let (traffic, stop) = (Traffic::new(arguments.seed, arguments.rate), supervisor::start()?);
    let kinds = |default: &'static [Kind]| if arguments.kinds.is_empty() { default } else { &arguments.kinds };
    let Some(brokers) = arguments.brokers.clone() else {
        let mut out = BufWriter::new(io::stdout().lock());
        return Ok(traffic.run(kinds(&[Kind::Web]), arguments.count, &stop, |record| match record {
            Some((_, json)) => writeln!(out, "{json}"),
            None => out.flush(),
        })?);
    };
    let cluster =
        Cluster::new(Connection::new(&Kafka { brokers, ..Kafka::default() }).map_err(Usage)?).map_err(Usage)?;
    let topic = arguments.topic.as_deref();
    produce(
        &cluster,
        traffic,
        kinds(if topic.is_some() { &[Kind::Web] } else { &Kind::ALL }),
        topic,
        arguments.count,
        &stop,
    )
}

pub fn produce(
    cluster: &Cluster,
    traffic: Traffic,
    kinds: &[Kind],
    topic: Option<&str>,
    count: Option<u32>,
    stop: &AtomicBool,
) -> Result<()> {
    let (name, monitor) = (|kind: Kind| topic.unwrap_or(kind.topic()), Monitor::default());
    while let Err(interrupt) =
        kinds.iter().try_for_each(|kind| cluster.ensure(name(*kind), PARTITIONS, Policy::Records).map(drop))
    {
        match interrupt {
            // Endless traffic waits for a broker that is still starting.
            Interrupt::Unavailable(why) if count.is_none() && !stop.load(Ordering::Relaxed) => monitor.trouble(&why),
            other => return Err(kafka_error(other)),
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    let (sender, mut unflushed) = (Sender::new(&cluster.connection).map_err(kafka_error)?, 0);
    let write = |record: Option<(Kind, String)>| {
        if let Some((kind, json)) = &record {
            sender.send(name(*kind), json.as_bytes())?;
            unflushed += 1;
        }
        if record.is_some() && unflushed < 50_000 {
            return Ok(());
        }
        unflushed = 0;
        sender.flush()
    };
    traffic.run(kinds, count, stop, write).map_err(kafka_error)
}
