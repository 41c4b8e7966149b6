//! Quantiles and histograms, against sorted values.

use rand::prelude::*;
use rand_distr::{LogNormal, StandardNormal};
use serde_json::Value as Json;

use crate::Bench;

/// A value, from chance and its place in the stream.
type Shape = fn(&mut StdRng, usize) -> f64;

const SHAPES: [(&str, Shape); 6] = [
    ("skewed", |rng, _| rng.sample(LogNormal::new(3.0, 2.0).unwrap())),
    ("signed integers", |rng, _| (rng.sample::<f64, _>(StandardNormal) * 400.0).round()),
    ("narrow and far from zero", |rng, _| 1e9 + rng.random::<f64>()),
    ("heavy ties", |rng, _| if rng.random_bool(0.6) { f64::from(rng.random_range(0..3)) } else { rng.random() }),
    ("rising", |_, place| place as f64),
    ("falling", |_, place| -(place as f64) / 7.0),
];

fn draw(shape: Shape, seed: u64, count: usize) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|place| shape(&mut rng, place)).collect()
}

fn records(values: &[f64]) -> impl Iterator<Item = (usize, String)> {
    values.iter().enumerate().map(|(place, value)| (0, format!(r#"{{"v":{value:e},"w":{}}}"#, weight(place))))
}

fn weight(place: usize) -> f64 {
    if place.is_multiple_of(97) { 300.0 } else { (place % 7 + 1) as f64 / 4.0 }
}

fn figures<const N: usize>(json: &Json, names: [&str; N]) -> [f64; N] {
    names.map(|name| json[name].as_f64().unwrap_or_else(|| panic!("no {name} in {json}")))
}

#[test]
fn quantiles_are_always_within_their_error() {
    let any_float: Shape = |rng, _| 10f64.powf(rng.random_range(-300.0..308.0)) * if rng.random() { 1.0 } else { -1.0 };
    let percents: Vec<_> = (0..=100).map(|percent| f64::from(percent) / 100.0).collect();
    for error in [0.3, 0.01, 0.0001] {
        let mut bench = Bench::new(&format!("service: quantiles, field: v, error: {error}, quantiles: {percents:?}"));
        for (name, shape) in SHAPES.into_iter().chain([("any float", any_float)]) {
            for count in [1, 10, 100, 256, 257, 3000] {
                let mut values = draw(shape, count as u64, count);
                let answer = bench.summarize(records(&values), |place| place % 3);
                assert_eq!(answer, bench.summarize(records(&values), |_| 0), "{name}");
                values.sort_by(f64::total_cmp);
                assert_eq!(figures(&answer, ["count", "min", "max"]), [count as f64, values[0], values[count - 1]]);
                for (percent, quantile) in answer["quantiles"].as_array().unwrap().iter().enumerate() {
                    let truth = values[(percent * count).div_ceil(100).max(1) - 1];
                    let [estimate, lower, upper] = figures(quantile, ["estimate", "lower", "upper"]);
                    let allowed = if count <= 256 { 0.0 } else { error * truth.abs() };
                    assert!((lower..=upper).contains(&truth), "{name}: {quantile} for {truth}");
                    assert!((estimate - truth).abs() <= allowed, "{name}: {quantile} for {truth}");
                    assert!(upper - lower <= 2.0 * allowed, "{name}: {quantile} for {truth}");
                }
            }
        }
    }
}

/// The weight in each bucket of a depth histogram: above `from` and up to `to`, and in the first at `from` too.
fn true_counts(buckets: &[Json], values: &[f64], weight: impl Fn(usize) -> f64) -> Vec<f64> {
    let ends: Vec<_> = buckets.iter().map(|bucket| figures(bucket, ["to"])[0]).collect();
    let mut counts = vec![0.0; buckets.len()];
    values.iter().enumerate().for_each(|(place, value)| counts[ends.partition_point(|to| to < value)] += weight(place));
    counts
}

#[test]
fn depth_counts_are_within_their_bounds() {
    const ERROR: f64 = 0.03;
    for (setting, weight) in [("", (|_| 1.0) as fn(usize) -> f64), (", weight: w", weight)] {
        let mut bench = Bench::new(&format!("service: histogram, field: v, buckets: 20, error: {ERROR}{setting}"));
        for (name, shape) in SHAPES {
            let (mut held, mut all) = (0, 0);
            for seed in 0..8 {
                let values = draw(shape, seed, 1000 + 700 * (seed * seed) as usize);
                let answer = bench.summarize(records(&values), |place| place / 500 % (1 + 9 * (seed as usize % 3)));
                let (buckets, total) =
                    (answer["buckets"].as_array().unwrap(), (0..values.len()).map(weight).sum::<f64>());
                assert_eq!(buckets.iter().map(|bucket| figures(bucket, ["count"])[0]).sum::<f64>(), total);
                assert_eq!(buckets[0]["from"].as_f64(), values.iter().copied().reduce(f64::min));
                assert!(buckets.windows(2).all(|pair| pair[0]["to"] == pair[1]["from"]), "{answer}");
                let is_lumpy = name == "heavy ties" || (!setting.is_empty() && seed < 4);
                for (bucket, truth) in buckets.iter().zip(true_counts(buckets, &values, weight)) {
                    let [count, lower, upper] = figures(bucket, ["count", "lower", "upper"]);
                    assert!((upper - count).max(count - lower) <= ERROR * total + 1.0, "{name}: {bucket} of {total}");
                    assert!(is_lumpy || (truth / total - 0.05).abs() <= ERROR, "{name}: {bucket} for {truth}");
                    (held, all) = (held + usize::from((lower..=upper).contains(&truth)), all + 1);
                }
            }
            println!("{name}{setting}: bounds held in {held} of {all}");
            assert!(held * 100 >= all * 95, "{name}{setting}: {held} of {all}");
        }
    }
}

#[test]
fn depth_is_exact_up_to_256_values_however_often_they_come() {
    let values = draw(|rng, _| f64::from(rng.random_range(0..256)) / 10.0, 1, 20_000);
    let answer = Bench::new("service: histogram, field: v, error: 0.5").summarize(records(&values), |place| place % 5);
    let (buckets, mut sorted) = (answer["buckets"].as_array().unwrap(), values.clone());
    sorted.sort_by(f64::total_cmp);
    assert_eq!(buckets.len(), 10);
    for (at, (bucket, truth)) in buckets.iter().zip(true_counts(buckets, &values, |_| 1.0)).enumerate() {
        assert_eq!(figures(bucket, ["to", "count", "lower", "upper"]), [sorted[2000 * at + 1999], truth, truth, truth]);
    }
}

#[test]
fn a_depth_sketch_stays_small() {
    let mut bench = Bench::new("service: histogram, field: v");
    let (mut synopsis, values) = (bench.summary().empty(), draw(SHAPES[0].1, 0, 300_000));
    for (place, (_, record)) in records(&values).enumerate() {
        bench.update(&mut synopsis, 0, place, &record);
        assert!(bench.summary().bytes(&synopsis) <= bench.summary().full_bytes(), "after {place}");
    }
}

#[test]
fn a_wavelet_keeps_the_largest_coefficients_and_knows_its_error() {
    const CELLS: usize = 64;
    let values = draw(SHAPES[0].1, 0, 3000);
    let mut cells = [0.0; CELLS];
    values.iter().filter(|value| **value < CELLS as f64).for_each(|value| cells[*value as usize] += 1.0);
    // Each coefficient by its definition: the product of the cells with a basis vector.
    let coefficient = |index: usize| {
        let length = CELLS >> index.max(1).ilog2();
        let span = &cells[index.max(1) * length - CELLS..][..length];
        let signed =
            span.iter().enumerate().map(|(at, cell)| if index > 0 && at >= length / 2 { -cell } else { *cell });
        signed.sum::<f64>() / (length as f64).sqrt()
    };
    let mut squares: Vec<_> = (0..CELLS).map(|index| coefficient(index).powi(2)).collect();
    squares.sort_by(|a, b| b.total_cmp(a));
    for keep in [1, 5, 20, 64] {
        let settings =
            format!("service: histogram, field: v, kind: wavelet, range: [0, 64], cells: 64, buckets: {keep}");
        let answer = Bench::new(&settings).summarize(records(&values), |place| place % 2);
        for kept in answer["coefficients"].as_array().unwrap() {
            let [index, value] = figures(kept, ["index", "value"]);
            assert!((value - coefficient(index as usize)).abs() < 1e-9, "{kept}");
        }
        let mut squared_error = 0.0;
        for bucket in answer["buckets"].as_array().unwrap() {
            let [from, to, count, lower, upper] = figures(bucket, ["from", "to", "count", "lower", "upper"]);
            let span = &cells[from as usize..to as usize];
            assert!((lower..=upper).contains(&span.iter().sum()), "{bucket}");
            squared_error += span.iter().map(|cell| (cell - count / (to - from)).powi(2)).sum::<f64>();
        }
        let ([stated, above], least) = (figures(&answer, ["l2_error", "above"]), squares[keep..].iter().sum::<f64>());
        assert!((stated - least.sqrt()).abs() < 1e-9 && (stated - squared_error.sqrt()).abs() < 1e-9, "{answer}");
        assert_eq!(above, 3000.0 - cells.iter().sum::<f64>());
    }
}
