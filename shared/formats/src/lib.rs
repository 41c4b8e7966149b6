//! Reads records in any format.

use weirstat_record::csv;

/// How the records of one file are written, as its beginning shows.
#[derive(Clone, Debug)]
pub enum Layout {
    Json,
    Csv(csv::Table),
}
