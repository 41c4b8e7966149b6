//! Finds a job's fields in a JSON object while validating every byte of it.

mod layouts;
mod scanner;
mod skim;
mod tokens;

use bumpalo::Bump;

use crate::record::{Kind, Whole, as_text, within_limit};
use crate::{Envelope, Fields, Path, Reason, Record, Reject, Step, Value};
use scanner::Scanner;
pub use skim::{Glimpse, skim};
pub use tokens::is_number;

/// How deep a field that the job uses may nest.
pub const MAX_DEPTH: usize = 128;

pub struct Reader {
    scanner: Scanner,
    null_values: Vec<String>,
    unescaped: String,
    arena: Bump,
}

impl Reader {
    pub fn new(fields: &Fields, null_values: &[String]) -> Self {
        Self {
            scanner: Scanner::new(fields),
            null_values: null_values.to_vec(),
            unescaped: String::new(),
            arena: Bump::new(),
        }
    }

    #[inline]
    pub fn read<'a>(&'a mut self, bytes: &'a [u8], envelope: &'a dyn Envelope) -> Result<Record<'a>, Reject> {
        self.read_any_size(within_limit(bytes)?, envelope)
    }

    /// For JSON that weirstat made, which may be larger than a record may.
    #[inline]
    pub fn read_any_size<'a>(&'a mut self, bytes: &'a [u8], envelope: &'a dyn Envelope) -> Result<Record<'a>, Reject> {
        let bytes = unframed(bytes);
        let (text, slots) = self.scanner.scan(bytes).ok_or_else(|| diagnose(bytes))?;
        // Writing its length when nothing changes would stall the read of it below.
        if !self.unescaped.is_empty() {
            self.unescaped.clear();
        }
        for slot in slots.iter_mut().filter(|slot| slot.kind == Kind::Escaped) {
            let start = self.unescaped.len() as u32;
            tokens::unescape(&text[slot.start as usize..slot.end as usize], &mut self.unescaped)
                .ok_or_else(|| Reason::Malformed.because("a field that the job uses holds half of a surrogate pair"))?;
            (slot.start, slot.end) = (start, self.unescaped.len() as u32);
        }
        for null in &self.null_values {
            for slot in slots.iter_mut() {
                if matches!(slot.value(text, &self.unescaped, &self.arena), Value::Text(it) | Value::Literal(it) if it == null)
                {
                    slot.kind = Kind::Null;
                }
            }
        }
        self.arena.reset();
        Ok(Record {
            text,
            unescaped: &self.unescaped,
            slots,
            whole: Whole::Json,
            arena: &self.arena,
            envelope,
            clock: None,
            input: None,
        })
    }
}

/// Drops a schema registry's five bytes of framing, or a byte-order mark.
#[inline]
fn unframed(bytes: &[u8]) -> &[u8] {
    match bytes {
        [0, _, _, _, _, json @ ..] | [0xEF, 0xBB, 0xBF, json @ ..] => json,
        _ => bytes,
    }
}

/// The scanner only says no; serde_json says why.
#[cold]
fn diagnose(bytes: &[u8]) -> Reject {
    let text = match as_text(bytes) {
        Ok(text) => text,
        Err(reject) => return reject,
    };
    match serde_json::from_str::<serde::de::IgnoredAny>(text) {
        Err(error) => Reason::Malformed.because(format_args!("not valid JSON: {error}")),
        Ok(_) if !text.trim_ascii_start().starts_with('{') => {
            Reason::Malformed.because("not a JSON object; a record is one object, and a file has one on each line")
        }
        Ok(_) => Reason::TooLarge.because(format_args!("a field that the job uses is nested over {MAX_DEPTH} deep")),
    }
}

/// Valid JSON without the white space between its tokens.
pub fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |&c: &char| {
        let keep = in_string || !c.is_ascii_whitespace();
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        keep
    };
    json.chars().filter(keep).collect()
}

pub(crate) fn field_names(json: &str) -> Vec<String> {
    fn collect(value: &serde_json::Value, path: &mut Path, names: &mut Vec<String>) {
        let Some(object) = value.as_object() else { return names.push(path.to_string()) };
        for (key, value) in object {
            path.0.push(Step::Key(key.clone()));
            collect(value, path, names);
            path.0.pop();
        }
    }
    let mut names = Vec::new();
    if let Ok(value) = serde_json::from_str(json) {
        collect(&value, &mut Path(Vec::new()), &mut names);
    }
    names
}
