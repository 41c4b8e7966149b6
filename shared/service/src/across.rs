//! Conditions over several records, such as `a.x < b.x`.
//!
//! A condition is cut into terms at each AND. A term that names one record is judged as that record is read. For the
//! others, each record carries just the values that they need, and they are judged when the records meet.

use core::fmt::NumBuffer;
use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use weirstat_record::{Fields, Path, Record, Row, Step, time};

use crate::{Builder, Columns, Expr, Key, NamedInput, Problem, Sql, Value};

/// A term of a condition, or a side of an equality, and the records that it names.
pub struct Term {
    pub source: String,
    expr: Expr,
    /// For each of its slots: the path as written, and the member that this starts with, if any.
    paths: Vec<(Path, Option<usize>)>,
}

pub(crate) fn calls(source: &str, function: &str) -> bool {
    let spelt = weirstat_expr::canonical(source);
    let is_call = |before: &str| !before.ends_with(|c: char| c.is_alphanumeric() || c == '_');
    let mut unquoted = spelt.split('\'').step_by(2);
    unquoted.any(|sql| sql.match_indices(&format!("{function}(")).any(|(at, _)| is_call(&sql[..at])))
}

impl Term {
    pub fn new(source: &str, members: &[&str]) -> Result<Self, String> {
        let mut fields = Fields::default();
        let expr = Expr::compile(source, &mut fields)?;
        let member = |path: &Path| match &path.0[..] {
            [Step::Key(first), Step::Key(_), ..] => members.iter().position(|name| name == first),
            _ => None,
        };
        let paths = fields.paths().iter().map(|path| (path.clone(), member(path))).collect();
        Ok(Self { source: source.to_owned(), expr, paths })
    }

    pub fn all_of(condition: &Sql, members: &[&str]) -> Result<Vec<Self>, String> {
        weirstat_expr::conjuncts(&condition.0)?.iter().map(|source| Self::new(source, members)).collect()
    }

    /// The two sides, if it is an equality.
    pub fn sides(&self, members: &[&str]) -> Option<[Self; 2]> {
        let [left, right] = weirstat_expr::split_equality(&self.source)?;
        Some([Self::new(&left, members).ok()?, Self::new(&right, members).ok()?])
    }

    /// A bit for each member that it names.
    pub fn members(&self) -> u64 {
        self.paths.iter().filter_map(|(_, member)| *member).fold(0, |members, member| members | 1 << member)
    }

    /// A field that it names with no member before it.
    pub fn bare_field(&self) -> Option<&Path> {
        self.paths.iter().find(|(_, member)| member.is_none()).map(|(path, _)| path)
    }

    pub fn calls(&self, function: &str) -> bool {
        calls(&self.source, function)
    }

    /// The slot in the job's records of one of its own slots.
    fn field(&self, slot: usize, job: &mut Builder) -> usize {
        let (path, member) = &self.paths[slot];
        job.field(Path(path.0[usize::from(member.is_some())..].to_vec()), self.expr.required().contains(&slot))
    }
}

impl Builder {
    /// Compiles terms that name one member, for that member's own record: in them `a.x` is its field `x`.
    pub fn for_member<T>(&mut self, terms: &[&Term], compile: impl FnOnce(&mut Self) -> T) -> T {
        let mut aliases = Vec::new();
        for term in terms {
            aliases.extend(term.paths.iter().enumerate().map(|(slot, (path, _))| (term.field(slot, self), path)));
        }
        // The same slots as the job's, under the names that the terms use.
        let mut renamed = Fields::default();
        for slot in 0..self.fields.paths().len() {
            let alias = aliases.iter().find(|(aliased, _)| *aliased == slot);
            renamed.slot(alias.map_or_else(|| Path(vec![Step::Index(slot)]), |(_, path)| (*path).clone()));
        }
        let fields = std::mem::replace(&mut self.fields, renamed);
        let compiled = compile(self);
        self.fields = fields;
        compiled
    }

    /// Each input's own `key`, or else the job's. Empty if there is neither.
    pub fn keys(&mut self, inputs: &[NamedInput], shared: Option<&Columns>) -> Result<Vec<Key>, Problem> {
        if shared.is_none() && inputs.iter().all(|input| input.key.is_none()) {
            return Ok(Vec::new());
        }
        let mut keys: Vec<Key> = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let place = |problem: Problem| problem.under(&input.name).under("inputs");
            let key = match (&input.key, shared) {
                (Some(own), _) => self.for_input(index, |job| job.key("key", own)).map_err(place)?,
                (None, Some(shared)) => self.for_input(index, |job| job.key("key", shared))?,
                (None, None) => return Err(place(Problem::new("", "`key` must be set, as another input has one"))),
            };
            if let Some(first) = keys.first().filter(|first| first.parts() != key.parts()) {
                let (name, parts) = (&inputs[0].name, first.parts());
                let message = format!("its key has {} part(s), and that of `{name}` has {parts}", key.parts());
                return Err(place(Problem::new("", message)));
            }
            keys.push(key);
        }
        Ok(keys)
    }
}

/// The fields that a kind of record must carry for conditions that are judged later.
#[derive(Clone, Default)]
pub struct Capture(Vec<usize>);

/// Their values. Each is its length in digits, a letter for its kind, and its text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Captured(Box<str>);

impl Capture {
    /// Gives the place of the field in what is captured.
    fn add(&mut self, slot: usize) -> usize {
        self.0.iter().position(|known| *known == slot).unwrap_or_else(|| {
            self.0.push(slot);
            self.0.len() - 1
        })
    }

    #[inline]
    pub fn of(&self, record: &Record<'_>) -> Captured {
        if self.0.is_empty() {
            return Captured::default();
        }
        let mut text = bumpalo::collections::Vec::with_capacity_in(64, record.arena);
        for &slot in &self.0 {
            let (kind, value) = match record.get(slot) {
                Value::Null => ('n', ""),
                Value::Bool(truth) => (if truth { 't' } else { 'f' }, ""),
                Value::Text(text) => ('s', text),
                Value::Json(json) => ('j', json),
                Value::Literal(digits) => ('d', digits),
                number @ Value::Number(_) => ('d', number.text(record.arena).unwrap_or_default()),
            };
            text.extend_from_slice_copy(value.len().format_into(&mut NumBuffer::new()).as_bytes());
            text.push(kind as u8);
            text.extend_from_slice_copy(value.as_bytes());
        }
        Captured(str::from_utf8(&text).expect("it was written as text").into())
    }
}

impl Captured {
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    fn get(&self, place: usize) -> Option<Value<'_>> {
        let mut rest = &*self.0;
        let mut values = std::iter::from_fn(|| {
            let digits = rest.bytes().position(|byte| !byte.is_ascii_digit())?;
            let (kind, length) = (rest.as_bytes()[digits], rest[..digits].parse().ok()?);
            let text;
            (text, rest) = rest.get(digits + 1..)?.split_at_checked(length)?;
            Some(match kind {
                b't' | b'f' => Value::Bool(kind == b't'),
                b's' => Value::Text(text),
                b'j' => Value::Json(text),
                b'd' => Value::Literal(text),
                _ => Value::Null,
            })
        });
        values.nth(place)
    }
}

/// A term that is judged on captured values.
pub struct Across {
    expr: Expr,
    /// For each of its slots: the member, and the place in that member's values.
    reads: Vec<(Option<usize>, usize)>,
    clock: Option<time::Parser>,
}

thread_local!(static ROW: RefCell<Row> = RefCell::default());

impl Across {
    /// With one capture, all members share it. Else each is an input, and has its own.
    pub fn new(term: &Term, job: &mut Builder, captures: &mut [Capture]) -> Result<Self, String> {
        if let Some(function) = ["kafka_key", "kafka_header"].into_iter().find(|function| term.calls(function)) {
            return Err(format!("{function}() cannot be compared with another record; use it in `key` or `where`"));
        }
        job.check_clock(&term.source)?;
        let read = |(slot, (_, member)): (usize, &(Path, Option<usize>))| match (&mut *captures, *member) {
            ([shared], _) => (*member, shared.add(term.field(slot, job))),
            (own, member) => {
                let input = member.expect("a field of one of several inputs names it");
                (member, own[input].add(job.for_input(input, |job| term.field(slot, job))))
            }
        };
        let reads = term.paths.iter().enumerate().map(read).collect();
        Ok(Self { expr: term.expr.clone(), reads, clock: job.clock.clone() })
    }

    /// `values` gives a member's, or for `None` those of the record that bare fields mean. A member that is not there
    /// has only nulls. It is too late to reject a record, so an error counts as false.
    pub fn holds<'a>(&self, input: Option<&str>, values: impl Fn(Option<usize>) -> Option<&'a Captured>) -> bool {
        ROW.with_borrow_mut(|row| {
            row.clear();
            for &(member, place) in &self.reads {
                row.push(values(member).and_then(|values| values.get(place)).unwrap_or(Value::Null));
            }
            let mut record = row.record();
            (record.clock, record.input) = (self.clock.as_ref(), input);
            self.expr.holds(&record).unwrap_or(false)
        })
    }
}

/// The positions of the bits that are set, lowest first.
pub fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
