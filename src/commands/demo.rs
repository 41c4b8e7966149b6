//! Runs `examples/demo/` on generated traffic.
//!
//! librdkafka's in-process broker cannot create topics or store a transaction's offsets, so with no `--brokers` the
//! engine runs without Kafka, on pipes.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use weirstat_engine::{Message, Monitor, Outcome, Partition, Watched};
use weirstat_files::{Feed, Origin};
use weirstat_job::{Job, Topic};
use weirstat_kafka::{Cluster, Fetcher};
use weirstat_query::{Access, Store};
use weirstat_service::{Loading, Work};

use super::{generate, kafka_error};
use crate::console::{Console, Tables};
use crate::kafka_store::KafkaStore;
use crate::server::Server;
use crate::traffic::{Kind, Traffic};
use crate::{Usage, cli, load, supervisor};

const JOBS: &str = include_str!("../../examples/demo/jobs.yaml");
const SENDERS: &str = include_str!("../../examples/demo/senders.txt");
const RATE: u32 = 2000;
const WINDOW: Duration = Duration::from_secs(5);

pub fn demo(arguments: &cli::Demo) -> Result<()> {
    let mut file = load::parse(JOBS, Path::new("examples/demo/jobs.yaml"))?;
    file.kafka.brokers = arguments.brokers.clone().unwrap_or_default();
    let connection = load::connection(&file)?;
    file.jobs.iter_mut().try_for_each(load_senders)?;
    let jobs: Vec<_> = file.jobs.into_iter().map(Arc::new).collect();
    let watched: Vec<_> = jobs.iter().map(|job| Watched::new(job, 1)).collect();
    let mut console = Console::new(Kind::ALL.map(|kind| kind.topic().to_owned()).into(), Some(Tables::brief()));
    let cluster =
        arguments.brokers.as_ref().map(|_| Cluster::new(connection).map(Arc::new)).transpose().map_err(Usage)?;
    let store: Arc<dyn Store> = match &cluster {
        Some(cluster) => Arc::new(KafkaStore::new(cluster, &file.kafka)),
        None => console.keep_for_questions(&jobs, true),
    };
    let server = Server::bind(&file.http, store)?;
    server.show(&watched, Some(file.query.unwrap_or_default()), &jobs);
    let stop = supervisor::listen(Some(&server), false)?.stop;
    let place =
        arguments.brokers.as_ref().map_or("without Kafka".to_owned(), |brokers| format!("on Kafka at {brokers}"));
    writeln!(
        io::stdout(),
        "Running the {} jobs of examples/demo/jobs.yaml {place}, on generated mail, web and network traffic.\n\
         Results come every 5 seconds. Watch for a spam wave at 10 s, a hot page at 25 s and a flood at 40 s. Ctrl-C stops.\n\
         {}",
        jobs.len(),
        server
            .page()
            .map_or(Access::WHY_OFF.to_owned(), |address| format!("See them, and ask questions, at {address}"))
    )?;
    let deadline = arguments.seconds.and_then(|seconds| Instant::now().checked_add(Duration::from_secs(seconds)));
    thread::scope(|scope| {
        scope.spawn(|| report_gates(&watched, deadline, &stop));
        let outcome = match &cluster {
            Some(cluster) => on_kafka(cluster, &watched, &stop),
            None => without_kafka(&watched, console, &stop),
        };
        stop.store(true, Ordering::Relaxed);
        outcome
    })
}

/// The list is built in, so that the demo needs no file.
fn load_senders(job: &mut Job) -> Result<(), Usage> {
    let Work::Pass { gate, .. } = &mut job.work else { return Ok(()) };
    let Some(list) = gate.list() else { return Ok(()) };
    list.begin(job.memory.total);
    loop {
        SENDERS.lines().filter(|line| !line.starts_with('#')).for_each(|sender| list.set(sender, true));
        if list.finish().map_err(Usage)? == Loading::Done {
            return Ok(());
        }
    }
}

/// Jobs that pass records through have no results, so their counts are shown instead. Also keeps the deadline.
fn report_gates(watched: &[Watched], deadline: Option<Instant>, stop: &AtomicBool) {
    let (mut reported_at, mut before) = (Instant::now(), vec![(0, 0); watched.len()]);
    while !stop.load(Ordering::Relaxed) {
        thread::sleep(Duration::from_millis(100));
        stop.fetch_or(deadline.is_some_and(|deadline| Instant::now() >= deadline), Ordering::Relaxed);
        if reported_at.elapsed() >= WINDOW {
            reported_at += WINDOW;
            for (Watched { job, monitors }, before) in
                watched.iter().zip(&mut before).filter(|(it, _)| matches!(it.job.work, Work::Pass { .. }))
            {
                let tally = monitors[0].status().tally.clone();
                let (passed, blocked) = (tally.of(Outcome::Used), tally.of(Outcome::Filtered));
                let _ = writeln!(
                    io::stdout(),
                    "\n{}\n {} passed, {} blocked",
                    job.name,
                    passed - before.0,
                    blocked - before.1
                );
                *before = (passed, blocked);
            }
        }
    }
}

fn without_kafka(watched: &[Watched], mut console: Console, stop: &Arc<AtomicBool>) -> Result<()> {
    let (mut feeds, mut pipes) = (Vec::new(), Vec::new());
    for kind in Kind::ALL {
        let (reader, writer) = io::pipe()?;
        feeds.push(Feed {
            topic: Some(kind.topic().to_owned()),
            origin: Origin::Stream(Box::new(reader), kind.topic().to_owned()),
        });
        pipes.push(BufWriter::new(writer));
    }
    let until = Arc::clone(stop);
    thread::spawn(move || {
        Traffic::new(0, RATE).run(&Kind::ALL, None, &until, |record| match record {
            Some((kind, json)) => pipes[kind as usize].write_all((json + "\n").as_bytes()),
            None => pipes.iter_mut().try_for_each(Write::flush),
        })
    });
    let (jobs, monitors): (Vec<_>, Vec<Monitor>) =
        watched.iter().map(|it| (Arc::clone(&it.job), it.monitors[0].clone())).unzip();
    Ok(weirstat_files::run(&jobs, &monitors, feeds, &mut console, stop)?)
}

fn on_kafka(cluster: &Arc<Cluster>, watched: &[Watched], stop: &AtomicBool) -> Result<()> {
    let until_any_ends = |outcome: Result<()>| {
        stop.store(true, Ordering::Relaxed);
        outcome
    };
    thread::scope(|scope| {
        let others = [
            scope.spawn(|| {
                until_any_ends(generate::produce(cluster, Traffic::new(0, RATE), &Kind::ALL, None, None, stop))
            }),
            scope.spawn(|| until_any_ends(print_results(cluster, watched, stop))),
        ];
        let ran = until_any_ends(supervisor::run_together(cluster, watched, false, stop));
        others.into_iter().map(|thread| thread.join().expect("it does not panic")).fold(ran, Result::and)
    })
}

fn print_results(cluster: &Cluster, watched: &[Watched], stop: &AtomicBool) -> Result<()> {
    while !watched.iter().all(|it| it.monitors[0].status().ready) {
        if stop.load(Ordering::Relaxed) {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(50));
    }
    let (mut topics, mut from) = (Vec::new(), Vec::new());
    for (at, name) in watched
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, it.job.output.clone().filter(|_| !matches!(it.job.work, Work::Pass { .. }))?)))
    {
        let partitions = cluster.describe(&name).map_err(kafka_error)?.map_or(0, |info| info.partitions);
        from.extend((0..partitions).map(|index| (Partition { topic: Topic::Source(at), index }, Fetcher::END)));
        topics.push((Topic::Source(at), name));
    }
    let mut fetcher = Fetcher::new(&cluster.connection, "weirstat.demo", topics).map_err(kafka_error)?;
    fetcher.read(&from).map_err(kafka_error)?;
    let (mut tables, mut batch) = (Tables::brief(), Vec::new());
    while !stop.load(Ordering::Relaxed) {
        fetcher.fetch(Duration::from_millis(300), &mut batch).map_err(kafka_error)?;
        for message in batch.iter().filter(|message| !message.is_end()) {
            if let Topic::Source(at) = message.partition().topic {
                tables.push(&watched[at].job, Topic::Output, message.value().unwrap_or_default(), &mut io::stdout())?;
            }
        }
        if batch.is_empty() {
            tables.print(&mut io::stdout())?;
        }
    }
    Ok(())
}
