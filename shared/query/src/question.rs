//! A question's parameters.

use weirstat_job::{Job, Span};
use weirstat_record::time::{Parser, Time, TimeZone};
use weirstat_record::{Row, Value};
use weirstat_service::{AnySummary, Problem};

use crate::Fault;
use crate::columns::Columns;

const PARAMETERS: [&str; 8] = ["from", "to", "step", "group_by", "where", "key", "q", "sketch"];
const MAX_QUANTILES: usize = 1000;

/// Which times are asked about, and in windows of what length.
#[derive(Clone, Copy, Default)]
pub struct Period {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub step: Option<Time>,
}

pub struct Question {
    pub period: Period,
    pub columns: Columns,
    pub key: Option<String>,
    pub quantiles: Option<Vec<f64>>,
    pub wants_sketch: bool,
}

pub fn bad(parameter: &str, why: impl std::fmt::Display) -> Fault {
    Fault::BadQuestion(format!("`{parameter}`: {why}"))
}

impl Question {
    /// A parameter that is left empty is not set, as a form sends them all.
    pub fn read(parameters: &[(String, String)], job: &Job, summary: &dyn AnySummary) -> Result<Self, Fault> {
        if let Some((name, _)) = parameters.iter().find(|(name, _)| !PARAMETERS.contains(&&**name)) {
            return Err(Fault::BadQuestion(Problem::unknown("parameter", name, PARAMETERS)));
        }
        let all = |wanted: &str| -> Vec<&str> {
            parameters.iter().filter(|(name, text)| name == wanted && !text.is_empty()).map(|it| &*it.1).collect()
        };
        let one = |name: &str| match all(name)[..] {
            [_, _, ..] => Err(bad(name, "it is given twice")),
            ref given => Ok(given.first().copied()),
        };
        let time =
            |name| one(name)?.map(|text| time(text, job.history[0].zone()).map_err(|why| bad(name, why))).transpose();
        let step = one("step")?.map(|text| Span::try_from(serde_json::Value::from(text)));
        let step = step.transpose().map_err(|why| bad("step", why))?.map(|span| span.0);
        let period = Period { from: time("from")?, to: time("to")?, step };
        if period.from.zip(period.to).is_some_and(|(from, to)| from >= to) {
            return Err(bad("from", "it must be before `to`"));
        }
        let question = Self {
            period,
            columns: Columns::new(job, summary, &all("group_by").join(","), one("where")?)?,
            key: one("key")?.map(str::to_owned),
            quantiles: quantiles(&all("q").join(","))?,
            wants_sketch: match one("sketch")? {
                None | Some("false") => false,
                Some("true") => true,
                Some(other) => return Err(bad("sketch", format_args!("`{other}` is not true or false"))),
            },
        };
        let (key, quantiles) = (question.key.as_deref(), question.quantiles.as_deref());
        let alone = [
            ("key", key.map(|_| weirstat_service::Question { key, ..Default::default() })),
            ("q", quantiles.map(|_| weirstat_service::Question { quantiles, ..Default::default() })),
        ];
        match alone.iter().find(|(_, asked)| asked.is_some_and(|it| summary.ask(&summary.empty(), &it).is_none())) {
            Some((name, _)) => Err(bad(name, format_args!("it cannot be asked of a `{}` job", job.service.name))),
            None => Ok(question),
        }
    }
}

fn time(text: &str, zone: TimeZone) -> Result<Time, String> {
    let (parser, row) = (Parser::new(None, zone), Row::default());
    let parse = |text: &str| parser.parse(Value::Text(text), row.record().arena);
    // The `+` of an offset arrives as a space unless it was escaped.
    let with_plus = || text.rsplit_once(' ').and_then(|(clock, offset)| parse(&format!("{clock}+{offset}")).ok());
    let refusal = || format!("{} is not a time such as 2026-01-31 or 2026-01-31T10:00:00Z", Value::Text(text).quoted());
    parse(text).ok().or_else(with_plus).ok_or_else(refusal)
}

fn quantiles(list: &str) -> Result<Option<Vec<f64>>, Fault> {
    if list.split(',').count() > MAX_QUANTILES {
        return Err(bad("q", format_args!("at most {MAX_QUANTILES} quantiles can be asked for")));
    }
    let share = |text: &str| {
        let share = text.trim().parse().ok().filter(|share| (0.0..=1.0).contains(share));
        share.ok_or_else(|| bad("q", format_args!("`{text}` is not a number from 0 to 1; for p99, write 0.99")))
    };
    (!list.is_empty()).then(|| list.split(',').map(share).collect()).transpose()
}
