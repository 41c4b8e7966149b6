//! Patterns with known answers, and those that are refused.

use serde_json::{Value as Json, json};

use super::{TIMED, assert_refused, numbers, rows, run, sorted};
use crate::support::lines;

/// `script` has a character for each second from 0: a record of that kind, or a dot for none. Its `n` is that second.
#[track_caller]
fn assert_finds(pattern: &str, more: &str, script: &str, expected: Json) {
    let records =
        script.char_indices().filter(|(_, kind)| *kind != '.').map(|(n, kind)| json!({"n": n, "ts": n, "kind": kind}));
    let define: Vec<_> =
        ('a'..='d').filter(|name| pattern.contains(*name)).map(|name| format!("{name}: kind = '{name}'")).collect();
    let settings = format!(
        "service: pattern, input: {{topic: t, {TIMED}}}, pattern: '{pattern}', define: {{{}}}, {more}",
        define.join(", ")
    );
    let found: Json = run(&settings, &[("t.jsonl", &lines(records))]).outputs().iter().map(numbers).collect();
    assert_eq!(found, expected, "{pattern} in {script}");
}

#[test]
fn a_match_uses_its_records_up_unless_matches_may_overlap() {
    assert_finds("a b c", "", "aabcbc", json!([{"a": 0, "b": 2, "c": 3}, {"a": 1, "b": 4, "c": 5}]));
    assert_finds("a b c", "overlap: true", "aabcbc", json!([{"a": 0, "b": 2, "c": 3}, {"a": 1, "b": 2, "c": 3}]));
    assert_finds("a{3}", "", "aaxaaaaa", json!([{"a": [0, 1, 3]}, {"a": [4, 5, 6]}]));
    assert_finds("a & b", "", "baab", json!([{"a": 1, "b": 0}, {"a": 2, "b": 3}]));
}

#[test]
fn repeats_are_greedy_but_a_match_ends_as_early_as_it_can() {
    assert_finds("a{3,} b", "", "aabaab", json!([{"a": [0, 1, 3, 4], "b": 5}]));
    assert_finds("a b+", "", "abb", json!([{"a": 0, "b": [1]}]));
    assert_finds(
        "a b? c* d",
        "",
        "adabccd",
        json!([{"a": 0, "b": null, "c": [], "d": 1}, {"a": 2, "b": 3, "c": [4, 5], "d": 6}]),
    );
    assert_finds("a (b c | d)", "", "abd", json!([{"a": 0, "b": null, "c": null, "d": 2}]));
    assert_finds("a (b | c)+ d", "", "abcbd", json!([{"a": 0, "b": [1, 3], "c": [2], "d": 4}]));
}

#[test]
fn time_limits_are_inclusive_and_a_limited_part_may_begin_again() {
    assert_finds("a b", "within: 3s", "a..ba...b", json!([{"a": 0, "b": 3}]));
    assert_finds("a & (b c)[2s]", "within: 9s", "ab...b.c", json!([{"a": 0, "b": 5, "c": 7}]));
    assert_finds("a not b", "within: 3s", "a..ba...b", json!([{"a": 4}]));
}

#[test]
fn an_absence_lasts_until_the_next_step_or_its_limit() {
    assert_finds("a not (b | c) d", "", "abdacdadb", json!([{"a": 6, "d": 7}]));
    assert_finds("a not a", "within: 2s", "a.a.a..a", json!([{"a": 4}, {"a": 7}]));
    assert_finds("(a not b)[2s] c", "", "ac.bc", json!([{"a": 0, "c": 4}]));
    assert_finds("(a not b)[2s] & c", "", "a.bcx.a", json!([{"a": 6, "c": 3}]));
    assert_finds("(a not b c) & d", "", "adbc", json!([]));
}

#[test]
fn a_condition_names_earlier_steps_a_repeated_steps_last_record_and_a_step_in_any_order() {
    let found = |settings: &str, values: &[i32]| {
        let records = lines(values.iter().enumerate().map(|(n, v)| json!({"n": n, "v": v})));
        rows(&run(&format!("service: pattern, input: {{topic: t}}, {settings}"), &[("t.jsonl", &records)]))
    };
    let rise = "pattern: 'low up{3}', define: {low: low.v = 0, up: 'v > coalesce(up.v, low.v)'}";
    assert_eq!(found(rise, &[0, 5, 3, 6, 6, 9]), sorted([json!({"low": 0, "up": [1, 3, 5]})]));
    let pair = "pattern: a & b, define: {a: v > 0, b: v < 0 and v + a.v = 0}";
    assert_eq!(found(pair, &[-1, 2, -2, 1]), sorted([json!({"a": 1, "b": 2}), json!({"a": 3, "b": 0})]));
}

#[test]
fn steps_take_the_records_of_inputs_by_their_name_or_by_a_condition() {
    let inputs =
        format!("inputs: {{order: {{topic: orders, {TIMED}}}, pay: {{topic: payments, key: order_id, {TIMED}}}}}");
    let files =
        [("orders.csv", "n,ts,id,sum\n1,1,x,5\n2,2,y,6\n"), ("payments.csv", "n,ts,order_id,paid\n3,3,x,4\n4,4,y,6\n")];
    for (pattern, define) in
        [("order not pay", "pay: paid = order.sum"), ("order not it", "it: input() = 'pay' and paid = order.sum")]
    {
        let settings =
            format!("service: pattern, {inputs}, key: id, within: 1m, pattern: {pattern}, define: {{{define}}}");
        assert_eq!(rows(&run(&settings, &files)), sorted([json!({"order": 1})]));
    }
}

#[test]
fn faults_in_a_pattern_are_refused_with_their_column() {
    let (deep, wide) = ("(".repeat(17) + "a b", ["(a b a b)"; 8].join(" & "));
    for (pattern, phrase) in [
        ("", "at column 1: expected the name of a step"),
        ("a (b", "at column 5: expected `)`"),
        ("a, b", "at column 2: unexpected `,`"),
        ("a | | b", "at column 5: expected the name of a step"),
        ("not a b", "at column 1: `not` must follow a required step"),
        ("a not (a b)", "at column 3: `not` takes one step"),
        ("a b{3,2}", "at column 4: expected a count"),
        ("a b{3", "at column 4: `{` is not closed"),
        ("(a b)[soon]", "at column 6: \"soon\" is not a length of time"),
        ("a not b", "set `within`"),
        ("a? b*", "matches without any record"),
        ("a b c", "the step `c` needs a condition in `define`"),
        ("a", "`pattern` has no such step"),
        ("b a", "`a` is never matched before this step"),
        ("a b{4000000000}", "4096 stages"),
        (&wide, "4096 stages"),
        (&deep, "at column 17: a pattern may nest at most 16 deep"),
    ] {
        assert_refused(
            &format!("service: pattern, input: {{topic: t}}, pattern: '{pattern}', define: {{a: v = 1, b: v > a.v}}"),
            phrase,
        );
    }
}
