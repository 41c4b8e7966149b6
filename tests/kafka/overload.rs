//! More input than a job can take.

use serde_json::json;

use crate::broker::eventually;
use crate::site::{Site, TEN};

const RECORDS: i64 = 300_000;

/// A condition that always holds, and takes so long that the job falls behind on any machine.
fn slow_job(more: &str) -> String {
    let slow = vec!["length(upper(concat(n, text))) > 0"; 150].join(" and ");
    format!(
        "service: window, aggregates: {{n: count(*), sum: sum(n % 10)}}, where: '{slow}', input: {{topic: $in, time: ts}}, window: {{size: 1m}}{more}"
    )
}

#[test]
fn a_job_that_sheds_accounts_for_every_record_and_its_bounds_hold() {
    let site = Site::new("shed", 2, &slow_job(", shed: {lag: 500ms}"));
    site.produce((0..RECORDS).map(|n| (n as i32 % 2, json!({ "ts": TEN + n / 250, "n": n / 2, "text": "ü" }))));
    let replica = site.start();
    let counted = |outcome: &str| replica.series(&["weirstat_records_total", outcome]).iter().sum::<f64>();
    eventually("all records", || counted("") == RECORDS as f64 && replica.series(&["weirstat_sampled_ratio"]) == [1.0]);
    assert!(counted("shed") > 0.0 && counted("shed") + counted("used") == RECORDS as f64);
    replica.stop();

    // The state stays valid without `shed`.
    site.define(&slow_job(""));
    let (results, mut held) = (site.run_to_end(), 0);
    for result in results.values() {
        let holds = |name: &str, truth: f64| match &result["result"]["bounds"][name] {
            bounds if result["sampled"].is_null() => bounds.is_null() && result["result"][name] == truth as i64,
            bounds => (bounds["lower"].as_f64().unwrap()..=bounds["upper"].as_f64().unwrap()).contains(&truth),
        };
        assert!(result["sampled"].is_number() || (holds("n", 15_000.0) && holds("sum", 67_500.0)), "{result}");
        held += usize::from(holds("n", 15_000.0)) + usize::from(holds("sum", 67_500.0));
    }
    assert!(results.len() == 20 && held >= 34, "{held} of 40 bounds held");
}

#[test]
fn a_job_that_cannot_keep_up_asks_for_more_replicas_and_names_the_stage() {
    let site = Site::new("needed", 2, &slow_job(""));
    let replica = site.start().ready();
    eventually("a call for more replicas", || {
        site.produce((0..50_000).map(|n| (n % 2, json!({ "ts": TEN, "n": n, "text": "ü" }))));
        replica.series(&["weirstat_replicas_needed"]).first().is_some_and(|needed| *needed >= 2.0)
    });
    let rates = replica.series(&["weirstat_true_rate_records_per_second"]);
    assert_eq!(
        replica.series(&["weirstat_true_rate_records_per_second", "fold"]),
        [rates.into_iter().fold(f64::MAX, f64::min)]
    );
    assert_eq!(replica.series(&["weirstat_records_total", "shed"]), [0.0]);
}
