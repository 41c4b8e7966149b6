use bumpalo::collections::Vec as ArenaVec;
use weirstat_record::{Fields, Record};

use crate::{Columns, Expr, Problem, Reject, Sql, Sum, Value};

/// One of a job's `inputs`, with the settings that are the service's to interpret.
#[derive(Clone, Debug)]
pub struct NamedInput {
    pub name: String,
    pub field: Option<Columns>,
    pub weight: Option<Sql>,
}

/// Compiles a job's expressions, and so learns which fields it reads.
#[derive(Default)]
pub struct Builder {
    pub fields: Fields,
    /// Slots that an input is expected to have; with no input named, every input.
    pub required: Vec<(Option<usize>, usize)>,
    /// A service that reads several inputs takes these. If it leaves them, the job is refused.
    pub inputs: Vec<NamedInput>,
    pub has_where: bool,
    current_input: Option<usize>,
}

impl Builder {
    /// Compiles settings that apply to one input alone.
    pub fn for_input<T>(&mut self, input: usize, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.current_input = Some(input);
        let compiled = compile(self);
        self.current_input = None;
        compiled
    }

    pub fn expr(&mut self, setting: &str, source: &str) -> Result<Expr, Problem> {
        let expr = Expr::compile(source, &mut self.fields).map_err(|message| Problem::new(setting, message))?;
        self.required.extend(expr.required().iter().map(|&slot| (self.current_input, slot)));
        Ok(expr)
    }

    pub fn optional(&mut self, setting: &str, sql: Option<&Sql>) -> Result<Option<Expr>, Problem> {
        sql.map(|sql| self.expr(setting, &sql.0)).transpose()
    }

    pub fn key(&mut self, setting: &str, columns: &Columns) -> Result<Key, Problem> {
        if columns.0.is_empty() {
            return Err(Problem::new(setting, "name at least one field"));
        }
        columns.0.iter().map(|sql| self.expr(setting, &sql.0)).collect::<Result<_, _>>().map(Key)
    }

    pub fn weight(&mut self, sql: Option<&Sql>) -> Result<Weight, Problem> {
        self.optional("weight", sql).map(Weight)
    }
}

/// A value to count or match by. A compound one is the text of a JSON array of its parts.
#[derive(Clone, Debug)]
pub struct Key(Vec<Expr>);

impl Key {
    /// `None` if any part is missing or null.
    #[inline]
    pub fn of<'a>(&'a self, record: &Record<'a>) -> Result<Option<&'a str>, Reject> {
        match &self.0[..] {
            [only] => only.text(record),
            _ => self.compound(record),
        }
    }

    fn compound<'a>(&'a self, record: &Record<'a>) -> Result<Option<&'a str>, Reject> {
        let mut json = ArenaVec::with_capacity_in(64, record.arena);
        for part in &self.0 {
            let Some(text) = part.text(record)? else { return Ok(None) };
            json.push(if json.is_empty() { b'[' } else { b',' });
            serde_json::to_writer(&mut json, text).expect("an arena takes any string");
        }
        json.push(b']');
        Ok(Some(str::from_utf8(json.into_bump_slice()).expect("JSON is text")))
    }

    pub fn parts(&self) -> usize {
        self.0.len()
    }
}

/// Beyond this, the square of a total weight might not be finite.
const MAX_WEIGHT: f64 = 1e100;

/// How much a record counts for; 1 if the job does not say.
#[derive(Clone, Debug)]
pub struct Weight(Option<Expr>);

impl Weight {
    #[inline]
    pub fn signed(&self, record: &Record<'_>) -> Result<Option<Sum>, Reject> {
        self.within(-MAX_WEIGHT, "a weight from -1e100 to 1e100", record)
    }

    /// `None` for a weight of zero too, which adds nothing.
    #[inline]
    pub fn positive(&self, record: &Record<'_>) -> Result<Option<Sum>, Reject> {
        Ok(self.within(0.0, "a weight from 0 to 1e100", record)?.filter(|weight| *weight != Sum::ZERO))
    }

    #[inline]
    fn within(&self, least: f64, wanted: &str, record: &Record<'_>) -> Result<Option<Sum>, Reject> {
        let Some(expr) = &self.0 else { return Ok(Some(Sum::ONE)) };
        match expr.number(record)? {
            Some(weight) if !(least..=MAX_WEIGHT).contains(&weight.to_f64()) => {
                Err(Value::Number(weight).is_not(wanted).at(expr.source()))
            }
            weight => Ok(weight.map(Sum::from)),
        }
    }
}
