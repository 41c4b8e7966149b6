//! Turns the bytes of a record into the few values that a job names, without allocating.

pub mod csv;
mod fields;
pub mod json;
mod number;
mod record;
mod reject;
mod row;
mod sum;
pub mod time;
mod value;
pub mod wants;

pub use fields::{Fields, Path, Step};
pub use number::Number;
pub use record::{Encoding, Envelope, MAX_RECORD_BYTES, NoEnvelope, Record, as_text, within_limit};
pub use reject::{Reason, Reject, excerpt};
pub use row::{Row, Written};
pub use sum::Sum;
pub use value::Value;
