//! SQL expressions over the fields of a record, with SQL's nulls.
//!
//! sqlparser parses them. They are then compiled to a small tree that reads slots, not names.

mod compile;
mod eval;
mod functions;
mod operators;
mod syntax;

use weirstat_record::{Fields, Number, Record, Reject, Step, Sum, Value};

use eval::Node;
pub use syntax::{UNCLOSED, canonical, conjuncts, split_alias, split_call, split_equality};

#[derive(Clone, Debug)]
pub struct Expr {
    node: Node,
    sql: String,
    source: String,
    required: Vec<usize>,
}

impl Expr {
    /// Compiles `source`, adding the fields that it names to `fields`. The error is a message for the user.
    pub fn compile(source: &str, fields: &mut Fields) -> Result<Self, String> {
        let (node, required) = compile::compile(&syntax::parse(source)?, fields)?;
        Ok(Self {
            node,
            sql: source.to_owned(),
            source: weirstat_record::excerpt(source.trim().as_bytes(), 100),
            required,
        })
    }

    /// The slots of the fields whose absence from a whole input suggests a typo.
    pub fn required(&self) -> &[usize] {
        &self.required
    }

    /// The slot, if the expression is just a field.
    #[inline(always)]
    pub fn field(&self) -> Option<usize> {
        match self.node {
            Node::Field(slot) => Some(slot),
            _ => None,
        }
    }

    /// As it was written.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// For a message: on one line, and cut short.
    pub fn source(&self) -> &str {
        &self.source
    }

    #[inline]
    pub fn value<'a>(&'a self, record: &Record<'a>) -> Result<Value<'a>, Reject> {
        self.node.value(record).map_err(|reject| reject.at(&self.source))
    }

    /// The value if the expression is just a field and that holds text, which is the common case.
    #[inline(always)]
    pub fn plain_text<'a>(&self, record: &Record<'a>) -> Option<&'a str> {
        record.plain(self.field()?).filter(|(_, is_text)| *is_text).map(|(text, _)| text)
    }

    /// What a result calls it, unless it is named with `as`. `fields` are those that it was compiled with.
    pub fn column_name(&self, fields: &Fields) -> String {
        match self.field().map(|slot| &fields.paths()[slot].0[..]) {
            Some([Step::Key(name)]) => name.clone(),
            _ => self.sql.trim().to_owned(),
        }
    }

    /// The value as a key.
    #[inline(always)]
    pub fn text<'a>(&'a self, record: &Record<'a>) -> Result<Option<&'a str>, Reject> {
        self.plain_text(record).map_or_else(|| self.any_text(record), |text| Ok(Some(text)))
    }

    fn any_text<'a>(&'a self, record: &Record<'a>) -> Result<Option<&'a str>, Reject> {
        Ok(self.value(record)?.text(record.arena))
    }

    #[inline(always)]
    pub fn number(&self, record: &Record<'_>) -> Result<Option<Number>, Reject> {
        match self.field().and_then(|slot| record.integer(slot)) {
            Some(int) => Ok(Some(Number::Int(int.into()))),
            None => self.any_number(record),
        }
    }

    /// As [`number`](Self::number), but sparing most numbers the way through 128 bits.
    #[inline(always)]
    pub fn sum(&self, record: &Record<'_>) -> Result<Option<Sum>, Reject> {
        match self.field().and_then(|slot| record.integer(slot)) {
            Some(int) if int.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Ok(Some((int as f64).into())),
            _ => Ok(self.any_number(record)?.map(Sum::from)),
        }
    }

    fn any_number(&self, record: &Record<'_>) -> Result<Option<Number>, Reject> {
        self.value(record)?.number().map_err(|reject| reject.at(&self.source))
    }

    /// Whether the condition is true, rather than false or null.
    #[inline]
    pub fn holds(&self, record: &Record<'_>) -> Result<bool, Reject> {
        Ok(self.node.truth(record).map_err(|reject| reject.at(&self.source))? == Some(true))
    }
}

/// "; did you mean `x`?" if one of `known` is close to `word`, else nothing.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::damerau_levenshtein(&word, &name.to_lowercase()), name));
    let closest = scored.min().filter(|(distance, name)| *distance <= name.len().max(word.len()).div_ceil(3));
    closest.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}
