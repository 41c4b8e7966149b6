//! Which windows a question gets from history at mixed granularities.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};
use weirstat_record::time::{Parser, SECOND, TimeZone};
use weirstat_record::{Row, Value};

use super::{DAY, HOUR, START, serve, serve_file};

fn seconds(time: &Json) -> i64 {
    let row = Row::default();
    Parser::new(None, TimeZone::UTC).parse(Value::Text(time.as_str().unwrap()), row.record().arena).unwrap() / SECOND
}

fn windows(results: &[Json]) -> Vec<[i64; 2]> {
    results.iter().map(|result| ["start", "end"].map(|edge| seconds(&result["window"][edge]) - START)).collect()
}

const SUMS: &str = "service: window, aggregates: {sum: sum(n)}, group_by: g, output: none";

#[test]
fn every_window_holds_just_its_own_events_whatever_the_memory() {
    let mut random = StdRng::seed_from_u64(7);
    let mut event = |n: i64| {
        let lateness = if n % 50 == 0 { random.random_range(0..5 * DAY) } else { 0 };
        ((START + n * 300 - lateness).max(START), random.random_range(0..12), random.random_range(1..1000))
    };
    let events: Vec<(i64, i64, i64)> = (0..40 * DAY / 300).map(&mut event).collect();
    let [roomy, cramped] = [("256MiB", "256MiB"), ("512KiB", "64KiB")].map(|(memory, for_questions)| {
        let jobs = format!(
            "jobs: {{j: {{{SUMS}, input: {{topic: t, time: ts}}, window: {{size: 1h}}, memory: {memory}, \
             history: {{10m: 2d, 2h: 10d, 1d: 30d}}}}, answers: {{service: query, memory: {for_questions}}}}}"
        );
        serve_file(&jobs, events.iter().map(|(ts, g, n)| json!({ "ts": ts, "g": g, "n": n }))).0
    });
    let oldest = windows(&roomy.ask("j", ""))[0][0];
    assert_eq!(oldest, 9 * DAY);

    for _ in 0..120 {
        let from = random.random_range(-DAY..41 * DAY).max(random.random_range(-60 * DAY..41 * DAY));
        let to = from + 1 + random.random_range(0..20 * DAY).min(random.random_range(0..20 * DAY));
        let step = ["", "1m", "50m", "1h", "7h", "1d", "3d"][random.random_range(0..7)];
        let least = random.random_range(0..8);
        let question = format!("from={}&to={}&step={step}&where=g >= {least}", START + from, START + to);
        let results = roomy.ask("j", &question);
        assert_eq!(results, cramped.ask("j", &question), "{question}");

        let windows = windows(&results);
        assert!(windows.is_sorted_by(|a, b| a[1] <= b[0]), "{question}: {windows:?}");
        let wanted = || events.iter().filter(|event| event.1 >= least).map(|(ts, _, n)| (ts - START, n));
        for (&[start, end], result) in windows.iter().zip(&results) {
            let sum: i64 = wanted().filter(|(ts, _)| (start..end).contains(ts)).map(|(_, n)| n).sum();
            assert!(result["result"]["sum"] == sum && result["partial"].is_null(), "{question}: {result}, not {sum}");
            assert!(start > from - DAY && end < to + DAY, "{question}: {result}");
        }
        let is_covered = |ts: &i64| windows.iter().any(|[start, end]| (start..end).contains(&ts));
        assert!(wanted().map(|(ts, _)| ts).filter(|ts| (from.max(oldest)..to).contains(ts)).all(|ts| is_covered(&ts)));
    }
}

#[test]
fn a_window_is_widened_only_where_the_hours_are_gone() {
    let server = serve(SUMS, (5..20 * 24 - 3).map(|hour| json!({ "ts": START + hour * HOUR, "g": 1, "n": 1 })));
    let asked = |question: &str| windows(&server.ask("j", question));
    assert_eq!(asked(""), [[0, 20 * DAY - 3 * HOUR]]);
    assert_eq!(asked("from=2026-01-03T10:30&to=2026-01-19T10:30"), [[2 * DAY, 18 * DAY + 11 * HOUR]]);
    assert_eq!(asked("from=2026-01-19T10:30&to=2026-01-19T11:00"), [[18 * DAY + 10 * HOUR, 18 * DAY + 11 * HOUR]]);
    let half_days = [[11 * DAY, 12 * DAY], [12 * DAY, 12 * DAY + 12 * HOUR], [12 * DAY + 12 * HOUR, 13 * DAY]];
    assert_eq!(asked("from=2026-01-12&to=2026-01-14&step=12h"), half_days);
    assert_eq!(
        asked("from=2026-01-02&to=2026-01-09&step=3d"),
        [[DAY, 4 * DAY], [4 * DAY, 7 * DAY], [7 * DAY, 8 * DAY]]
    );
}

#[test]
fn steps_are_the_days_of_the_jobs_time_zone() {
    let jobs = format!(
        "jobs: {{j: {{{SUMS}, input: {{topic: t, time: ts}}, window: {{size: 1d, time_zone: Europe/Berlin}}, history: {{1d: 1y}}}}}}"
    );
    let (server, _folder) =
        serve_file(&jobs, (85 * 24..90 * 24).map(|hour| json!({ "ts": START + hour * HOUR, "g": 1, "n": 1 })));
    assert_eq!(server.ask_each("j", "from=2026-03-28&to=2026-03-31&step=1d", "/events"), json!([24, 23, 24]));
}
