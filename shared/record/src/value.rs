use bumpalo::Bump;

use crate::{Number, Reason, Reject, excerpt, number};

/// A field of a record, or what an expression made of some.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// A valid JSON number as it was written. It is parsed only where a number is wanted.
    Literal(&'a str),
    Number(Number),
    Text(&'a str),
    /// An array or an object, as valid JSON.
    Json(&'a str),
}

impl<'a> Value<'a> {
    /// The value as a key: `1`, `1.0` and `"1"` give the same text.
    #[inline]
    pub fn text(self, arena: &'a Bump) -> Option<&'a str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Null => None,
            Self::Literal(literal) => Some(number::canonical(literal, arena)),
            Self::Bool(true) => Some("true"),
            Self::Bool(false) => Some("false"),
            Self::Number(Number::Int(int)) => Some(number::digits(int, arena)),
            Self::Number(float) => Some(number::canonical(arena.alloc_str(&float.to_json()), arena)),
            Self::Json(json) => Some(arena.alloc_str(&crate::json::compact(json))),
        }
    }

    /// The value where a number is wanted: text that holds one will do.
    #[inline]
    pub fn number(self) -> Result<Option<Number>, Reject> {
        let number = match self {
            Self::Null => return Ok(None),
            Self::Number(number) => Some(number),
            Self::Literal(text) | Self::Text(text) => Number::parse(text),
            Self::Bool(_) | Self::Json(_) => None,
        };
        number.map(Some).ok_or_else(|| self.is_no_number())
    }

    #[cold]
    fn is_no_number(self) -> Reject {
        match self {
            Self::Text(text) if crate::csv::is_ambiguous(text) => self.is_not(
                "a finite number, as its comma may mark decimals or thousands; for CSV, set `decimal_mark` to comma or point",
            ),
            _ => self.is_not("a finite number"),
        }
    }

    /// The value where a condition is wanted. CSV has no booleans, so their names will do.
    #[inline]
    pub fn truth(self) -> Result<Option<bool>, Reject> {
        match self {
            Self::Bool(truth) => Ok(Some(truth)),
            Self::Null => Ok(None),
            Self::Literal("1") | Self::Number(Number::Int(1)) => Ok(Some(true)),
            Self::Literal("0") | Self::Number(Number::Int(0)) => Ok(Some(false)),
            Self::Text(text) if text.eq_ignore_ascii_case("true") => Ok(Some(true)),
            Self::Text(text) if text.eq_ignore_ascii_case("false") => Ok(Some(false)),
            _ => Err(self.is_not("true or false")),
        }
    }

    pub fn write_json(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend(b"null"),
            Self::Bool(truth) => out.extend(if truth { &b"true"[..] } else { b"false" }),
            Self::Literal(literal) => out.extend(literal.as_bytes()),
            Self::Number(number) => out.extend(number.to_json().as_bytes()),
            Self::Text(text) => serde_json::to_writer(out, text).expect("a Vec takes any string"),
            Self::Json(json) => out.extend(crate::json::compact(json).as_bytes()),
        }
    }

    /// The value for a message: JSON, cut short.
    pub fn quoted(self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json);
        excerpt(&json, 60)
    }

    #[cold]
    pub fn is_not(self, wanted: &str) -> Reject {
        Reason::BadValue.because(format_args!("{} is not {wanted}", self.quoted()))
    }
}
