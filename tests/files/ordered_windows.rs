//! Count, session and decaying windows.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::on_values;
use crate::support::{lines, run_on, try_job};

const TEN: i64 = 1_767_261_600;
const ENDS: &str =
    "service: window, aggregates: {sum: sum(v), least: min(v)}, group_by: g, input: {topic: t, time: ts}";

/// Shuffled records, and each group's times and values in time order, with ties in the file's order.
fn random_stream(rng: &mut StdRng, length: usize, seconds: i64) -> (String, BTreeMap<String, Vec<(i64, i64)>>) {
    let records: Vec<(i64, i64, i64)> = (0..length)
        .map(|_| (rng.random_range(0..3), rng.random_range(0..seconds), rng.random_range(-99..99)))
        .collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    records.iter().for_each(|(g, at, v)| groups.entry(g.to_string()).or_default().push((*at, *v)));
    groups.values_mut().for_each(|values| values.sort_by_key(|(at, _)| *at));
    (lines(records.iter().map(|(g, at, v)| json!({ "g": g, "ts": TEN + at, "v": v }))), groups)
}

fn aggregates(values: &[(i64, i64)]) -> Json {
    json!({ "sum": values.iter().map(|(_, v)| v).sum::<i64>(), "least": values.iter().map(|(_, v)| v).min() })
}

fn by_group(results: Vec<Json>, part: impl Fn(&Json) -> Json) -> BTreeMap<String, Vec<Json>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    results
        .iter()
        .for_each(|it| groups.entry(it["group"]["g"].as_str().unwrap().to_owned()).or_default().push(part(it)));
    groups
}

#[test]
fn the_last_five_records_have_their_textbook_sums_and_averages() {
    let ran = on_values(
        "service: window, aggregates: {sum: sum(v), avg: avg(v)}, window: {records: 5, every: 1}",
        [3, 7, 2, 9, 4, 6, 1],
    );
    assert_eq!(ran.each("/result"), json!([{"sum": 25, "avg": 5}, {"sum": 28, "avg": 5.6}, {"sum": 22, "avg": 4.4}]));
    assert_eq!(ran.each("/window")[2], json!({ "first": 3, "last": 7 }));
}

#[test]
fn count_windows_match_brute_force_in_memory_and_sorted_on_disk() {
    for seed in 0..24 {
        let mut rng = StdRng::seed_from_u64(seed);
        let records = rng.random_range(1..40);
        let every = *[1, records, rng.random_range(1..=records)].choose(&mut rng).unwrap();
        let (length, memory) = if seed % 4 == 0 { (30_000, "256KiB") } else { (400, "256MiB") };
        let (file, groups) = random_stream(&mut rng, length, 300);
        let window = |values: &[(i64, i64)], first: usize, last: usize| {
            json!([first + 1, last, last - first == records, aggregates(&values[first..last])])
        };
        let expected = groups.iter().map(|(group, values)| {
            let ends: Vec<_> = (records..=values.len()).step_by(every).collect();
            let rest = Some(ends.last().copied().unwrap_or(0)).filter(|covered| *covered < values.len());
            let full = ends.iter().map(|&last| window(values, last - records, last));
            (group.clone(), full.chain(rest.map(|first| window(values, first, values.len()))).collect::<Vec<_>>())
        });
        let ran = run_on(
            &format!("{ENDS}, window: {{records: {records}, every: {every}}}, memory: {memory}"),
            "in.jsonl",
            file,
        );
        let found = by_group(ran.outputs(), |it| {
            json!([it["window"]["first"], it["window"]["last"], it["closed"], it["result"]])
        });
        assert!(found == expected.collect(), "seed {seed}");
    }
}

#[test]
fn sessions_match_brute_force() {
    let text = |seconds: i64| weirstat_record::time::timestamp((TEN + seconds) * 1_000_000_000).to_string();
    for seed in 0..10 {
        let (file, groups) = random_stream(&mut StdRng::seed_from_u64(seed), 600, 1000);
        let expected = groups.iter().map(|(group, values)| {
            let session = |run: &[(i64, i64)]| json!([{ "start": text(run[0].0), "end": text(run[run.len() - 1].0 + 5) }, aggregates(run)]);
            (group.clone(), values.chunk_by(|a, b| b.0 - a.0 < 5).map(session).collect::<Vec<_>>())
        });
        let ran = run_on(&format!("{ENDS}, window: {{gap: 5s}}"), "in.jsonl", file);
        assert!(by_group(ran.outputs(), |it| json!([it["window"], it["result"]])) == expected.collect(), "seed {seed}");
    }
}

#[test]
fn groups_that_find_no_room_share_an_overflow_and_none_is_lost() {
    let file = lines((0..5000).map(|g| json!({ "g": g, "ts": TEN, "v": 1 })));
    let results = run_on(&format!("{ENDS}, window: {{gap: 5s}}, memory: 256KiB"), "in.jsonl", file).outputs();
    assert_eq!(results.iter().map(|it| it["result"]["sum"].as_i64().unwrap()).sum::<i64>(), 5000);
    assert!(results.iter().any(|it| it["overflow"] == true && it["partial"] == true));
}

#[test]
fn a_records_weight_halves_with_each_half_life_of_the_whole_job() {
    let records = [("a", 0, 8), ("a", 60, 4), ("b", 180, 1), ("a", -864_000, 1000), ("a", 120, 2)];
    let file = lines(records.map(|(g, at, v)| json!({ "g": g, "ts": TEN + at, "v": v })));
    let ran = run_on(
        "service: window, aggregates: {n: count(*), sum: sum(v)}, group_by: g, input: {topic: t, time: ts}, window: {half_life: 1m}",
        "in.jsonl",
        file,
    );
    assert_eq!(ran.each("/result"), json!([{"n": 0.875, "sum": 3}, {"n": 1, "sum": 1}]));
    assert_eq!(
        (ran.each("/window/at"), ran.each("/events")),
        (json!(["2026-01-01T10:03:00Z", "2026-01-01T10:03:00Z"]), json!([4, 1]))
    );
}

#[test]
fn windows_that_make_no_sense_are_refused() {
    for (settings, why) in [
        ("service: distinct, field: v, window: {half_life: 1m}", "cannot weigh"),
        ("service: distinct, field: v, shed: {lag: 30s}", "honest answer"),
        ("service: distinct, field: v, window: {size: 1m, gap: 1m}", "set one of"),
        ("service: distinct, field: v, window: {records: 5, every: 6}", "from 1 to `records`"),
        ("service: distinct, field: v, window: {records: 5, every: 1m}", "it is a number"),
        ("service: distinct, field: v, window: {size: 1m, every: 5}", "a length of time"),
        ("service: distinct, field: v, window: {gap: 1m}, emit: 1s", "published once"),
        ("service: distinct, field: v, window: {gap: 1m}, history: {1h: 1d}", "windows of time"),
        ("service: distinct, field: v, history: {1d: 1h}", "granularity first"),
        ("service: distinct, field: v, history: {2h: 1d, 3h: 7d}", "cannot be merged"),
        ("service: distinct, field: v, lateness: 1s", "does not wait"),
        ("service: filter, where: v, window: {records: 5}", "emits records"),
    ] {
        let refusal = try_job(&format!("{settings}, input: {{topic: t}}")).err().unwrap_or_default();
        assert!(refusal.contains(why), "{settings}: {refusal}");
    }
}
