//! The `weirstat` command.

mod allocator;
mod cli;
mod commands;
mod console;
mod kafka_store;
mod load;
mod server;
mod services;
mod supervisor;
mod traffic;

use std::fmt;
use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

pub use services::SERVICES;

/// A fault in the command line or the job file, as opposed to a failure while running.
#[derive(Clone, Debug, PartialEq)]
struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn main() -> ExitCode {
    let command = cli::Command::parse();
    weirstat_telemetry::start_logging();
    let Err(error) = commands::execute(command) else { return ExitCode::SUCCESS };
    let file_error = error.downcast_ref();
    let output_error =
        if let Some(weirstat_files::Error::Output(error)) = file_error { Some(error) } else { error.downcast_ref() };
    // A reader such as `head` has seen enough.
    if output_error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    format!("{error:#}").lines().for_each(|line| eprintln!("error: {line}"));
    let is_usage = error.is::<Usage>() || matches!(file_error, Some(weirstat_files::Error::Usage(_)));
    ExitCode::from(if is_usage { 2 } else { 1 })
}
