use bumpalo::Bump;

use crate::time::{self, Parser, Time, TimeZone};
use crate::{Number, Reason, Reject, Value, csv};

pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// What a Kafka message has besides its value. Read only when asked for.
pub trait Envelope {
    fn key(&self) -> Option<&[u8]> {
        None
    }

    fn timestamp(&self) -> Option<Time> {
        None
    }

    /// The name and value of the header at `index`, in the producer's order.
    fn header_at(&self, _index: usize) -> Option<(&[u8], Option<&[u8]>)> {
        None
    }

    /// The value of the last header of this name.
    fn header(&self, name: &str) -> Option<&[u8]> {
        (0..).map_while(|index| self.header_at(index)).filter(|header| header.0 == name.as_bytes()).last()?.1
    }
}

/// The envelope of a line in a file.
pub struct NoEnvelope;

impl Envelope for NoEnvelope {}

/// It leaves no padding in a slot, so that all can be cleared at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Kind {
    #[default]
    Missing,
    Null,
    True,
    False,
    Number,
    Text,
    /// Text that holds escapes. Once they are undone, its span lies in the reader's own buffer.
    Escaped,
    Json,
    /// A number that was respelt, in the reader's own buffer.
    Respelt,
    /// These three hold their 64 bits in place of a span.
    Int,
    Float,
    Time,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slot {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

impl Slot {
    #[inline]
    pub fn new(kind: Kind, start: usize, end: usize) -> Self {
        Self { kind, start: start as u32, end: end as u32 }
    }

    /// For a token of JSON, which it takes without its quotes.
    #[inline(always)]
    pub fn of_token(kind: Kind, start: usize, end: usize) -> Self {
        let quotes = usize::from(matches!(kind, Kind::Text | Kind::Escaped));
        Self::new(kind, start + quotes, end - quotes)
    }

    #[inline]
    pub fn holding(kind: Kind, bits: u64) -> Self {
        Self { kind, start: bits as u32, end: (bits >> 32) as u32 }
    }

    #[inline]
    fn bits(self) -> u64 {
        u64::from(self.start) | u64::from(self.end) << 32
    }

    #[inline]
    pub fn value<'a>(self, text: &'a str, unescaped: &'a str, arena: &'a Bump) -> Value<'a> {
        let span = self.start as usize..self.end as usize;
        match self.kind {
            Kind::Text => Value::Text(&text[span]),
            Kind::Number => Value::Literal(&text[span]),
            Kind::Missing | Kind::Null => Value::Null,
            Kind::True => Value::Bool(true),
            Kind::False => Value::Bool(false),
            Kind::Escaped => Value::Text(&unescaped[span]),
            Kind::Json => Value::Json(&text[span]),
            Kind::Respelt => Value::Literal(&unescaped[span]),
            Kind::Int => Value::Number(Number::Int((self.bits() as i64).into())),
            Kind::Float => Value::Number(Number::Float(f64::from_bits(self.bits()))),
            Kind::Time => Value::Text(spell_time(self.bits() as Time, arena)),
        }
    }
}

#[inline(never)]
fn spell_time(time: Time, arena: &Bump) -> &str {
    bumpalo::format!(in arena, "{}", time::timestamp(time)).into_bump_str()
}

/// A format whose records are not JSON.
pub trait Encoding {
    /// Appends a record that was read as one line of JSON.
    fn write_json(&self, bytes: &[u8], out: &mut Vec<u8>);
}

/// Where a record's form as a whole comes from.
#[derive(Clone, Copy)]
pub(crate) enum Whole<'a> {
    Json,
    Csv(&'a csv::Cells),
    Encoded(&'a (&'a dyn Encoding, &'a [u8])),
}

/// A valid record, with the job's fields found. It borrows from the reader that made it.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(crate) text: &'a str,
    pub(crate) unescaped: &'a str,
    pub(crate) slots: &'a [Slot],
    pub(crate) whole: Whole<'a>,
    /// Room for text made from this record; it is freed when the next is read.
    pub arena: &'a Bump,
    pub envelope: &'a dyn Envelope,
    /// How its input spells times, if not in the default way.
    pub clock: Option<&'a Parser>,
    /// The name of its input, if that is one of several.
    pub input: Option<&'a str>,
}

impl<'a> Record<'a> {
    /// A missing field is null.
    #[inline]
    pub fn get(&self, slot: usize) -> Value<'a> {
        self.slots[slot].value(self.text, self.unescaped, self.arena)
    }

    /// The field if its format holds it as a time, which then needs no parsing.
    #[inline(always)]
    pub fn instant(&self, slot: usize) -> Option<Time> {
        let slot = self.slots[slot];
        (slot.kind == Kind::Time).then(|| slot.bits() as Time)
    }

    /// The field if it is plainly a whole number, or text that is one. It may miss one of over 18 digits.
    #[inline(always)]
    pub fn integer(&self, slot: usize) -> Option<i64> {
        match self.slots[slot] {
            held @ Slot { kind: Kind::Int, .. } => Some(held.bits() as i64),
            Slot { kind: Kind::Text | Kind::Number, start, end } => {
                let through = self.text.as_bytes().get(..end as usize)?;
                last_digits(through, end - start).or_else(|| few_digits(through.get(start as usize..)?))
            }
            _ => None,
        }
    }

    /// The field if it is text, or a number as it was written, with which of the two. This is the hot path: a
    /// [`Value`] goes through memory, and this stays in registers.
    #[inline(always)]
    pub fn plain(&self, slot: usize) -> Option<(&'a str, bool)> {
        let Slot { kind, start, end } = self.slots[slot];
        matches!(kind, Kind::Text | Kind::Number)
            .then(|| (&self.text[start as usize..end as usize], kind == Kind::Text))
    }

    /// A value as a time, in the zone and unit of the record's input.
    pub fn time_of(&self, value: Value<'_>) -> Result<Time, Reject> {
        self.clock.unwrap_or(&Parser::new(None, TimeZone::UTC)).parse(value, self.arena)
    }

    /// Whether the field is there at all, if only as null.
    #[inline]
    pub fn has(&self, slot: usize) -> bool {
        self.slots[slot].kind != Kind::Missing
    }

    /// Whether the bytes that were read are JSON, and so can be passed on as they are.
    pub fn is_json(&self) -> bool {
        matches!(self.whole, Whole::Json)
    }

    /// The fields that it has, for a message about one that it lacks. A giant is not worth parsing for that.
    pub fn field_names(&self) -> Vec<String> {
        if self.text.len() > 1 << 20 { Vec::new() } else { crate::json::field_names(&self.to_json()) }
    }

    /// The whole record as one line of JSON.
    pub fn to_json(&self) -> String {
        let mut json = Vec::with_capacity(self.text.len());
        self.write_json(&mut json);
        String::from_utf8(json).expect("it was made of text")
    }

    /// Appends the whole record as one line of JSON.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self.whole {
            Whole::Json => {
                let (start, json) = (out.len(), self.text.trim_ascii().as_bytes());
                out.extend_from_slice(json);
                // In valid JSON a line break can only be white space.
                memchr::memchr2_iter(b'\n', b'\r', json).for_each(|at| out[start + at] = b' ');
            }
            Whole::Csv(cells) => cells.write_json(self.text, out),
            Whole::Encoded((encoding, bytes)) => encoding.write_json(bytes, out),
        }
    }
}

/// The number that ends `text`, if it is `count` digits and those are at most eight. A loop's end would be mispredicted.
#[inline(always)]
fn last_digits(text: &[u8], count: u32) -> Option<i64> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let kept = u64::MAX.checked_shl(8 * 8u32.checked_sub(count)?)?;
    let digits = (u64::from_le_bytes(*text.last_chunk()?) ^ (EACH * u64::from(b'0'))) & kept;
    if (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xF0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some(i64::from((fours * 10_000 + (fours >> 32)) as u32))
}

#[inline(always)]
fn few_digits(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let next = |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'));
    (1..=18).contains(&digits.len()).then(|| digits.iter().try_fold(0, next))?.map(|sum| sign * sum)
}

#[inline]
pub fn within_limit(bytes: &[u8]) -> Result<&[u8], Reject> {
    if bytes.len() > MAX_RECORD_BYTES {
        return Err(Reason::TooLarge.because("the record is larger than 16 MiB"));
    }
    Ok(bytes)
}

#[inline]
pub fn as_text(bytes: &[u8]) -> Result<&str, Reject> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| {
        let valid = bytes.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
        Reason::Malformed.because(format_args!("byte {} is not UTF-8 text; save the input as UTF-8", valid + 1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_read_at_once_as_they_are_one_by_one() {
        for count in 0..10 {
            let changes = (0..count).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte)));
            for (at, byte) in changes {
                let mut text = [b"99999999", &b"908172635"[..count]].concat();
                text[8 + at] = byte;
                let is_plain = count <= 8 && byte.is_ascii_digit();
                assert_eq!(last_digits(&text, count as u32), few_digits(&text[8..]).filter(|_| is_plain));
            }
        }
        assert_eq!([last_digits(b"12345678", 0), last_digits(b"1234567", 1)], [None, None]);
    }
}
