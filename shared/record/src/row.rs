use bumpalo::Bump;

use crate::record::{Kind, Slot};
use crate::{NoEnvelope, Record, Value};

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

    /// Only its fields may be read: it has no form as a whole.
    pub fn record(&self) -> Record<'_> {
        let (text, slots, arena) = (&self.text, &self.slots, &self.arena);
        Record { text, unescaped: "", slots, table: None, arena, envelope: &NoEnvelope, clock: None, input: None }
    }
}
