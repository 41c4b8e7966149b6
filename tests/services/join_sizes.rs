//! `moments` over several inputs, against joins that are really made.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::Bench;
use crate::support::try_job;

const INPUTS: &str = "service: moments, inputs: {a: {topic: events}, b: {topic: b}, c: {topic: c}}";
const CHAIN: &str = "match: a.x = b.x and b.y = c.y, sum: c.v";

/// The fields `x`, `y` and `v`, and the weight `w`.
type Row = [i64; 4];

fn records(tables: &[Vec<Row>], seed: u64) -> impl Iterator<Item = (usize, String)> {
    let record = move |[x, y, v, w]: &Row| format!(r#"{{"x":"{seed}-{x}","y":"{seed}-{y}","v":{v},"w":{w}}}"#);
    tables.iter().enumerate().flat_map(move |(input, rows)| rows.iter().map(move |row| (input, record(row))))
}

fn exact(figure: impl Into<Json>) -> Json {
    let figure = figure.into();
    json!({ "estimate": figure, "lower": figure, "upper": figure, "confidence": 1.0 })
}

#[test]
fn small_joins_of_any_shape_are_exact() {
    type Matches = fn([&Row; 4]) -> bool;
    let one_key: Matches = |[a, b, c, d]| a[0] == b[0] && b[0] == c[0] && c[0] == d[0];
    let shapes: [(&str, Matches); 5] = [
        ("match: a.x = b.x and b.y = c.y and c.x = d.y", |[a, b, c, d]| a[0] == b[0] && b[1] == c[1] && c[0] == d[1]),
        ("match: d.x = a.x and (d.y = b.y and c.v = d.v)", |[a, b, c, d]| d[0] == a[0] && d[1] == b[1] && c[2] == d[2]),
        ("match: a.x = b.y and c.x = b.x and b.x = a.y and abs(c.v) = d.v + 1", |[a, b, c, d]| {
            a[0] == b[1] && c[0] == b[0] && b[0] == a[1] && c[2].abs() == d[2] + 1
        }),
        ("match: a.x = b.x and b.x = c.x and a.x = c.x and d.x = a.x", one_key),
        ("field: x", one_key),
    ];
    for (seed, (settings, matches)) in (0..).zip(shapes) {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut row = || [0..3, 0..3, -2..3, 1..4].map(|range| rng.random_range(range));
        let tables: Vec<Vec<Row>> = (0..4).map(|_| (0..16).map(|_| row()).collect()).collect();
        let rows = (0..1 << 16).map(|n: usize| [0, 1, 2, 3].map(|input| &tables[input][n >> (4 * input) & 15]));
        let weighed =
            rows.filter(|rows| matches(*rows)).map(|rows| (rows.iter().map(|row| row[3]).product(), rows[2][2]));
        let (size, sum) =
            weighed.fold((0, 0), |(size, sum), (weight, v): (i64, i64)| (size + weight, sum + weight * v));

        let inputs = INPUTS.replace("}}", "}, d: {topic: d}}");
        let mut bench = Bench::new(&format!("{inputs}, {settings}, sum: c.v, weight: w"));
        let answer = bench.summarize(records(&tables, seed), |offset| offset % 3);
        assert!(size > 0 && answer["join_size"] == exact(size) && answer["sum"] == exact(sum), "{settings}: {answer}");
        assert_eq!(answer["avg"]["estimate"].as_f64(), Some(sum as f64 / size as f64), "{settings}");
    }
}

#[test]
fn nulls_join_nothing_and_are_not_averaged() {
    let mut bench = Bench::new(&format!("{INPUTS}, {CHAIN}"));
    let mut answer = |records: &[(usize, &str)]| {
        bench.summarize(records.iter().map(|(input, record)| (*input, (*record).to_owned())), |_| 0)
    };
    let records = [
        (0, r#"{"x":1}"#),
        (0, r#"{"x":null}"#),
        (1, r#"{"x":"1","y":2}"#),
        (1, r#"{"y":2}"#),
        (2, r#"{"y":2.0,"v":10}"#),
        (2, r#"{"y":2}"#),
    ];
    assert_eq!(answer(&records), json!({ "join_size": exact(2), "sum": exact(10), "avg": exact(10) }));
    assert_eq!(answer(&records[..4]), json!({ "join_size": exact(0), "sum": exact(0), "avg": exact(Json::Null) }));
}

#[test]
fn a_record_that_is_taken_back_leaves_no_trace() {
    for settings in [format!("{INPUTS}, {CHAIN}"), "service: moments, field: x".to_owned()] {
        let mut bench = Bench::new(&settings);
        let (job, record) = (bench.job.clone(), r#"{"x":1,"y":1,"v":5}"#);
        let summary = job.summary().unwrap();
        let mut synopsis = summary.empty();
        (0..job.inputs.len()).for_each(|input| bench.update(&mut synopsis, input, 0, record));
        let before = bench.answer(&synopsis);
        for factor in [-1.0, 1.0] {
            let mut event = Bench::event(&mut bench.reader, job.inputs.len() - 1, 0, r#"{"x":1,"y":1,"v":9}"#);
            event.factor = factor;
            summary.update(&mut synopsis, &event).unwrap();
            assert_eq!(bench.answer(&synopsis) == before, factor == 1.0, "{settings}");
        }
        assert!(summary.allows(weirstat_service::Weighing::Retraction));
    }
}

/// The size and sum of the chain, and the root of the product of its inputs' second moments.
fn chain(tables: &[Vec<Row>]) -> [f64; 3] {
    let by = |input: usize, key: fn(&Row) -> (i64, i64), value: fn(&Row) -> i64| {
        let mut totals = BTreeMap::<_, f64>::new();
        tables[input].iter().for_each(|row| *totals.entry(key(row)).or_default() += (row[3] * value(row)) as f64);
        totals
    };
    let (a, b) = (by(0, |row| (row[0], 0), |_| 1), by(1, |row| (row[0], row[1]), |_| 1));
    let (c, values) = (by(2, |row| (0, row[1]), |_| 1), by(2, |row| (0, row[1]), |row| row[2]));
    let total = |c: &BTreeMap<_, f64>| {
        b.iter().filter_map(|(&(x, y), weight)| Some(a.get(&(x, 0))? * weight * c.get(&(0, y))?)).sum()
    };
    let moments = [&a, &b, &c].map(|totals| totals.values().map(|weight| weight * weight).sum::<f64>());
    [total(&c), total(&values), moments.iter().product::<f64>().sqrt()]
}

#[test]
fn bounds_hold_on_skewed_and_nearly_disjoint_inputs() {
    const TRIALS: u64 = 200;
    type Weigh = fn(i64) -> i64;
    let shapes: [(&str, Weigh); 4] = [
        ("uniform", |_| 1),
        ("skewed", |key| 1 + 5000 / (key + 1)),
        ("a few equally heavy", |key| if key < 12 { 100_000 } else { 1 }),
        ("signed", |key| key % 21 - 10),
    ];
    let mut bench = Bench::new(&format!("{INPUTS}, {CHAIN}, weight: w, error: 0.15"));
    for ((name, weigh), shift) in shapes.into_iter().flat_map(|shape| [(shape, 0), (shape, 295)]) {
        let ends = |shift| (0..300).map(|key| [key + shift, key + shift, 50 + key % 7, weigh(key)]).collect();
        let middle = (0..400).map(|n| [n % 20, n / 20]).chain((20..300).map(|key| [key, key]));
        let tables = [ends(shift), middle.map(|[x, y]| [x, y, 0, weigh(x.max(y))]).collect(), ends(0)];
        let [size, sum, scale] = chain(&tables);
        let (mut held, mut near, mut width) = ([0; 3], 0, 0.0);
        for seed in 0..TRIALS {
            let answer = bench.summarize(records(&tables, seed), |offset| offset % 2);
            for (held, (part, truth)) in held.iter_mut().zip([("join_size", size), ("sum", sum), ("avg", sum / size)]) {
                let bound = |name: &str, none| answer[part][name].as_f64().unwrap_or(none);
                assert_eq!(answer[part]["confidence"], 0.95, "{answer}");
                *held += u64::from((bound("lower", f64::MIN)..=bound("upper", f64::MAX)).contains(&truth));
            }
            let [estimate, lower, upper] =
                ["estimate", "lower", "upper"].map(|it| answer["join_size"][it].as_f64().unwrap());
            assert!(name == "signed" || lower >= 0.0, "{answer}");
            near += u64::from((estimate - size).abs() <= 0.15 * scale);
            width += (upper - estimate) / scale / TRIALS as f64;
        }
        println!("{name}, shifted {shift}: held {held:?} and near {near} of {TRIALS}; margin {width:.3} of the scale");
        assert!(held.iter().chain([&near]).all(|count| count * 100 >= TRIALS * 95) && width < 0.3, "{name}, {shift}");
    }
}

#[test]
fn joins_that_cannot_be_sketched_are_refused() {
    for (settings, why) in [
        ("match: a.x = b.x and b.y = c.y and c.z = a.z", "`c.z = a.z` closes a cycle"),
        ("match: a.x = b.x", "nothing joins `c` to `a`"),
        ("match: a.x < b.x", "not an equality of two inputs"),
        ("match: a.x = 1", "goes in its `where`"),
        ("match: a.x = a.y", "not an equality of two inputs"),
        ("match: a.x + c.x = b.x", "just one input"),
        ("match: x = b.x", "as in `a.x`"),
        ("match: a.x = d.x", "unknown input `d`"),
        ("match: a.x = b.x, field: x", "set only one"),
        ("field: x, sum: amount", "as in `a.amount`"),
        ("sum: a.v", "`field` must be set, or `match`"),
    ] {
        let error = try_job(&format!("{INPUTS}, {settings}")).err().unwrap();
        assert!(error.contains(why), "{settings}: {error}");
    }
    assert!(try_job("service: moments, input: {topic: t}, field: x, sum: v").err().unwrap().contains("two or more"));
}
