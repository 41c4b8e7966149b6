//! Reads a job file and compiles its jobs, or says what is wrong with it and where.

mod compile;
mod document;
mod file;
mod history;
pub mod input;
mod job;
mod meaning;
mod query;
pub mod reference;
mod refusals;
mod select;
pub mod settings;
mod standing;
mod units;
mod windows;
mod wiring;

pub use file::{FileError, JobFile, Query};
pub use history::Level;
pub use input::{Input, Source};
pub use job::{Budget, Job, Topic};
pub use select::Select;
pub use standing::{Alert, Standing};
pub use units::Size;
pub use weirstat_service::Span;
pub use windows::{Fading, Windows, span_json};
pub use wiring::leads;
