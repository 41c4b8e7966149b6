//! Times and windows. The command runs in a host zone that is not UTC.

use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::{Ran, lines, run_on};
use crate::{BY_MINUTE, COUNT};

fn on_times(input: &str, window: &str, times: Json) -> Ran {
    let records = lines(times.as_array().unwrap().iter().map(|time| json!({ "ts": time })));
    run_on(&format!("{COUNT}, input: {{topic: t, time: ts, {input}}}, window: {{{window}}}"), "in.jsonl", records)
}

#[test]
fn every_spelling_of_a_time_is_one_window() {
    let times = json!([
        "2026-01-01T10:00:00Z",
        "2026-01-01 10:00:00",
        "2026-01-01 10:00:00.123456789",
        "2026-01-01T12:00:00+02:00",
        "2026-01-01 03:00-07:00",
        1767261600,
        1767261600000u64,
        "1767261600000000",
        1767261600000000000u64,
        "2026/1/1 10:00",
        "2026-01-01 10:00:59 UTC",
        "2026-01-01 11:00:00 +0100",
        "2026-01-01t10:00:00,5z",
    ]);
    let ran = on_times("", "size: 1m", times);
    assert_eq!((ran.each("/window/start"), ran.each("/events")), (json!(["2026-01-01T10:00:00Z"]), json!([13])));
}

#[test]
fn a_time_with_no_zone_is_in_the_inputs() {
    let ran = on_times(
        "time_zone: Europe/Berlin",
        "size: 1h",
        json!(["2026-01-01", "2026-07-01 12:00:00", "2026-07-01 12:00:00Z"]),
    );
    assert_eq!(
        ran.each("/window/start"),
        json!(["2025-12-31T23:00:00Z", "2026-07-01T10:00:00Z", "2026-07-01T12:00:00Z"])
    );
}

#[test]
fn expressions_read_times_as_their_input_does() {
    let job = "service: filter, input: {topic: t, time_zone: Asia/Tokyo}, where: ts < '2026-01-01T00:00:01Z', select: {at: epoch(ts)}";
    assert_eq!(
        run_on(job, "a.csv", "ts\n2026-01-01 09:00:00\n2026-01-01 09:00:01").each("/at"),
        json!([1_767_225_600])
    );
}

#[test]
fn fractions_and_negative_times_fall_in_the_right_window() {
    assert_eq!(
        on_times("time_unit: s", "size: 500ms", json!([1767261600.25, 1767261600.75])).each("/events"),
        json!([1, 1])
    );
    assert_eq!(
        on_times("", "size: 100ms", json!([1767261600.1])).each("/window/start"),
        json!(["2026-01-01T10:00:00.1Z"])
    );
    let before_1970 = json!([{ "start": "1969-12-31T23:58:00Z", "end": "1969-12-31T23:59:00Z" }]);
    assert_eq!(on_times("time_unit: ms", "size: 1m", json!([-61000])).each("/window"), before_1970);
}

#[test]
fn a_bad_time_rejects_its_record_alone_and_says_why() {
    let ran = on_times(
        "",
        "size: 1m",
        json!([1767261600, null, 65, "01/02/2026", "2026-02-30 10:00:00", "2199-01-01", true, "0001-01-01"]),
    );
    assert_eq!(ran.each("/events"), json!([1]));
    ran.assert_says(
        0,
        &["in.jsonl:2: rejected by j: bad_time: ts: missing", "`time_unit`", "year first", "future_time", "7 of 8"],
    );
}

#[test]
fn calendar_days_follow_the_clocks() {
    let hours = |day: i64| (-30..54).map(move |hour| day + hour * 3600);
    let ran =
        on_times("", "size: 1d, time_zone: Europe/Berlin", hours(1_774_742_400).chain(hours(1_792_886_400)).collect());
    let length = |start: &str| {
        ran.outputs().into_iter().find(|output| output["window"]["start"] == start).unwrap()["events"].clone()
    };
    assert_eq!(
        [length("2026-03-28T23:00:00Z"), length("2026-10-24T22:00:00Z"), length("2026-03-27T23:00:00Z")],
        [23, 25, 24]
    );
}

#[test]
fn sliding_sums_return_to_exactly_zero() {
    let records = lines([0.1, 0.2, 0.0, 0.0].iter().zip(1_767_261_600..).map(|(v, ts)| json!({ "ts": ts, "v": v })));
    let job = "service: window, aggregates: {s: sum(v), d: stddev(v)}, input: {topic: t, time: ts}, window: {size: 2s, every: 1s}";
    assert_eq!(run_on(job, "in.jsonl", records).each("/result")[3], json!({ "s": 0, "d": 0 }));
}

#[test]
fn sliding_windows_match_a_brute_force_sum() {
    let mut rng = StdRng::seed_from_u64(1);
    let events: Vec<(i64, i64, i64)> =
        (0..3000).map(|_| (rng.random_range(-500..500), rng.random_range(0..3), rng.random_range(0..99))).collect();
    let records = lines(events.iter().map(|(ts, g, v)| json!({ "ts": ts, "g": g, "v": v })));
    for (size, every) in [(10, 10), (10, 4), (100, 1), (97, 3)] {
        let window = format!("window: {{size: {size}s, every: {every}s}}");
        let job = format!(
            "service: window, aggregates: {{s: sum(v)}}, input: {{topic: t, time: ts, time_unit: s}}, group_by: g, {window}"
        );
        let sum = |(start, group): (i64, i64)| {
            events
                .iter()
                .filter(|(ts, g, _)| *g == group && (start..start + size).contains(ts))
                .map(|(.., v)| *v)
                .reduce(|a, b| a + b)
        };
        let places =
            (-700..500).filter(|start| start % every == 0).flat_map(|start| (0..3).map(move |group| (start, group)));
        assert_eq!(
            run_on(&job, "in.jsonl", &records).each("/result/s"),
            places.filter_map(sum).collect::<Json>(),
            "{window}"
        );
    }
}

#[test]
fn a_file_in_any_order_gives_each_result_once_by_window_and_group() {
    let records =
        [(70, json!("b")), (5, json!(null)), (70, json!("a")), (5, json!("ab")), (6, json!("a")), (7, json!("a"))];
    let records = lines(records.map(|(seconds, g)| json!({ "ts": 1_767_261_600 + seconds, "g": g })));
    let ran = run_on(&format!("{BY_MINUTE}, group_by: [upper(g) as G]"), "in.jsonl", records);
    assert_eq!(
        (ran.each("/group/G"), ran.each("/events")),
        (json!(["A", "AB", null, "A", "B"]), json!([2, 1, 1, 1, 1]))
    );
}
