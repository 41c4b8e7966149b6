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
    file.jobs.iter_mut().try_for_each(weirstat_registry::attach).map_err(Usage)?;
    Ok(file)
}

/// The file with just the jobs that were asked for.
pub fn jobs(cli::Jobs { file: path, names }: &cli::Jobs) -> Result<JobFile, Usage> {
    let mut text = String::new();
    let read = std::fs::File::open(path).and_then(|file| {
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        decoded.take(JobFile::MAX_BYTES as u64 + 4).read_to_string(&mut text)
    });
    read.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
    let mut file = parse(&text, path)?;
    if let Some(name) = names.iter().find(|name| file.jobs.iter().all(|job| job.name != **name)) {
        return Err(Usage(Problem::unknown("job", name, file.jobs.iter().map(|job| &*job.name))));
    }
    file.jobs.retain(|job| names.is_empty() || names.contains(&job.name));
    Ok(file)
}

/// Loads the job's list if it is a file, and says how many entries it has.
pub fn list_file(job: &mut Job) -> Result<Option<usize>, Usage> {
    let Some(ListSource::File(path)) = job.list.clone() else { return Ok(None) };
    weirstat_files::load_list(job, &path).map(Some).map_err(Usage)
}

pub fn connection(file: &JobFile) -> Result<Connection, Usage> {
    Connection::new(&file.kafka).map_err(Usage)
}
