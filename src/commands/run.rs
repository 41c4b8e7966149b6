use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use weirstat_engine::{Monitor, Outcome, Watched};
use weirstat_files::{Feed, Origin};

use weirstat_job::{Budget, Job, JobFile, Topic};
use weirstat_kafka::Cluster;
use weirstat_query::Store;
use weirstat_record::Reason;
use weirstat_service::{ListSource, Problem};

use crate::console::{Console, Tables};
use crate::kafka_store::KafkaStore;
use crate::server::Server;
use crate::{Usage, allocator, cli, load, supervisor};

pub fn on_kafka(arguments: &cli::Run) -> Result<()> {
    let file = load::whole(&arguments.jobs)?;
    let cluster = Arc::new(Cluster::new(load::connection(&file)?).map_err(Usage)?);
    let store = Arc::new(KafkaStore::new(&cluster, &file.kafka));
    if !arguments.exit_at_end {
        return supervisor::run_and_reload(&cluster, store, file, arguments);
    }
    let mut watched = Vec::new();
    for mut job in file.jobs.into_iter().filter(|job| arguments.jobs.includes(&job.name)) {
        load::ready_for_kafka(&mut job)?;
        let threads = job.threads.unwrap_or(1);
        watched.push(Watched::new(&Arc::new(job), threads));
    }
    allocator::keep_within(watched.iter().map(|watched| watched.job.memory_bound()), None);
    let server = Server::bind(&file.http, store)?;
    server.show(&watched, None, &[]);
    let signals = supervisor::listen(Some(&server), false)?;
    supervisor::run_to_end(&cluster, &watched, &signals.stop)
}

pub fn on_files(arguments: &cli::Run) -> Result<()> {
    let JobFile { mut jobs, query, http, .. } = load::whole(&arguments.jobs)?;
    // Without Kafka, nothing else has run the jobs that the query service serves.
    if jobs.iter().any(|job| arguments.jobs.includes(&job.name)) {
        jobs.retain(|job| arguments.jobs.includes(&job.name));
    }
    let mut inputs = arguments.inputs.iter().map(|input| split_input(input, &jobs)).collect::<Result<Vec<_>, _>>()?;
    let lists =
        jobs.iter().filter_map(|job| if let Some(ListSource::File(path)) = &job.list { Some(path) } else { None });
    let paths: Vec<_> =
        inputs.iter().map(|(_, path)| path).chain(lists).chain([&arguments.jobs.file]).cloned().collect();
    for job in &mut jobs {
        load_list(job, &inputs)?;
        if !arguments.serve {
            job.forgo_history();
        }
    }
    inputs.retain(|(topic, _)| {
        topic.is_none() || jobs.iter().any(|job| job.sources.iter().any(|it| Some(&it.topic) == topic.as_ref()))
    });
    let feeds: Vec<_> = inputs.into_iter().map(|(topic, path)| Feed { topic, origin: origin(path) }).collect();

    let mut console = Console::new(
        feeds.iter().map(|feed| feed.origin.name()).collect(),
        std::io::stdout().is_terminal().then(Tables::default),
    );
    redirect(&mut console, &arguments.outputs, &jobs, &paths)?;
    let query = arguments.serve.then(|| query.unwrap_or_default());
    // Here a thread has no Kafka clients, so one overhead is aimed at for them all.
    allocator::keep_within(jobs.iter().map(|job| job.memory.total + Budget::OVERHEAD), query.as_ref());
    let jobs: Vec<_> = jobs.into_iter().map(Arc::new).collect();
    let monitors: Vec<_> = jobs.iter().map(|_| Monitor::default()).collect();
    let is_stream = feeds.iter().any(|feed| feed.origin.is_stream());
    if !arguments.serve {
        // A file that is stopped halfway has no answer, so there a signal simply ends the process.
        let stop = if is_stream { supervisor::start()? } else { Arc::default() };
        weirstat_files::run(&jobs, &monitors, feeds, &mut console, &stop)?;
        return summarize(&jobs, &monitors);
    }

    let store = console.keep_for_questions(&jobs, is_stream);
    let server = Server::bind(&http, store.clone())?;
    let watch =
        |(job, monitor): (&Arc<Job>, &Monitor)| Watched { job: Arc::clone(job), monitors: vec![monitor.clone()] };
    server.show(&jobs.iter().zip(&monitors).map(watch).collect::<Vec<_>>(), query, &jobs);
    let stop = supervisor::listen(Some(&server), false)?.stop;
    let waiter = std::thread::spawn({
        let (stop, store) = (Arc::clone(&stop), Arc::clone(&store));
        move || {
            supervisor::wait_for(&stop);
            if store.is_filling() {
                eprintln!("error: stopped before the input was read");
                std::process::exit(1);
            }
        }
    });
    weirstat_files::run(&jobs, &monitors, feeds, &mut console, &stop)?;
    summarize(&jobs, &monitors)?;
    store.finish().context("cannot write a temporary file")?;
    monitors.iter().for_each(|monitor| monitor.status().ready = true);
    tracing::info!("the input is read; serving until Ctrl-C");
    waiter.join().expect("it does not panic");
    Ok(())
}

/// A path may hold `=` too, so what comes before one is a topic only if a job reads it.
fn split_input(input: &str, jobs: &[Job]) -> Result<(Option<String>, PathBuf), Usage> {
    let topics: Vec<_> = jobs.iter().flat_map(Job::topics_read).map(|(_, name)| name).collect();
    match input.split_once('=') {
        Some((topic, path)) if topics.iter().any(|known| known == topic) => Ok((Some(topic.to_owned()), path.into())),
        Some((topic, _)) if !Path::new(input).exists() && !topic.contains('/') => Err(Usage(format!(
            "--input: {}",
            Problem::unknown("input topic", topic, topics.iter().map(String::as_str))
        ))),
        _ => Ok((None, input.into())),
    }
}

fn origin(path: PathBuf) -> Origin {
    let stdin = Path::new("/dev/stdin");
    match path.to_str() {
        Some("-") if stdin.is_file() => Origin::Path(stdin.to_owned()),
        Some("-") => Origin::Stream(Box::new(std::io::stdin()), "stdin".to_owned()),
        _ => Origin::Path(path),
    }
}

/// A list that is a topic on Kafka is a file of keys here.
fn load_list(job: &mut Job, inputs: &[(Option<String>, PathBuf)]) -> Result<(), Usage> {
    let Some(topic) = job.topic(Topic::List) else { return load::list_file(job).map(drop) };
    match inputs.iter().find(|(named, _)| named.as_ref() == Some(&topic)) {
        Some((_, path)) => weirstat_files::load_list(job, path).map(drop).map_err(Usage),
        None => Err(Usage(format!(
            "job `{}` has its list in topic `{topic}`; add --input {topic}=PATH, with a key on each line",
            job.name
        ))),
    }
}

fn redirect(console: &mut Console, outputs: &[String], jobs: &[Job], inputs: &[PathBuf]) -> Result<()> {
    let written: Vec<_> = jobs.iter().flat_map(Job::topics_written).map(|(_, name)| name).collect();
    let mut files = indexmap::IndexMap::<_, Vec<_>>::new();
    for output in outputs {
        let (topic, path) =
            output.split_once('=').ok_or_else(|| Usage(format!("--output {output}: write it as TOPIC=PATH")))?;
        if !written.iter().any(|known| known == topic) {
            bail!(Usage(format!("--output: {}", Problem::unknown("topic", topic, written.iter().map(String::as_str)))));
        }
        let real = Path::new(path).canonicalize().ok().filter(|real| real.is_file());
        if real.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == real) {
            bail!(Usage(format!("--output {output} would overwrite an input")));
        }
        files
            .entry(std::path::absolute(path)?)
            .or_default()
            .extend(jobs.iter().filter_map(|job| Some((job.name.clone(), job.writes(topic)?))));
    }
    for (path, topics) in files {
        console.redirect(
            topics.into_iter(),
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?,
        );
    }
    Ok(())
}

/// Says what a reader of stdout alone might miss.
fn summarize(jobs: &[Arc<Job>], monitors: &[Monitor]) -> Result<()> {
    let mut hopeless = Vec::new();
    for (job, monitor) in jobs.iter().zip(monitors) {
        let tally = &monitor.status().tally;
        let (rejected, all) = (tally.of(Outcome::Rejected), tally.outcomes.iter().sum::<u64>());
        if rejected > 0 && rejected == all {
            let is_unreadable = tally.rejects[Reason::Malformed as usize] == all;
            let hint = if is_unreadable {
                "; a file is read as JSON unless its name ends as in .csv or .avro, or the input sets `format`"
            } else {
                ""
            };
            hopeless.push(format!("job `{}`: every record was rejected{hint}", job.name));
        } else if rejected > 0 {
            eprintln!("{}: {rejected} of {all} records were rejected", job.name);
        }
        if tally.partial_results > 0 && job.emits_results() {
            eprintln!("{}: {} results are partial; raise `memory` to get them whole", job.name, tally.partial_results);
        }
        if tally.dropped > 0 {
            let (what, setting) = job.service.drops;
            eprintln!(
                "{}: {} {what} were dropped, so the output may not be exact; raise `{setting}`",
                job.name, tally.dropped
            );
        }
    }
    if hopeless.is_empty() { Ok(()) } else { bail!(hopeless.join("\n")) }
}
