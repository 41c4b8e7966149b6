//! What is kept of one field's values.

use std::sync::LazyLock;

use bumpalo::Bump;
use weirstat_distinct::{HyperLogLog, Precision};
use weirstat_heavy_hitters::LossyCounts;
use weirstat_quantiles::{Grain, Sketch};
use weirstat_record::time::{Parser, Time, TimeZone};
use weirstat_record::{Value, json};
use weirstat_service::{EXACT_UP_TO, Sum};

use crate::members;

const ERROR: f64 = 0.01;
pub static PRECISION: LazyLock<Precision> =
    LazyLock::new(|| Precision::for_error(ERROR).expect("it is the service's default"));
pub static GRAIN: LazyLock<Grain> = LazyLock::new(|| Grain::for_error(ERROR));

/// Text that often stands for null.
pub const NULL_WORDS: [&str; 9] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "None", "\\N"];
/// Longer values are ranked by their beginnings.
const MAX_KEY_BYTES: usize = 200;
/// Numbers that need more, as they span over thirty powers of ten, get no quantiles.
const MAX_SKETCH_BYTES: usize = 256 << 10;
/// A field is no longer tried as a time once this many more of its values have failed than passed.
const PATIENCE: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Boolean,
    Integer,
    Number,
    Text,
    Object,
    Array,
}

impl Kind {
    pub const NAMES: [&str; 6] = ["boolean", "integer", "number", "text", "object", "array"];
}

#[derive(Clone)]
pub struct Tally {
    /// Of the values that are neither null nor one of [`NULL_WORDS`].
    pub kinds: [u64; Kind::NAMES.len()],
    /// These stay out of the sketches until it is known whether they mean null.
    pub null_words: [u64; NULL_WORDS.len()],
    pub distinct: HyperLogLog,
    pub top: LossyCounts,
    /// How many values are finite numbers, quoted or not.
    pub numbers: u64,
    pub sketch: Option<Sketch>,
    pub times: u64,
    not_times: u64,
    pub span: (Time, Time),
    clock: Parser,
    /// Whether a record has had it twice.
    pub is_repeated: bool,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            kinds: Default::default(),
            null_words: Default::default(),
            distinct: HyperLogLog::default(),
            top: LossyCounts::default(),
            numbers: 0,
            sketch: Some(Sketch::default()),
            times: 0,
            not_times: 0,
            span: (Time::MAX, Time::MIN),
            clock: Parser::new(None, TimeZone::UTC),
            is_repeated: false,
        }
    }
}

impl Tally {
    /// Gives the kind of a value that is not null.
    pub fn add(&mut self, json: &str, arena: &Bump) -> Option<Kind> {
        let kind = match json.as_bytes().first()? {
            b'n' => return None,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b't' | b'f' => {
                self.add_key(json, 1);
                Kind::Boolean
            }
            b'"' => {
                let text = members::text(json);
                if let Some(word) = NULL_WORDS.iter().position(|word| *word == text) {
                    self.null_words[word] += 1;
                    return None;
                }
                self.add_key(&text, 1);
                if json::is_number(&text) {
                    self.add_number(&text);
                }
                self.try_as_time(Value::Text(&text), arena);
                Kind::Text
            }
            _ => {
                let key = Value::Literal(json).text(arena)?;
                self.add_key(key, 1);
                self.add_number(json);
                self.try_as_time(Value::Literal(json), arena);
                if key.contains('.') { Kind::Number } else { Kind::Integer }
            }
        };
        self.kinds[kind as usize] += 1;
        Some(kind)
    }

    pub fn values(&self) -> u64 {
        self.kinds.iter().sum()
    }

    pub fn add_key(&mut self, key: &str, count: u64) {
        self.distinct.update(key, *PRECISION);
        if key.len() <= MAX_KEY_BYTES {
            self.top.update(key, (count as f64).into(), EXACT_UP_TO);
        } else {
            let beginning = format!("{}…", &key[..key.floor_char_boundary(MAX_KEY_BYTES)]);
            self.top.update(&beginning, (count as f64).into(), EXACT_UP_TO);
        }
    }

    fn add_number(&mut self, literal: &str) {
        let Ok(Some(number)) = Value::Literal(literal).number() else { return };
        self.numbers += 1;
        self.sketch.iter_mut().for_each(|sketch| sketch.update(number.into(), Sum::ONE, *GRAIN));
        self.sketch.take_if(|sketch| sketch.heap_bytes() > MAX_SKETCH_BYTES);
    }

    fn try_as_time(&mut self, value: Value<'_>, arena: &Bump) {
        if self.not_times > self.times + PATIENCE {
            return;
        }
        let nearby = if let Value::Text(text) = value { self.clock.parse_nearby(text) } else { None };
        match nearby.or_else(|| self.clock.parse_and_remember(value, arena).ok()) {
            Some(time) => (self.times, self.span) = (self.times + 1, (self.span.0.min(time), self.span.1.max(time))),
            None => self.not_times += 1,
        }
    }
}
