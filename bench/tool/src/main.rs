//! The parts of the benchmark that must be fast: its workloads, its baselines and its latency probe.
//! Each command prints what it found on stdout, as JSON.

mod batch;
mod clicks;
mod copy;
mod encoding;
mod extract;
mod generate;
mod kafka;
mod probe;
mod read;
mod shape;

use clap::Parser;

// As in weirstat, so that the baselines pay the same for librdkafka's allocations.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Write seeded click events to a file.
    Write(generate::ToFile),
    /// Produce seeded click events to a topic, unless it already holds them.
    Produce(generate::ToTopic),
    /// Create a topic if it is missing.
    Create(kafka::Layout),
    /// Read a topic to its end and only count: the least that a consumer can cost.
    Floor(kafka::Topic),
    /// Print the last committed value of each key in a topic.
    Latest(kafka::Topic),
    /// Print every committed value in a topic.
    Values(kafka::Topic),
    /// Copy a topic in transactions: the least that a filter can cost.
    Copy(copy::Options),
    /// Pick fields out of JSON lines with plain serde_json.
    Extract(extract::Options),
    /// Measure how long after a time that they hold records reach a read_committed reader.
    Probe(probe::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Write(options) => generate::to_file(&options),
        Command::Produce(options) => generate::to_topic(&options),
        Command::Create(layout) => layout.create(),
        Command::Floor(topic) => read::floor(&topic),
        Command::Latest(topic) => read::latest(&topic),
        Command::Values(topic) => read::values(&topic),
        Command::Copy(options) => copy::run(&options),
        Command::Extract(options) => extract::run(&options),
        Command::Probe(options) => probe::run(&options),
    }
}
