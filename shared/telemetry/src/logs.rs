use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

/// Logs to stderr, at the level in `WEIRSTAT_LOG`, and as JSON if `WEIRSTAT_LOG_FORMAT` says so.
pub fn start_logging() {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).with_env_var("WEIRSTAT_LOG");
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter.from_env_lossy())
        .with_writer(std::io::stderr)
        .with_target(false);
    match std::env::var("WEIRSTAT_LOG_FORMAT").as_deref() {
        Ok("json") => logger.json().flatten_event(true).with_span_list(false).init(),
        _ => logger.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}
