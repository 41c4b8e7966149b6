//! Against weights worked out for each record.

use rand::prelude::*;
use serde_json::json;
use weirstat_service::Synopsis;
use weirstat_service::Weighing::Decay;

use super::{Scales, holds, quantile, record, statistics, weight_in};

const STEP: f64 = 0.7;

/// Each batch counts for `STEP` times the next.
fn decayed(scales: &mut Scales, batches: &[Vec<f64>]) -> Synopsis {
    let mut whole = scales.summary.empty();
    for batch in batches {
        let mut part = scales.summarize(batch.iter().map(|value| (record(value), 8.0)));
        scales.summary.scale(&mut part, 0.125);
        scales.summary.scale(&mut whole, STEP);
        scales.summary.merge(&mut whole, &part);
    }
    whole
}

fn weighted(batches: &[Vec<f64>]) -> Vec<(f64, f64)> {
    let aged = batches.iter().rev().zip(0..);
    aged.flat_map(|(batch, age)| batch.iter().map(move |value| (*value, STEP.powi(age)))).collect()
}

/// Skewed whole numbers that drift upwards.
fn batches(seed: u64) -> Vec<Vec<f64>> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut draw = |batch: i32| (5000f64.powf(rng.random()) + f64::from(batch)).round();
    (0..20).map(|batch| (0..500).map(|_| draw(batch)).collect()).collect()
}

#[test]
fn aggregates_follow_the_weights() {
    let mut scales = Scales::new("window", statistics(), Decay);
    for offset in [0.0, 1e15] {
        let (small, mut batches) = (weighted(&batches(0)), batches(0));
        batches.iter_mut().flatten().for_each(|value| *value += offset);
        let synopsis = decayed(&mut scales, &batches);
        let sum =
            |term: &dyn Fn(f64, f64) -> f64| small.iter().map(|&(value, weight)| term(value, weight)).sum::<f64>();
        let (count, answer) = (sum(&|_, weight| weight), scales.answer(&synopsis));
        let avg = sum(&|value, weight| value * weight) / count;
        let variance = sum(&|value, weight| weight * (value - avg).powi(2)) / (count - sum(&|_, w| w * w) / count);
        for (name, truth) in
            [("n", count), ("sum", (avg + offset) * count), ("avg", avg + offset), ("sd", variance.sqrt())]
        {
            assert!((answer[name].as_f64().unwrap() / truth - 1.0).abs() < 1e-11, "{name}: {answer} for {truth}");
        }
    }
}

#[test]
fn one_record_has_no_deviation_and_an_old_giant_leaves_no_trace() {
    let mut scales = Scales::new("window", statistics(), Decay);
    let lone = decayed(&mut scales, &[vec![0.3], vec![], vec![]]);
    assert_eq!(scales.answer(&lone)["sd"], json!(null));
    let after_giant: Vec<_> = [vec![1e30; 50]].into_iter().chain(vec![vec![1.0, 3.0]; 800]).collect();
    let [one, other] = [&after_giant[..], &after_giant[1..]].map(|batches| decayed(&mut scales, batches));
    assert!(scales.summary.agree(&scales.answer(&one), &scales.answer(&other)), "{}", scales.answer(&one));
}

#[test]
fn bounds_hold_the_decayed_truth() {
    let mut hitters = Scales::new("heavy-hitters", json!({ "field": "v", "support": 0.01, "error": 0.004 }), Decay);
    let mut quantiles = Scales::new("quantiles", json!({ "field": "v" }), Decay);
    let mut depth = Scales::new("histogram", json!({ "field": "v", "error": 0.04 }), Decay);
    for seed in 0..5 {
        let (batches, values) = (batches(seed), weighted(&batches(seed)));
        let [hitters, quantiles, depth] = [&mut hitters, &mut quantiles, &mut depth].map(|scales| {
            let synopsis = decayed(scales, &batches);
            scales.answer(&synopsis)
        });
        assert!(hitters["items"].as_array().unwrap().len() > 5, "{hitters}");
        for item in hitters["items"].as_array().unwrap() {
            let key: f64 = item["key"].as_str().unwrap().parse().unwrap();
            assert!(holds(item, values.iter().filter(|it| it.0 == key).map(|it| it.1).sum()), "{item}");
        }
        for entry in quantiles["quantiles"].as_array().unwrap() {
            assert!(holds(entry, quantile(&values, entry["q"].as_f64().unwrap())), "{entry}");
        }
        for bucket in &depth["buckets"].as_array().unwrap()[1..] {
            assert!(holds(bucket, weight_in(bucket, &values)), "{bucket}");
        }
    }
}

#[test]
fn what_has_faded_to_nothing_leaves_the_answer_to_what_comes_next() {
    for (service, settings) in [
        ("window", statistics()),
        ("heavy-hitters", json!({ "field": "v", "top": 5 })),
        ("quantiles", json!({ "field": "v" })),
        ("histogram", json!({ "field": "v" })),
        ("histogram", json!({ "field": "v", "kind": "wavelet", "range": [0, 8] })),
        ("sample", json!({ "size": 2 })),
    ] {
        let mut scales = Scales::new(service, settings, Decay);
        let (mut old, fresh) = (decayed(&mut scales, &batches(0)), decayed(&mut scales, &[vec![2.0, 4.0]]));
        for factor in [2f64.powi(-1000), 2f64.powi(-60), 0.0, 0.0] {
            scales.summary.scale(&mut old, factor);
            assert!(scales.answer(&old).is_object());
        }
        scales.summary.merge(&mut old, &fresh);
        assert_eq!(scales.answer(&old), scales.answer(&fresh), "{service}");
    }
}

#[test]
fn a_sample_draws_by_decayed_weight() {
    let (mut scales, mut drawn) = (Scales::new("sample", json!({ "size": 1 }), Decay), [0.0; 3]);
    let batches = [vec![0.0], vec![1.0], vec![2.0]];
    for _ in 0..3000 {
        let synopsis = decayed(&mut scales, &batches);
        drawn[scales.answer(&synopsis)["records"][0]["v"].as_u64().unwrap() as usize] += 1.0 / 3000.0;
    }
    // Four standard errors.
    for (value, weight) in weighted(&batches) {
        assert!((drawn[value as usize] - weight / (1.0 + STEP + STEP * STEP)).abs() < 0.036, "{drawn:?}");
    }
}
