//! Arithmetic and comparison between values whose types only the record decides.

use bumpalo::Bump;
use weirstat_record::{Number, Reason, Record, Reject, Value, json};

#[derive(Clone, Copy, Debug)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    /// Whole numbers stay exact while they fit. Dividing by zero gives null.
    pub fn apply(self, left: Value<'_>, right: Value<'_>) -> Result<Value<'static>, Reject> {
        let (Some(left), Some(right)) = (left.number()?, right.number()?) else { return Ok(Value::Null) };
        if let (Number::Int(a), Number::Int(b)) = (left, right)
            && let Some(exact) = match self {
                Self::Add => a.checked_add(b),
                Self::Subtract => a.checked_sub(b),
                Self::Multiply => a.checked_mul(b),
                Self::Divide => a.checked_div(b).filter(|quotient| quotient * b == a),
                Self::Remainder => a.checked_rem(b),
            }
        {
            return Ok(Value::Number(Number::Int(exact)));
        }
        let (a, b) = (left.to_f64(), right.to_f64());
        finite(match self {
            Self::Divide | Self::Remainder if b == 0.0 => return Ok(Value::Null),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
        })
    }
}

pub fn finite(float: f64) -> Result<Value<'static>, Reject> {
    Number::finite(float).map(Value::Number).ok_or_else(|| Reason::BadValue.because("the result is too large a number"))
}

/// Values of different kinds are unequal, never an error: a column may hold both `12` and `A12`.
pub fn equal(left: Value<'_>, right: Value<'_>, arena: &Bump) -> Option<bool> {
    use Value::*;
    Some(match (left, right) {
        (Null, _) | (_, Null) => return None,
        (Text(a), Text(b)) => a == b,
        (Bool(truth), other) | (other, Bool(truth)) => other.truth() == Ok(Some(truth)),
        (Number(number), other) | (other, Number(number)) => other.number() == Ok(Some(number)),
        (Text(text), number) | (number, Text(text)) => json::is_number(text) && equal(Literal(text), number, arena)?,
        _ => left.text(arena) == right.text(arena),
    })
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Less,
    AtMost,
}

impl Comparison {
    /// Against a number, a number is wanted. But if one side was `quoted` in the expression, the user meant times if
    /// both are times, and else text unless both are numbers.
    pub fn holds(
        self,
        left: Value<'_>,
        right: Value<'_>,
        quoted: Option<&str>,
        record: &Record<'_>,
    ) -> Result<Option<bool>, Reject> {
        let is_date = quoted.is_some_and(|text| matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b'-', ..]));
        let order = match (left, right) {
            (Value::Null, _) | (_, Value::Null) => return Ok(None),
            _ if is_date && let (Ok(a), Ok(b)) = (record.time_of(left), record.time_of(right)) => a.cmp(&b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            (Value::Bool(a), Value::Bool(b)) => a.cmp(&b),
            _ => match left.number().and_then(|left| Ok(left.cmp(&right.number()?))) {
                Err(_) if quoted.is_some() => left.text(record.arena).cmp(&right.text(record.arena)),
                order => order?,
            },
        };
        Ok(Some(match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
        }))
    }
}
