//! Questions asked afterwards: the `query` service, its HTTP API, and the web page.
//!
//! It knows nothing of Kafka. A [`Store`] gives it what jobs have written, and a [`Desk`] answers from that.

mod answer;
mod columns;
mod desk;
mod history;
mod http;
mod limits;
mod local;
mod overview;
mod question;
mod recent;
mod results;
mod spool;
mod store;

pub use desk::Desk;
pub use http::{Access, routes};
pub use local::Local;
pub use recent::Recent;
pub use store::{Extent, Fault, Health, State, Store, Take};

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
