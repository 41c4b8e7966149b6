use bumpalo::collections::Vec as ArenaVec;
use weirstat_record::{Fields, Path, Record, time};

use crate::{Columns, Event, Expr, Glimpse, Problem, Reject, Sql, Sum, Value, Weighing, Within};

/// One of a job's `inputs`, with the settings that are the service's to interpret.
#[derive(Clone, Debug)]
pub struct NamedInput {
    pub name: String,
    pub field: Option<Columns>,
    pub weight: Option<Sql>,
    pub key: Option<Columns>,
    pub within: Option<Within>,
    pub optional: bool,
    pub table: bool,
}

/// Compiles a job's expressions, and so learns which fields it reads.
#[derive(Default)]
pub struct Builder {
    pub fields: Fields,
    /// Slots that an input is expected to have; with no input named, every input.
    pub required: Vec<(Option<usize>, usize)>,
    /// Those of them that it is enough for one input to have.
    pub required_somewhere: Vec<usize>,
    pub weighing: Option<Weighing>,
    /// How the inputs spell times, if they agree, for records that a service makes up of several.
    pub clock: Option<time::Parser>,
    /// If the service does not [take](Self::take_inputs) these, the job is refused.
    pub inputs: Vec<NamedInput>,
    /// Whether the job has `where` or `select`.
    pub narrows: bool,
    current_input: Option<usize>,
}

impl Builder {
    /// For an expression over records of several inputs, in which a time no longer says whose it is.
    pub fn check_clock(&self, source: &str) -> Result<(), String> {
        if self.clock.is_none() && crate::across::calls(source, "epoch") {
            return Err(
                "epoch() is ambiguous here, as the inputs differ in `time_zone`, `time_unit` or `time_format`; \
                use `within`, or work it out in a `filter` job before this one"
                    .to_owned(),
            );
        }
        Ok(())
    }

    /// Compiles settings that apply to one input alone.
    pub fn for_input<T>(&mut self, input: usize, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.current_input = Some(input);
        let compiled = compile(self);
        self.current_input = None;
        compiled
    }

    /// Compiles settings that apply to every input, though only some may have the fields that they name.
    pub fn for_any_input<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.required.len();
        let compiled = compile(self);
        self.required_somewhere.extend(self.required[before..].iter().map(|(_, slot)| *slot));
        compiled
    }

    /// The job's `inputs`, by name; none if it has one `input`. They may set only the settings that are `used`.
    pub fn take_inputs(&mut self, used: &[&str]) -> Result<Vec<NamedInput>, Problem> {
        for input in &self.inputs {
            let NamedInput { name, field, weight, key, within, optional, table } = input;
            let settings = [
                ("field", field.is_some()),
                ("weight", weight.is_some()),
                ("key", key.is_some()),
                ("within", within.is_some()),
                ("optional", *optional),
                ("table", *table),
            ];
            if let Some((setting, _)) = settings.iter().find(|(setting, set)| *set && !used.contains(setting)) {
                return Err(Problem::new(setting, "it does not apply to this service").under(name).under("inputs"));
            }
        }
        Ok(std::mem::take(&mut self.inputs))
    }

    /// The slot of a field. If it is `required`, its absence from a whole input suggests a typo.
    pub fn field(&mut self, path: Path, required: bool) -> usize {
        let slot = self.fields.slot(path);
        self.required.extend(required.then_some((self.current_input, slot)));
        slot
    }

    pub fn expr(&mut self, setting: &str, source: &str) -> Result<Expr, Problem> {
        let expr = Expr::compile(source, &mut self.fields).map_err(|message| Problem::new(setting, message))?;
        self.required.extend(expr.required().iter().map(|&slot| (self.current_input, slot)));
        Ok(expr)
    }

    /// For what a service summarises or predicts. A constant would be no use there, so `2020` is a field of that name.
    pub fn column(&mut self, setting: &str, Sql(source): &Sql) -> Result<Expr, Problem> {
        match weirstat_record::json::is_number(source) {
            true => self.expr(setting, &format!("\"{source}\"")),
            false => self.expr(setting, source),
        }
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

    /// `None` unless the key is just a field.
    pub fn glimpse(&self, Key(parts): &Key) -> Option<Glimpse> {
        let [only] = &parts[..] else { return None };
        Glimpse::new(&self.fields.paths()[only.field()?])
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

/// How much a record counts for, its [factor](Event::factor) included; 1 if the job does not say.
#[derive(Clone, Debug)]
pub struct Weight(Option<Expr>);

impl Weight {
    #[inline]
    pub fn signed(&self, event: &Event<'_>) -> Result<Option<Sum>, Reject> {
        self.within(-MAX_WEIGHT, "a weight from -1e100 to 1e100", event)
    }

    /// Refuses a negative `weight`, though a record that is taken back counts as one. `None` for zero too.
    #[inline]
    pub fn positive(&self, event: &Event<'_>) -> Result<Option<Sum>, Reject> {
        Ok(self.within(0.0, "a weight from 0 to 1e100", event)?.filter(|weight| *weight != Sum::ZERO))
    }

    #[inline]
    fn within(&self, least: f64, wanted: &str, event: &Event<'_>) -> Result<Option<Sum>, Reject> {
        let Some(expr) = &self.0 else { return Ok(Some(event.factor.into())) };
        match expr.number(&event.record)? {
            Some(weight) if !(least..=MAX_WEIGHT).contains(&weight.to_f64()) => {
                Err(Value::Number(weight).is_not(wanted).at(expr.source()))
            }
            weight if event.factor == 1.0 => Ok(weight.map(Sum::from)),
            weight => Ok(weight.map(|weight| Sum::from(weight) * event.factor.into())),
        }
    }
}
