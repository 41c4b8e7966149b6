//! The query service, in a process of its own.

use serde_json::{Value as Json, json};

use crate::broker::eventually;
use crate::replica::Replica;
use crate::site::{Site, TEN};
use crate::support::peak_resident;

const HOUR: i64 = 3600;

/// With the job `j`, which keeps two days of hours, and the query service `answers`.
fn site(name: &str, settings: &str) -> Site {
    let job = format!("{settings}, input: {{topic: $in, time: ts}}, window: {{size: 1h}}, history: {{1h: 2d, 1d: 1y}}");
    Site::new(name, 3, &format!("{job}}}, answers: {{service: query"))
}

fn answers(site: &Site, memory: &str) -> Replica {
    let mut command = site.folder.command("run jobs.yaml --job answers");
    command.env("WEIRSTAT_JOBS__ANSWERS__MEMORY", memory);
    Replica::start(command).ready()
}

#[test]
fn replicas_agree_through_late_records_restarts_and_a_reset() {
    let site = site("questions", "service: window, aggregates: {sum: sum(n)}, group_by: g");
    let roomy = answers(&site, "256MiB");
    assert_eq!((roomy.ask("j", ""), roomy.api("/j/recent").1), (vec![], json!([])));

    // Group 0 falls silent, so its shard may keep hours that the others have merged.
    let record = |n: i64| (n as i32 % 3, json!({ "ts": TEN + n * 60, "g": n % 20 + i64::from(n > 3000), "n": n }));
    site.produce((0..14_400).map(record));
    site.run_to_end();
    let cramped = answers(&site, "64KiB");
    let sums = |question: &str| {
        assert_eq!(roomy.ask("j", question), cramped.ask("j", question), "{question}");
        roomy.ask_each("j", question, "/result/sum")
    };
    let sum = |minutes: std::ops::Range<i64>| minutes.sum::<i64>();
    assert_eq!(sums(""), json!([sum(0..14_400)]));
    assert_eq!(sums("from=2026-01-02T10:00&to=2026-01-03T10:00"), json!([sum(840..3720)]));
    assert_eq!(sums("from=2026-01-11T08:00&step=1h"), json!([sum(14_280..14_340), sum(14_340..14_400)]));
    assert_eq!(
        sums("group_by=g&step=6h").as_array().unwrap().iter().filter_map(Json::as_i64).sum::<i64>(),
        sum(0..14_400)
    );

    site.produce([0, 24 * HOUR, 239 * HOUR].map(|at| (0, json!({ "ts": TEN + at, "g": 99, "n": 1 }))));
    site.produce([(1, json!({ "ts": TEN + 239 * HOUR, "g": 1, "n": 1000 }))]);
    site.run_to_end();
    assert_eq!(sums(""), json!([sum(0..14_400) + 1003]));
    assert_eq!(sums("where=g = 99&step=1d"), json!([1, 1, 1]));
    assert_eq!(answers(&site, "1MiB").ask("j", "step=1h&group_by=g"), roomy.ask("j", "step=1h&group_by=g"));

    site.folder.run("reset jobs.yaml --job j --job answers --yes").assert_says(0, &["history", "no state of its own"]);
    assert_eq!(sums(""), json!([]));
    site.run_to_end();
    assert_eq!(sums(""), json!([sum(0..14_400) + 1003]));
    roomy.stop();
}

#[test]
fn a_synopsis_that_depends_on_the_order_of_merges_is_the_same_from_cache_and_from_kafka() {
    let site = site("questions-order", "service: heavy-hitters, field: k, top: 20, error: 0.01, group_by: g");
    let record = |n: i64| (n as i32 % 3, json!({ "ts": TEN + n * 2, "g": n % 5, "k": n * n % 1009 % (n % 997 + 1) }));
    site.produce((0..60_000).map(record));
    site.run_to_end();
    let [roomy, half, cramped] =
        ["256MiB", "1MiB", "64KiB"].map(|memory| answers(&site, memory).ask("j", "sketch=true"));
    assert_eq!(roomy[0]["result"]["total"], 60_000);
    assert_eq!([&roomy; 2], [&half, &cramped]);
}

#[test]
fn history_far_larger_than_memory_is_answered_within_it() {
    let site = site("questions-memory", "service: sample, size: 40, group_by: g, output: none");
    // About 100 MB of samples, at each level.
    let record = |n: i64| (n as i32 % 3, json!({ "ts": TEN + n / 250 * 600, "g": n % 500, "text": "x".repeat(2500) }));
    site.produce((0..40_000).map(record));
    site.run_to_end();
    let server = answers(&site, "16MiB");
    assert_eq!(server.ask_each("j", "step=2h", "/events").as_array().unwrap()[..2], [3000, 3000]);
    assert_eq!(server.ask_each("j", "", "/events"), json!([40_000]));
    assert_eq!(server.api("/j/results?group_by=g").0, 422);
    let peak = peak_resident(server.child.id()).unwrap();
    assert!(peak < (16 + 64) << 20, "{peak}");
}

#[test]
fn the_page_sees_a_job_that_runs_elsewhere() {
    let site = site("questions-page", "service: window, aggregates: {n: count(*)}");
    let server = answers(&site, "256MiB");
    let health = || server.api("").1[0]["health"].take();
    assert_eq!(health(), json!({ "state": "stopped", "lag": null, "replicas": 0, "records": null }));

    let replica = Replica::start(site.folder.command("run jobs.yaml --job j")).ready();
    assert_eq!(replica.api("").0, 404);
    for revision in 1..=2 {
        site.produce_at(0, 0);
        eventually("the revision", || server.api("/j/recent").1[0]["revision"] == revision);
    }
    assert_eq!(server.api("/j/recent").1[1], Json::Null);
    site.produce([(1, "{"), (1, "[1]")]);
    eventually("the rejects", || server.api("/j/rejects").1[0]["record"] == "[1]");
    assert_eq!(server.api("/j/rejects").1[1]["origin"], "questions-page.in partition 1 offset 0");
    eventually("health", || health() == json!({ "state": "ready", "lag": 0, "replicas": 1, "records": null }));

    replica.stop();
    site.produce_at(0, 0);
    eventually("a lag", || health() == json!({ "state": "stopped", "lag": 1, "replicas": 0, "records": null }));
}
