//! Sends the workload to a file or a topic. The same options give the same records in both.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rdkafka::producer::BaseRecord;
use serde_json::json;

use crate::clicks::Population;
use crate::encoding::{Encoder, Encoding};
use crate::kafka::{self, Layout};
use crate::shape::{NAMES, Renderer, Shape};

/// Ten seconds short of noon on 2025-01-01, so that even a small run crosses the edge of a window.
const ORIGIN: Timestamp = Timestamp::constant(1_735_732_790, 0);

#[derive(clap::Args)]
pub struct Workload {
    #[arg(long)]
    records: u64,
    #[arg(long, value_enum, default_value = "standard")]
    shape: Shape,
    /// Write the standard shape in this, and not as JSON.
    #[arg(long, value_enum, conflicts_with = "live")]
    encoding: Option<Encoding>,
    #[command(flatten)]
    population: Population,
    /// Records in a second of event time.
    #[arg(long, default_value = "20000")]
    rate: NonZeroU32,
    /// Start at the present, and hold each record back until its time.
    #[arg(long)]
    live: bool,
}

#[derive(clap::Args)]
pub struct ToFile {
    path: PathBuf,
    #[command(flatten)]
    workload: Workload,
}

#[derive(clap::Args)]
pub struct ToTopic {
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    workload: Workload,
    #[arg(long, default_value = "lz4")]
    compression: String,
    /// The most uncompressed bytes in a producer batch.
    #[arg(long, default_value_t = 256 << 10)]
    batch_bytes: u32,
}

impl Workload {
    fn emit(&self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let origin = if self.live { Timestamp::now() } else { ORIGIN };
        let mut renderer = Renderer::new(self.shape, self.population.seed);
        let mut bytes = 0;
        for (index, click) in (0..self.records).zip(self.population.clicks()) {
            // A record keeps its scheduled time if it leaves late, so that a stall counts as latency.
            let time = origin + Duration::from_millis(index * 1000 / u64::from(self.rate.get()));
            if self.live
                && let Ok(early) = time.duration_since(Timestamp::now()).try_into()
            {
                std::thread::sleep(early);
            }
            let record = renderer.render(&click, time);
            bytes += record.len();
            each(record.as_bytes())?;
        }
        println!("{}", json!({ "records": self.records, "bytes": bytes }));
        Ok(())
    }
}

pub fn to_file(ToFile { path, workload }: &ToFile) -> Result<()> {
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    let mut out = BufWriter::with_capacity(1 << 20, file);
    if workload.shape == Shape::Csv {
        writeln!(out, "{}", NAMES.join(","))?;
    }
    match workload.encoding {
        Some(encoding) => Encoder::new(encoding)?.write_file(&mut out, |sink| workload.emit(sink))?,
        None => workload.emit(|record| {
            out.write_all(record)?;
            Ok(out.write_all(b"\n")?)
        })?,
    }
    Ok(out.flush()?)
}

pub fn to_topic(options: &ToTopic) -> Result<()> {
    let ToTopic { layout, workload, .. } = options;
    let topic = &layout.topic.name;
    layout.create()?;
    if layout.records()? == 0 {
        let producer = kafka::producer(
            kafka::config(&layout.topic.brokers)
                .set("compression.type", &options.compression)
                .set("batch.size", options.batch_bytes.to_string())
                .set("linger.ms", if workload.live { "5" } else { "100" }),
        )?;
        let (mut partition, encoder) = (0, workload.encoding.map(Encoder::new).transpose()?);
        workload.emit(|record| {
            partition = (partition + 1) % layout.partitions;
            let encoded = encoder.as_ref().map(|encoder| encoder.framed(record)).transpose()?;
            kafka::send(
                &producer,
                BaseRecord::to(topic).partition(partition).payload(encoded.as_deref().unwrap_or(record)),
            )
        })?;
        kafka::drain(&producer);
    }
    let held = layout.records()?;
    ensure!(held == workload.records, "{topic} holds {held} records, not {}: delete it", workload.records);
    Ok(())
}
