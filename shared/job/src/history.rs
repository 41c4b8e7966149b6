//! `history`: for how long synopses are kept at each granularity.

use weirstat_record::time::Time;

use crate::Windows;

#[derive(Clone, Debug)]
pub struct Level {
    /// Its buckets are these panes. Each lies within one of the next level's.
    pub buckets: Windows,
    pub keep: Time,
}
