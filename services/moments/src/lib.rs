//! How skewed a field is, and how large a join of two topics would be.

mod ams;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{
    Builder, Columns, Estimate, Event, Figure, Key, NamedInput, Problem, Reject, Service, Share, Sql, Summary, Weight,
    Work,
};

use ams::{Shape, Sketch};

/// Estimates the second moment of a field (the sum of its keys' squared counts, which is the size of its self-join)
/// with an AMS sketch. With two `inputs`, it estimates the size of their join instead.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The key. Each of `inputs` may name its own.
    field: Option<Columns>,
    /// What each record adds to its key, if not 1. It may be negative. Each of `inputs` may name its own.
    weight: Option<Sql>,
    /// The largest error at 95% confidence, as a share of the second moment; for a join, of the root of the product
    /// of the two.
    #[serde(default = "Share::one_percent")]
    error: Share,
}

impl Settings {
    fn side(&self, own: Option<&NamedInput>, job: &mut Builder) -> Result<(Key, Weight), Problem> {
        let field = own.and_then(|input| input.field.as_ref()).or(self.field.as_ref());
        let field = field.ok_or_else(|| Problem::new("", "`field` must be set"))?;
        let weight = own.and_then(|input| input.weight.as_ref()).or(self.weight.as_ref());
        Ok((job.key("field", field)?, job.weight(weight)?))
    }
}

impl Service for Settings {
    const NAME: &str = "moments";
    const TRIALS: &[&str] = &[
        "field: key, weight: amount, error: 0.2",
        "error: 0.2, inputs: {a: {topic: events, time: ts, field: key}, b: {topic: others, time: ts, field: key}}",
    ];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        let shape = Shape::for_error(self.error.0).ok_or_else(|| {
            Problem::new("error", format!("{} is too small; the least for moments is {}", self.error.0, ams::MIN_ERROR))
        })?;
        let sides = match &job.take_inputs(&["field", "weight"])?[..] {
            [] => vec![self.side(None, job)?],
            inputs @ [_, _] => {
                let side = |(index, input): (usize, &NamedInput)| {
                    let side = job.for_input(index, |job| self.side(Some(input), job));
                    side.map_err(|problem| problem.under(&input.name).under("inputs"))
                };
                inputs.iter().enumerate().map(side).collect::<Result<_, _>>()?
            }
            _ => return Err(Problem::new("inputs", "the size of a join needs exactly two inputs")),
        };
        if sides.iter().any(|(key, _)| key.parts() != sides[0].0.parts()) {
            return Err(Problem::new("inputs", "the two `field` lists differ in length, so no keys could match"));
        }
        Ok(Work::Summarize(Box::new(Moments { sides, shape, error: self.error })))
    }
}

struct Moments {
    sides: Vec<(Key, Weight)>,
    shape: Shape,
    error: Share,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    Moments { f1: Figure, f2: Estimate },
    Join { join_size: Estimate },
}

impl Summary for Moments {
    /// With one input the second stays empty.
    type Synopsis = [Sketch; 2];

    #[inline]
    fn update(&self, sketches: &mut [Sketch; 2], event: &Event<'_>) -> Result<(), Reject> {
        let (key, weight) = &self.sides[event.input];
        if let (Some(key), Some(weight)) = (key.of(&event.record)?, weight.signed(event)?) {
            sketches[event.input].update(key, weight, self.shape);
        }
        Ok(())
    }

    fn merge(&self, sketches: &mut [Sketch; 2], others: &[Sketch; 2]) {
        sketches.iter_mut().zip(others).for_each(|(sketch, other)| sketch.merge(other, self.shape));
    }

    fn answer(&self, [first, second]: &[Sketch; 2]) -> impl Serialize {
        match self.sides.len() {
            1 => Answer::Moments { f1: first.total().into(), f2: first.second_moment(self.shape) },
            _ => Answer::Join { join_size: first.join_size(second, self.shape) },
        }
    }

    #[inline]
    fn heap_bytes(&self, [first, second]: &[Sketch; 2]) -> usize {
        first.heap_bytes() + second.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        self.sides.len() * self.shape.bytes()
    }

    fn accuracy(&self) -> String {
        let (exact, error) = (self.shape.exact_keys(), self.error.percent());
        let of = if self.sides.len() == 1 { "" } else { " of the root of the product of the inputs' second moments" };
        format!("exact up to {exact} keys, then within {error}{of} at 95% confidence")
    }
}
