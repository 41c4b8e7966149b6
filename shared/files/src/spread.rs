//! JSON that is not one record a line: an array, indented objects, or objects back to back.
//!
//! Only brackets and strings are followed here. Each record goes on as one line, for the JSON reader to judge.

use std::io::{self, BufRead};

use serde::de::IgnoredAny;
use weirstat_record::MAX_RECORD_BYTES;

use crate::records::{Buffered, Records, has_more};

/// Whether a file that starts so is spread. `None` if it takes more to tell. A damaged first line does not make it so.
pub fn is_spread(start: &[u8]) -> Option<bool> {
    let start = start.trim_ascii_start();
    match start.split_first()? {
        (b'[', rest) => {
            return rest.trim_ascii_start().first().map(|byte| b"{]".contains(byte) || begins_indented(rest));
        }
        (b'{', _) => {}
        _ => return Some(false),
    }
    let (line, rest) = start.split_at(memchr::memchr(b'\n', start).unwrap_or(start.len()));
    let mut values = serde_json::Deserializer::from_slice(line).into_iter::<IgnoredAny>();
    match values.next()? {
        Ok(_) => match line[values.byte_offset()..].trim_ascii_start().first() {
            None => (!rest.is_empty()).then_some(false),
            Some(next) => Some(b"{,".contains(next)),
        },
        Err(error) if error.is_eof() => {
            rest.trim_ascii_start().first().map(|next| b"\"},".contains(next) || begins_indented(rest))
        }
        Err(_) => Some(false),
    }
}

fn begins_indented(text: &[u8]) -> bool {
    matches!(text, [b'\n', b' ' | b'\t', ..] | [b'\r', b'\n', b' ' | b'\t', ..])
}

pub struct Spread {
    file: Buffered,
    splitter: Splitter,
}

#[derive(Default)]
struct Splitter {
    /// The record so far, less white space. Of a giant, just enough for it to be rejected.
    record: Vec<u8>,
    first_line: i64,
    first_indent: usize,
    line: i64,
    /// The spaces that the line begins with, until something else comes.
    indent: Option<usize>,
    follows_space: bool,
    depth: usize,
    /// A bit for each open bracket, the innermost lowest, which is set for an object.
    objects: u128,
    in_string: bool,
    is_escaped: bool,
    /// The line of the array that holds the records, while it is open.
    array: Option<i64>,
}

impl Spread {
    pub fn new(file: Buffered) -> Self {
        Self { file, splitter: Splitter { line: 1, indent: Some(0), ..Splitter::default() } }
    }
}

impl Records for Spread {
    fn next(&mut self, out: &mut Vec<u8>, may_wait: bool) -> io::Result<Option<i64>> {
        let splitter = &mut self.splitter;
        while has_more(&mut self.file, may_wait)? {
            let (used, is_whole) = splitter.scan(self.file.buffer());
            self.file.consume(used);
            splitter.record.truncate(MAX_RECORD_BYTES + 1);
            if is_whole {
                return Ok(Some(splitter.hand_over(out)));
            }
        }
        if !may_wait {
            return Ok(None);
        }
        // An array that is never closed shows that the file was cut short, so it is a reject even between records.
        if let Some(line) = splitter.array.take().filter(|_| splitter.record.is_empty()) {
            (splitter.record, splitter.first_line) = (b"[".to_vec(), line);
        }
        Ok((!splitter.record.is_empty()).then(|| splitter.hand_over(out)))
    }
}

impl Splitter {
    fn hand_over(&mut self, out: &mut Vec<u8>) -> i64 {
        out.append(&mut self.record);
        (self.depth, self.in_string, self.is_escaped) = (0, false, false);
        self.first_line
    }

    /// How many of `bytes` it took, and whether they end a record.
    fn scan(&mut self, bytes: &[u8]) -> (usize, bool) {
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            if self.in_string {
                at += self.string(&bytes[at..]);
                continue;
            }
            let is_between = self.depth == 0;
            match byte {
                // What is not an object ends where it plausibly does, to be rejected alone.
                b'\n' | b',' | b']' if is_between && !self.record.is_empty() => return (at, true),
                b'\n' => (self.line, self.indent, self.follows_space) = (self.line + 1, Some(0), true),
                b' ' | b'\t' | b'\r' => (self.indent, self.follows_space) = (self.indent.map(|it| it + 1), true),
                b',' if is_between => {}
                b'[' if is_between && self.record.is_empty() && self.array.is_none() => self.array = Some(self.line),
                b']' if is_between && self.array.is_some() => self.array = None,
                b'{' if !is_between && self.begins_another() => return (at, true),
                _ => {
                    self.keep(byte);
                    match byte {
                        b'"' => self.in_string = true,
                        b'{' | b'[' => {
                            (self.depth, self.objects) = (self.depth + 1, self.objects << 1 | u128::from(byte == b'{'))
                        }
                        b'}' | b']' if self.depth <= 1 => return (at + 1, true),
                        b'}' | b']' => (self.depth, self.objects) = (self.depth - 1, self.objects >> 1),
                        _ => {}
                    }
                }
            }
            at += 1;
        }
        (at, false)
    }

    #[inline]
    fn keep(&mut self, byte: u8) {
        let is_word = |byte: u8| !matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':' | b'"');
        match self.record.last() {
            None => (self.first_line, self.first_indent) = (self.line, self.indent.unwrap_or(usize::MAX)),
            // `1 2` must not become `12`.
            Some(&last) if self.follows_space && is_word(last) && is_word(byte) => self.record.push(b' '),
            Some(_) => {}
        }
        self.record.push(byte);
        (self.indent, self.follows_space) = (None, false);
    }

    /// Takes what there is of a string. A line break ends one that was never closed.
    #[inline]
    fn string(&mut self, bytes: &[u8]) -> usize {
        let length = match std::mem::take(&mut self.is_escaped) {
            true => usize::from(bytes[0] != b'\n'),
            false => match memchr::memchr3(b'"', b'\\', b'\n', bytes) {
                None => bytes.len(),
                Some(at) => {
                    self.is_escaped = bytes[at] == b'\\';
                    self.in_string = self.is_escaped;
                    // A control character in its place keeps the record invalid, and on one line.
                    if bytes[at] == b'\n' {
                        self.record.extend(bytes[..at].iter().chain(b"\t"));
                        return at;
                    }
                    at + 1
                }
            },
        };
        self.record.extend_from_slice(&bytes[..length]);
        length
    }

    /// Whether a `{` stands where records begin and no value can, so that the last record was never closed.
    fn begins_another(&self) -> bool {
        let is_value = match self.record.last() {
            Some(b':' | b'[') => true,
            Some(b',') => self.objects & 1 == 0,
            _ => false,
        };
        !is_value
            && self.record.len() <= MAX_RECORD_BYTES
            && self.indent.is_some_and(|indent| indent <= self.first_indent)
    }
}
