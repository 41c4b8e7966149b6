//! Resident memory stays under the bound that `check` prints, on Kafka too.

use std::collections::BTreeMap;

use rand::distr::{Alphanumeric, SampleString};
use rand::prelude::*;
use serde_json::{Value as Json, json};
use weirstat_job::Budget;

use crate::site::{BY_MINUTE, Site, TEN};
use crate::support::{setting, watch_memory};

const COUNT: &str = "service: window, aggregates: {n: count(*)}, input: {topic: $in}";

fn run_within(mebibytes: usize, site: &Site, settings: &str) -> BTreeMap<String, Json> {
    site.define(&format!("{settings}, memory: {mebibytes}MiB"));
    let (mut replica, bound) = (site.start_to_end(), (mebibytes << 20) + Budget::OVERHEAD);
    let (status, peak) = watch_memory(&mut replica.child);
    println!("{}: {} MiB of {} MiB", site.name, peak >> 20, bound >> 20);
    assert!(status == 0 && peak <= bound, "{status}, {peak} bytes");
    site.results()
}

fn events(results: &BTreeMap<String, Json>) -> u64 {
    results.values().filter_map(|result| result["events"].as_u64()).sum()
}

/// With `WEIRSTAT_GROUPS=10000000` this runs at the default `memory`.
#[test]
fn more_groups_than_fit_share_one_overflow_and_a_restore_fits_too() {
    let (groups, mebibytes) = setting("WEIRSTAT_GROUPS").map_or((1_000_000, 32), |groups| (groups, 256));
    let site = Site::new("groups", 4, "");
    for round in 1..=2 {
        site.produce((0..groups / 2).map(|n| (n as i32 % 4, format!(r#"{{"g":"{round}-{n}"}}"#))));
        let results = run_within(mebibytes, &site, &format!("{COUNT}, group_by: g"));
        assert_eq!(events(&results), round * groups / 2);
        assert_eq!(
            results.values().filter(|result| result["overflow"] == true && result["partial"] == true).count(),
            1
        );
    }
}

#[test]
fn ten_kilobyte_keys() {
    let (site, mut rng) = (Site::new("long-keys", 2, ""), StdRng::seed_from_u64(1));
    let padding = Alphanumeric.sample_string(&mut rng, 10_000);
    site.produce((0..20_000).map(|n| (n % 2, format!(r#"{{"g":"{n}{padding}"}}"#))));
    assert_eq!(events(&run_within(32, &site, &format!("{COUNT}, group_by: g"))), 20_000);
}

#[test]
fn a_topic_that_compresses_a_thousandfold() {
    let (site, record) = (Site::new("compressible", 2, ""), json!({ "padding": "x".repeat(10_000) }).to_string());
    let producer = site.kafka.producer_with(None, &[("compression.type", "zstd"), ("linger.ms", "100")]);
    producer.produce(&site.input, (0..50_000).map(|n| (n % 2, &record)));
    assert_eq!(events(&run_within(16, &site, COUNT)), 50_000);
}

#[test]
fn a_year_of_backfill_with_one_partition_far_ahead_is_exact() {
    let site = Site::new("skewed", 2, "");
    // The sparse partition's whole year fits in the fetches that bring a few days of the other.
    let at = |partition, step: i64| {
        (0..365 * 86_400)
            .step_by(step as usize)
            .map(move |seconds| (partition, json!({ "ts": TEN - 365 * 86_400 + seconds })))
    };
    site.produce(at(0, 600).chain(at(1, 30)));
    let results = run_within(16, &site, &BY_MINUTE.replace("1m", "10m"));
    assert_eq!(results.len(), 365 * 144);
    assert!(results.values().all(|result| result["events"] == 21 && result["partial"].is_null()));
}
