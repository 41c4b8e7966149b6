//! What a service implements.
//!
//! A service is its settings, which implement [`Service`], and a [`Summary`] that keeps a synopsis for each window
//! and group, a [`Sequence`] that takes records in order, or a [`Gate`] that lets them through. The engine does the rest.

mod across;
mod builder;
mod figure;
mod gate;
mod problem;
mod sequence;
mod settings;
mod span;
mod summary;
mod synopsis;
mod table;

pub use across::*;
pub use builder::{Builder, Key, NamedInput, Weight};
pub use figure::{CONFIDENCE, EXACT_UP_TO, Estimate, Figure};
pub use gate::{Gate, List, ListSource, Loading};
pub use problem::{Problem, parse_settings};
pub use sequence::{AnySequence, Conduct, Emits, Emitted, Memo, Order, Output, Sequence, Step, Verdict};
pub use settings::{Columns, Share, Sql, Within, scalar_text};
pub use span::Span;
pub use summary::{AnySummary, Question, Summary, Weighing, is_cut_short};
pub use synopsis::{Nested, Synopsis};
pub use table::{Entry, Service, Work};
pub use weirstat_expr::Expr;
pub use weirstat_record::{Number, Reject, Sum, Value};

pub use weirstat_record::json::Glimpse;
pub use weirstat_record::time::Time;

use weirstat_record::Record;

/// A hash map that iterates in the same order in every run, so that a simulated failure can be repeated.
pub type Map<K, V> = hashbrown::HashMap<K, V, foldhash::fast::FixedState>;

/// For how many records memory is asked at once. The waits overlap only if the requests come close together.
pub const FORESEEN: usize = 16;

/// Asks the processor for the first few hundred bytes of what will be read soon. Otherwise it would wait for each line of
/// its cache in turn.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    const LINE: usize = 64;
    let start = std::ptr::from_ref(value).cast::<u8>();
    for line in 0..(size_of_val(value) / LINE + 2).min(8) {
        branches::prefetch_read_data::<_, 0>(start.wrapping_add(line * LINE));
    }
}

/// As [`prefetch`], for just the line of the cache in which `value` begins.
#[inline(always)]
pub fn prefetch_line<T>(value: &T) {
    branches::prefetch_read_data::<_, 0>(std::ptr::from_ref(value));
}

/// A record that has passed `where`.
pub struct Event<'a> {
    pub record: Record<'a>,
    /// Which of the job's inputs it came from.
    pub input: usize,
    /// 0 where the job has no use for time and the record has none.
    pub time: Time,
    /// Orders records of equal time. It is 0 where time is a field, as the answer must not depend on partitioning.
    pub sequence: i64,
    /// With `offset`, it decides the record's [luck](Self::random).
    pub partition: u32,
    /// In a file, the line.
    pub offset: i64,
    /// How many records it stands for. It is 1 unless the job has a [`Weighing`].
    pub factor: f64,
}

impl Event<'_> {
    /// Random bits that are the same whenever this record is read again.
    #[inline]
    pub fn random(&self, seed: u64) -> u64 {
        let place = (self.input as u128) << 96 | u128::from(self.partition) << 64 | u128::from(self.offset as u64);
        xxhash_rust::xxh3::xxh3_64_with_seed(&place.to_le_bytes(), seed)
    }
}
