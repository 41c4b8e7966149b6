//! A job's history in a temporary file, for runs without Kafka. A message's offset is its place in the file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::{Extent, Fault, Take};

/// Replaced messages are cleared out when the file has doubled, but not before it is this long.
const COMPACT_FROM: i64 = 64 << 20;
/// The lengths of the key and of the value.
const HEAD_BYTES: usize = 8;
const TOMBSTONE: u32 = u32::MAX;

pub struct Spool {
    writer: BufWriter<Arc<File>>,
    /// The offset of the file's first byte. A compacted file goes on from the old one's end.
    start: i64,
    stable_end: i64,
    end: i64,
    compact_at: i64,
}

/// A spool as it was, to be read while more is written.
pub struct View {
    file: Arc<File>,
    start: i64,
}

impl Spool {
    pub fn new(start: i64) -> io::Result<Self> {
        let writer = BufWriter::with_capacity(1 << 16, Arc::new(tempfile::tempfile()?));
        Ok(Self { writer, start, stable_end: start, end: start, compact_at: start + COMPACT_FROM })
    }

    pub fn append(&mut self, key: &[u8], value: Option<&[u8]>) -> io::Result<()> {
        let lengths = [key.len() as u32, value.map_or(TOMBSTONE, |value| value.len() as u32)].map(u32::to_le_bytes);
        for part in [lengths.as_flattened(), key, value.unwrap_or_default()] {
            self.writer.write_all(part)?;
            self.end += part.len() as i64;
        }
        Ok(())
    }

    /// Lets readers see what has been appended.
    pub fn commit(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        self.stable_end = self.end;
        if self.end > self.compact_at { self.compact() } else { Ok(()) }
    }

    fn compact(&mut self) -> io::Result<()> {
        let (view, mut latest, mut message) = (self.view(), HashMap::new(), Message::default());
        let mut offset = self.start;
        while offset < self.end {
            let next = view.read_at(offset, &mut message)?;
            match message.value() {
                Some(_) => latest.insert(message.key().to_vec(), offset),
                None => latest.remove(message.key()),
            };
            offset = next;
        }
        let mut kept: Vec<_> = latest.into_values().collect();
        kept.sort_unstable();
        let mut fresh = Self::new(self.end)?;
        for offset in kept {
            view.read_at(offset, &mut message)?;
            fresh.append(message.key(), message.value())?;
        }
        fresh.compact_at = fresh.compact_at.max(2 * fresh.end - fresh.start);
        *self = fresh;
        self.commit()
    }

    pub fn extent(&self) -> Extent {
        Extent { id: self.start as u128, partitions: std::iter::once(self.start..self.stable_end).collect() }
    }

    pub fn view(&self) -> View {
        View { file: Arc::clone(self.writer.get_ref()), start: self.start }
    }
}

#[derive(Default)]
struct Message {
    bytes: Vec<u8>,
    key_length: usize,
    is_tombstone: bool,
}

impl Message {
    fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length]
    }

    fn value(&self) -> Option<&[u8]> {
        (!self.is_tombstone).then(|| &self.bytes[self.key_length..])
    }
}

impl View {
    /// Gives the offset of the next message.
    fn read_at(&self, offset: i64, message: &mut Message) -> io::Result<i64> {
        let (place, mut head) = ((offset - self.start) as u64, [[0; 4]; 2]);
        self.file.read_exact_at(head.as_flattened_mut(), place)?;
        let [key, value] = head.map(u32::from_le_bytes);
        (message.key_length, message.is_tombstone) = (key as usize, value == TOMBSTONE);
        message.bytes.resize(key as usize + if message.is_tombstone { 0 } else { value as usize }, 0);
        self.file.read_exact_at(&mut message.bytes, place + HEAD_BYTES as u64)?;
        Ok(offset + (HEAD_BYTES + message.bytes.len()) as i64)
    }

    pub fn read(&self, offsets: Range<i64>, take: Take<'_>) -> Result<(), Fault> {
        if offsets.start < self.start {
            return Err(Fault::Moved);
        }
        let (mut offset, mut message) = (offsets.start, Message::default());
        while offset < offsets.end {
            let next = self.read_at(offset, &mut message);
            let next = next.map_err(|error| Fault::Unavailable(format!("cannot read a temporary file: {error}")))?;
            offset = take(offset, Some(message.key()), message.value())?.max(next);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compaction_keeps_the_last_of_each_key_and_retires_the_old_offsets() {
        let mut spool = Spool::new(0).unwrap();
        for (key, value) in [("a", Some("1")), ("b", Some("2")), ("c", Some("")), ("a", Some("3")), ("b", None)] {
            spool.append(key.as_bytes(), value.map(str::as_bytes)).unwrap();
        }
        assert!(spool.extent().partitions[0].is_empty());
        spool.compact_at = 0;
        spool.commit().unwrap();

        let mut seen = Vec::new();
        let mut take = |offset, key: Option<&[u8]>, value: Option<&[u8]>| {
            seen.push([key.unwrap(), value.unwrap()].concat());
            Ok(offset + 1)
        };
        assert_eq!(spool.view().read(0..1, &mut take), Err(Fault::Moved));
        spool.view().read(spool.extent().partitions.remove(0), &mut take).unwrap();
        assert_eq!(seen, [&b"c"[..], b"a3"]);
    }
}
