//! The engine. It does no I/O: Kafka, files and the simulator drive the same code.
//!
//! A [`Fold`] turns records into partial synopses, and a [`Merge`] turns those into results. A file run joins the two
//! directly. A [`Worker`] joins them through a transactional [`Log`], and keeps their state there.

mod cell;
mod fold;
mod forward;
mod merge;
mod order;
mod outbox;
mod result;
mod standing;
mod status;
mod stored;
mod worker;

pub use cell::{Cell, Group, Partial};
pub use fold::{Fold, Incoming, Medium, Progress};
pub use merge::Merge;
pub use outbox::{Outbox, Outgoing, headers};
pub use status::{Firing, Gauge, Monitor, Outcome, Snapshot, Status, Tally, Watched};
#[cfg(fuzzing)]
pub use stored::decode_as_each_stored_type;
pub use stored::order::{Place, Run};
pub use stored::{Unreadable, history};
pub use weirstat_service::prefetch;
pub use worker::{Interrupt, Load, Log, Message, Options, Partition, Reach, Stage, TopicInfo, Worker};
