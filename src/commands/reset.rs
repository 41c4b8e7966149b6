use std::io::{self, BufRead};

use anyhow::{Result, bail};
use weirstat_job::Job;
use weirstat_job::input::Start;
use weirstat_kafka::Cluster;

use super::kafka_error;
use crate::{Usage, cli, load};

pub fn reset(arguments: &cli::Reset) -> Result<()> {
    let file = load::jobs(&arguments.jobs)?;
    let cluster = Cluster::new(load::connection(&file)?).map_err(Usage)?;
    if let Some(query) = &file.query {
        eprintln!("`{}` has no state of its own; a job's history goes when that job is reset.", query.name);
    }
    for job in &file.jobs {
        weirstat_kafka::check_stopped(&cluster, job).map_err(kafka_error)?;
        eprintln!("{}", consequences(job));
        if !arguments.yes {
            eprint!("Reset `{}` on {}? [y/N] ", job.name, cluster.connection.brokers);
            let answer = io::stdin().lock().lines().next().transpose()?.unwrap_or_default();
            if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
                bail!("`{}` was not reset; answer yes, or pass --yes", job.name);
            }
        }
        weirstat_kafka::reset(&cluster, job).map_err(kafka_error)?;
        eprintln!("`{}` is reset.", job.name);
    }
    Ok(())
}

fn consequences(job: &Job) -> String {
    let inputs: Vec<_> = job.sources.iter().map(|source| format!("`{}`", source.topic)).collect();
    let (name, inputs, output) = (&job.name, inputs.join(" and "), job.output.as_deref().unwrap_or("none"));
    let next = match (job.sources.iter().all(|source| source.start == Start::Latest), job.emits_results()) {
        (true, _) => format!("skip what is then in {inputs}, so nothing will be published again"),
        (false, true) => format!(
            "read {inputs} from the start and publish every result again to `{output}`, from revision 1. \
             Results under other keys, such as those of another window size, stay there"
        ),
        (false, false) => format!(
            "read {inputs} from the start and publish its records again to `{output}`, after those already there"
        ),
    };
    let history = if job.history.is_empty() { "" } else { ", history" };
    format!("Resetting `{name}` deletes its stored state{history} and position. Its next run will {next}.")
}
