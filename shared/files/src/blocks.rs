//! Cuts a file into blocks of whole records, for threads to share out.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use weirstat_formats::Layout;
use weirstat_record::{MAX_RECORD_BYTES, csv};
use weirstat_service::prefetch;

use crate::breaks;
use crate::header::{self, Expected, Header, MAX_TITLE_LINES, is_blank, next_row, row_before};
use crate::records::{OneByOne, buffered};
use crate::spread::{Spread, is_spread};
use crate::unpack::{Bytes, LoneReturns};

/// Small enough to stay in a core's cache while it is parsed.
pub const BLOCK_BYTES: usize = 256 << 10;

/// How many bytes ahead of a record its block is asked for from memory.
const READ_AHEAD: usize = 1024;

pub trait Cut: Send {
    /// The next block, in the memory of `spare` where that suits.
    fn cut(&mut self, spare: Vec<u8>) -> io::Result<Option<Block>>;
}

pub struct Block {
    pub feed: u32,
    /// What lies past the records is kept so that it need not be zeroed again.
    pub buffer: Vec<u8>,
    contents: Contents,
}

enum Contents {
    Lines {
        kind: Lines,
        /// The number of its first line.
        first: i64,
        breaks: Vec<u32>,
        length: usize,
        /// The separator, if a quoted cell may span lines.
        quoting: Option<u8>,
    },
    /// The line or number of each record, and where it ends.
    Records(Layout, Vec<(i64, usize)>),
}

#[derive(Clone)]
enum Lines {
    Json,
    Text,
    Csv(Arc<Header>),
}

impl Lines {
    fn header(&self) -> Option<&Header> {
        if let Self::Csv(header) = self { Some(header) } else { None }
    }
}

impl Block {
    pub fn of_records(feed: u32, layout: Layout, buffer: Vec<u8>, ends: Vec<(i64, usize)>) -> Self {
        Self { feed, buffer, contents: Contents::Records(layout, ends) }
    }

    pub fn layout(&self) -> Layout {
        match &self.contents {
            Contents::Lines { kind: Lines::Json, .. } => Layout::Json,
            Contents::Lines { kind: Lines::Text, .. } => Layout::Text,
            Contents::Lines { kind: Lines::Csv(header), .. } => Layout::Csv(header.table.clone()),
            Contents::Records(layout, _) => layout.clone(),
        }
    }

    /// At most how many records it holds.
    pub fn records(&self) -> usize {
        match &self.contents {
            Contents::Lines { breaks, .. } => breaks.len() + 1,
            Contents::Records(_, ends) => ends.len(),
        }
    }

    /// If it is JSON lines: those, and the number of the last that is not blank.
    pub fn json_lines(&self) -> Option<(&[u8], i64)> {
        let Contents::Lines { kind: Lines::Json, first, length, ref breaks, .. } = self.contents else { return None };
        let lines = self.buffer[..length].trim_ascii_end();
        (!lines.is_empty()).then(|| (lines, first + breaks.partition_point(|&at| (at as usize) < lines.len()) as i64))
    }

    /// Visits each record with its line number. In a binary file, that is its own number.
    #[inline]
    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(i64, &'a [u8])) {
        let (header, mut line, length, quoting, breaks, ends) = match &self.contents {
            Contents::Lines { kind, first, length, quoting, breaks } => {
                (kind.header(), *first, *length, *quoting, &breaks[..], &[][..])
            }
            Contents::Records(_, ends) => (None, 0, 0, None, &[][..], &ends[..]),
        };
        let (mut rest, mut breaks, mut ends, mut start) = (&self.buffer[..length], breaks.iter(), ends.iter(), 0);
        let separator = header.map(|header| header.table.separator);
        // Files that were joined end to end repeat their header. But a lone column's name may be one of its values.
        let header = header.filter(|header| header.table.columns.len() > 1).map(|header| &*header.row);
        // There is one call of `visit`, so that it is inlined.
        loop {
            let (place, record) = if !rest.is_empty() {
                let ((row, taken), place) = match quoting {
                    None => (row_before(rest, breaks.next().map(|&at| at as usize + rest.len() - length)), line),
                    Some(_) => (next_row(rest, quoting), line),
                };
                line += if quoting.is_some() { count_lines(&rest[..taken]) } else { 1 };
                rest = &rest[taken..];
                // Another thread has read the block, mostly on another core.
                rest.get(READ_AHEAD..).and_then(<[u8]>::first_chunk::<128>).into_iter().for_each(prefetch);
                if is_blank(row, separator) || header.is_some_and(|header| header::repeats(header, row)) {
                    continue;
                }
                (place, row)
            } else {
                let Some(&(place, end)) = ends.next() else { return };
                (place, &self.buffer[std::mem::replace(&mut start, end)..end])
            };
            visit(place, record);
        }
    }
}

fn count_lines(bytes: &[u8]) -> i64 {
    memchr::memchr_iter(b'\n', bytes).count() as i64
}

/// A file with a record on each line.
pub struct Blocks {
    feed: u32,
    file: Bytes,
    kind: Lines,
    /// What has been read and not handed out is its first `filled` bytes, which start at `line`.
    buffer: Vec<u8>,
    filled: usize,
    line: i64,
    ended: bool,
}

impl Blocks {
    pub fn text(feed: u32, file: Bytes) -> Self {
        Self { feed, file, kind: Lines::Text, buffer: Vec::new(), filled: 0, line: 1, ended: false }
    }

    pub fn json(feed: u32, file: Bytes) -> io::Result<Box<dyn Cut>> {
        let mut blocks = Self { kind: Lines::Json, ..Self::text(feed, file) };
        loop {
            blocks.fill()?;
            match is_spread(&blocks.buffer[..blocks.filled]) {
                Some(true) => break,
                None if !blocks.ended && blocks.filled <= BLOCK_BYTES => {}
                _ => return Ok(Box::new(blocks)),
            }
        }
        blocks.buffer.truncate(blocks.filled);
        let records = Spread::new(buffered(Box::new(io::Cursor::new(blocks.buffer).chain(blocks.file))));
        Ok(Box::new(OneByOne { feed, layout: Layout::Json, records }))
    }

    /// CSV whose columns the job names.
    pub fn headless(feed: u32, file: Bytes, table: csv::Table) -> Self {
        Self { kind: Lines::Csv(Arc::new(Header::given(table))), ..Self::text(feed, file) }
    }

    /// Finds and passes the header. Unless it `is_live`, it reads on to see how numbers are written.
    pub fn csv(feed: u32, file: Bytes, expected: &Expected, is_live: bool) -> io::Result<Self> {
        let mut blocks = Self::text(feed, file);
        loop {
            blocks.fill()?;
            let is_all = blocks.ended || blocks.filled >= BLOCK_BYTES;
            let read = &blocks.buffer[..blocks.filled];
            if is_all && !read.contains(&b'\n') && read.contains(&b'\r') {
                let file = io::Cursor::new(read.to_vec()).chain(blocks.file);
                return Self::csv(feed, Box::new(LoneReturns(file)), expected, is_live);
            }
            let whole_lines = memchr::memrchr(b'\n', read).filter(|_| !blocks.ended).map(|at| at + 1);
            let start = &read[..whole_lines.unwrap_or(if is_all { read.len() } else { 0 })];
            if !is_all && !is_live {
                continue;
            }
            let is_enough = is_all || count_lines(start) > MAX_TITLE_LINES as i64;
            match header::find(start, expected) {
                Some(mut header) if is_enough || (header.has_wanted && header.end < start.len()) => {
                    header::fault(&header, &expected.names).map_or(Ok(()), |why| Err(io::Error::other(why)))?;
                    header.survey(&start[header.end..], expected);
                    blocks.take(header.end, Vec::new());
                    return Ok(Self { kind: Lines::Csv(Arc::new(header)), ..blocks });
                }
                None if blocks.ended => return Ok(Self { filled: 0, ..blocks }),
                None if is_all => drop(blocks.take(start.len(), Vec::new())),
                _ => {}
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
        let (quoting, first, breaks) = (self.quoting(length), self.line, breaks::find(&self.buffer[..length]));
        self.line += breaks.len() as i64;
        self.filled -= length;
        let contents = Contents::Lines { kind: self.kind.clone(), first, breaks, length, quoting };
        Block { feed: self.feed, buffer: std::mem::replace(&mut self.buffer, spare), contents }
    }

    fn quoting(&self, length: usize) -> Option<u8> {
        let separator = self.kind.header()?.table.separator;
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

    fn next(&mut self, spare: Vec<u8>) -> io::Result<Option<Block>> {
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

impl Cut for Blocks {
    fn cut(&mut self, spare: Vec<u8>) -> io::Result<Option<Block>> {
        self.next(spare).map_err(|error| io::Error::other(format!("after line {}: {error}", self.line - 1)))
    }
}
