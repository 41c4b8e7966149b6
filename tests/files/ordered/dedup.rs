use std::collections::BTreeMap;

use serde_json::json;

use super::{Record, TIMED, assert_refused, rows, run, shuffled, sorted, stream};
use crate::on_values;
use crate::support::lines;

#[test]
fn a_key_is_blocked_for_a_while_from_the_last_record_that_passed() {
    for (keys, within) in [(3, 2), (20, 30), (250, 900)] {
        let (records, mut passed) = (stream(within as u64, 5000, keys), BTreeMap::new());
        let passes = |record: &&Record| {
            let Some(key) = record.key else { return true };
            let passes = passed.get(&(key, record.kind)).is_none_or(|last| record.ts - last > within);
            passed.extend(passes.then_some(((key, record.kind), record.ts)));
            passes
        };
        let expected = sorted(records.iter().filter(passes).map(|record| json!(record.n)));
        let settings =
            format!("service: filter, input: {{topic: t, {TIMED}}}, field: [key, kind], dedup: {{within: {within}s}}");
        assert!(expected.len() < 4800);
        assert_eq!(rows(&run(&settings, &[("t.jsonl", &shuffled(&records))])), expected);
    }
}

#[test]
fn case_counts_unless_the_job_says_otherwise() {
    let passed = |more| {
        on_values(&format!("service: filter, field: v, dedup: {{within: 1h}}{more}"), [r#""a""#, r#""A""#, r#""a""#])
    };
    assert_eq!(passed("").each("/v"), json!(["a", "A"]));
    assert_eq!(passed(", ignore_case: true").each("/v"), json!(["a"]));
    assert_refused("service: filter, input: {topic: t}, dedup: {within: 1h}", "`field` must be set");
    assert_refused(
        "service: filter, input: {topic: t}, field: v, deny: {topic: d}, dedup: {within: 1h}",
        "chain two jobs",
    );
}

/// Each key comes once, and every tenth again `lag` keys later. Gives the shares of new keys blocked and repeats passed.
fn crowded(keys: u32, lag: u32) -> (f64, f64) {
    let repeat = |id: u32| (id >= lag && id.is_multiple_of(10)).then(|| format!("{},{id},true", id - lag));
    let records = (0..keys).flat_map(|id| [Some(format!("{id},{id},false")), repeat(id)]).flatten();
    let input = "input: {topic: t, time: ts, time_unit: ms}";
    let settings = format!("service: filter, {input}, field: id, dedup: {{within: 1d}}, error: 0.01, memory: 1MiB");
    let ran = run(&settings, &[("t.csv", &format!("id,ts,again\n{}", lines(records)))]);
    let passed = |again: &str| ran.stdout.matches(again).count() as f64;
    (1.0 - passed("false") / f64::from(keys), passed("true") / f64::from((keys - lag) / 10))
}

/// The table holds about ten thousand keys here.
#[test]
fn beyond_its_memory_it_still_blocks_repeats_and_keeps_its_false_positive_rate() {
    let (blocked, repeated) = crowded(100_000, 80_000);
    assert!(blocked > 0.0 && blocked < 0.01 && repeated < 0.01, "{blocked} {repeated}");
}
