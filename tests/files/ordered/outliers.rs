use rand::RngExt;
use serde_json::json;

use super::{Record, TIMED, assert_refused, rows, run, seeded, shuffled, sorted, stream};
use crate::on_values;

fn median(mut values: Vec<i64>) -> i64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable(middle).1
}

#[test]
fn outliers_are_those_that_sorting_every_baseline_finds() {
    let mut rng = seeded(1);
    // The level drifts, so that a long baseline keeps emptying its lowest blocks and splitting its highest.
    let drifting = |record: Record| Record { v: record.n as i64 / 8 + rng.random_range(-9..10i64).pow(3), ..record };
    let records: Vec<_> = stream(1, 6000, 2).into_iter().map(drifting).collect();
    type Rule = fn(f64, f64, f64) -> bool;
    let rules: [(_, Rule); 2] = [
        ("above: 2, below: 0.5", |value, usual, _| value > 2.0 * usual || value < 0.5 * usual),
        ("deviations: 2", |value, usual, mad| (value - usual).abs() > 2.0 * 1.4826 * mad),
    ];
    for (baseline, (rule, is_far)) in
        [10, 11, 100, 1500].into_iter().flat_map(|baseline| rules.map(|rule| (baseline, rule)))
    {
        let outlier = |record: &Record| {
            let before = records[..record.n as usize].iter().rev().filter(|other| other.key == record.key);
            let before: Vec<_> = before.take(baseline).map(|other| other.v).collect();
            let usual = (before.len() >= 10).then(|| median(before.clone()))?;
            let mad = median(before.iter().map(|value| (value - usual).abs()).collect());
            is_far(record.v as f64, usual as f64, mad as f64)
                .then(|| json!({"record": record.n, "value": record.v, "usual": usual}))
        };
        let expected = sorted(records.iter().filter_map(outlier));
        let settings = format!(
            "service: outliers, input: {{topic: t, {TIMED}}}, group_by: key, field: v, baseline: {baseline}, {rule}"
        );
        assert!(expected.len() > 100);
        assert_eq!(rows(&run(&settings, &[("t.jsonl", &shuffled(&records))])), expected, "{settings}");
    }
}

#[test]
fn the_usual_is_the_lower_middle_value_and_needs_ten_before_it() {
    let values = ["1", "1", "1", "1", "2", "3", "3", "3", "null", "3", "99", "4.5", "6", "\"tall\""];
    let ran = on_values("service: outliers, field: v, above: 2", values);
    assert_eq!(ran.outputs(), [json!({"record": {"v": 4.5}, "value": 4.5, "usual": 2})]);
    ran.assert_says(0, &["\"tall\" is not a finite number"]);
}

#[test]
fn rules_that_make_no_sense_are_refused() {
    for (rule, phrase) in [
        ("baseline: 20", "set `above`, `below` or `deviations`"),
        ("deviations: -1", "not a number above 0"),
        ("above: 0.5, below: 2", "every value would be an outlier"),
        ("above: 2, baseline: 9", "9 is not from 10"),
    ] {
        assert_refused(&format!("service: outliers, input: {{topic: t}}, field: v, {rule}"), phrase);
    }
}
