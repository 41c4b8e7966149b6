//! Exact counts, sums and the like.

mod column;
mod weighted;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value as Json, json};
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
        let has_ends = arguments.keys().any(|(kind, _)| *kind == Kind::Ends);
        let arguments = arguments.into_iter().map(|((kind, _), expr)| (kind, expr)).collect();
        let outputs = outputs.into_iter().flatten().collect();
        Ok(Work::Summarize(Box::new(Aggregates { arguments, outputs, is_weighted: job.weighing.is_some(), has_ends })))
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

struct Aggregates {
    arguments: Vec<(Kind, Expr)>,
    /// Each result's name, function and column.
    outputs: Vec<(String, Function, usize)>,
    is_weighted: bool,
    has_ends: bool,
}

impl Aggregates {
    #[inline]
    fn fill(&self, columns: &mut Vec<Column>) {
        if columns.is_empty() {
            let new = if self.is_weighted { Column::weighted } else { Column::new };
            *columns = self.arguments.iter().map(|(kind, _)| new(*kind)).collect();
        }
    }

    fn add_weighted(&self, columns: &mut Vec<Column>, numbers: &[Option<Sum>], factor: f64) -> Result<(), Reject> {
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
struct Each<'a, 'b, F>(&'a Aggregates, &'b [Column], F);

impl<T: Serialize, F: Fn(&Column, Function) -> T> Serialize for Each<'_, '_, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(aggregates, columns, read) = self;
        serializer.collect_map(aggregates.outputs.iter().map(|(name, function, at)| {
            (
                name,
                columns
                    .get(*at)
                    .map_or_else(|| read(&Column::new(function.kind()), *function), |it| read(it, *function)),
            )
        }))
    }
}

impl Summary for Aggregates {
    type Synopsis = Vec<Column>;

    #[inline]
    fn update(&self, columns: &mut Vec<Column>, event: &Event<'_>) -> Result<(), Reject> {
        let record = &event.record;
        // All are read before any is added, as a bad one rejects the whole record.
        let numbers = record.arena.alloc_slice_fill_copy(self.arguments.len(), None);
        for ((kind, expr), number) in self.arguments.iter().zip(&mut *numbers) {
            *number = match kind {
                Kind::Rows => Some(Sum::ONE),
                Kind::Numbers | Kind::Spread => expr.number(record)?.map(Sum::from),
                Kind::Count | Kind::Ends => (expr.value(record)? != Value::Null).then_some(Sum::ONE),
            };
        }
        if self.is_weighted {
            return self.add_weighted(columns, numbers, event.factor);
        }
        self.fill(columns);
        for ((column, number), (_, expr)) in columns.iter_mut().zip(&*numbers).zip(&self.arguments) {
            match (column, number) {
                (_, None) => {}
                (Column::Ends(ends), Some(_)) => column::offer(ends, expr.value(record)?, event),
                (column, Some(number)) => column.update(*number),
            }
        }
        Ok(())
    }

    fn merge(&self, columns: &mut Vec<Column>, others: &Vec<Column>) {
        self.fill(columns);
        columns.iter_mut().zip(others).for_each(|(column, other)| column.merge(other));
    }

    fn answer(&self, columns: &Vec<Column>) -> impl Serialize {
        Each(self, columns, Column::answer)
    }

    #[inline]
    fn heap_bytes(&self, columns: &Vec<Column>) -> usize {
        if self.has_ends { columns.iter().map(Column::bytes).sum() } else { size_of_val(&columns[..]) }
    }

    fn full_bytes(&self) -> usize {
        self.arguments.len() * size_of::<Column>()
    }

    fn accuracy(&self) -> String {
        "exact".to_owned()
    }

    fn allows(&self, weighing: Weighing) -> bool {
        self.outputs.iter().all(|(_, function, _)| function.allows(weighing))
    }

    fn scale(&self, columns: &mut Vec<Column>, factor: f64) {
        columns.iter_mut().for_each(|column| column.scale(factor));
    }

    fn answer_sampled(&self, columns: &Vec<Column>, largest: f64) -> Json {
        let mut answer = json!(self.answer(columns));
        answer[BOUNDS] =
            json!(Each(self, columns, |column: &Column, function| column.sampled(function, largest).bounds()));
        answer
    }
}
