use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use bumpalo::collections::String as ArenaString;
use serde::de::IgnoredAny;
use weirstat_record::time::SECOND;
use weirstat_record::{Number, Reason, Record, Reject, Value};

use crate::did_you_mean;
use crate::operators::{Arithmetic, finite};

type Applied<'a> = Result<Value<'a>, Reject>;
/// Takes as many arguments as the table below allows, none of them null.
pub type Apply = for<'a> fn(&[Value<'a>], &Record<'a>) -> Applied<'a>;

pub const MAX_ARGUMENTS: usize = 3;

#[derive(Clone, Copy)]
pub enum Function {
    Coalesce,
    Concat,
    RegexpLike,
    Strict(Apply),
}

use Function::Strict;

const FUNCTIONS: &[(&str, RangeInclusive<usize>, Function)] = &[
    ("abs(number)", 1..=1, Strict(abs)),
    ("ceil(number)", 1..=1, Strict(|args, _| whole(args[0], f64::ceil))),
    ("coalesce(value, ...)", 1..=usize::MAX, Function::Coalesce),
    ("concat(text, ...)", 1..=usize::MAX, Function::Concat),
    ("epoch(time)", 1..=1, Strict(epoch)),
    ("floor(number)", 1..=1, Strict(|args, _| whole(args[0], f64::floor))),
    ("geohash(latitude, longitude, length)", 3..=3, Strict(geohash)),
    ("input()", 0..=0, Strict(|_, record| Ok(record.input.map_or(Value::Null, Value::Text)))),
    ("ip_prefix(address, bits)", 2..=2, Strict(ip_prefix)),
    ("kafka_header('name')", 1..=1, Strict(|args, record| utf8(record.envelope.header(text(args[0], record))))),
    ("kafka_key()", 0..=0, Strict(|_, record| utf8(record.envelope.key()))),
    ("length(text)", 1..=1, Strict(length)),
    (
        "lower(text)",
        1..=1,
        Strict(|args, record| recase(args[0], record, str::make_ascii_lowercase, str::to_lowercase)),
    ),
    ("regexp_like(text, 'pattern')", 2..=2, Function::RegexpLike),
    ("round(number[, digits])", 1..=2, Strict(round)),
    ("split_part(text, separator, part)", 3..=3, Strict(split_part)),
    ("substr(text, start[, length])", 2..=3, Strict(substr)),
    ("trim(text[, characters])", 1..=2, Strict(trim)),
    (
        "upper(text)",
        1..=1,
        Strict(|args, record| recase(args[0], record, str::make_ascii_uppercase, str::to_uppercase)),
    ),
];

impl Function {
    pub fn find(name: &str, arguments: usize) -> Result<Self, String> {
        let name_of = |usage: &'static str| usage.split('(').next().unwrap_or(usage);
        match FUNCTIONS.iter().find(|(usage, ..)| name_of(usage) == name) {
            Some((_, arity, function)) if arity.contains(&arguments) => Ok(*function),
            Some((usage, ..)) => Err(format!("wrong number of arguments; write {usage}")),
            None => {
                let suggestion = did_you_mean(name, FUNCTIONS.iter().map(|(usage, ..)| name_of(usage)));
                Err(format!("there is no function `{name}`{suggestion}"))
            }
        }
    }
}

fn text<'a>(value: Value<'a>, record: &Record<'a>) -> &'a str {
    value.text(record.arena).unwrap_or_default()
}

fn number(value: Value<'_>) -> Result<Number, Reject> {
    value.number()?.ok_or_else(|| value.is_not("a number"))
}

fn count(value: Value<'_>) -> Result<i64, Reject> {
    let count = number(value)?.to_int().and_then(|int| i32::try_from(int).ok());
    count.map(i64::from).ok_or_else(|| value.is_not("a small whole number"))
}

fn int(int: i128) -> Value<'static> {
    Value::Number(Number::Int(int))
}

fn utf8(bytes: Option<&[u8]>) -> Applied<'_> {
    let text = bytes.map(str::from_utf8).transpose().map_err(|_| Reason::BadValue.because("not UTF-8 text"))?;
    Ok(text.map_or(Value::Null, Value::Text))
}

/// Nulls add nothing.
pub fn join<'a>(parts: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    let mut joined = ArenaString::new_in(record.arena);
    parts.iter().for_each(|part| joined.push_str(text(*part, record)));
    Ok(Value::Text(joined.into_bump_str()))
}

fn recase<'a>(value: Value<'a>, record: &Record<'a>, ascii: fn(&mut str), any: fn(&str) -> String) -> Applied<'a> {
    let text = text(value, record);
    if !text.is_ascii() {
        return Ok(Value::Text(record.arena.alloc_str(&any(text))));
    }
    let copy = record.arena.alloc_str(text);
    ascii(copy);
    Ok(Value::Text(copy))
}

/// An array's elements, or the characters of anything else.
fn length<'a>(args: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    let elements =
        if let Value::Json(json) = args[0] { serde_json::from_str::<Vec<IgnoredAny>>(json).ok() } else { None };
    Ok(int(elements.map_or_else(|| text(args[0], record).chars().count(), |elements| elements.len()) as i128))
}

fn trim<'a>(args: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    let whole = text(args[0], record);
    let characters = args.get(1).map(|characters| text(*characters, record));
    Ok(Value::Text(characters.map_or(whole.trim(), |characters| whole.trim_matches(|c| characters.contains(c)))))
}

/// Counts characters from 1, or from the end if `start` is negative.
fn substr<'a>(args: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    let (text, start) = (text(args[0], record), count(args[1])?);
    let from = if start < 0 { text.chars().count() as i64 + start } else { start - 1 };
    let to = args.get(2).map(|length| count(*length)).transpose()?.map_or(i64::MAX, |length| from + length.max(0));
    let offset = |chars: i64| text.char_indices().nth(chars.max(0) as usize).map_or(text.len(), |(at, _)| at);
    Ok(Value::Text(&text[offset(from)..offset(to)]))
}

/// Counts parts from 1, or from the end if `part` is negative. A part that is not there is empty.
fn split_part<'a>(args: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    let (whole, separator) = (text(args[0], record), text(args[1], record));
    let part = match count(args[2])? {
        0 => None,
        part if separator.is_empty() => (part.abs() == 1).then_some(whole),
        part @ 1.. => whole.split(separator).nth(part as usize - 1),
        part => whole.rsplit(separator).nth(-part as usize - 1),
    };
    Ok(Value::Text(part.unwrap_or_default()))
}

fn abs<'a>(args: &[Value<'a>], _: &Record<'a>) -> Applied<'a> {
    let op = if number(args[0])? < Number::Int(0) { Arithmetic::Subtract } else { Arithmetic::Add };
    op.apply(int(0), args[0])
}

fn whole(value: Value<'_>, round: fn(f64) -> f64) -> Applied<'static> {
    match number(value)? {
        Number::Int(exact) => Ok(int(exact)),
        Number::Float(float) => finite(round(float)),
    }
}

/// Halves go away from zero.
fn round<'a>(args: &[Value<'a>], _: &Record<'a>) -> Applied<'a> {
    let digits = args.get(1).map_or(Ok(0), |digits| count(*digits))?.clamp(-300, 300);
    let (number, scale) = (number(args[0])?, 10f64.powi(digits.abs() as i32));
    match number {
        _ if digits < 0 => finite((number.to_f64() / scale).round() * scale),
        Number::Float(float) if (float * scale).is_finite() => finite((float * scale).round() / scale),
        _ => Ok(Value::Number(number)),
    }
}

fn epoch<'a>(args: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    let time = record.time_of(args[0])?;
    let (seconds, nanoseconds) = (time.div_euclid(SECOND), time.rem_euclid(SECOND));
    if nanoseconds == 0 { Ok(int(seconds.into())) } else { finite(seconds as f64 + nanoseconds as f64 / 1e9) }
}

/// The network in CIDR notation. A prefix longer than the address keeps all of it.
fn ip_prefix<'a>(args: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    let address: IpAddr = text(args[0], record).trim().parse().map_err(|_| args[0].is_not("an IP address"))?;
    let bits = u32::try_from(count(args[1])?).map_err(|_| args[1].is_not("a prefix length"))?;
    let (network, bits): (IpAddr, _) = match address.to_canonical() {
        IpAddr::V4(v4) => (Ipv4Addr::from(v4.to_bits() & !u32::MAX.unbounded_shr(bits)).into(), bits.min(32)),
        IpAddr::V6(v6) => (Ipv6Addr::from(v6.to_bits() & !u128::MAX.unbounded_shr(bits)).into(), bits.min(128)),
    };
    Ok(Value::Text(bumpalo::format!(in record.arena, "{}/{}", network, bits).into_bump_str()))
}

fn geohash<'a>(args: &[Value<'a>], record: &Record<'a>) -> Applied<'a> {
    // The library wraps the very edge round to the other side.
    let inside = |degrees: Number, edge: f64| if degrees.to_f64() == edge { edge - 1e-9 } else { degrees.to_f64() };
    let place = geohash::Coord { x: inside(number(args[1])?, 180.0), y: inside(number(args[0])?, 90.0) };
    let hash = geohash::encode(place, count(args[2])?.max(0) as usize).map_err(|why| Reason::BadValue.because(why))?;
    Ok(Value::Text(record.arena.alloc_str(&hash)))
}
