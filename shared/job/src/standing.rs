//! Standing questions: `having` and `alerts`, which are asked of what a job puts out.

use serde_json::{Value as Json, json};
use weirstat_record::time::{SECOND, Time};
use weirstat_record::{Fields, Path, Step};
use weirstat_service::{AnySummary, Expr, Problem, Sql};

use crate::Windows;
use crate::settings::Common;

#[derive(Default)]
pub struct Standing {
    /// The fields of an output that the conditions read.
    pub fields: Fields,
    pub having: Option<Expr>,
    pub alerts: Vec<Alert>,
}

pub struct Alert {
    pub name: String,
    pub when: Option<Expr>,
    pub severity: String,
    pub hold: Time,
}

impl Standing {
    /// `shape` is an example of the job's output, where that is known. A condition that names a field outside it
    /// could never be true, which nobody would notice.
    pub(crate) fn new(common: &Common, windows: &Windows, shape: Option<&Json>) -> Result<Self, Problem> {
        let mut fields = Fields::default();
        let mut compile = |setting: &str, sql: &Sql| {
            let expr = Expr::compile(&sql.0, &mut fields).map_err(|message| Problem::new(setting, message))?;
            let unknown =
                shape.and_then(|shape| fields.paths().iter().find_map(|path| unknown_step(shape, path, false)));
            unknown.map_or(Ok(expr), |message| Err(Problem::new(setting, message)))
        };
        let having = common.having.as_ref().map(|sql| compile("having", sql)).transpose()?;
        let mut alerts = Vec::new();
        for (name, alert) in &common.alerts {
            let when = alert.when.as_ref().map(|sql| compile("when", sql)).transpose();
            alerts.push(Alert {
                name: name.clone(),
                when: when.map_err(|problem| problem.under(name).under("alerts"))?,
                severity: alert.severity.clone().unwrap_or_else(|| "warning".to_owned()),
                hold: alert.hold.map_or((2 * windows.step().unwrap_or(0)).max(300 * SECOND), |hold| hold.0),
            });
        }
        Ok(Self { fields, having, alerts })
    }
}

pub(crate) fn record_shape<'a>(names: impl Iterator<Item = &'a String>) -> Json {
    names.map(|name| (name.clone(), Json::Null)).collect()
}

pub(crate) fn answer_shape(summary: &dyn AnySummary) -> Json {
    let mut answer = Vec::new();
    summary.write_answer(&summary.empty(), &mut answer);
    serde_json::from_slice(&answer).unwrap_or_default()
}

pub(crate) fn result_shape<'a>(window: &Json, answer: &Json, groups: impl Iterator<Item = &'a String>) -> Json {
    json!({
        "job": null, "window": window, "group": record_shape(groups), "revision": null,
        "closed": null, "events": null, "result": answer, "sampled": null,
        "partial": null, "supplement": null, "overflow": null,
    })
}

/// What is wrong with a path into an output, which may lead to a `whole` object or must lead to a figure.
pub(crate) fn unknown_step(mut shape: &Json, path: &Path, whole: bool) -> Option<String> {
    for step in &path.0 {
        match (shape.as_array(), step) {
            (Some(_), Step::Key(key)) => {
                return Some(format!("`{path}` leads through a list; put an index, such as `[0]`, before `.{key}`"));
            }
            (Some(entries), Step::Index(_)) => {
                shape = entries.first()?;
                continue;
            }
            _ => {}
        }
        let (Some(object), Step::Key(key)) = (shape.as_object().filter(|object| !whole || !object.is_empty()), step)
        else {
            return None;
        };
        match object.get(key) {
            Some(inner) => shape = inner,
            None if object.get("result").is_some_and(|answer| answer.get(key).is_some()) => {
                return Some(format!("unknown field of the output `{key}`; did you mean `result.{key}`?"));
            }
            None => return Some(Problem::unknown("field of the output", key, object.keys().map(String::as_str))),
        }
    }
    Some(format!(
        "`{path}` has parts; name one, such as `{path}.{}`",
        shape.as_object().filter(|_| !whole)?.keys().next()?
    ))
}
