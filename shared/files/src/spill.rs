//! The part of a sort that memory has no room for.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use weirstat_engine::Place;

/// Sorted runs of records in a temporary file, which has no name and so goes with the process.
#[derive(Default)]
pub struct Spill {
    file: Option<File>,
    /// Each run's first place, and where it is in the file.
    runs: Vec<(Place, u64, usize)>,
    length: u64,
    is_sorted: bool,
}

impl Spill {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn push(&mut self, first: Place, run: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all(run)?;
        self.runs.push((first, self.length, run.len()));
        (self.length, self.is_sorted) = (self.length + run.len() as u64, false);
        Ok(())
    }

    /// The run that begins first. No record that is still here comes before its first.
    pub fn pop(&mut self, run: &mut Vec<u8>) -> io::Result<Option<Place>> {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.runs.sort_unstable_by(|a, b| b.cmp(a));
        }
        let (Some((first, start, length)), Some(file)) = (self.runs.pop(), &self.file) else { return Ok(None) };
        run.resize(length, 0);
        file.read_exact_at(run, start).map(|()| Some(first))
    }
}
