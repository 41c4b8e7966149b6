//! Quantiles and histograms with known answers.

use serde_json::{Value as Json, json};

use crate::on_values;
use crate::support::try_job;

fn result<T: std::fmt::Display>(settings: &str, values: impl IntoIterator<Item = T>) -> Json {
    on_values(&format!("{settings}, field: v"), values).each("/result")[0].clone()
}

fn exact(q: f64, value: i64) -> Json {
    json!({ "q": q, "estimate": value, "lower": value, "upper": value })
}

/// Each bucket's `from`, `to` and `count`.
fn buckets(result: &Json) -> Json {
    let all = result["buckets"].as_array().unwrap();
    all.iter().map(|bucket| json!([bucket["from"], bucket["to"], bucket["count"]])).collect()
}

#[test]
fn textbook_quantiles() {
    let expected = json!({ "count": 12, "min": 1, "max": 9, "quantiles": [exact(0.5, 5), exact(0.8, 8)] });
    assert_eq!(result("service: quantiles, quantiles: [0.5, 0.8]", [9, 3, 5, 2, 7, 1, 6, 5, 8, 4, 9, 1]), expected);
}

#[test]
fn quantiles_of_negative_values_of_one_value_and_of_none() {
    let median = "service: quantiles, quantiles: [0.5]";
    let expected = json!({ "count": 5, "min": -9, "max": 0, "quantiles": [exact(0.5, -3)] });
    assert_eq!(result(median, ["0", "-7", "-0.0", "-3", "-9"]), expected);
    assert_eq!(result(median, [42]), json!({ "count": 1, "min": 42, "max": 42, "quantiles": [exact(0.5, 42)] }));
    let nothing = json!({ "q": 0.5, "estimate": null, "lower": null, "upper": null });
    assert_eq!(result(median, ["null"]), json!({ "count": 0, "min": null, "max": null, "quantiles": [nothing] }));
}

#[test]
fn a_rank_suffers_no_rounding() {
    assert_eq!(result("service: quantiles, quantiles: [0.8]", 1..=10)["quantiles"], json!([exact(0.8, 8)]));
    assert_eq!(result("service: quantiles, quantiles: [0.07]", 1..=100)["quantiles"], json!([exact(0.07, 7)]));
}

#[test]
fn integers_beyond_a_float_keep_their_digits() {
    const BASE: i64 = 1 << 60;
    let median = |count: i64| result("service: quantiles, quantiles: [0.5]", (1..=count).map(|n| BASE - n));
    assert_eq!(median(5)["quantiles"], json!([exact(0.5, BASE - 3)]));
    let [lower, upper] = ["lower", "upper"].map(|bound| median(301)["quantiles"][0][bound].as_i64().unwrap());
    assert!((lower..=upper).contains(&(BASE - 151)) && upper < BASE, "{lower} to {upper}");
    let halves = result("service: histogram, buckets: 2", (1..=4).map(|n| BASE + n));
    assert_eq!(buckets(&halves), json!([[BASE + 1, BASE + 2, 2], [BASE + 2, BASE + 4, 2]]));
}

#[test]
fn what_is_no_finite_number_is_rejected() {
    for service in ["quantiles", "histogram"] {
        let ran = on_values(&format!("service: {service}, field: v"), ["1", "\"fast\"", "1e999", "1e308", "-1e308"]);
        ran.assert_says(0, &["\"fast\" is not a finite number", "1e999 is not a finite number"]);
        assert_eq!(ran.each("/events"), json!([3]));
    }
}

#[test]
fn depth_buckets_end_at_quantiles_and_never_part_equal_values() {
    assert_eq!(buckets(&result("service: histogram, buckets: 3", 1..=9)), json!([[1, 3, 3], [3, 6, 3], [6, 9, 3]]));
    let ties = result("service: histogram, buckets: 4", [0, 0, 0, 0, 0, 0, 1, 2]);
    assert_eq!(buckets(&ties), json!([[0, 0, 6], [0, 2, 2]]));
    assert_eq!(buckets(&result("service: histogram", [42])), json!([[42, 42, 1]]));
    assert_eq!(result("service: histogram", ["null"]), json!({ "buckets": [] }));
}

#[test]
fn width_buckets_hold_their_lower_edge() {
    let settings = "service: histogram, kind: width, range: [0.1, 0.7], buckets: 3";
    let result = result(settings, [0.0, 0.1, 0.29, 0.3, 0.5, 0.69, 0.7, 1e308]);
    assert_eq!(buckets(&result), json!([[0.1, 0.3, 2], [0.3, 0.5, 1], [0.5, 0.7, 2]]));
    assert_eq!([&result["below"], &result["above"]], [1, 2]);
}

#[test]
fn a_wavelet_of_a_step_needs_two_coefficients() {
    let result =
        result("service: histogram, kind: wavelet, range: [0, 4], cells: 4, buckets: 2", [0, 0, 0, 1, 1, 1, 2, 3]);
    assert_eq!(buckets(&result), json!([[0, 2, 6], [2, 4, 2]]));
    assert_eq!(result["coefficients"], json!([{ "index": 0, "value": 4 }, { "index": 1, "value": 2 }]));
    assert_eq!(result["l2_error"], 0);
}

#[test]
fn faulty_settings_are_named() {
    for (settings, phrase) in [
        ("quantiles, quantiles: [99]", "quantiles: 99 is not from 0 to 1"),
        ("quantiles, quantiles: []", "quantiles: name at least one"),
        ("quantiles, error: 1e-12", "error: 0.000000000001 is too small"),
        ("quantiles, error: 1e-8", "raise `memory`"),
        ("histogram, buckets: 0", "buckets: "),
        ("histogram, buckets: 100000", "buckets: it may be at most"),
        ("histogram, error: 1e-300", "raise `memory`"),
        ("histogram, kind: width", "needs a `range`"),
        ("histogram, kind: widht", "did you mean `width`"),
        ("histogram, range: [0, 1]", "range: it goes with"),
        ("histogram, kind: width, range: [1, 1]", "range: it is two numbers"),
        ("histogram, kind: width, range: [-1e308, 1e308]", "range: it is too narrow or too wide"),
        ("histogram, kind: width, range: [0, 1], cells: 8", "cells: it goes with"),
        ("histogram, kind: wavelet, range: [0, 1], cells: 1000", "cells: 1000 is not a power of two"),
    ] {
        let message = try_job(&format!("service: {settings}, field: v, input: {{topic: t}}")).err().unwrap();
        assert!(message.contains(phrase), "{settings}: {message}");
    }
}
