//! Bounds from a sample, against all that was there before it was drawn.

use std::collections::BTreeMap;

use rand::prelude::*;
use rand_distr::{LogNormal, Pareto};
use serde_json::{Value as Json, json};
use weirstat_service::Question;
use weirstat_service::Weighing::Shedding;

use super::{Scales, holds, quantile, record, weight_in};

const SEEDS: u64 = 200;

/// A value, from chance and how far through the stream it is.
type Shape = fn(&mut StdRng, f64) -> f64;

const SHAPES: [(&str, Shape); 4] = [
    ("log-normal", |rng, _| rng.sample::<f64, _>(LogNormal::new(3.0, 1.5).unwrap()).ceil()),
    ("Pareto", |rng, _| rng.sample::<f64, _>(Pareto::new(10.0, 1.5).unwrap()).ceil()),
    ("rising with the load", |rng, place| (1000.0 * place * rng.random::<f64>()).ceil()),
    ("far from zero", |rng, _| 1e12 + f64::from(rng.random_range(0..100))),
];

/// The factors of the stream's parts, the largest last, and its length.
const LOADS: [(&[f64], usize); 3] = [(&[1.0, 2.0, 8.0], 1500), (&[16.0], 2000), (&[1.0, 1.25], 100)];

/// Asserts that each of the bounds that `judge` names holds its truth for 95% of the seeds.
fn assert_covered(service: &str, settings: Json, judge: impl Fn(&Json, &[f64]) -> Vec<(&'static str, Json, f64)>) {
    let mut scales = Scales::new(service, settings, Shedding);
    for ((shape_name, shape), (factors, count)) in SHAPES.into_iter().flat_map(|shape| LOADS.map(|load| (shape, load)))
    {
        let mut held = BTreeMap::<_, [u64; 3]>::new();
        for seed in 0..SEEDS {
            let mut rng = StdRng::seed_from_u64(seed);
            let values: Vec<_> = (0..count).map(|at| shape(&mut rng, at as f64 / count as f64)).collect();
            let all = values.iter().enumerate().map(|(at, value)| (value, factors[at * factors.len() / count]));
            let kept = all.filter(|(_, factor)| rng.random_bool(1.0 / factor));
            let synopsis = scales.summarize(kept.map(|(value, factor)| (record(value), factor)));
            let answer = scales.summary.answer_sampled(&synopsis, factors[factors.len() - 1]);
            for (name, bounds, truth) in judge(&answer, &values) {
                assert_eq!(bounds["confidence"], 0.95, "{name}: {answer}");
                let [tried, right, closed] = held.entry(name).or_default();
                *tried += 1;
                *right += u64::from(holds(&bounds, truth));
                *closed += u64::from(bounds["lower"].is_number() && bounds["upper"].is_number());
            }
        }
        println!("{service}, {shape_name}, {factors:?}: {held:?}");
        let is_honest = |[tried, right, closed]: &[u64; 3]| right * 100 >= tried * 95 && closed == tried;
        assert!(!held.is_empty() && held.values().all(is_honest), "{service}, {shape_name}, {factors:?}: {held:?}");
    }
}

fn totals() -> Json {
    json!({ "aggregates": { "n": "count(*)", "sum": "sum(v)", "avg": "avg(v)", "loss": "sum(-v)" } })
}

#[test]
fn aggregates_are_covered() {
    assert_covered("window", totals(), |answer, values| {
        let (count, sum) = (values.len() as f64, values.iter().sum::<f64>());
        let truths = [("n", count), ("sum", sum), ("avg", sum / count), ("loss", -sum)];
        truths.map(|(name, truth)| (name, answer["bounds"][name].clone(), truth)).into()
    });
}

#[test]
fn heavy_hitters_are_covered() {
    for weight in [json!(1), json!("v")] {
        let settings = json!({ "field": "v % 7", "weight": weight, "top": 3 });
        assert_covered("heavy-hitters", settings, |answer, values| {
            let total = |key: Option<f64>| {
                let of_key = values.iter().filter(|value| key.is_none_or(|key| *value % 7.0 == key));
                of_key.map(|value| if weight == 1 { 1.0 } else { *value }).sum::<f64>()
            };
            let item = |item: &Json| ("items", item.clone(), total(item["key"].as_str().unwrap().parse().ok()));
            let items = answer["items"].as_array().unwrap().iter().map(item);
            items.chain([("total", answer["bounds"]["total"].clone(), total(None))]).collect()
        });
    }
}

#[test]
fn quantiles_are_covered() {
    assert_covered("quantiles", json!({ "field": "v", "quantiles": [0.2, 0.5, 0.8] }), |answer, values| {
        let values: Vec<_> = values.iter().map(|value| (*value, 1.0)).collect();
        let entry = |(at, name): (usize, &'static str)| {
            let entry = &answer["quantiles"][at];
            (name, entry.clone(), quantile(&values, entry["q"].as_f64().unwrap()))
        };
        let count = ("count", answer["bounds"]["count"].clone(), values.len() as f64);
        ["low", "median", "high"].into_iter().enumerate().map(entry).chain([count]).collect()
    });
}

#[test]
fn histograms_are_covered() {
    assert_covered("histogram", json!({ "field": "v", "weight": "v % 5 + 1", "buckets": 4 }), |answer, values| {
        let values: Vec<_> = values.iter().map(|value| (*value, value % 5.0 + 1.0)).collect();
        let buckets = &answer["buckets"].as_array().unwrap()[1..];
        buckets.iter().map(|bucket| ("buckets", bucket.clone(), weight_in(bucket, &values))).collect()
    });
    assert_covered("histogram", json!({ "field": "v", "kind": "width", "range": [0, 300] }), |answer, values| {
        let count = |range: std::ops::Range<f64>| values.iter().filter(|value| range.contains(value)).count() as f64;
        vec![
            ("first", answer["buckets"][0].clone(), count(0.0..30.0)),
            ("last", answer["buckets"][9].clone(), count(270.0..300.0)),
            ("above", answer["bounds"]["above"].clone(), count(300.0..f64::MAX)),
        ]
    });
}

#[test]
fn bounds_are_close_for_many_records_and_open_for_few() {
    let mut scales = Scales::new("window", totals(), Shedding);
    let many = scales.summarize((0..10_000).map(|n| (record(n % 100), 4.0)));
    let answer = scales.summary.answer_sampled(&many, 4.0);
    for name in ["n", "sum", "avg"] {
        let [lower, upper] = ["lower", "upper"].map(|end| answer["bounds"][name][end].as_f64().unwrap());
        assert!(upper - lower < 0.06 * answer[name].as_f64().unwrap(), "{answer}");
    }
    let one = scales.summarize([(record(7), 4.0)]);
    assert!(scales.summary.answer_sampled(&one, 4.0)["bounds"]["avg"]["upper"].is_null());

    let mut scales = Scales::new("quantiles", json!({ "field": "v" }), Shedding);
    let hundred = scales.summarize((0..100).map(|n| (record(n), 4.0)));
    let asked = scales.summary.ask(&hundred, &Question { quantiles: Some(&[0.99]), ..Question::default() }).unwrap();
    assert!(asked["quantiles"][0]["upper"].is_null() && asked["quantiles"][0]["lower"].is_number(), "{asked}");
    assert_eq!(
        asked["bounds"]["max"],
        json!({ "lower": asked["bounds"]["max"]["lower"], "upper": null, "confidence": 0.95 })
    );
}

#[test]
fn state_from_before_shed_was_set_merges_with_that_from_after() {
    for (service, settings, total) in
        [("window", totals(), "n"), ("heavy-hitters", json!({ "field": "v", "top": 1 }), "total")]
    {
        let mut plain = Scales::try_new(service, &settings, None).unwrap();
        let mut shedding = Scales::new(service, settings, Shedding);
        let saved = [(&mut plain, 1.0), (&mut shedding, 4.0)].map(|(scales, factor)| {
            let synopsis = scales.summarize([(record(5), factor)]);
            scales.summary.save(&synopsis)
        });
        for scales in [plain, shedding] {
            let [mut whole, other] = saved.each_ref().map(|saved| scales.summary.restore(saved).unwrap());
            scales.summary.merge(&mut whole, &other);
            let answer = scales.summary.answer_sampled(&whole, 4.0);
            assert!(answer[total] == 5 && answer["bounds"][total]["upper"].as_f64() > Some(5.0), "{answer}");
        }
    }
}

#[test]
fn a_sample_makes_up_for_what_was_shed() {
    let (mut scales, mut rng, mut late) =
        (Scales::new("sample", json!({ "size": 5 }), Shedding), StdRng::seed_from_u64(0), 0);
    for _ in 0..400 {
        let kept = (0..400).filter(|n| *n < 200 || rng.random_bool(0.25));
        let synopsis = scales.summarize(kept.map(|n| (record(n / 200), if n < 200 { 1.0 } else { 4.0 })));
        let answer = scales.summary.answer_sampled(&synopsis, 4.0);
        late += answer["records"].as_array().unwrap().iter().filter(|record| record["v"] == 1).count();
    }
    // Half of 2000, within four standard errors.
    assert!((910..1090).contains(&late), "{late}");
}
