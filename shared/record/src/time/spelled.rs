//! Times that are not RFC 3339: those that leave no doubt, and those that a `time_format` explains.

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub fn by_pattern(pattern: &str, text: &str, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    let parts = strtime::parse(pattern, text.trim())?;
    if parts.timestamp().is_some() || parts.offset().is_some() {
        return parts.to_timestamp();
    }
    let named = parts.iana_time_zone().map(TimeZone::get).transpose()?;
    named.as_ref().unwrap_or(zone).to_timestamp(parts.to_datetime()?)
}

/// A pattern must read what it writes.
pub fn check_pattern(pattern: &str) -> Result<(), jiff::Error> {
    let zone = TimeZone::get("Europe/Berlin")?;
    let written = strtime::format(pattern, &Timestamp::from_second(1_769_850_000)?.to_zoned_datetime(zone.clone()))?;
    by_pattern(pattern, &written, &zone).map(drop)
}

/// Turns the likes of `2026/1/31 9:00 UTC` and `Jan 31, 2026 9:00 PM` into RFC 3339. Only a leading year or a month's
/// name leaves no doubt about the order.
pub fn respell(text: &str) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let (date, clock, after) = split_at_clock(&text);
    let mut date: Vec<_> = date.split([' ', '-', '/', '.', ',', ':']).collect();
    let (hour, minutes) = clock.split_once(':')?;
    let (mut hour, mut offset) = (hour.parse::<u8>().ok()?, "");
    for word in after.split_whitespace() {
        let numeric = word.trim_start_matches("utc").trim_start_matches("gmt");
        match word {
            "am" | "a.m." | "pm" | "p.m." if (1..=12).contains(&hour) => {
                hour = hour % 12 + if word.starts_with('p') { 12 } else { 0 };
            }
            _ if is_year(word) => date.push(word),
            "z" | "utc" | "gmt" if offset.is_empty() => offset = "Z",
            _ if numeric.starts_with(['+', '-']) && ["", "Z"].contains(&offset) => offset = numeric,
            // The zone's name, after its offset.
            _ if offset.len() > 1 && word.len() > 2 && !word.contains(|c: char| c.is_ascii_digit()) => {}
            _ => return None,
        }
    }
    date.retain(|word| !["", "at", "of"].contains(word) && position(&WEEKDAYS, word).is_none());
    let (year, month, day) = match date.iter().enumerate().find_map(|(at, word)| Some((at, position(&MONTHS, word)?))) {
        Some((at, month)) => match [&date[..at], &date[at + 1..]].concat()[..] {
            [year, day] if is_year(year) => (year, month + 1, day),
            [day, year] => (year, month + 1, day),
            _ => return None,
        },
        None if date.len() == 3 => (date[0], date[1].parse().ok()?, date[2]),
        None => return None,
    };
    let day = ["st", "nd", "rd", "th", "t"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    is_year(year).then(|| format!("{year}-{month:02}-{day:0>2}T{hour:02}:{minutes}{offset}"))
}

/// What is before the time of day, that time, and what is after it.
fn split_at_clock(text: &str) -> (&str, &str, &str) {
    let hour_before = |(colon, _)| {
        let start = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        (1..=2).contains(&(colon - start)).then_some(start)
    };
    let Some(start) = text.match_indices(':').find_map(hour_before) else { return (text, "0:00", "") };
    let after = text[start..].trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
    (&text[..start], &text[start..text.len() - after.len()], after)
}

fn is_year(word: &str) -> bool {
    word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Which name a word of three letters or more begins.
fn position(names: &[&str], word: &str) -> Option<usize> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))
}
