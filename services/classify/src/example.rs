//! What the tree needs to know of a record.

use serde::{Deserialize, Serialize};
use weirstat_record::Record;
use weirstat_record::json::is_number;
use weirstat_service::{Expr, Reject, Value};
use xxhash_rust::xxh3::xxh3_64;

/// Beyond this, a variance might not be finite. Larger numbers count as this.
const LARGEST: f64 = 1e100;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Feature {
    Missing,
    Number(f64),
    Category {
        /// Where its name is in the example's text.
        span: (usize, usize),
        #[serde(skip)]
        hash: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Example {
    pub features: Vec<Feature>,
    /// The head and the categories' names end to end, in one allocation.
    text: String,
    head_length: usize,
    has_label: bool,
}

pub enum Head<'a> {
    Label(&'a str),
    /// All of a record that has no label, as JSON.
    Record(&'a str),
}

impl Example {
    #[inline]
    pub fn read(record: &Record<'_>, label: &Expr, features: &[Expr]) -> Result<Self, Reject> {
        let label = label.text(record)?;
        let text = label.map_or_else(|| record.to_json(), |label| String::with_capacity(64) + label);
        let (head_length, has_label) = (text.len(), label.is_some());
        let mut example = Self { features: Vec::with_capacity(features.len()), text, head_length, has_label };
        for feature in features {
            example.push(feature.value(record)?).map_err(|reject| reject.at(feature.source()))?;
        }
        Ok(example)
    }

    #[inline]
    fn push(&mut self, value: Value<'_>) -> Result<(), Reject> {
        let feature = match value {
            Value::Json(_) => return Err(value.is_not("a number, text or a boolean")),
            Value::Bool(truth) => self.category(if truth { "true" } else { "false" }),
            Value::Text(text) if !is_number(text) => self.category(text),
            _ => value.number()?.map_or(Feature::Missing, |it| Feature::Number(it.to_f64().clamp(-LARGEST, LARGEST))),
        };
        self.features.push(feature);
        Ok(())
    }

    fn category(&mut self, name: &str) -> Feature {
        self.text.push_str(name);
        Feature::Category { span: (self.text.len() - name.len(), self.text.len()), hash: 0 }
    }

    /// Hashes are quicker to work out than to store.
    #[inline]
    pub fn hash_categories(&mut self) {
        for feature in &mut self.features {
            if let Feature::Category { span, hash } = feature {
                *hash = xxh3_64(&self.text.as_bytes()[span.0..span.1]);
            }
        }
    }

    #[inline]
    pub fn head(&self) -> Head<'_> {
        let head = &self.text[..self.head_length];
        if self.has_label { Head::Label(head) } else { Head::Record(head) }
    }

    pub fn name(&self, span: (usize, usize)) -> &str {
        &self.text[span.0..span.1]
    }
}
