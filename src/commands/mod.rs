mod ask;
mod check;
mod demo;
mod generate;
pub mod profile;
mod reset;
mod run;

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::CommandFactory;
use weirstat_engine::Interrupt;
use weirstat_job::reference;

use crate::SERVICES;
use crate::cli::Command;

pub fn execute(command: Command) -> Result<()> {
    match command {
        Command::Demo(arguments) => demo::demo(&arguments),
        Command::Run(arguments) if arguments.inputs.is_empty() => run::on_kafka(&arguments),
        Command::Run(arguments) => run::on_files(&arguments),
        Command::Ask(arguments) => ask::ask(&arguments),
        Command::Check(jobs) => check::check(&jobs),
        Command::Profile(arguments) => profile::profile(&arguments),
        Command::Reset(arguments) => reset::reset(&arguments),
        Command::Generate(arguments) => generate::generate(&arguments),
        Command::Reference { json_schema: true } => {
            Ok(writeln!(io::stdout(), "{:#}", reference::json_schema(SERVICES))?)
        }
        Command::Reference { json_schema: false } => Ok(write!(io::stdout(), "{}", reference::markdown(SERVICES))?),
        Command::Probe { address } => probe(address).with_context(|| format!("weirstat at {address}")),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "weirstat", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

fn probe(address: SocketAddr) -> Result<()> {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let (mut stream, mut response) = (TcpStream::connect_timeout(&address, TIMEOUT)?, String::new());
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    stream.take(1 << 16).read_to_string(&mut response)?;
    ensure!(response.split(' ').nth(1) == Some("200"), "{}", response.lines().last().unwrap_or("no answer"));
    Ok(())
}

/// For commands that try Kafka once.
fn kafka_error(interrupt: Interrupt) -> anyhow::Error {
    anyhow!(crate::kafka_store::explain(interrupt))
}
