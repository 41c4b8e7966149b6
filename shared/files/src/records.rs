//! Makes blocks of records that are not lines, and so have to be found one by one.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use weirstat_formats::{Cursor, Layout};
use weirstat_record::MAX_RECORD_BYTES;

use crate::blocks::{BLOCK_BYTES, Block, Cut};
use crate::unpack::Bytes;

/// Records may be empty, so bytes alone do not bound a block.
const BLOCK_RECORDS: usize = 16 << 10;

pub type Buffered = BufReader<Bytes>;

pub fn buffered(bytes: Bytes) -> Buffered {
    BufReader::with_capacity(BLOCK_BYTES, bytes)
}

pub trait Records: Send {
    /// Appends the next record, and gives its line or its number. `None` at the end, or if it would have to wait for
    /// a pipe and may not.
    fn next(&mut self, out: &mut Vec<u8>, may_wait: bool) -> io::Result<Option<i64>>;
}

pub struct OneByOne<R> {
    pub feed: u32,
    pub layout: Layout,
    pub records: R,
}

impl<R: Records> Cut for OneByOne<R> {
    fn cut(&mut self, mut buffer: Vec<u8>) -> io::Result<Option<Block>> {
        let mut ends = Vec::new();
        buffer.clear();
        buffer.shrink_to(2 * BLOCK_BYTES);
        while buffer.len() < BLOCK_BYTES
            && ends.len() < BLOCK_RECORDS
            && let Some(place) = self.records.next(&mut buffer, ends.is_empty())?
        {
            ends.push((place, buffer.len()));
        }
        Ok((!ends.is_empty()).then(|| Block::of_records(self.feed, self.layout.clone(), buffer, ends)))
    }
}

/// Whether there is more to read, if that can be told without waiting or it may wait.
pub fn has_more(file: &mut Buffered, may_wait: bool) -> io::Result<bool> {
    while may_wait && file.buffer().is_empty() {
        match file.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            filled => return filled.map(|bytes| !bytes.is_empty()),
        }
    }
    Ok(!file.buffer().is_empty())
}

pub fn cut_short() -> io::Error {
    io::Error::other("it is cut short")
}

/// Gives `read` the bytes of one varint.
pub fn varint<T, E>(file: &mut Buffered, read: impl Fn(&mut Cursor<'_>) -> Result<T, E>) -> io::Result<T> {
    let mut bytes = [0; 10];
    for byte in &mut bytes {
        *byte = file.bytes().next().ok_or_else(cut_short)??;
        if *byte < 0x80 {
            break;
        }
    }
    read(&mut Cursor(&bytes)).map_err(|_| io::Error::other("a length in it is not valid"))
}

/// Appends exactly `length` bytes.
pub fn append(file: &mut Buffered, length: usize, out: &mut Vec<u8>) -> io::Result<()> {
    if let Some(bytes) = file.buffer().get(..length) {
        out.extend_from_slice(bytes);
        file.consume(length);
    } else if file.take(length as u64).read_to_end(out)? < length {
        return Err(cut_short());
    }
    Ok(())
}

/// Protobuf messages, each after its length, as `writeDelimitedTo` writes them.
pub struct Delimited {
    pub file: Buffered,
    pub count: i64,
}

impl Records for Delimited {
    #[inline]
    fn next(&mut self, out: &mut Vec<u8>, may_wait: bool) -> io::Result<Option<i64>> {
        if !has_more(&mut self.file, may_wait)? {
            return Ok(None);
        }
        self.count += 1;
        let read = varint(&mut self.file, |bytes| bytes.varint()).and_then(|length| match usize::try_from(length) {
            Ok(length @ ..=MAX_RECORD_BYTES) => append(&mut self.file, length, out),
            _ => Err(io::Error::other("it is larger than 16 MiB")),
        });
        let explain = |error| {
            format!("message {}: {error}; in a Protobuf file each message follows its length, as a varint", self.count)
        };
        read.map(|()| Some(self.count)).map_err(|error| io::Error::other(explain(error)))
    }
}
