//! Finds the values of one key without reading the rest of the records.

use memchr::memmem;

use super::tokens;
use crate::record::Kind;
use crate::{Path, Step, Value};

/// Shows `visit` every text and number that a member named `key` or `….key` has in the valid JSON among `bytes`, at any
/// depth, and perhaps others. `None` if an escape may have hidden one, or the bytes are not text.
pub fn skim(bytes: &[u8], key: &str, mut visit: impl FnMut(Value<'_>)) -> Option<()> {
    let text = simdutf8::basic::from_utf8(bytes).ok()?;
    let spells_key = |escape: usize| {
        let digits = text[escape..].strip_prefix(r"\u00").and_then(|rest| rest.get(..2));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        byte.is_some_and(|byte| byte == b'.' || key.as_bytes().contains(&byte))
    };
    // Other characters have other escapes, or could make what lies between two strings look like the key.
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !br#""\/,{"#.contains(&byte);
    if !key.bytes().all(is_plain) || memchr::memchr_iter(b'\\', bytes).any(spells_key) {
        return None;
    }
    let ending = format!("{key}\"");
    for at in memmem::find_iter(bytes, &ending) {
        let colon = tokens::space(bytes, at + ending.len());
        if !matches!(bytes[..at], [.., b'"' | b'.']) || bytes.get(colon) != Some(&b':') {
            continue;
        }
        let start = tokens::space(bytes, colon + 1);
        match tokens::scalar(bytes, start) {
            Some((end, Kind::Text)) => visit(Value::Text(&text[start + 1..end - 1])),
            Some((end, Kind::Number)) => visit(Value::Literal(&text[start..end])),
            Some((_, Kind::Escaped)) => return None,
            _ => {}
        }
    }
    Some(())
}

/// Guesses at a member's value before its record is read. It may be wrong, so it is good only for a hint.
#[derive(Clone)]
pub struct Glimpse(memmem::Finder<'static>);

impl Glimpse {
    /// `None` for an element of an array.
    pub fn new(path: &Path) -> Option<Self> {
        let Step::Key(key) = path.0.last()? else { return None };
        Some(Self(memmem::Finder::new(&format!("\"{key}\":")).into_owned()))
    }

    /// Plain text or a number.
    #[inline]
    pub fn of<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let start = tokens::space(bytes, self.0.find(bytes)? + self.0.needle().len());
        match tokens::scalar(bytes, start)? {
            (end, Kind::Text) => Some(&bytes[start + 1..end - 1]),
            (end, kind) => (kind == Kind::Number).then(|| &bytes[start..end]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(lines: &str, key: &str) -> Option<String> {
        let mut json = Vec::new();
        skim(lines.as_bytes(), key, |value| {
            value.write_json(&mut json);
            json.push(b' ');
        })?;
        String::from_utf8(json).ok()
    }

    #[test]
    fn it_finds_repeated_nested_and_spaced_members() {
        let lines = r#"{"at":1,"a":{"at" : "two"},"at":3}
            {"b":"at","c":"\"at\":4 \u003c","at":null,"at":5.5}{"at""#;
        assert_eq!(found(lines, "at").unwrap(), r#"1 "two" 3 5.5 "#);
    }

    #[test]
    fn it_finds_a_member_that_is_named_by_a_whole_path() {
        assert_eq!(found(r#"{"event.at":1,"format":2}"#, "at").unwrap(), "1 ");
        assert_eq!(found(r#"{"event\u002Eat":1}"#, "at"), None);
    }

    #[test]
    fn a_glimpse_finds_plain_values_and_survives_any_end() {
        let record = br#"{"b":"a","a": "one","n":-12,"e":"\n","z":null}"#;
        let glimpse = |key: &str| Glimpse::new(&Path(vec![Step::Key(key.to_owned())])).unwrap();
        let seen = ["a", "n", "e", "z", "y"].map(|key| glimpse(key).of(record));
        assert_eq!(seen, [Some(&b"one"[..]), Some(b"-12"), None, None, None]);
        assert!((0..19).all(|end| glimpse("a").of(&record[..end]).is_none()));
    }

    #[test]
    fn it_gives_up_where_an_escape_could_hide_a_value() {
        assert_eq!(found(r#"{"\u0061t":1}"#, "at"), None);
        assert_eq!(found(r#"{"at":"\n1"}"#, "at"), None);
        assert_eq!(found(r#"{"a\/t":1}"#, "a/t"), None);
        assert_eq!(found(r#"{"\u0101t":1}"#, "āt"), None);
    }
}
