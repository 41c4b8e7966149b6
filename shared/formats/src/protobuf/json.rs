//! Writes a message as JSON, with every field that its schema has and under the schema's names.

use weirstat_record::json::MAX_DEPTH;

use super::wire::{self, Wire};
use super::{Field, Message, Shape};
use crate::cursor::{Cursor, Decoded, TOO_DEEP};
use crate::scalar::{Scalar, within_json_limit};

/// Joining parts copies them, so it counts as this many levels, which bounds the copies alive at once.
const COPY_DEPTH: usize = 32;

pub struct Writer<'a> {
    messages: &'a [Message],
    out: &'a mut Vec<u8>,
    start: usize,
}

/// Visits the occurrences of a field, in order. They are mostly side by side, but need not be.
fn each<'a>(field: &Field, span: &'a [u8], mut visit: impl FnMut(Wire<'a>) -> Decoded<()>) -> Decoded<()> {
    let mut cursor = Cursor(span);
    while !cursor.0.is_empty() {
        let (number, wire) = wire::next(&mut cursor)?;
        if number == u64::from(field.number) {
            visit(wire)?;
        }
    }
    Ok(())
}

impl<'a> Writer<'a> {
    pub fn new(messages: &'a [Message], out: &'a mut Vec<u8>) -> Self {
        Self { messages, start: out.len(), out }
    }

    pub fn message(&mut self, message: usize, bytes: &[u8], depth: usize) -> Decoded<()> {
        let Message { fields, special, is_transparent, .. } = &self.messages[message];
        if let Some(special) = special {
            return special.scalar(bytes).map(|scalar| scalar.write_json(self.out));
        } else if depth > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        let (mut cursor, mut spans, mut last) = (Cursor(bytes), vec![(usize::MAX, 0); fields.len()], 0);
        while !cursor.0.is_empty() {
            let start = bytes.len() - cursor.0.len();
            let (number, _) = wire::next(&mut cursor)?;
            if let Ok(at) = fields.binary_search_by_key(&number, |field| field.number.into()) {
                (spans[at], last) = ((spans[at].0.min(start), bytes.len() - cursor.0.len()), at);
            }
        }
        let span = |at: usize| bytes.get(spans[at].0..spans[at].1).unwrap_or_default();
        if *is_transparent && let Some(field) = fields.get(last) {
            return self.field(field, span(last), depth);
        }
        self.out.push(b'{');
        for (at, field) in fields.iter().enumerate() {
            self.separate();
            Scalar::Name(&field.name).write_json(self.out);
            self.out.push(b':');
            self.field(field, span(at), depth)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    /// Writes a field from its occurrences in `span`, which is its message or a part of it.
    pub fn field(&mut self, field: &Field, span: &[u8], depth: usize) -> Decoded<()> {
        match (&field.shape, field.message().map(|message| &self.messages[message].fields[..])) {
            (Shape::Map, Some([key, value])) => {
                self.out.push(b'{');
                each(field, span, |entry| {
                    let (key, wire) = wire::entry(key, value, entry)?;
                    self.separate();
                    match key {
                        Scalar::Text(_) => key.write_json(self.out),
                        _ => Scalar::Name(&key.to_string()).write_json(self.out),
                    }
                    self.out.push(b':');
                    self.value(value, wire, depth)
                })?;
                self.out.push(b'}');
            }
            (Shape::List | Shape::Map, _) => {
                self.out.push(b'[');
                each(field, span, |wire| {
                    field.items(wire, |item| {
                        self.separate();
                        self.value(field, item, depth)
                    })
                })?;
                self.out.push(b']');
            }
            (Shape::Single(_), inner) => {
                // The last value counts, but the parts of a message are one message.
                let (mut last, mut earlier) = (None::<Wire<'_>>, Vec::new());
                each(field, span, |wire| {
                    earlier.extend(last.replace(wire).filter(|_| inner.is_some()).into_iter().flat_map(|it| it.bytes));
                    Ok(())
                })?;
                match last.or_else(|| field.default()) {
                    None => Scalar::Null.write_json(self.out),
                    Some(wire) if earlier.is_empty() => self.value(field, wire, depth)?,
                    Some(wire) => {
                        self.value(field, Wire { bytes: &[&earlier, wire.bytes].concat(), ..wire }, depth + COPY_DEPTH)?
                    }
                }
            }
        }
        Ok(())
    }

    fn value(&mut self, field: &Field, wire: Wire<'_>, depth: usize) -> Decoded<()> {
        within_json_limit(self.out, self.start)?;
        match field.message() {
            Some(message) => self.message(message, field.check(wire)?.bytes, depth + 1),
            None => field.scalar(wire).map(|scalar| scalar.write_json(self.out)),
        }
    }

    fn separate(&mut self) {
        if !matches!(self.out.last(), Some(b'{' | b'[')) {
            self.out.push(b',');
        }
    }
}
