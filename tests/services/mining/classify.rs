use rand::prelude::*;
use serde_json::{Value as Json, json};
use weirstat_service::{AnySequence, Memo, Output, Step, Work};

use crate::Bench;
use crate::support::parse;

/// One group's tree.
struct Learner {
    bench: Bench,
    memo: Memo,
    room: usize,
    rng: StdRng,
}

fn sequence(work: &Work) -> &dyn AnySequence {
    let Work::Sequence(sequence) = work else { panic!("it takes records in order") };
    &**sequence
}

impl Learner {
    fn new(features: &str) -> Self {
        let bench = Bench::new(&format!("service: classify, features: [{features}], label: label"));
        Self { memo: sequence(&bench.job.work).empty(None), bench, room: 64 << 20, rng: StdRng::seed_from_u64(1) }
    }

    /// Gives the prediction, if one is made.
    fn take(&mut self, record: &Json) -> Option<Json> {
        let (sequence, record) = (sequence(&self.bench.job.work), record.to_string());
        let (mut item, mut output) = (Vec::new(), Output::default());
        sequence.prepare(&Bench::event(&mut self.bench.reader, 0, 0, &record), &mut Vec::new(), &mut item).unwrap();
        sequence
            .step(&mut self.memo, &item, &Step { time: 0, input: 0, record: "", room: self.room }, &mut output)
            .unwrap();
        output.iter().next().map(|(_, json)| parse(json))
    }

    fn learn(&mut self, count: usize, record: impl Fn(&mut StdRng) -> Json) -> Json {
        for _ in 0..count {
            let record = record(&mut self.rng);
            assert_eq!(self.take(&record), None);
        }
        let mut json = Vec::new();
        sequence(&self.bench.job.work).report(&self.memo, &mut json);
        parse(&json)
    }

    /// The share of 1,000 records whose label it predicts when that is hidden.
    fn score(&mut self, record: impl Fn(&mut StdRng) -> Json) -> f64 {
        let is_right = |_: &u32| {
            let mut record = record(&mut self.rng);
            let label = record["label"].take();
            self.take(&record).unwrap()["prediction"] == label.to_string().trim_matches('"')
        };
        (0..1000).filter(is_right).count() as f64 / 1000.0
    }

    fn bytes(&self) -> usize {
        sequence(&self.bench.job.work).outlook(&self.memo).2
    }
}

/// Street and Kim's SEA concepts, with this share of labels flipped.
fn sea(threshold: f64, noise: f64) -> impl Fn(&mut StdRng) -> Json {
    move |rng| {
        let [x, y, z] = [(); 3].map(|()| rng.random_range(0..1000) as f64 / 100.0);
        json!({ "x": x, "y": y, "z": z, "label": (x + y <= threshold) ^ rng.random_bool(noise) })
    }
}

#[test]
fn the_tree_reads_as_the_rule_that_made_the_labels() {
    let report = Learner::new("age, plan, luck").learn(6000, |rng| {
        let (age, plan) = (rng.random_range(18..80), *["free", "pro", "team"].choose(rng).unwrap());
        let label = if plan == "free" && age <= 60 { "leaves" } else { "stays" };
        json!({ "age": age, "plan": plan, "luck": rng.random::<f64>(), "label": label })
    });
    let at = |pointer: &str| report.pointer(&format!("/tree{pointer}")).cloned().unwrap_or_default();
    let read = ["/feature", "/branches/0/when", "/branches/0/feature", "/branches/0/branches/0/prediction"].map(at);
    assert_eq!(read, ["plan", "= 'free'", "age", "leaves"], "{report}");
    assert_eq!(at("/branches/0/branches/0/when"), "<= 60 or null");
    assert!(report["nodes"] == 5 && report["drifts"] == 0 && report["accuracy"].as_f64() > Some(0.99), "{report}");
    // A third are on the free plan, and 43 of 62 ages leave it.
    assert!((report["majority_accuracy"].as_f64().unwrap() - (1.0 - 43.0 / 186.0)).abs() < 0.02, "{report}");
}

#[test]
fn a_record_is_tested_before_it_is_learned() {
    let mut learner = Learner::new("x");
    let unknown = json!({ "x": 1, "note": "a \"b\"" });
    assert_eq!(learner.take(&unknown), Some(json!({ "record": unknown, "prediction": null, "probability": null })));
    assert_eq!(learner.learn(0, |_| Json::Null)["accuracy"], Json::Null);
    let report = learner.learn(4, |_| json!({ "x": 1, "label": 7.0 }));
    let tree = json!({ "prediction": "7", "probability": 1, "records": 4 });
    assert_eq!(report, json!({ "accuracy": 0.75, "majority_accuracy": 0.75, "nodes": 1, "drifts": 0, "tree": tree }));
    assert_eq!(learner.take(&unknown), Some(json!({ "record": unknown, "prediction": "7", "probability": 1 })));
}

#[test]
fn drift_is_noticed_and_noise_is_not() {
    let mut learner = Learner::new("x, y, z");
    assert_eq!(learner.learn(60_000, sea(7.0, 0.1))["drifts"], 0);
    assert!(learner.score(sea(7.0, 0.0)) > 0.96 && learner.score(sea(9.5, 0.0)) < 0.85);
    let drifts = learner.learn(5000, sea(9.5, 0.1))["drifts"].as_u64().unwrap();
    assert!((1..=2).contains(&drifts) && learner.score(sea(9.5, 0.0)) > 0.92, "{drifts}");
}

#[test]
fn features_that_tell_only_together_are_found() {
    let either = |rng: &mut StdRng| {
        let (x, side) = (rng.random_range(-1.0..1.0), rng.random::<bool>());
        json!({ "x": x, "side": side, "label": (x > 0.0) ^ side })
    };
    let mut learner = Learner::new("x, side");
    learner.learn(10_000, either);
    assert!(learner.score(either) > 0.95);
}

#[test]
fn a_feature_may_be_missing_mixed_or_huge() {
    let mixed = |rng: &mut StdRng| {
        let cases = [(json!(null), "c"), (json!("n/a"), "b"), (json!("3"), "a"), (json!(4), "a"), (json!(20), "b")];
        let (x, label) = cases.choose(rng).unwrap();
        json!({ "x": x, "huge": if rng.random() { 1e308 } else { -1e308 }, "same": 1, "label": label })
    };
    let mut learner = Learner::new("x, huge, same, never");
    learner.learn(10_000, mixed);
    assert_eq!(learner.score(mixed), 1.0);
    let probability = learner.take(&json!({ "x": 1e308, "huge": "new" })).unwrap()["probability"].as_f64().unwrap();
    assert!(probability > 0.0 && probability <= 1.0);
}

#[test]
fn endless_labels_and_categories_stay_within_the_room() {
    let ids = |rng: &mut StdRng| {
        let x = rng.random_range(0..2);
        json!({ "id": format!("u{}", rng.random::<u32>()), "x": x, "label": if rng.random_bool(0.9) { x } else { rng.random_range(2..1 << 30) } })
    };
    for room in [30_000, 3_000_000] {
        let mut learner = Learner { room, ..Learner::new("id, x") };
        let report = learner.learn(12_000, ids);
        let saved = sequence(&learner.bench.job.work).save(&learner.memo).len();
        assert!(saved < learner.bytes() && learner.bytes() < room, "{saved}, {}", learner.bytes());
        assert!(report["partial"] == true && report["accuracy"].as_f64() > Some(0.8), "{report}");
    }
}

#[test]
fn restores_change_nothing_even_in_a_drift_or_a_full_room() {
    for room in [20_000, 64 << 20] {
        let saved = [false, true].map(|restores| {
            let mut learner = Learner { room, ..Learner::new("x, y, z") };
            let (job, mut report) = (learner.bench.job.clone(), Json::Null);
            for round in 0..40 {
                report = learner.learn(500, sea([7.0, 13.0][round / 10 % 2], 0.05));
                if restores {
                    learner.memo = sequence(&job.work).restore(&sequence(&job.work).save(&learner.memo)).unwrap();
                }
            }
            // There are three changes, and a slow part of the tree may notice one again.
            assert!(
                (3..=5).contains(&report["drifts"].as_u64().unwrap()) && report["accuracy"].as_f64() > Some(0.85),
                "{report}"
            );
            sequence(&job.work).save(&learner.memo)
        });
        assert!(saved[0] == saved[1]);
    }
}
