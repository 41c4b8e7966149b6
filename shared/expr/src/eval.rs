use regex::Regex;
use weirstat_record::{Number, Record, Reject, Value};

use crate::functions::{Apply, MAX_ARGUMENTS, join};
use crate::operators::{Arithmetic, Comparison, equal};

#[derive(Clone, Debug)]
pub enum Node {
    Field(usize),
    Null,
    Bool(bool),
    Number(Number),
    Literal(String),
    Text(String),
    Not(Box<Node>),
    /// ORs, which one true term decides, or ANDs, which a false one does.
    Chain {
        terms: Vec<Node>,
        decided_by: bool,
    },
    Arithmetic(Arithmetic, Box<Node>, Box<Node>),
    Equal(Box<Node>, Box<Node>),
    Compare(Comparison, Box<Node>, Box<Node>),
    Between(Box<Node>, Box<Node>, Box<Node>),
    In(Box<Node>, Vec<Node>),
    IsNull(Box<Node>),
    Is(Box<Node>, bool),
    Matches(Box<Node>, Regex),
    Case(Option<Box<Node>>, Vec<(Node, Node)>, Box<Node>),
    Coalesce(Vec<Node>),
    Concat(Vec<Node>),
    /// A function that is null if any argument is.
    Call(Apply, Vec<Node>),
}

fn nullable(truth: Option<bool>) -> Value<'static> {
    truth.map_or(Value::Null, Value::Bool)
}

/// SQL's three-valued AND and OR, stopping at the first term that decides.
fn chain(
    terms: impl Iterator<Item = Result<Option<bool>, Reject>>,
    decided_by: bool,
) -> Result<Value<'static>, Reject> {
    let mut outcome = Some(!decided_by);
    for term in terms {
        match term? {
            Some(truth) if truth == decided_by => return Ok(Value::Bool(decided_by)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(nullable(outcome))
}

impl Node {
    #[inline]
    pub fn value<'a>(&'a self, record: &Record<'a>) -> Result<Value<'a>, Reject> {
        match self {
            Self::Field(slot) => Ok(record.get(*slot)),
            _ => self.compute(record),
        }
    }

    /// The commonest conditions are judged without a [`Value`], which goes through memory.
    pub fn truth(&self, record: &Record<'_>) -> Result<Option<bool>, Reject> {
        match self {
            Self::Not(inner) => return Ok(inner.truth(record)?.map(|truth| !truth)),
            Self::Equal(left, right) => match (&**left, &**right) {
                (Self::Field(slot), Self::Text(other)) if let Some((text, true)) = record.plain(*slot) => {
                    return Ok(Some(text == other));
                }
                (Self::Field(slot), Self::Number(Number::Int(other))) if let Some(int) = record.integer(*slot) => {
                    return Ok(Some(i128::from(int) == *other));
                }
                _ => {}
            },
            _ => {}
        }
        self.value(record)?.truth()
    }

    fn compare(&self, how: Comparison, other: &Self, record: &Record<'_>) -> Result<Option<bool>, Reject> {
        let quoted =
            [self, other].into_iter().find_map(|side| if let Self::Text(text) = side { Some(&**text) } else { None });
        how.holds(self.value(record)?, other.value(record)?, quoted, record)
    }

    fn compute<'a>(&'a self, record: &Record<'a>) -> Result<Value<'a>, Reject> {
        let arena = record.arena;
        Ok(match self {
            Self::Field(slot) => record.get(*slot),
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Number(number) => Value::Number(*number),
            Self::Literal(digits) => Value::Literal(digits),
            Self::Text(text) => Value::Text(text),
            Self::Not(inner) => nullable(inner.truth(record)?.map(|truth| !truth)),
            Self::Chain { terms, decided_by } => chain(terms.iter().map(|term| term.truth(record)), *decided_by)?,
            Self::Arithmetic(op, left, right) => op.apply(left.value(record)?, right.value(record)?)?,
            Self::Equal(left, right) => nullable(equal(left.value(record)?, right.value(record)?, arena)),
            Self::Compare(how, left, right) => nullable(left.compare(*how, right, record)?),
            Self::Between(value, low, high) => {
                let pairs = [(low, value), (value, high)].into_iter();
                chain(pairs.map(|(left, right)| left.compare(Comparison::AtMost, right, record)), false)?
            }
            Self::In(value, list) => {
                let value = value.value(record)?;
                chain(list.iter().map(|item| Ok(equal(value, item.value(record)?, arena))), true)?
            }
            Self::IsNull(inner) => Value::Bool(inner.value(record)? == Value::Null),
            Self::Is(inner, truth) => Value::Bool(inner.truth(record)? == Some(*truth)),
            Self::Matches(text, pattern) => {
                nullable(text.value(record)?.text(arena).map(|text| pattern.is_match(text)))
            }
            Self::Case(subject, arms, otherwise) => {
                let subject = subject.as_ref().map(|subject| subject.value(record)).transpose()?;
                for (condition, result) in arms {
                    let condition = condition.value(record)?;
                    if subject.map_or_else(|| condition.truth(), |it| Ok(equal(it, condition, arena)))? == Some(true) {
                        return result.value(record);
                    }
                }
                otherwise.value(record)?
            }
            Self::Coalesce(options) => {
                let mut values = options.iter().map(|option| option.value(record));
                values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))?
            }
            Self::Concat(parts) => {
                join(arena.alloc_slice_try_fill_iter(parts.iter().map(|part| part.value(record)))?, record)?
            }
            Self::Call(apply, arguments) => {
                let mut values = [Value::Null; MAX_ARGUMENTS];
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = argument.value(record)?;
                    if *value == Value::Null {
                        return Ok(Value::Null);
                    }
                }
                apply(&values[..arguments.len()], record)?
            }
        })
    }
}
