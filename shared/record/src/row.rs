use bumpalo::Bump;

use crate::record::{Kind, Slot, Whole};
use crate::time::{self, Time};
use crate::{Encoding, Envelope, NoEnvelope, Record, Value};

/// What the text that fills a slot is.
#[derive(Clone, Copy)]
pub enum Written {
    Text,
    /// A valid JSON number.
    Number,
    /// An array or an object, as valid JSON.
    Json,
}

/// A record made of values from elsewhere, so that an expression can be asked of them.
#[derive(Default)]
pub struct Row {
    text: String,
    slots: Vec<Slot>,
    arena: Bump,
}

impl Row {
    pub fn clear(&mut self) {
        self.text.clear();
        self.slots.clear();
        self.arena.reset();
    }

    /// Fills the next slot.
    #[inline]
    pub fn push(&mut self, value: Value<'_>) {
        let (kind, text) = match value {
            Value::Null => (Kind::Null, ""),
            Value::Bool(truth) => (if truth { Kind::True } else { Kind::False }, ""),
            Value::Literal(digits) => (Kind::Number, digits),
            Value::Number(_) => (Kind::Number, value.text(&self.arena).unwrap_or_default()),
            Value::Text(text) => (Kind::Text, text),
            Value::Json(json) => (Kind::Json, json),
        };
        self.slots.push(Slot::new(kind, self.text.len(), self.text.len() + text.len()));
        self.text.push_str(text);
    }

    /// Starts again with this many slots, all missing, to be set in any order.
    #[inline]
    pub fn reset(&mut self, slots: usize) {
        self.clear();
        self.slots.resize(slots, Slot::default());
    }

    #[inline]
    pub fn has(&self, slot: usize) -> bool {
        self.slots[slot].kind != Kind::Missing
    }

    #[inline]
    pub fn set_null(&mut self, slot: usize) {
        self.slots[slot].kind = Kind::Null;
    }

    #[inline]
    pub fn set_bool(&mut self, slot: usize, truth: bool) {
        self.slots[slot].kind = if truth { Kind::True } else { Kind::False };
    }

    #[inline]
    pub fn set_int(&mut self, slot: usize, int: i64) {
        self.slots[slot] = Slot::holding(Kind::Int, int as u64);
    }

    #[inline]
    pub fn set_float(&mut self, slot: usize, finite: f64) {
        self.slots[slot] = Slot::holding(Kind::Float, finite.to_bits());
    }

    /// It reads as RFC 3339 text.
    #[inline]
    pub fn set_time(&mut self, slot: usize, time: Time) {
        debug_assert!(time::VALID.contains(&time));
        self.slots[slot] = Slot::holding(Kind::Time, time as u64);
    }

    /// Sets a slot to what `write` appends.
    #[inline]
    pub fn set_written(&mut self, slot: usize, written: Written, write: impl FnOnce(&mut String)) {
        let start = self.text.len();
        write(&mut self.text);
        let kind = match written {
            Written::Text => Kind::Text,
            Written::Number => Kind::Number,
            Written::Json => Kind::Json,
        };
        self.slots[slot] = Slot::new(kind, start, self.text.len());
    }

    /// Makes null each text or number that is among `null_values`.
    pub fn nullify(&mut self, null_values: &[String]) {
        for slot in &mut self.slots {
            let text = match slot.value(&self.text, "", &self.arena) {
                Value::Text(text) | Value::Literal(text) => Some(text),
                number @ Value::Number(_) => number.text(&self.arena),
                _ => None,
            };
            if text.is_some_and(|text| null_values.iter().any(|null| null == text)) {
                slot.kind = Kind::Null;
            }
        }
    }

    /// Only its fields may be read: it has no form as a whole.
    #[inline]
    pub fn record(&self) -> Record<'_> {
        let (text, slots, arena, whole) = (&self.text, &self.slots, &self.arena, Whole::Json);
        Record { text, unescaped: "", slots, whole, arena, envelope: &NoEnvelope, clock: None, input: None }
    }

    /// The record whose fields were taken from `bytes`.
    #[inline]
    pub fn decoded<'a>(
        &'a self,
        encoding: &'a dyn Encoding,
        bytes: &'a [u8],
        envelope: &'a dyn Envelope,
    ) -> Record<'a> {
        Record { whole: Whole::Encoded(self.arena.alloc((encoding, bytes))), envelope, ..self.record() }
    }
}
