//! Each estimator's bounds, against exact answers over many seeds.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value as Json, json};
use weirstat_service::Question;

use crate::Bench;

const TRIALS: usize = 400;

/// Asserts that over all seeds the bounds hold the truth, and the estimate is within `allowed` of it, 95% of the time.
/// The sketches aim above that, so there is no tolerance. Seeds change the keys, as the hashes are fixed.
fn assert_covered(what: &str, mut trial: impl FnMut(usize) -> (Json, f64, f64)) {
    let (mut held, mut near) = (0, 0);
    for seed in 0..TRIALS {
        let (answer, truth, allowed) = trial(seed);
        let [estimate, lower, upper] = ["estimate", "lower", "upper"].map(|name| answer[name].as_f64().unwrap());
        assert!(answer["confidence"] == 0.95 && upper - lower <= 2.6 * allowed + 2.0, "{what}: {answer} for {truth}");
        held += usize::from((lower..=upper).contains(&truth));
        near += usize::from((estimate - truth).abs() <= allowed);
    }
    println!("{what}: bounds held in {held} of {TRIALS}, estimate within the error in {near}");
    assert!(held.min(near) * 100 >= TRIALS * 95, "{what}: held {held}, near {near}");
}

fn keyed(seed: usize, key: usize, weight: i64) -> String {
    format!(r#"{{"key":"{seed}-{key}","w":{weight}}}"#)
}

#[test]
fn distinct_is_exact_up_to_256() {
    let mut bench = Bench::new("service: distinct, field: key, error: 0.5");
    for count in 1..=256 {
        let answer = bench.summarize((0..2 * count).map(|n| (0, keyed(count, n % count, 1))), |offset| offset % 3);
        assert!(["estimate", "lower", "upper"].iter().all(|name| answer[name] == count), "{answer}");
    }
}

#[test]
fn distinct_bounds_hold() {
    // Below, around and far above the number of registers. At 0.0366 the sketch is as small as it may be for its error.
    for (error, count) in [(0.0366, 300), (0.0366, 4000), (0.0366, 11_000), (0.17, 20_000), (0.01, 20_000)] {
        let mut bench = Bench::new(&format!("service: distinct, field: key, error: {error}"));
        assert_covered(&format!("{count} distinct at {error}"), |seed| {
            (
                bench.summarize((0..count).map(|n| (0, keyed(seed, n, 1))), |offset| offset % 4),
                count as f64,
                error * count as f64,
            )
        });
    }
}

/// The weight of each key, by its number.
type Shape = fn(usize) -> i64;

const SHAPES: [(&str, Shape); 4] = [
    ("uniform", |_| 1),
    ("skewed", |key| 1 + 5000 / (key as i64 + 1)),
    // The worst case: one collision between heavy keys is just past the error.
    ("a few equally heavy", |key| if key < 19 { 100_000 } else { 1 }),
    ("signed", |key| key as i64 % 21 - 10),
];

fn product(one: Shape, other: Shape, keys: std::ops::Range<usize>) -> f64 {
    keys.map(|key| (one(key) * other(key)) as f64).sum()
}

#[test]
fn second_moment_bounds_hold() {
    let mut bench = Bench::new("service: moments, field: key, weight: w, error: 0.1");
    for (name, shape) in SHAPES {
        let truth = product(shape, shape, 0..2000);
        assert_covered(&format!("second moment, {name}"), |seed| {
            let answer = bench.summarize((0..2000).map(|key| (0, keyed(seed, key, shape(key)))), |offset| offset % 4);
            (answer["f2"].clone(), truth, 0.1 * truth)
        });
    }
}

#[test]
fn join_size_bounds_hold() {
    let mut bench =
        Bench::new("service: moments, field: key, weight: w, error: 0.1, inputs: {a: {topic: events}, b: {topic: b}}");
    // The second input is the same, nearly disjoint, or small enough to be exact.
    for ((name, shape), keys) in
        SHAPES.into_iter().flat_map(|shape| [0..1000, 990..2000, 0..100].map(|keys| (shape, keys)))
    {
        let truth = product(shape, shape, keys.start..keys.end.min(1000));
        let allowed = 0.1 * (product(shape, shape, 0..1000) * product(shape, shape, keys.clone())).sqrt();
        assert_covered(&format!("join size, {name}, {keys:?}"), |seed| {
            let records = (0..1000).map(|key| (0, key)).chain(keys.clone().map(|key| (1, key)));
            let answer =
                bench.summarize(records.map(|(input, key)| (input, keyed(seed, key, shape(key)))), |offset| offset % 4);
            (answer["join_size"].clone(), truth, allowed)
        });
    }
}

#[test]
fn lossy_counting_keeps_its_guarantee_on_any_stream() {
    let (support, error) = (0.005, 0.003);
    let mut bench =
        Bench::new(&format!("service: heavy-hitters, field: key, weight: w, support: {support}, error: {error}"));
    let mut inexact = 0;
    for seed in 0..120 {
        let mut rng = StdRng::seed_from_u64(seed);
        let draw = |rng: &mut StdRng| {
            if rng.random_bool(0.3) { rng.random_range(0..60) } else { 20_000f64.powf(rng.random()) as usize }
        };
        let mut stream: Vec<_> =
            (0..10_000).map(|_| (draw(&mut rng), if seed % 2 == 0 { 1 } else { rng.random_range(1..50) })).collect();
        match seed % 3 {
            0 => stream.sort_unstable(),
            // Heavy keys come last, when the floor is highest.
            1 => stream.sort_unstable_by(|a, b| b.cmp(a)),
            _ => {}
        }
        let mut truth = BTreeMap::<String, f64>::new();
        stream.iter().for_each(|(key, weight)| *truth.entry(format!("0-{key}")).or_default() += *weight as f64);
        let (total, parts) = (truth.values().sum::<f64>(), rng.random_range(1..9));
        let answer = bench.summarize(stream.iter().map(|(key, weight)| (0, keyed(0, *key, *weight))), |offset| {
            offset * parts / 10_000
        });
        assert_eq!(answer["total"].as_f64(), Some(total));
        for item in answer["items"].as_array().unwrap() {
            let (weight, [lower, upper]) = (
                truth.remove(item["key"].as_str().unwrap()).unwrap(),
                ["lower", "upper"].map(|name| item[name].as_f64().unwrap()),
            );
            assert!(
                (lower..=upper).contains(&weight) && upper - lower <= error * total,
                "seed {seed}: {item} for {weight}"
            );
            assert!(weight >= (support - error) * total, "seed {seed}: {item} is too light");
            inexact += usize::from(lower < upper);
        }
        assert!(truth.values().all(|unreported| *unreported < support * total), "seed {seed} missed a key");
    }
    assert!(inexact > 1000, "the streams were too easy");
}

#[test]
fn any_key_can_be_asked_for_and_has_bounds() {
    let mut bench = Bench::new("service: heavy-hitters, field: [key, 'w + 1'], top: 1, error: 0.01");
    let mut counts = bench.summary().empty();
    let keys = [0; 50].into_iter().chain([1; 20]).chain(2..2000);
    keys.enumerate().for_each(|(offset, key)| bench.update(&mut counts, 0, offset, &keyed(0, key, 1)));
    for (key, truth) in [("0-1", 20), ("0-2", 1), ("unseen", 0)] {
        let question = Question { key: Some(&format!(r#"[ "{key}", 2 ]"#)), ..Question::default() };
        let answer = bench.summary().ask(&counts, &question).unwrap();
        let [item] = &answer["items"].as_array().unwrap()[..] else { panic!("{answer}") };
        let [lower, upper] = ["lower", "upper"].map(|name| item[name].as_u64().unwrap());
        assert!(item["key"] == json!([key, "2"]) && (lower..=upper).contains(&truth) && upper <= 20, "{item}");
    }
}

#[test]
fn a_distinct_sketch_is_exported_as_datasketches_writes_it() {
    let mut bench = Bench::new("service: distinct, field: key");
    let mut export = |count: usize| {
        let mut sketch = bench.summary().empty();
        (0..count).for_each(|n| bench.update(&mut sketch, 0, n, &keyed(0, n, 1)));
        bench.summary().export(&sketch).unwrap()
    };
    // What Python's `datasketches` gives for the one key `0-0`, at lg_k 16.
    assert_eq!(export(1), [2, 1, 7, 16, 3, 8, 1, 8, 0x80, 0x36, 0xF8, 7]);
    // Each key of the exact form is in its register of the sparse and the dense one.
    let coupons = export(256);
    assert_eq!(coupons[..12], [3, 1, 7, 16, 9, 8, 0, 9, 0, 1, 0, 0]);
    for image in [export(300), export(20_000)] {
        let (header, ranks) = image.split_at(40);
        let empty = ranks.iter().filter(|rank| **rank == 0).count() as u32;
        assert!(header[..8] == [10, 1, 7, 16, 0, 24, 0, 10] && header[32..36] == empty.to_le_bytes());
        assert!(coupons[12..].chunks(4).all(|it| ranks[usize::from(u16::from_le_bytes([it[0], it[1]]))] >= it[3] >> 2));
    }
}
