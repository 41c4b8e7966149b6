//! Logs, metrics and probes.

mod http;
mod labels;
mod logs;
mod metrics;
mod process;

pub use http::{bind, serve};
pub use logs::start_logging;
pub use metrics::scrape;
pub use process::{Process, Querying};
