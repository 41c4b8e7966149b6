//! How skewed a field is, and what a join of several topics would come to.

mod ams;
mod join;
mod moments;
mod plan;
mod relation;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Columns, NamedInput, Problem, Service, Share, Sql, Work};

use ams::Shape;
use join::Join;
use moments::Moments;
use plan::Plan;

const UNLIKE_FIELDS: &str = "the `field` lists differ in length, so no keys could match";

/// Estimates the second moment of a field (the sum of its keys' squared counts, which is the size of its self-join)
/// with an AMS sketch. With two or more `inputs`, it estimates the size of their join instead, and a sum over it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The key. Each of `inputs` may name its own.
    field: Option<Columns>,
    /// What each record adds to its key, if not 1. It may be negative. Each of `inputs` may name its own.
    weight: Option<Sql>,
    /// In place of `field`, the equalities that join `inputs`, such as `a.x = b.x and b.y = c.y`. They may not form a
    /// cycle.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    condition: Option<Sql>,
    /// A value of one of `inputs`, such as `c.amount`, to sum and average over the rows of the join.
    #[serde(skip_serializing_if = "Option::is_none")]
    sum: Option<Sql>,
    /// The largest error at 95% confidence, as a share of the second moment; for a join, of the root of the product
    /// of the inputs' second moments.
    #[serde(default = "Share::one_percent")]
    error: Share,
}

impl Settings {
    fn field<'a>(&'a self, own: Option<&'a NamedInput>) -> Result<&'a Columns, Problem> {
        let field = own.and_then(|input| input.field.as_ref()).or(self.field.as_ref());
        field.ok_or_else(|| Problem::new("", format!("`field` must be set{}", own.map_or("", |_| ", or `match`"))))
    }

    fn weight<'a>(&'a self, own: Option<&'a NamedInput>) -> Option<&'a Sql> {
        own.and_then(|input| input.weight.as_ref()).or(self.weight.as_ref())
    }

    fn moments(&self, inputs: &[NamedInput], shape: Shape, job: &mut Builder) -> Result<Moments, Problem> {
        let side = |own: Option<&NamedInput>, job: &mut Builder| {
            Ok((job.key("field", self.field(own)?)?, job.weight(self.weight(own))?))
        };
        let sides = match inputs {
            [] => vec![side(None, job)?],
            _ => for_each_input(inputs, job, |input, job| side(Some(input), job))?,
        };
        if sides.iter().any(|(key, _)| key.parts() != sides[0].0.parts()) {
            return Err(Problem::new("inputs", UNLIKE_FIELDS));
        }
        Ok(Moments { sides, shape, error: self.error })
    }

    fn join(&self, inputs: &[NamedInput], shape: Shape, job: &mut Builder) -> Result<Join, Problem> {
        let plan = match &self.condition {
            Some(_) if self.field.is_some() || inputs.iter().any(|input| input.field.is_some()) => {
                return Err(Problem::new("match", "it says what to join on, as `field` does; set only one of them"));
            }
            Some(Sql(condition)) => Plan::matching(condition, inputs, job)?,
            None => Plan::chain(for_each_input(inputs, job, |input, job| {
                self.field(Some(input))?.0.iter().map(|Sql(part)| job.expr("field", part)).collect()
            })?)?,
        };
        let weights = for_each_input(inputs, job, |input, job| job.weight(self.weight(Some(input))))?;
        let sum = self.sum.as_ref().map(|Sql(sum)| plan::of_one_input("sum", sum, inputs, job)).transpose()?;
        Ok(Join { plan, weights, sum, counters: shape.counters().next_power_of_two(), error: self.error })
    }
}

fn for_each_input<T>(
    inputs: &[NamedInput],
    job: &mut Builder,
    compile: impl Fn(&NamedInput, &mut Builder) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    let one = |(index, input): (usize, &NamedInput)| {
        job.for_input(index, |job| compile(input, job)).map_err(|problem| problem.under(&input.name).under("inputs"))
    };
    inputs.iter().enumerate().map(one).collect()
}

impl Service for Settings {
    const NAME: &str = "moments";
    const TRIALS: &[&str] = &[
        "field: key, weight: amount, error: 0.2",
        "error: 0.2, inputs: {a: {topic: events, time: ts, field: key}, b: {topic: others, time: ts, field: key}}",
        "error: 0.2, match: a.key = b.key and b.amount + 1 = c.amount, sum: c.change, inputs: \
         {a: {topic: events, time: ts}, b: {topic: others, time: ts}, c: {topic: events, time: ts}}",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let shape = Shape::for_error(self.error.0).ok_or_else(|| {
            Problem::new("error", format!("{} is too small; the least for moments is {}", self.error.0, ams::MIN_ERROR))
        })?;
        let inputs = job.take_inputs(&["field", "weight"])?;
        let for_joins = self.condition.as_ref().map(|_| "match").or(self.sum.as_ref().map(|_| "sum"));
        Ok(Work::Summarize(match (inputs.len(), for_joins) {
            (0, Some(setting)) => {
                return Err(Problem::new(setting, "it is for a join, which has two or more `inputs`"));
            }
            (1, _) => return Err(Problem::new("inputs", "the size of a join needs two or more inputs")),
            (0 | 2, None) => Box::new(self.moments(&inputs, shape, job)?),
            _ => Box::new(self.join(&inputs, shape, job)?),
        }))
    }
}
