//! Runs the engine on Kafka, through librdkafka.

mod cluster;
mod config;
mod context;
mod fetch_size;
mod fetcher;
mod log;
mod native;
mod reader;
mod topics;
mod turns;
mod writer;

pub use cluster::Cluster;
pub use config::Connection;
pub use fetcher::Fetcher;
pub use log::run_worker;
pub use native::Fetched;
pub use reader::{Reader, Stored};
pub use topics::{Policy, check_stopped, reset};
pub use writer::Sender;
