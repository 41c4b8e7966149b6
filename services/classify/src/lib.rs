//! Predicts a label from features, with a decision tree that grows as records come and regrows when they change.

mod drift;
mod example;
mod gaussian;
mod leaf;
mod model;
mod report;
mod room;
mod split;
mod tree;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::json;
use weirstat_service::{
    Builder, Columns, Conduct, Emits, Event, Expr, Order, Output, Problem, Reject, Sequence, Service, Share, Sql, Step,
    Verdict, Work,
};

use example::{Example, Feature, Head};
use model::Model;

/// Learns a Hoeffding tree that predicts `label` from `features`. A record with a label is predicted first, which
/// measures the accuracy, and then learned. One with none gets a prediction on the job's topic of predictions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// What to predict from. A number is a quantity, and other text or a boolean is a category. Any may be null.
    features: Columns,
    /// What to predict.
    label: Sql,
    /// The chance that a leaf is split on a feature that is not the best. A larger one grows the tree sooner.
    #[serde(default = "one_in_ten_million")]
    delta: Share,
}

fn one_in_ten_million() -> Share {
    Share(1e-7)
}

impl Service for Settings {
    const NAME: &str = "classify";
    const TRIALS: &[&str] =
        &["features: [key, change], label: CASE WHEN amount > 1 THEN change > amount END, delta: 0.01"];

    fn build(self, job: &mut Builder) -> Result<Work, Problem> {
        if self.features.0.is_empty() {
            return Err(Problem::new("features", "name at least one field"));
        }
        let label = weirstat_expr::canonical(&self.label.0);
        if self.features.0.iter().any(|feature| weirstat_expr::canonical(&feature.0) == label) {
            return Err(Problem::new("features", format!("`{label}` is the label, so it cannot be a feature too")));
        }
        let features = self.features.0.iter().map(|sql| job.expr("features", &sql.0)).collect::<Result<_, _>>()?;
        let label = job.column("label", &self.label)?;
        Ok(Work::Sequence(Box::new(Classify { features, label, delta: self.delta.0, certainty: -self.delta.0.ln() })))
    }
}

struct Classify {
    features: Vec<Expr>,
    label: Expr,
    delta: f64,
    /// The logarithm of one over `delta`.
    certainty: f64,
}

impl Sequence for Classify {
    type Item = ByteBuf;
    type State = Model;

    fn conduct(&self) -> Conduct {
        Conduct {
            order: Order::Forgiving,
            emits: Emits::Reports { predictions: true },
            grouped: true,
            keyed: true,
            // Only a record with no label is needed whole, and its item carries it.
            reads_records: false,
            needs_time: false,
            shape: json!({ "accuracy": null, "majority_accuracy": null, "nodes": null, "drifts": null, "tree": null }),
            members: Vec::new(),
            accuracy: format!(
                "a Hoeffding tree with a `delta` of {:e}; `accuracy` is measured on records before they are learned",
                self.delta
            ),
        }
    }

    #[inline]
    fn prepare(&self, event: &Event<'_>, _key: &mut Vec<u8>) -> Result<Option<ByteBuf>, Reject> {
        example::pack(&event.record, &self.label, &self.features).map(Some)
    }

    fn step(&self, model: &mut Model, item: ByteBuf, step: &Step<'_>, output: &mut Output) -> Verdict {
        let mut features = std::mem::take(&mut model.features);
        let (head, example) = Example::unpack(&item, &mut features).expect("`prepare` packed it");
        match head {
            // Storing a tree makes copies of it, so it may not take all the room.
            Head::Label(label) => model.learn(&example, label, self.certainty, step.room / 3),
            Head::Record(record) => report::prediction(record, model.predict(&example), output.prediction()),
        }
        model.features = features;
        Verdict::Used
    }

    fn report(&self, model: &Model, json: &mut Vec<u8>) {
        report::result(model, &self.features, json);
    }

    #[inline]
    fn heap_bytes(&self, model: &Model) -> usize {
        model.room.used.bytes + 2 * self.features.len() * size_of::<Feature>()
    }
}
