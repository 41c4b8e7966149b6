//! Cuts a file into blocks of whole records, for threads to share out.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use weirstat_formats::Layout;
use weirstat_record::{MAX_RECORD_BYTES, csv};

use crate::header::{self, Header, MAX_TITLE_LINES, is_blank, next_row};
use crate::{Error, Origin};

/// Small enough to stay in a core's cache while it is parsed.
const BLOCK_BYTES: usize = 256 << 10;

pub struct Block {
    pub feed: u32,
    pub header: Option<Arc<Header>>,
    first_line: i64,
    /// The records are its first `length` bytes. The rest is kept so that it need not be zeroed again.
    pub buffer: Vec<u8>,
    length: usize,
    /// The separator, if a quoted cell may span lines.
    quoting: Option<u8>,
}

impl Block {
    pub fn layout(&self) -> Layout {
        self.header.as_ref().map_or(Layout::Json, |header| Layout::Csv(header.table.clone()))
    }

    /// Visits each record with its line number.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(i64, &[u8])) {
        let (mut rest, mut line) = (&self.buffer[..self.length], self.first_line);
        let separator = self.header.as_ref().map(|header| header.table.separator);
        // Files that were joined end to end repeat their header. But a lone column's name may be one of its values.
        let header = self.header.as_ref().filter(|header| header.table.columns.len() > 1).map(|header| &*header.row);
        while !rest.is_empty() {
            let (row, length) = next_row(rest, self.quoting);
            if !is_blank(row, separator) && header != Some(row) {
                visit(line, row);
            }
            line += if self.quoting.is_some() { count_lines(&rest[..length]) } else { 1 };
            rest = &rest[length..];
        }
    }
}

fn count_lines(bytes: &[u8]) -> i64 {
    memchr::memchr_iter(b'\n', bytes).count() as i64
}

pub struct Blocks {
    feed: u32,
    name: String,
    file: Box<dyn Read + Send>,
    header: Option<Arc<Header>>,
    /// What has been read and not handed out is its first `filled` bytes, which start at `line`.
    buffer: Vec<u8>,
    filled: usize,
    line: i64,
    ended: bool,
}

impl Blocks {
    /// With `columns`, it is CSV whose header should hold those.
    pub fn open(feed: u32, origin: Origin, columns: Option<&[String]>) -> Result<Self, Error> {
        let name = origin.name();
        let file = origin.open().map_err(|error| Error::Input(format!("cannot read {name}: {error}")))?;
        let mut blocks = Self { feed, name, file, header: None, buffer: Vec::new(), filled: 0, line: 1, ended: false };
        match blocks.begin(columns) {
            Ok(None) => Ok(blocks),
            Ok(Some(fault)) => Err(blocks.error(fault)),
            Err(error) => Err(blocks.error(error)),
        }
    }

    fn error(&self, why: impl std::fmt::Display) -> Error {
        Error::Input(format!("cannot read {}: {why}", self.name))
    }

    /// Finds and passes the header. Gives what is wrong with the file, if anything is.
    fn begin(&mut self, columns: Option<&[String]>) -> io::Result<Option<String>> {
        self.fill()?;
        let Some(wanted) = columns else { return Ok(header::json_fault(&self.buffer[..self.filled])) };
        loop {
            let is_all = self.ended || self.filled > BLOCK_BYTES;
            let whole_lines = if is_all {
                self.filled
            } else {
                memchr::memrchr(b'\n', &self.buffer[..self.filled]).map_or(0, |at| at + 1)
            };
            let start = &self.buffer[..whole_lines];
            let is_enough = is_all || count_lines(start) > MAX_TITLE_LINES as i64;
            match header::find(start, wanted) {
                Some(header) if header.has_wanted || is_enough => {
                    let fault = header::csv_fault(&header, wanted);
                    self.take(header.end, Vec::new());
                    self.header = Some(Arc::new(header));
                    return Ok(fault);
                }
                None if self.ended => return Ok(None),
                None if is_all => drop(self.take(whole_lines, Vec::new())),
                _ => self.fill()?,
            }
        }
    }

    /// Reads once, so that a pipe's records do not wait for more.
    fn fill(&mut self) -> io::Result<()> {
        if self.buffer.len() < self.filled + BLOCK_BYTES / 2 {
            self.buffer.resize(self.filled + BLOCK_BYTES, 0);
        }
        let room = self.filled..self.buffer.len().min(self.filled + BLOCK_BYTES);
        match self.file.read(&mut self.buffer[room]) {
            Ok(count) => (self.filled, self.ended) = (self.filled + count, count == 0),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Hands out the first `length` bytes, and moves the rest into `spare`.
    fn take(&mut self, length: usize, mut spare: Vec<u8>) -> Block {
        let rest = &self.buffer[length..self.filled];
        if spare.len() > 2 * BLOCK_BYTES || spare.len() < rest.len() {
            spare = vec![0; rest.len()];
        }
        spare[..rest.len()].copy_from_slice(rest);
        let (quoting, first_line) = (self.quoting(length), self.line);
        self.line += count_lines(&self.buffer[..length]);
        self.filled -= length;
        Block {
            feed: self.feed,
            header: self.header.clone(),
            first_line,
            buffer: std::mem::replace(&mut self.buffer, spare),
            length,
            quoting,
        }
    }

    fn quoting(&self, length: usize) -> Option<u8> {
        let separator = self.header.as_ref()?.table.separator;
        memchr::memchr(b'"', &self.buffer[..length]).map(|_| separator)
    }

    /// How many of the bytes read are whole records.
    fn whole(&self) -> usize {
        let bytes = &self.buffer[..self.filled];
        let Some(separator) = self.quoting(self.filled) else {
            return memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1);
        };
        let ends = std::iter::successors(Some(0), |&at| Some(at + csv::row_end(&bytes[at..], separator)? + 1));
        ends.last().unwrap_or(0)
    }

    pub fn next(&mut self, spare: Vec<u8>) -> Result<Option<Block>, Error> {
        self.cut(spare).map_err(|error| self.error(format_args!("after line {}: {error}", self.line - 1)))
    }

    fn cut(&mut self, spare: Vec<u8>) -> io::Result<Option<Block>> {
        loop {
            let whole = if self.ended { self.filled } else { self.whole() };
            if whole > 0 || self.ended {
                return Ok((whole > 0).then(|| self.take(whole, spare)));
            }
            if self.filled > MAX_RECORD_BYTES + 1 {
                return self.cut_giant(spare).map(Some);
            }
            self.fill()?;
        }
    }

    /// Ends a record that is over the limit, or a quote that is never closed, at the first line break. Only enough of
    /// a giant is kept for it to be rejected.
    fn cut_giant(&mut self, spare: Vec<u8>) -> io::Result<Block> {
        let mut searched = 0;
        loop {
            match memchr::memchr(b'\n', &self.buffer[searched..self.filled]) {
                Some(at) => return Ok(self.take(searched + at + 1, spare)),
                None if self.ended => return Ok(self.take(self.filled, spare)),
                None => (searched, self.filled) = (MAX_RECORD_BYTES + 2, MAX_RECORD_BYTES + 2),
            }
            self.fill()?;
        }
    }
}
