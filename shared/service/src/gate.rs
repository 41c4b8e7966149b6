use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Event, Reject};

/// A job that lets some records through and remembers nothing of them.
pub trait Gate: Send + Sync {
    fn passes(&self, event: &Event<'_>) -> Result<bool, Reject>;

    /// Shows it the bytes of up to [`FORESEEN`](crate::FORESEEN) records that it will soon judge, so that its waits for memory overlap.
    fn foresee(&self, _records: &[&[u8]]) {}

    /// A copy for another thread. A loaded list is shared, not copied.
    fn fork(&self) -> Box<dyn Gate>;

    /// For `weirstat check`: how wrong a verdict can be.
    fn accuracy(&self) -> String;

    /// The list that must be loaded before any record is judged.
    fn list(&mut self) -> Option<&mut dyn List> {
        None
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "list")]
pub enum ListSource {
    /// A file with a key on each line. A relative path starts from the job file's folder.
    File(PathBuf),
    /// A topic whose message keys are the entries. It is followed as it changes, and a tombstone removes an entry.
    Topic(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loading {
    Done,
    /// Give the same entries once more, then call [`List::finish`] again.
    Again,
}

/// A list is read more than once, so that it can size itself without ever holding its keys.
pub trait List {
    fn source(&self) -> &ListSource;

    /// Forgets all entries, to load them anew within `memory` bytes.
    fn begin(&mut self, memory: usize);

    /// Adds or removes an entry, while loading or afterwards.
    fn set(&mut self, key: &str, listed: bool);

    /// As [`set`](Self::set), for an entry as a user wrote it. `1.10` may be a record's text, or its number, whose key is
    /// `1.1`.
    fn set_written(&mut self, entry: &str, listed: bool) {
        self.set(entry, listed);
        if entry.starts_with(|first| first <= '9')
            && weirstat_record::json::is_number(entry)
            && let Some(number) = crate::Value::Literal(entry).text(&bumpalo::Bump::new()).filter(|it| *it != entry)
        {
            self.set(number, listed);
        }
    }

    /// Ends a reading of all entries. The error says why the job cannot go on.
    fn finish(&mut self) -> Result<Loading, String>;

    /// Whether it has changed so much since it was loaded that it must be loaded anew.
    fn is_worn(&self) -> bool;

    /// Its entries, bytes, and the share of unlisted keys that it takes for listed.
    fn size(&self) -> (usize, usize, f64);
}
