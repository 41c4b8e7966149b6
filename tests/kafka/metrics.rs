//! What Prometheus sees.

use std::process::Command;

use serde_json::json;

use crate::broker::eventually;
use crate::replica::Replica;
use crate::site::Site;
use crate::support::{finish, root};

#[test]
fn the_scrape_is_as_recorded_and_passes_promtool() {
    let settings = "service: heavy-hitters, field: k, top: 1, group_by: [job, lower(g)], labels: 5, emit: 1s, where: typo IS NULL OR other, \
                    input: {topic: $in}, alerts: {busy: {when: result.total > 1, severity: critical}}";
    let site = Site::new("scrape", 1, settings);
    let replica = site.start().ready();
    site.produce(vec![(0, json!({ "k": "a\"b\nc\\d", "job": "x", "g": null })); 2]);
    eventually("the alert", || {
        replica.series(&["weirstat_alert_firing"]) == [1.0] && replica.series(&["bound=\"upper\""]) == [2.0]
    });
    eventually("no lag", || replica.series(&["weirstat_lag_records"]) == [0.0]);
    let scrape = replica.get("/metrics").1;

    let mut promtool = Command::new("promtool");
    promtool.args(["check", "metrics"]);
    finish(promtool, scrape.as_bytes()).assert_says(0, &[]);
    let varies = |line: &str| {
        ["_seconds{", "_seconds_total{", "commits_total{", "memory_bytes{", "results_total{"]
            .iter()
            .any(|part| line.contains(part))
    };
    let steady = scrape
        .lines()
        // These come once the load has been measured.
        .filter(|line| line.contains("weirstat_") && !line.contains("_per_second") && !line.contains("replicas_needed"))
        .map(|line| if varies(line) { line.rsplit_once(' ').unwrap().0 } else { line });
    let (steady, path) = (crate::support::lines(steady), root().join("tests/kafka/scrape.txt"));
    assert!(steady.contains(r#"key="a\"b\nc\\d""#));
    assert!(
        std::fs::read_to_string(path).is_ok_and(|recorded| recorded == steady),
        "tests/kafka/scrape.txt should be:\n{steady}"
    );
    assert!(replica.log().contains("has a field `other`"));
}

#[test]
fn labels_cap_the_series_and_only_a_shards_owner_exports_it() {
    let site = Site::new(
        "labels",
        4,
        "service: window, aggregates: {n: count(*)}, group_by: g, labels: 50, input: {topic: $in}",
    );
    site.produce((0..100_000).chain([7, 7, 7]).map(|g| (g % 4, json!({ "g": g }))));
    let first = site.start();
    let groups = |replica: &Replica| replica.series(&["weirstat_result_groups{"])[0];
    eventually("all groups", || first.series(&["weirstat_result_events"]) == [100_003.0]);
    assert_eq!((groups(&first), first.series(&["weirstat_result{", "name=\"n\""]).len()), (100_000.0, 50));
    assert_eq!(first.series(&["weirstat_result_groups_left_out"]), [99_950.0]);

    let second = site.start().ready();
    eventually("the groups to be shared", || groups(&second) > 0.0 && groups(&first) + groups(&second) == 100_000.0);
    assert_eq!([&first, &second].map(|replica| replica.series(&["g=\"7\"", "name=\"n\""])).concat(), [4.0]);
}

#[test]
fn no_data_becomes_a_label_unless_asked() {
    let site = Site::new("unlabelled", 1, "service: heavy-hitters, field: k, top: 1, input: {topic: $in}");
    site.produce([(0, json!({ "k": "private" }))]);
    let replica = site.start();
    eventually("the total", || replica.series(&["weirstat_result{", "name=\"total\""]) == [1.0]);
    assert!(!replica.get("/metrics").1.contains("private"));
    site.folder.run(&format!("probe {}", replica.address())).assert_says(0, &[]);
}
