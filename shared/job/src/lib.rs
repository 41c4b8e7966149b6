//! Reads a job file and compiles its jobs, or says what is wrong with it and where.

mod compile;
mod document;
mod file;
mod job;
mod meaning;
pub mod reference;
pub mod settings;
mod standing;
mod units;
mod windows;

pub use file::{FileError, JobFile};
pub use job::{Budget, Input, Job, Source, Topic};
pub use standing::{Alert, Standing};
pub use units::{Size, Span};
pub use windows::Windows;
