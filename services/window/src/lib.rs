//! Exact counts, sums and the like.

mod column;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Event, Expr, Problem, Reject, Service, Sql, Sum, Summary, Value, Work};

use column::{Column, Function, Kind};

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
            let expr = job.expr("", argument).map_err(place)?;
            let kind = if (function, argument) == (Function::Count, "true") { Kind::Rows } else { function.kind() };
            let (column, _) = arguments.insert_full((kind, weirstat_expr::canonical(argument)), expr);
            outputs[position] = Some((name.clone(), function, column));
        }
        let arguments = arguments.into_iter().map(|((kind, _), expr)| (kind, expr)).collect();
        Ok(Work::Summarize(Box::new(Aggregates { arguments, outputs: outputs.into_iter().flatten().collect() })))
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

struct Aggregates {
    arguments: Vec<(Kind, Expr)>,
    /// Each result's name, function and column.
    outputs: Vec<(String, Function, usize)>,
}

impl Aggregates {
    #[inline]
    fn fill(&self, columns: &mut Vec<Column>) {
        if columns.is_empty() {
            *columns = self.arguments.iter().map(|(kind, _)| Column::new(*kind)).collect();
        }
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
        let answers = self.outputs.iter().map(|(name, function, at)| {
            let empty = Column::new(function.kind());
            (name, columns.get(*at).unwrap_or(&empty).answer(*function))
        });
        answers.collect::<IndexMap<_, _>>()
    }

    #[inline]
    fn heap_bytes(&self, columns: &Vec<Column>) -> usize {
        columns.iter().map(Column::bytes).sum()
    }

    fn full_bytes(&self) -> usize {
        self.arguments.len() * size_of::<Column>()
    }

    fn accuracy(&self) -> String {
        "exact".to_owned()
    }
}
