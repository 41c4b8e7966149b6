//! Exact counts, sums and the like.

mod column;
mod weighted;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value as Json, json};
use smallvec::SmallVec;
use weirstat_service::{Builder, Event, Expr, Problem, Reject, Service, Sql, Sum, Summary, Value, Weighing, Work};

use column::{Column, Function, Kind};
use weighted::LARGEST_VALUE;

/// Where a result of shed input has its bounds.
const BOUNDS: &str = "bounds";

/// Computes exact aggregates.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Each result's name and aggregate, such as `{n: count(*), bytes: sum(added)}`. The functions are `count`, `sum`,
    /// `min`, `max`, `avg`, `stddev` (of a sample), `first` and `last`.
    aggregates: IndexMap<String, Sql>,
}

impl Service for Settings {
    const NAME: &str = "window";
    const TRIALS: &[&str] = &[
        "aggregates: {n: count(*), total: sum(amount)}",
        "aggregates: {n: count(key), a: sum(change), b: min(change), c: max(change), d: avg(change), \
         e: stddev(change), f: first(key), g: last(amount)}",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        if self.aggregates.is_empty() {
            return Err(Problem::new("aggregates", "name at least one, such as {n: count(*)}"));
        }
        // Aggregates of one argument share a column. Columns go by the aggregates' names, whose order in
        // the job file may change under stored state.
        let (mut arguments, mut outputs) = (IndexMap::new(), self.aggregates.keys().map(|_| None).collect::<Vec<_>>());
        let by_name: BTreeMap<_, _> =
            self.aggregates.iter().enumerate().map(|(at, (name, sql))| (name, (at, sql))).collect();
        for (name, (position, sql)) in by_name {
            let place = |problem: Problem| problem.under(name).under("aggregates");
            let (function, argument) = parse(sql).map_err(|message| place(Problem::new("", message)))?;
            if let Some(message) = job.weighing.and_then(|weighing| objection(name, function, sql, weighing)) {
                return Err(place(Problem::new("", message)));
            }
            let expr = job.expr("", argument).map_err(place)?;
            let kind = if (function, argument) == (Function::Count, "true") { Kind::Rows } else { function.kind() };
            let (column, _) = arguments.insert_full((kind, weirstat_expr::canonical(argument)), expr);
            outputs[position] = Some((name.clone(), function, column));
        }
        let arguments: Vec<_> = arguments.into_iter().map(|((kind, _), expr)| (kind, expr)).collect();
        let outputs = outputs.into_iter().flatten().collect();
        let work = match arguments.len() {
            1 => Aggregates::<1>::work,
            2 => Aggregates::<2>::work,
            3 => Aggregates::<3>::work,
            _ => Aggregates::<0>::work,
        };
        Ok(work(arguments, outputs, job.weighing.is_some()))
    }
}

fn parse(sql: &Sql) -> Result<(Function, &str), String> {
    let (name, argument) =
        weirstat_expr::split_call(&sql.0).ok_or("expected one aggregate, such as count(*) or sum(bytes)")?;
    let known = Function::NAMES.iter().find(|(known, _)| *known == name);
    let (_, function) =
        known.ok_or_else(|| Problem::unknown("aggregate", &name, Function::NAMES.map(|(name, _)| name)))?;
    match (function, argument) {
        (Function::Count, "*" | "") => Ok((Function::Count, "true")),
        _ if argument.to_lowercase().starts_with("distinct ") => Err("use `service: distinct` for this".to_owned()),
        _ => Ok((*function, argument)),
    }
}

fn objection(name: &str, function: Function, sql: &Sql, weighing: Weighing) -> Option<String> {
    let (setting, allowed) = match weighing {
        Weighing::Decay => ("half_life", "count, sum, avg and stddev"),
        Weighing::Retraction => ("changes", "count, sum, avg and stddev"),
        Weighing::Shedding if name == BOUNDS => {
            return Some("with `shed`, a result has its bounds under this name; choose another".to_owned());
        }
        Weighing::Shedding => ("shed", "count, sum and avg"),
    };
    (!function.allows(weighing)).then(|| format!("`{}` cannot be known with `{setting}`; only {allowed} can", sql.0))
}

/// A result's name, function and column.
type Output = (String, Function, usize);

/// Most jobs have few columns. Held in place, they spare each group an allocation and a trip to memory.
/// `N` is how many there are, or 0 for any number.
type Row<const N: usize> = SmallVec<Column, N>;

struct Aggregates<const N: usize> {
    arguments: Vec<(Kind, Expr)>,
    outputs: Vec<Output>,
    is_weighted: bool,
    has_ends: bool,
}

impl<const N: usize> Aggregates<N> {
    fn work(arguments: Vec<(Kind, Expr)>, outputs: Vec<Output>, is_weighted: bool) -> Work {
        let has_ends = arguments.iter().any(|(kind, _)| *kind == Kind::Ends);
        Work::Summarize(Box::new(Self { arguments, outputs, is_weighted, has_ends }))
    }

    #[inline]
    fn fill(&self, columns: &mut Row<N>) {
        if columns.is_empty() {
            let new = if self.is_weighted { Column::weighted } else { Column::new };
            columns.reserve_exact(self.arguments.len());
            self.arguments.iter().for_each(|(kind, _)| columns.push(new(*kind)));
        }
    }

    fn add_weighted(&self, columns: &mut Row<N>, numbers: &[Option<Sum>], factor: f64) -> Result<(), Reject> {
        for (number, (_, expr)) in numbers.iter().zip(&self.arguments) {
            if let Some(number) = number.filter(|number| number.to_f64().abs() > LARGEST_VALUE).and_then(Sum::to_number)
            {
                return Err(Value::Number(number).is_not("a number from -1e100 to 1e100").at(expr.source()));
            }
        }
        self.fill(columns);
        for (column, number) in columns.iter_mut().zip(numbers) {
            number.iter().for_each(|number| column.update_weighted(*number, factor));
        }
        Ok(())
    }
}

/// Something of each aggregate, by its name.
struct Each<'a, 'b, F>(&'a [Output], &'b [Column], F);

impl<T: Serialize, F: Fn(&Column, Function) -> T> Serialize for Each<'_, '_, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(outputs, columns, read) = self;
        serializer.collect_map(outputs.iter().map(|(name, function, at)| {
            (
                name,
                columns
                    .get(*at)
                    .map_or_else(|| read(&Column::new(function.kind()), *function), |it| read(it, *function)),
            )
        }))
    }
}

impl<const N: usize> Summary for Aggregates<N> {
    type Synopsis = Row<N>;

    #[inline]
    fn update(&self, columns: &mut Row<N>, event: &Event<'_>) -> Result<(), Reject> {
        let record = &event.record;
        // All are read before any is added, as a bad one rejects the whole record.
        let mut few = [None; N];
        let numbers = if N > 0 { &mut few } else { record.arena.alloc_slice_fill_copy(self.arguments.len(), None) };
        for ((kind, expr), number) in self.arguments[..numbers.len()].iter().zip(&mut *numbers) {
            *number = match kind {
                Kind::Rows => Some(Sum::ONE),
                Kind::Numbers | Kind::Spread => expr.sum(record)?,
                Kind::Count | Kind::Ends => (expr.value(record)? != Value::Null).then_some(Sum::ONE),
            };
        }
        if self.is_weighted {
            return self.add_weighted(columns, numbers, event.factor);
        }
        self.fill(columns);
        for ((column, number), (_, expr)) in columns[..numbers.len()].iter_mut().zip(&*numbers).zip(&self.arguments) {
            if let Some(number) = number {
                column.update(*number, expr, event)?;
            }
        }
        Ok(())
    }

    fn merge(&self, columns: &mut Row<N>, others: &Row<N>) {
        self.fill(columns);
        columns.iter_mut().zip(others).for_each(|(column, other)| column.merge(other));
    }

    fn answer(&self, columns: &Row<N>) -> impl Serialize {
        Each(&self.outputs, columns, Column::answer)
    }

    #[inline]
    fn heap_bytes(&self, columns: &Row<N>) -> usize {
        let ends = if self.has_ends { columns.iter().map(Column::heap_bytes).sum() } else { 0 };
        ends + if N > 0 { 0 } else { size_of_val(&columns[..]) }
    }

    fn full_bytes(&self) -> usize {
        let mut columns = Row::<N>::new();
        self.fill(&mut columns);
        Summary::heap_bytes(self, &columns)
    }

    fn accuracy(&self) -> String {
        "exact".to_owned()
    }

    fn allows(&self, weighing: Weighing) -> bool {
        self.outputs.iter().all(|(_, function, _)| function.allows(weighing))
    }

    fn scale(&self, columns: &mut Row<N>, factor: f64) {
        columns.iter_mut().for_each(|column| column.scale(factor));
    }

    fn answer_sampled(&self, columns: &Row<N>, largest: f64) -> Json {
        let mut answer = json!(self.answer(columns));
        answer[BOUNDS] =
            json!(Each(&self.outputs, columns, |column: &Column, function| column.sampled(function, largest).bounds()));
        answer
    }
}
