use rand::prelude::*;
use rand_distr::StandardNormal;
use serde_json::{Value as Json, json};

use crate::Bench;

type Point = [f64; 2];

fn cluster(settings: &str, points: &[Point], parts: usize) -> Json {
    let records = points.iter().map(|[x, y]| (0, json!({ "x": x, "y": y }).to_string()));
    Bench::new(&format!("service: cluster, fields: [x, y], {settings}"))
        .summarize(records, |offset| offset * parts / points.len())
}

fn centers(answer: &Json) -> Vec<Point> {
    answer["centers"].as_array().unwrap().iter().map(|it| [0, 1].map(|axis| it["at"][axis].as_f64().unwrap())).collect()
}

fn cost(points: &[Point], centers: &[Point], power: i32) -> f64 {
    let nearest = |[x, y]: &Point| centers.iter().map(|at| (x - at[0]).hypot(y - at[1])).fold(f64::MAX, f64::min);
    points.iter().map(|point| nearest(point).powi(power)).sum()
}

/// Unit blobs of unequal sizes, one after another.
fn blobs(middles: &[Point], each: usize) -> Vec<Point> {
    let mut rng = StdRng::seed_from_u64(1);
    let repeated = middles.iter().enumerate().flat_map(|(at, middle)| vec![middle; each * (1 + at % 3)]);
    repeated.map(|middle| middle.map(|at| at + rng.sample::<f64, _>(StandardNormal))).collect()
}

#[test]
fn textbook_means_and_medians() {
    let points = [1.0, 2.0, 9.0, 101.0, 102.0, 109.0].map(|x| [x, 0.0]);
    let two = |left: i32, right: i32, cost: i32| json!({ "centers": [{ "at": [left, 0], "weight": 3 }, { "at": [right, 0], "weight": 3 }], "cost": cost });
    assert_eq!(cluster("k: 2", &points, 2), two(2, 102, 16));
    assert_eq!(cluster("k: 2, objective: mean", &points, 2), two(4, 104, 76));
    // The median of a square's corners is none of them.
    let square = cluster("k: 1", &[[0.0, 0.0], [0.0, 2.0], [2.0, 0.0], [2.0, 2.0]], 1);
    assert!(cost(&[[1.0, 1.0]], &centers(&square), 1) < 1e-5, "{square}");
}

#[test]
fn fewer_points_than_centres_are_their_own() {
    let answer = cluster("k: 5", &[[3.0, 0.1], [-0.0, 1.0], [0.0, 1.0]], 2);
    assert_eq!(
        answer,
        json!({ "centers": [{ "at": [0, 1], "weight": 2 }, { "at": [3, 0.1], "weight": 1 }], "cost": 0 })
    );
    assert_eq!(cluster("k: 5", &[], 1), json!({ "centers": [], "cost": 0 }));
}

#[test]
fn few_different_points_give_one_exact_answer_however_many_records() {
    let (different, mut rng) = (&blobs(&[[0.0, 0.0], [3.0, 3.0]], 100)[..256], StdRng::seed_from_u64(2));
    let mut points: Vec<_> = (0..10_000).map(|_| *different.choose(&mut rng).unwrap()).collect();
    let answer = cluster("k: 4", &points, 1);
    assert!((answer["cost"].as_f64().unwrap() / cost(&points, &centers(&answer), 1) - 1.0).abs() < 1e-12);
    points.shuffle(&mut rng);
    assert_eq!(cluster("k: 4", &points, 7), answer);
}

#[test]
fn the_cost_is_a_close_upper_bound_and_no_worse_than_that_of_the_true_centres() {
    for (offset, parts) in [(0.0, 1), (1e12, 1), (0.0, 50)] {
        let middles: Vec<_> = (0..12).map(|n| [offset + f64::from(n % 4) * 6.0, f64::from(n / 4) * 5.0]).collect();
        let points = blobs(&middles, 1000);
        for (objective, power) in [("median", 1), ("mean", 2)] {
            let answer = cluster(&format!("k: 12, objective: {objective}"), &points, parts);
            let (said, real) = (answer["cost"].as_f64().unwrap(), cost(&points, &centers(&answer), power));
            let weights = answer["centers"].as_array().unwrap().iter().map(|center| center["weight"].as_u64().unwrap());
            assert_eq!(weights.sum::<u64>(), 24_000);
            assert!(real <= said * 1.001 && said < 1.1 * real, "{objective}, {parts}: {said} for {real}");
            assert!(real < 1.02 * cost(&points, &middles, power), "{objective}, {parts}: {answer}");
        }
    }
}

#[test]
fn extreme_values_spoil_nothing_else() {
    let middles = [[0.0, 0.0], [20.0, 0.0]];
    let mut points = vec![[1e308, 1e308], [-f64::MAX, 0.0]];
    points.extend(blobs(&middles, 1000));
    for objective in ["median", "mean"] {
        let found = centers(&cluster(&format!("k: 4, objective: {objective}"), &points, 2));
        assert!(found[0] == points[1] && found[3] == points[0] && cost(&middles, &found[1..3], 1) < 0.3, "{found:?}");
    }
    let overflowed = cluster("k: 1, objective: mean", &[[1e308, 0.0], [-1e308, 0.0]], 1);
    assert_eq!(overflowed, json!({ "centers": [{ "at": [0, 0], "weight": 2 }], "cost": null }));
    let tiny = [[1e-300, 0.0], [2e-300, 0.0]];
    assert_eq!(centers(&cluster("k: 2", &tiny, 1)), tiny);
}

#[test]
fn decay_moves_a_centre_to_the_newer_points() {
    let mut bench = Bench::new("service: cluster, fields: x, k: 1, objective: mean");
    let mut synopsis = bench.summary().empty();
    bench.update(&mut synopsis, 0, 0, r#"{"x":100}"#);
    bench.summary().scale(&mut synopsis, 0.0);
    bench.update(&mut synopsis, 0, 1, r#"{"x":0}"#);
    bench.summary().scale(&mut synopsis, 0.25);
    bench.update(&mut synopsis, 0, 2, r#"{"x":10}"#);
    assert_eq!(bench.answer(&synopsis), json!({ "centers": [{ "at": [8], "weight": 1.25 }], "cost": 20 }));
}
