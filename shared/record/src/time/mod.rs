//! Event times, from text and from numbers.

mod spelled;

use std::ops::Range;

use bumpalo::Bump;
use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
pub use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Number, Reason, Reject, Value, json};

/// Nanoseconds since 1970, or a length of time in nanoseconds.
pub type Time = i64;

pub const MILLISECOND: Time = 1_000_000;
pub const SECOND: Time = 1000 * MILLISECOND;
pub const HOUR: Time = 3600 * SECOND;
pub const DAY: Time = 24 * HOUR;

/// The years 1700 to 2200: what fits in a [`Time`], less room for the longest window on either side.
pub const VALID: Range<Time> = -8_520_336_000 * SECOND..7_258_118_400 * SECOND;
/// The years 1990 to 2100, by which a number's unit is told.
const PLAUSIBLE: Range<Time> = 631_152_000 * SECOND..4_102_444_800 * SECOND;
const SPREADSHEET_DAY_OF_1990: i128 = 32_874;
const SPREADSHEET_DAY_OF_2100: i128 = 73_051;

pub fn now() -> Time {
    Timestamp::now().as_nanosecond() as Time
}

/// Whether `period` has passed. A clock that was set back must not put anything off.
pub fn has_passed(period: Time, since: Time, now: Time) -> bool {
    !(0..period).contains(&(now - since))
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_nanosecond(time.into()).expect("jiff's range is wider")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    S,
    Ms,
    Us,
    Ns,
}

impl Unit {
    fn nanoseconds(self) -> i128 {
        [1_000_000_000, 1_000_000, 1000, 1][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Parser {
    unit: Option<Unit>,
    zone: TimeZone,
    pattern: Option<String>,
    /// The text before and after the seconds of the last time parsed, and the start of that minute.
    /// Neighbouring records mostly share them.
    minute: ([u8; 17], Vec<u8>, Option<Time>),
}

impl Parser {
    pub fn new(unit: Option<Unit>, zone: TimeZone) -> Self {
        Self { unit, zone, pattern: None, minute: ([0; 17], Vec::new(), None) }
    }

    pub fn reads_like(&self, other: &Self) -> bool {
        (self.unit, &self.zone, &self.pattern) == (other.unit, &other.zone, &other.pattern)
    }

    /// Reads times by a strftime pattern. The error says why that cannot give a time.
    pub fn with_pattern(self, pattern: &str) -> Result<Self, String> {
        spelled::check_pattern(pattern).map_err(|error| error.to_string())?;
        Ok(Self { pattern: Some(pattern.to_owned()), ..self })
    }

    /// The time, if `text` is in the same minute as the last that was parsed.
    #[inline(always)]
    pub fn parse_nearby(&self, text: &str) -> Option<Time> {
        let ((before, rest), (last_before, last_after, start)) = (text.as_bytes().split_first_chunk()?, &self.minute);
        let (start, (seconds, after)) = (start.filter(|_| before == last_before)?, leading_seconds(rest)?);
        let ends_alike =
            if let ([only], [last]) = (after, &last_after[..]) { only == last } else { after.iter().eq(last_after) };
        ends_alike.then(|| start + seconds)
    }

    /// Parses, and remembers the minute for [`parse_nearby`](Self::parse_nearby).
    pub fn parse_and_remember(&mut self, value: Value<'_>, arena: &Bump) -> Result<Time, Reject> {
        let time = self.parse(value, arena)?;
        if let Value::Text(text) = value
            && let Some((before, seconds, after)) = split_at_seconds(text.as_bytes())
            && self.pattern.as_ref().is_none_or(|pattern| pattern.contains(":%M:%S") || pattern.contains("%T"))
        {
            (self.minute.0, self.minute.2) = (*before, Some(time - seconds));
            after.clone_into(&mut self.minute.1);
        }
        Ok(time)
    }

    pub fn parse(&self, value: Value<'_>, arena: &Bump) -> Result<Time, Reject> {
        match value {
            Value::Null => Err(Reason::BadTime.because("missing or null")),
            _ if let Some(pattern) = &self.pattern => {
                by_pattern(pattern, value.text(arena).unwrap_or_default(), &self.zone)
            }
            Value::Text(text) if json::is_number(text) => self.parse_decimal(Value::Literal(text), arena),
            Value::Text(text) => from_text(text, &self.zone),
            _ => self.parse_decimal(value, arena),
        }
    }

    /// Works on the digits, as a float would put 1767261600.1 just before its tenth of a second.
    fn parse_decimal(&self, value: Value<'_>, arena: &Bump) -> Result<Time, Reject> {
        let (whole, billionths) = if let Value::Number(Number::Int(int)) = value {
            (i64::try_from(int).ok(), 0)
        } else {
            let digits = value.text(arena).unwrap_or_default();
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let billionths = i128::from(fraction_of_second(fraction.as_bytes()).0);
            (whole.parse::<i64>().ok(), if digits.starts_with('-') { -billionths } else { billionths })
        };
        let whole = whole.map(i128::from);
        let in_unit = |unit: Unit, range: &Range<Time>| {
            let part = if billionths == 0 { 0 } else { (billionths * unit.nanoseconds()).div_euclid(1_000_000_000) };
            Time::try_from(whole? * unit.nanoseconds() + part).ok().filter(|time| range.contains(time))
        };
        match self.unit {
            Some(unit) => in_unit(unit, &VALID).ok_or("is not a time between 1700 and 2200 in this `time_unit`"),
            None => [Unit::Ms, Unit::S, Unit::Us, Unit::Ns]
                .into_iter()
                .find_map(|unit| in_unit(unit, &PLAUSIBLE))
                .ok_or(match whole {
                    Some(SPREADSHEET_DAY_OF_1990..SPREADSHEET_DAY_OF_2100) => {
                        "is not a time between 1990 and 2100 in any unit; if it is a spreadsheet's count of days, \
                        save the column as dates, else set `time_unit`"
                    }
                    _ => "is not a time between 1990 and 2100 in any unit; set `time_unit` to s, ms, us or ns",
                }),
        }
        .map_err(|why| Reason::BadTime.because(format_args!("{} {why}", value.quoted())))
    }
}

/// Cuts `2026-01-01T10:00:05.25Z` into `2026-01-01T10:00:`, 5.25 seconds and `Z`.
fn split_at_seconds(text: &[u8]) -> Option<(&[u8; 17], Time, &[u8])> {
    let (before @ [.., b'T' | b' ', _, _, b':', _, _, b':'], rest) = text.split_first_chunk::<17>()? else {
        return None;
    };
    leading_seconds(rest).map(|(seconds, after)| (before, seconds, after))
}

/// Also gives what follows them.
#[inline(always)]
fn leading_seconds(text: &[u8]) -> Option<(Time, &[u8])> {
    let [tens @ b'0'..=b'5', ones @ b'0'..=b'9', rest @ ..] = text else { return None };
    let seconds = Time::from((tens - b'0') * 10 + (ones - b'0')) * SECOND;
    let [b'.', fraction @ ..] = rest else { return Some((seconds, rest)) };
    let (nanoseconds, length) = fraction_of_second(fraction);
    (length > 0).then(|| (seconds + nanoseconds, &fraction[length..]))
}

/// Up to nine leading digits as billionths, and how many they are.
#[inline(always)]
fn fraction_of_second(text: &[u8]) -> (Time, usize) {
    const SCALE: [Time; 10] = [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    if let [a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', b'Z', ..] = *text {
        return ((Time::from(a - b'0') * 100 + Time::from(b - b'0') * 10 + Time::from(c - b'0')) * MILLISECOND, 3);
    }
    let digits = text.iter().take(9).take_while(|byte| byte.is_ascii_digit());
    let (value, length) =
        digits.fold((0, 0), |(value, length), digit| (value * 10 + Time::from(digit - b'0'), length + 1));
    (value * SCALE[length], length)
}

fn from_text(text: &str, zone: &TimeZone) -> Result<Time, Reject> {
    let parse = |text: &str| {
        let pieces = Pieces::parse(text).ok()?;
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        match (pieces.to_numeric_offset(), pieces.to_time_zone().ok()?) {
            (Some(offset), _) => offset.to_timestamp(civil).ok(),
            (None, named) => named.as_ref().unwrap_or(zone).to_timestamp(civil).ok(),
        }
    };
    let parsed = parse(text).or_else(|| parse(&spelled::respell(text)?));
    let parsed = parsed.or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok());
    let why = "is not a time such as 2026-01-31T10:00:00Z, with the year first or the month by name; \
        set `time_format` to say how it is written, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y'";
    within_years(parsed.ok_or_else(|| refuse(text, why))?, text)
}

/// RFC 3339 with its offset means the same whatever the pattern.
#[inline(never)]
fn by_pattern(pattern: &str, text: &str, zone: &TimeZone) -> Result<Time, Reject> {
    let parsed = spelled::by_pattern(pattern, text, zone).or_else(|error| text.parse().map_err(|_| error));
    let unfit = |error: jiff::Error| {
        let why = crate::excerpt(error.to_string().as_bytes(), 200);
        refuse(text, &format!("does not fit the `time_format` {pattern}: {why}"))
    };
    within_years(parsed.map_err(unfit)?, text)
}

fn within_years(parsed: Timestamp, text: &str) -> Result<Time, Reject> {
    let time = Time::try_from(parsed.as_nanosecond()).ok().filter(|time| VALID.contains(time));
    time.ok_or_else(|| refuse(text, "is not between the years 1700 and 2200"))
}

fn refuse(text: &str, why: &str) -> Reject {
    Reason::BadTime.because(format_args!("{} {why}", Value::Text(text).quoted()))
}
