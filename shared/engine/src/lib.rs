//! The engine. It does no I/O: Kafka, files and the simulator drive the same code.
//!
//! A [`Fold`] turns records into partial synopses, and a [`Merge`] turns those into results. A file run joins the two
//! directly. A [`Worker`] joins them through a transactional [`Log`], and keeps their state there.

mod cell;
mod fold;
mod merge;
mod outbox;
mod standing;
mod status;
mod stored;
mod worker;

pub use cell::{Cell, Group, Partial};
pub use fold::{Fold, Incoming, Progress};
pub use merge::Merge;
pub use outbox::{Outbox, Outgoing, headers};
pub use status::{Firing, Gauge, Monitor, Outcome, Snapshot, Status, Tally};
#[cfg(fuzzing)]
pub use stored::decode_as_each_stored_type;
pub use stored::{Unreadable, history};
pub use worker::{Interrupt, Log, Message, Options, Partition, Reach, TopicInfo, Worker};
