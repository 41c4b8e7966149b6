//! Reads the job file that a command names, and the lists that it refers to.

use std::io::Read;
use std::path::Path;

use weirstat_job::{Job, JobFile};
use weirstat_kafka::Connection;
use weirstat_service::{ListSource, Problem};

use crate::{SERVICES, Usage, cli};

pub fn parse(text: &str, path: &Path) -> Result<JobFile, Usage> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut file =
        JobFile::parse(text, path, variables.collect(), SERVICES).map_err(|error| Usage(error.to_string()))?;
    file.jobs.iter_mut().for_each(weirstat_registry::attach);
    Ok(file)
}

pub fn text(path: &Path) -> Result<String, Usage> {
    let mut text = String::new();
    let read = std::fs::File::open(path).and_then(|file| {
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        decoded.take(JobFile::MAX_BYTES as u64 + 4).read_to_string(&mut text)
    });
    read.map(|_| text).map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))
}

/// All of the file, which has the jobs that were asked for.
pub fn whole(cli::Jobs { file: path, names, text: first_read }: &cli::Jobs) -> Result<JobFile, Usage> {
    let file = parse(first_read.get_or_init(|| text(path)).as_ref().map_err(Usage::clone)?, path)?;
    let known = || file.jobs.iter().map(|job| &*job.name).chain(file.query.iter().map(|query| &*query.name));
    if let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) {
        return Err(Usage(Problem::unknown("job", name, known())));
    }
    Ok(file)
}

/// The file with just the jobs that were asked for.
pub fn jobs(arguments: &cli::Jobs) -> Result<JobFile, Usage> {
    let mut file = whole(arguments)?;
    file.jobs.retain(|job| arguments.includes(&job.name));
    file.query.take_if(|query| !arguments.includes(&query.name));
    Ok(file)
}

/// Loads the job's list if it is a file, and says how many entries it has.
pub fn list_file(job: &mut Job) -> Result<Option<usize>, Usage> {
    let Some(ListSource::File(path)) = job.list.clone() else { return Ok(None) };
    weirstat_files::load_list(job, &path).map(Some).map_err(Usage)
}

/// Refuses a job that runs on files only, and loads its list.
pub fn ready_for_kafka(job: &mut Job) -> Result<(), Usage> {
    match job.unfit_for_kafka() {
        Some(why) => Err(Usage(format!("job `{}` {why}", job.name))),
        None => list_file(job).map(drop),
    }
}

pub fn connection(file: &JobFile) -> Result<Connection, Usage> {
    Connection::new(&file.kafka).map_err(Usage)
}
