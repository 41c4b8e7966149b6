//! Against the rows that remain. A row may be taken back in one part before it is added in another.

use rand::prelude::*;
use serde_json::json;
use weirstat_service::Weighing::Retraction;

use super::{Scales, holds, quantile, record, statistics, weight_in};

fn changes<T: std::fmt::Display>(remaining: &[T], deleted: &[T], rng: &mut StdRng) -> Vec<(String, f64)> {
    let added = remaining.iter().chain(deleted).map(|value| (record(value), 1.0));
    let mut changes: Vec<_> = added.chain(deleted.iter().map(|value| (record(value), -1.0))).collect();
    changes.shuffle(rng);
    changes
}

#[test]
fn integer_aggregates_are_those_of_the_rows_that_remain() {
    let mut scales = Scales::new("window", statistics(), Retraction);
    let mut plain = Scales::try_new("window", &statistics(), None).unwrap();
    for seed in 0..300 {
        let mut rng = StdRng::seed_from_u64(seed);
        let base = *[0, 1_700_000_000_000_000_000i64].choose(&mut rng).unwrap();
        let remaining: Vec<_> = (0..seed % 5).map(|_| base + rng.random_range(-2..3)).collect();
        let deleted: Vec<_> = (0..seed % 40).map(|_| base + rng.random_range(-1 << 40..1 << 40)).collect();
        let answer = scales.answer_to(changes(&remaining, &deleted, &mut rng));
        let truth = plain.answer_to(changes(&remaining, &[], &mut rng));
        assert!(answer["sum"] == truth["sum"] && scales.summary.agree(&answer, &truth), "{answer} for {truth}");
    }
}

#[test]
fn fractions_that_are_taken_back_leave_nothing() {
    let (mut scales, mut rng) = (Scales::new("window", statistics(), Retraction), StdRng::seed_from_u64(0));
    let nothing = json!({ "n": 0, "sum": null, "avg": null, "sd": null });
    assert_eq!(scales.answer_to(changes(&[], &[0.1, 0.2, 1e6], &mut rng)), nothing);
    for _ in 0..50 {
        let answer = scales.answer_to(changes(&[0.0, 0.0], &[0.1, 0.2], &mut rng));
        assert_eq!(answer, json!({ "n": 2, "sum": 0, "avg": 0, "sd": 0 }));
    }
}

#[test]
fn few_values_stay_exact() {
    let mut rng = StdRng::seed_from_u64(0);
    for (service, settings) in [
        ("quantiles", json!({ "field": "v" })),
        ("histogram", json!({ "field": "v", "buckets": 3 })),
        ("histogram", json!({ "field": "v", "kind": "width", "range": [0, 10] })),
    ] {
        let mut scales = Scales::new(service, settings, Retraction);
        for remaining in [&[][..], &[3.3, 4.1, 4.1, 7.7, 8.1]] {
            let answer = scales.answer_to(changes(remaining, &[-5.5, 4.1, 6.1, 99.9], &mut rng));
            assert_eq!(answer, scales.answer_to(changes(remaining, &[], &mut rng)), "{service}");
        }
    }
}

#[test]
fn bounds_hold_what_remains_of_many_values() {
    let mut quantiles = Scales::new("quantiles", json!({ "field": "v" }), Retraction);
    let mut depth = Scales::new("histogram", json!({ "field": "v", "error": 0.03 }), Retraction);
    for seed in 0..10 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut draw = |range: std::ops::Range<f64>| Vec::from_iter((0..3000).map(|_| rng.random_range(range.clone())));
        // The least value remains, and the greatest goes.
        let (remaining, deleted) = (draw(10.0..500.0), draw(100.0..900.0));
        let (changes, values) =
            (changes(&remaining, &deleted, &mut rng), Vec::from_iter(remaining.iter().map(|v| (*v, 1.0))));
        let (answer, most) = (quantiles.answer_to(changes.clone()), quantile(&values, 1.0));
        assert!(answer["count"] == 3000 && answer["min"] == quantile(&values, 0.0), "{answer}");
        assert!((most..most * 1.02).contains(&answer["max"].as_f64().unwrap()), "{answer}");
        assert!(answer["bounds"]["max"].is_object() && holds(&answer["bounds"]["max"], most), "{answer}");
        for entry in answer["quantiles"].as_array().unwrap() {
            assert!(holds(entry, quantile(&values, entry["q"].as_f64().unwrap())), "{entry}");
        }
        let answer = depth.answer_to(changes);
        let buckets = answer["buckets"].as_array().unwrap();
        assert_eq!(buckets.iter().map(|bucket| bucket["count"].as_u64().unwrap()).sum::<u64>(), 3000);
        buckets[1..].iter().for_each(|bucket| assert!(holds(bucket, weight_in(bucket, &values)), "{bucket}"));
    }
}
