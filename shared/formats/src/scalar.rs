//! The single values of binary formats, and what each reads as: what it would be in JSON.

use std::fmt::{self, Write as _};
use std::io::Write as _;

use base64::prelude::BASE64_STANDARD;
use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use weirstat_record::time::{self, SECOND};
use weirstat_record::{MAX_RECORD_BYTES, Row, Value, Written};

use crate::cursor::Decoded;

/// Some 150 digits. Spelling one takes time that grows with the square of its length.
const MAX_DECIMAL_BYTES: usize = 64;
const MAX_PLAIN_SCALE: i32 = 200;

#[derive(Clone, Copy)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Unsigned(u64),
    Double(f64),
    Single(f32),
    /// Not yet known to be UTF-8.
    Text(&'a [u8]),
    Name(&'a str),
    Bytes(&'a [u8]),
    Uuid([u8; 16]),
    /// A big-endian two's complement, and how many of its digits are decimals.
    Decimal(&'a [u8], i32),
    /// In each of these, a count and the nanoseconds of its unit.
    Instant(i64, i64),
    Local(i64, i64),
    Date(i64, i64),
    TimeOfDay(i64, i64),
    /// Seconds and nanoseconds.
    Timestamp(i64, i32),
    Duration(i64, i32),
    /// A year, a month and a day.
    Calendar([i32; 3]),
}

impl<'a> Scalar<'a> {
    pub fn decimal(unscaled: &'a [u8], scale: i32) -> Decoded<Self> {
        (unscaled.len() <= MAX_DECIMAL_BYTES)
            .then_some(Self::Decimal(unscaled, scale))
            .ok_or(&"a decimal is over 64 bytes long")
    }

    #[inline(always)]
    pub fn fill(self, row: &mut Row, slot: usize) -> Decoded<()> {
        let instant = |time: Option<i64>| time.filter(|time| time::VALID.contains(time));
        match self {
            Self::Null => row.set_null(slot),
            Self::Bool(truth) => row.set_bool(slot, truth),
            Self::Int(int) => row.set_int(slot, int),
            Self::Unsigned(int) if let Ok(int) = int.try_into() => row.set_int(slot, int),
            // A larger one is the number that its shortest digits say, as it is in JSON.
            Self::Double(float) if float.abs() < 2f64.powi(53) => row.set_float(slot, float),
            Self::Text(bytes) => {
                let text = str::from_utf8(bytes).map_err(|_| &"a string is not UTF-8 text")?;
                row.set_written(slot, Written::Text, |out| out.push_str(text));
            }
            Self::Name(name) => row.set_written(slot, Written::Text, |out| out.push_str(name)),
            Self::Instant(count, unit) if let Some(time) = instant(count.checked_mul(unit)) => row.set_time(slot, time),
            Self::Timestamp(seconds, nanos)
                if let Some(time) =
                    instant(seconds.checked_mul(SECOND).and_then(|it| it.checked_add(nanos.into()))) =>
            {
                row.set_time(slot, time);
            }
            _ => self.fill_spelt(row, slot),
        }
        Ok(())
    }

    #[inline(never)]
    fn fill_spelt(self, row: &mut Row, slot: usize) {
        let written = if self.is_number() { Written::Number } else { Written::Text };
        row.set_written(slot, written, |out| write!(out, "{self}").expect("a String takes any text"));
    }

    fn is_number(self) -> bool {
        match self {
            Self::Int(_) | Self::Unsigned(_) | Self::Decimal(..) | Self::Duration(..) => true,
            Self::Double(float) => float.is_finite(),
            Self::Single(float) => float.is_finite(),
            _ => false,
        }
    }

    pub fn write_json(self, out: &mut Vec<u8>) {
        let written = match self {
            Self::Int(int) => return out.extend(int.format_into(&mut core::fmt::NumBuffer::new()).as_bytes()),
            Self::Name(name) => return Value::Text(name).write_json(out),
            Self::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => return Value::Text(text).write_json(out),
            Self::Text(bytes) => return Value::Text(&String::from_utf8_lossy(bytes)).write_json(out),
            Self::Null | Self::Bool(_) => write!(out, "{self}"),
            _ if self.is_number() => write!(out, "{self}"),
            _ => write!(out, "\"{self}\""),
        };
        written.expect("a Vec takes any bytes");
    }
}

/// Sets a slot to the JSON that `write` makes in `json`.
pub fn fill_json(
    row: &mut Row,
    slot: usize,
    json: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Decoded<()>,
) -> Decoded<()> {
    json.clear();
    write(json)?;
    let text = str::from_utf8(json).expect("it was made of text");
    row.set_written(slot, Written::Json, |out| out.push_str(text));
    Ok(())
}

/// A few bytes can stand for a long name, many times over.
pub fn within_json_limit(json: &[u8], start: usize) -> Decoded<()> {
    (json.len() - start <= 2 * MAX_RECORD_BYTES).then_some(()).ok_or(&"as JSON it is larger than 32 MiB")
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Unsigned(int) => int.fmt(f),
            Self::Double(float) if float.is_infinite() => {
                f.write_str(if float < 0.0 { "-Infinity" } else { "Infinity" })
            }
            Self::Single(float) if float.is_infinite() => Self::Double(float.into()).fmt(f),
            Self::Double(float) => write!(f, "{float:?}"),
            Self::Single(float) => write!(f, "{float:?}"),
            Self::Text(bytes) => f.write_str(&String::from_utf8_lossy(bytes)),
            Self::Name(name) => f.write_str(name),
            Self::Bytes(bytes) => base64::display::Base64Display::new(bytes, &BASE64_STANDARD).fmt(f),
            Self::Uuid(bytes) => bytes.iter().enumerate().try_for_each(|(at, byte)| {
                write!(f, "{}{byte:02x}", if [4, 6, 8, 10].contains(&at) { "-" } else { "" })
            }),
            Self::Decimal(unscaled, scale) => write_unscaled(unscaled, scale, f),
            Self::Duration(seconds, nanos) => {
                write_unscaled(&(nanoseconds(seconds, SECOND) + i128::from(nanos)).to_be_bytes(), 9, f)
            }
            Self::Calendar([year, month, day]) => write!(f, "{year:04}-{month:02}-{day:02}"),
            Self::Int(int) => int.fmt(f),
            Self::Instant(count, unit) => write_time(nanoseconds(count, unit), f, |time, f| write!(f, "{time}Z")),
            Self::Local(count, unit) => write_time(nanoseconds(count, unit), f, |time, f| time.fmt(f)),
            Self::Date(count, unit) => write_time(nanoseconds(count, unit), f, |time, f| time.date().fmt(f)),
            Self::TimeOfDay(count, unit) => write_time(nanoseconds(count, unit), f, |time, f| time.time().fmt(f)),
            Self::Timestamp(seconds, nanos) => {
                write_time(nanoseconds(seconds, SECOND) + i128::from(nanos), f, |time, f| write!(f, "{time}Z"))
            }
        }
    }
}

fn nanoseconds(count: i64, unit: i64) -> i128 {
    i128::from(count) * i128::from(unit)
}

/// It goes by the calendar, as jiff's instants stop short of 9999-12-31, which databases use for "never". What lies
/// beyond that too is written as its seconds.
fn write_time(
    since_1970: i128,
    f: &mut fmt::Formatter<'_>,
    write: impl FnOnce(DateTime, &mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    let (seconds, nanos) = (since_1970 / i128::from(SECOND), (since_1970 % i128::from(SECOND)) as i32);
    let since = i64::try_from(seconds).ok().map(|seconds| SignedDuration::new(seconds, nanos));
    match since.and_then(|since| civil::datetime(1970, 1, 1, 0, 0, 0, 0).checked_add(since).ok()) {
        Some(time) => write(time, f),
        None => write!(f, "{seconds}s"),
    }
}

fn write_unscaled(unscaled: &[u8], scale: i32, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let is_negative = unscaled.first().is_some_and(|byte| *byte >= 0x80);
    let (mut buffer, wide);
    let digits = if unscaled.len() <= 16 {
        let int = unscaled.iter().fold(-i128::from(is_negative), |int, byte| int << 8 | i128::from(*byte));
        buffer = core::fmt::NumBuffer::new();
        int.unsigned_abs().format_into(&mut buffer)
    } else {
        wide = wide_magnitude(unscaled, is_negative);
        &wide
    };
    f.write_str(if is_negative { "-" } else { "" })?;
    match scale {
        0 => f.write_str(digits),
        1..=MAX_PLAIN_SCALE => match digits.len().checked_sub(scale as usize) {
            Some(point @ 1..) => {
                [&digits[..point], ".", &digits[point..]].iter().try_for_each(|part| f.write_str(part))
            }
            _ => write!(f, "0.{digits:0>width$}", width = scale as usize),
        },
        _ => write!(f, "{digits}e{}", -i64::from(scale)),
    }
}

/// The digits of a two's complement of any length, without its sign.
fn wide_magnitude(bytes: &[u8], is_negative: bool) -> String {
    let mut digits = vec![0u32];
    let mut multiply_add = |factor: u32, mut carry: u32| {
        for digit in &mut digits {
            carry += *digit * factor;
            (*digit, carry) = (carry % 10, carry / 10);
        }
        while carry > 0 {
            digits.push(carry % 10);
            carry /= 10;
        }
    };
    bytes.iter().for_each(|&byte| multiply_add(256, if is_negative { !byte } else { byte }.into()));
    multiply_add(1, is_negative.into());
    digits.iter().rev().filter_map(|digit| char::from_digit(*digit, 10)).collect()
}
