//! A question's `where` and `group_by`: expressions over the job's group columns, and over the records of a sample.

use std::collections::BTreeMap;

use weirstat_engine::Group;
use weirstat_expr::{Expr, canonical, conjuncts, split_alias, split_call};
use weirstat_job::Job;
use weirstat_record::{Fields, NoEnvelope, Path, Record, Reject, Row, Value, json};
use weirstat_service::{AnySummary, Problem};

use crate::Fault;
use crate::question::bad;

const MAX_COLUMNS: usize = 64;

/// The expressions that are asked of one kind of row.
#[derive(Default)]
struct Scope {
    fields: Fields,
    conditions: Vec<Expr>,
    keys: Vec<Expr>,
}

/// By expression, whether it has given any row a value, or else why not. One row's bad value counts as null, but if
/// all are bad the question is at fault.
#[derive(Default)]
struct Sense(BTreeMap<usize, Result<(), Reject>>);

pub struct Columns {
    /// The columns of the answer's groups, each with whether it comes from records.
    pub names: Vec<(String, bool)>,
    of_groups: Scope,
    /// For each field of `of_groups`, the job's column.
    places: Vec<usize>,
    of_records: Scope,
}

impl Columns {
    pub fn new(job: &Job, summary: &dyn AnySummary, group_by: &str, condition: Option<&str>) -> Result<Self, Fault> {
        let (of_groups, of_records) = Default::default();
        let mut columns = Self { names: Vec::new(), of_groups, places: Vec::new(), of_records };
        let has_records = summary.records(&summary.empty()).is_some();
        for term in condition.map(conjuncts).transpose().map_err(|why| bad("where", why))?.unwrap_or_default() {
            let (scope, expr, _) = columns.compile(&term, job, has_records).map_err(|why| bad("where", why))?;
            scope.conditions.push(expr);
        }
        let entries = split_list(group_by);
        if entries.len() > MAX_COLUMNS {
            return Err(bad("group_by", format_args!("it may have at most {MAX_COLUMNS} entries")));
        }
        for entry in entries {
            let (source, alias) = split_alias(entry).map_or((entry, None), |(sql, name)| (sql, Some(name)));
            let (scope, expr, of_records) =
                columns.compile(source, job, has_records).map_err(|why| bad("group_by", why))?;
            let name = alias.unwrap_or_else(|| expr.column_name(&scope.fields));
            scope.keys.push(expr);
            if columns.names.iter().any(|(known, _)| *known == name) {
                return Err(bad("group_by", format_args!("`{name}` is there twice; rename one with `as`")));
            }
            columns.names.push((name, of_records));
        }
        columns.places = columns.of_groups.fields.paths().iter().filter_map(|path| place(job, path)).collect();
        Ok(columns)
    }

    /// Compiles over the group columns if they are all that it names, and else over records, which the flag says.
    fn compile(&mut self, source: &str, job: &Job, has_records: bool) -> Result<(&mut Scope, Expr, bool), String> {
        let is_name = job.groups.iter().any(|(name, _)| name == source.trim());
        let by_names = if is_name { quote(source.trim()) } else { with_column_names(source, job) };
        let mut named = Fields::default();
        Expr::compile(&by_names, &mut named)?;
        let (scope, source, of_records) = match named.paths().iter().find(|path| place(job, path).is_none()) {
            None => (&mut self.of_groups, &*by_names, false),
            Some(_) if has_records => (&mut self.of_records, source, true),
            Some(path) if job.groups.is_empty() => {
                return Err(format!("unknown column `{}`; the job has no `group_by`", path.column_name()));
            }
            Some(path) => {
                let known = job.groups.iter().map(|(name, _)| &**name);
                return Err(Problem::unknown("group column", &path.column_name(), known));
            }
        };
        let expr = Expr::compile(source, &mut scope.fields)?;
        Ok((scope, expr, of_records))
    }

    /// Whether the answer depends on which group an event was in.
    pub fn tells_groups_apart(&self) -> bool {
        !self.places.is_empty()
    }

    pub fn of_groups(&self) -> GroupSorter<'_> {
        GroupSorter { columns: self, row: Row::default(), scratch: Row::default(), sense: Sense::default() }
    }

    /// `None` if nothing is asked of records.
    pub fn of_records(&self) -> Option<RecordSorter<'_>> {
        let (scope, paths) = (&self.of_records, self.of_records.fields.paths());
        let required = scope.conditions.iter().chain(&scope.keys).flat_map(Expr::required);
        (!paths.is_empty()).then(|| RecordSorter {
            scope,
            reader: json::Reader::new(&scope.fields, &[]),
            unseen: required.copied().collect(),
            example: None,
            sense: Sense::default(),
        })
    }
}

impl Scope {
    /// The values of the keys, or `None` if a condition does not hold.
    fn sort(&self, record: &Record<'_>, sense: &mut Sense) -> Option<Group> {
        let truth = |condition: &Expr| condition.value(record)?.truth().map_err(|why| why.at(condition.source()));
        let holds = self.conditions.iter().enumerate().all(|(at, it)| sense.note(at, truth(it)) == Some(true));
        holds.then(|| {
            let mut bytes = Vec::new();
            for (at, key) in self.keys.iter().enumerate() {
                Group::append(&mut bytes, sense.note(self.conditions.len() + at, key.text(record)));
            }
            Group::new(&bytes)
        })
    }
}

impl Sense {
    fn note<T>(&mut self, expression: usize, outcome: Result<Option<T>, Reject>) -> Option<T> {
        match &outcome {
            Ok(Some(_)) => drop(self.0.insert(expression, Ok(()))),
            Ok(None) => {}
            Err(why) => drop(self.0.entry(expression).or_insert_with(|| Err(why.clone()))),
        }
        outcome.ok().flatten()
    }

    fn verdict(self) -> Result<(), Fault> {
        self.0.into_values().collect::<Result<(), _>>().map_err(|why| Fault::BadQuestion(why.detail().to_owned()))
    }
}

pub struct GroupSorter<'a> {
    columns: &'a Columns,
    row: Row,
    scratch: Row,
    sense: Sense,
}

impl GroupSorter<'_> {
    /// The answer's group that one of the job's goes into, unless `where` leaves it out.
    pub fn sort(&mut self, group: &Group) -> Option<Group> {
        self.row.clear();
        self.scratch.clear();
        let arena = self.scratch.record().arena;
        for place in &self.columns.places {
            self.row.push(match group.values().nth(*place).flatten() {
                // Groups are text, but one that a number would have given is compared as a number.
                Some(text) if json::is_number(text) && Value::Literal(text).text(arena) == Some(text) => {
                    Value::Literal(text)
                }
                other => other.map_or(Value::Null, Value::Text),
            });
        }
        self.columns.of_groups.sort(&self.row.record(), &mut self.sense)
    }

    pub fn verdict(self) -> Result<(), Fault> {
        self.sense.verdict()
    }
}

pub struct RecordSorter<'a> {
    scope: &'a Scope,
    reader: json::Reader,
    /// The slots of the fields that no record has had.
    unseen: Vec<usize>,
    /// The names of some record's fields.
    example: Option<Vec<String>>,
    sense: Sense,
}

impl RecordSorter<'_> {
    /// The values that a sampled record gives to the answer's group, unless `where` leaves it out.
    pub fn sort(&mut self, record: &str) -> Option<Group> {
        let record = self.reader.read_any_size(record.as_bytes(), &NoEnvelope).ok()?;
        self.unseen.retain(|slot| !record.has(*slot));
        self.example.get_or_insert_with(|| record.field_names());
        self.scope.sort(&record, &mut self.sense)
    }

    pub fn verdict(self) -> Result<(), Fault> {
        let (Some(slot), Some(known)) = (self.unseen.first(), &self.example) else { return self.sense.verdict() };
        let name = self.scope.fields.paths()[*slot].column_name();
        let unknown = Problem::unknown("field", &name, known.iter().map(String::as_str));
        Err(Fault::BadQuestion(format!("no sampled record has it: {unknown}")))
    }
}

fn place(job: &Job, path: &Path) -> Option<usize> {
    job.groups.iter().position(|(name, _)| *name == path.column_name() || *name == path.to_string())
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The characters of an expression that are outside quotes, each with its place.
fn unquoted(source: &str) -> impl Iterator<Item = (usize, char)> {
    let mut open = None;
    source.char_indices().filter(move |&(_, c)| {
        let was_open = open.is_some();
        open = if open == Some(c) { None } else { open.or(matches!(c, '\'' | '"').then_some(c)) };
        !was_open
    })
}

/// Cuts at the commas that are outside parentheses and quotes.
fn split_list(list: &str) -> Vec<&str> {
    let (mut depth, mut start, mut entries) = (0, 0, Vec::new());
    for (at, c) in unquoted(list).chain([(list.len(), ',')]) {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if c == ',' && (depth == 0 || at == list.len()) {
            entries.push(list[start..at].trim());
            start = at + 1;
        }
    }
    entries.retain(|entry| !entry.is_empty());
    entries
}

/// Puts a column's name wherever `source` repeats the expression that the job groups by.
fn with_column_names(source: &str, job: &Job) -> String {
    const TIGHT: [char; 6] = ['+', '-', '*', '/', '%', '|'];
    let mut source = canonical(source);
    for (name, expr) in job.groups.iter().filter(|(_, expr)| expr.field().is_none()) {
        let spelt = canonical(expr.sql());
        let is_call = split_call(&spelt).is_some_and(|(function, _)| !function.contains(' '));
        // `n % 5` is not a part of `n % 50`, nor of `2 * n % 5`.
        let stands_alone = |before: &str, after: &str| {
            let is_apart = (before.is_empty() || before.ends_with([' ', '(']))
                && (after.is_empty() || after.starts_with([' ', ')', ',']));
            is_apart && (is_call || !(before.trim_end().ends_with(TIGHT) || after.trim_start().starts_with(TIGHT)))
        };
        let is_here = |&at: &usize| source[at..].strip_prefix(&spelt).is_some_and(|it| stands_alone(&source[..at], it));
        let found: Vec<_> = unquoted(&source).map(|(at, _)| at).filter(is_here).collect();
        let mut unreplaced = source.len();
        for at in found.into_iter().rev() {
            if at + spelt.len() <= unreplaced {
                source.replace_range(at..at + spelt.len(), &quote(name));
                unreplaced = at;
            }
        }
    }
    source
}
