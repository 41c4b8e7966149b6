//! Avro's object container files.

use std::io::{self, Read};
use std::sync::Arc;

use weirstat_formats::{Measurer, Schema};
use weirstat_record::excerpt;

use crate::records::{Buffered, Records, append, has_more, varint};

pub const MAGIC: &[u8] = b"Obj\x01";
const SYNC_BYTES: usize = 16;
/// Writers make blocks of some 64 KiB, and one is held whole.
const MAX_BLOCK_BYTES: usize = 64 << 20;
/// Only records with no bytes can outnumber a block's.
const MAX_EMPTY_RECORDS: usize = 1 << 20;

enum Codec {
    Null,
    Deflate(Box<flate2::bufread::DeflateDecoder<io::Cursor<Vec<u8>>>>),
    Snappy,
    Zstandard(zstd::zstd_safe::DCtx<'static>),
}

pub struct Container {
    file: Buffered,
    pub schema: Arc<Schema>,
    measurer: Measurer,
    codec: Codec,
    sync: Vec<u8>,
    packed: Vec<u8>,
    /// The block in hand, how much of it has been handed out, and how many records are left in it.
    block: Vec<u8>,
    taken: usize,
    left: usize,
    count: i64,
}

fn damaged(why: impl std::fmt::Display) -> io::Error {
    io::Error::other(why.to_string())
}

fn too_large() -> io::Error {
    damaged("a block is larger than 64 MiB, or damaged")
}

fn long(file: &mut Buffered) -> io::Result<i64> {
    varint(file, |bytes| bytes.zigzag())
}

/// Replaces `out` with bytes that follow their length.
fn counted(file: &mut Buffered, out: &mut Vec<u8>) -> io::Result<()> {
    let length = usize::try_from(long(file)?).ok().filter(|length| *length <= MAX_BLOCK_BYTES);
    out.clear();
    append(file, length.ok_or_else(too_large)?, out)
}

impl Container {
    pub fn open(mut file: Buffered) -> io::Result<Self> {
        let (mut key, mut schema, mut codec, mut other, mut sync) = Default::default();
        append(&mut file, MAGIC.len(), &mut other)?;
        while let Some(count) = Some(long(&mut file)?).filter(|count| *count != 0) {
            if count < 0 {
                // The size of this part of the header.
                long(&mut file)?;
            }
            for _ in 0..count.unsigned_abs() {
                counted(&mut file, &mut key)?;
                let value = match &key[..] {
                    b"avro.schema" => &mut schema,
                    b"avro.codec" => &mut codec,
                    _ => &mut other,
                };
                counted(&mut file, value)?;
            }
        }
        append(&mut file, SYNC_BYTES, &mut sync)?;
        let codec = match &codec[..] {
            b"" | b"null" => Codec::Null,
            b"deflate" => Codec::Deflate(Box::new(flate2::bufread::DeflateDecoder::new(io::Cursor::default()))),
            b"snappy" => Codec::Snappy,
            b"zstandard" => Codec::Zstandard(zstd::zstd_safe::DCtx::create()),
            name => {
                return Err(damaged(format_args!(
                    "its codec is {}; use null, deflate, snappy or zstandard",
                    excerpt(name, 40)
                )));
            }
        };
        let (measurer, schema) = Measurer::parse(&String::from_utf8_lossy(&schema))
            .map_err(|why| damaged(format_args!("its schema: {}", excerpt(why.as_bytes(), 300))))?;
        let (schema, packed, block) = (Arc::new(schema), Vec::new(), Vec::new());
        Ok(Self { file, schema, measurer, codec, sync, packed, block, taken: 0, left: 0, count: 0 })
    }

    fn next_block(&mut self) -> io::Result<()> {
        let (records, mut sync) = (long(&mut self.file)?, Vec::new());
        counted(&mut self.file, &mut self.packed)?;
        append(&mut self.file, SYNC_BYTES, &mut sync)?;
        if sync != self.sync {
            return Err(damaged("a block does not end in the file's marker"));
        }
        self.unpack()?;
        let left = usize::try_from(records).ok().filter(|left| *left <= self.block.len().max(MAX_EMPTY_RECORDS));
        (self.taken, self.left) = (0, left.ok_or_else(|| damaged("a block claims more records than it has bytes"))?);
        Ok(())
    }

    fn unpack(&mut self) -> io::Result<()> {
        let (packed, block, limit) = (&mut self.packed, &mut self.block, MAX_BLOCK_BYTES as u64 + 1);
        block.clear();
        match &mut self.codec {
            Codec::Null => std::mem::swap(packed, block),
            Codec::Deflate(decoder) => {
                *packed = decoder.reset(io::Cursor::new(std::mem::take(packed))).into_inner();
                decoder.take(limit).read_to_end(block)?;
            }
            Codec::Zstandard(context) => {
                zstd::Decoder::with_context(&packed[..], context).take(limit).read_to_end(block)?;
            }
            Codec::Snappy => {
                let (packed, checksum) = packed.split_last_chunk().ok_or_else(too_large)?;
                let length = Some(snap::raw::decompress_len(packed)?).filter(|length| *length <= MAX_BLOCK_BYTES);
                block.resize(length.ok_or_else(too_large)?, 0);
                snap::raw::Decoder::new().decompress(packed, block)?;
                let mut crc = flate2::Crc::new();
                crc.update(block);
                if crc.sum() != u32::from_be_bytes(*checksum) {
                    return Err(damaged("a block fails its checksum"));
                }
            }
        }
        if block.len() > MAX_BLOCK_BYTES { Err(too_large()) } else { Ok(()) }
    }

    #[inline]
    fn record(&mut self, out: &mut Vec<u8>, may_wait: bool) -> io::Result<Option<i64>> {
        while self.left == 0 {
            if self.taken < self.block.len() {
                return Err(damaged("a block has bytes left after its records"));
            } else if !has_more(&mut self.file, may_wait)? {
                return Ok(None);
            }
            self.next_block()?;
        }
        let rest = &self.block[self.taken..];
        let length = self.measurer.first_length(rest);
        let record = &rest[..length.map_err(|why| damaged(format_args!("the next does not fit its schema: {why}")))?];
        out.extend_from_slice(record);
        (self.taken, self.left, self.count) = (self.taken + record.len(), self.left - 1, self.count + 1);
        Ok(Some(self.count))
    }
}

impl Records for Container {
    #[inline]
    fn next(&mut self, out: &mut Vec<u8>, may_wait: bool) -> io::Result<Option<i64>> {
        self.record(out, may_wait).map_err(|error| damaged(format_args!("after record {}: {error}", self.count)))
    }
}
