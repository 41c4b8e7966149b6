//! `weirstat profile` on a topic.

use rdkafka::Message;
use rdkafka::consumer::Consumer;
use rdkafka::producer::Producer;
use serde_json::json;

use crate::broker::{PATIENCE, eventually};
use crate::site::{BY_MINUTE, Site};
use crate::support::{Ran, finish, parse};

fn profile(site: &Site, arguments: &str) -> Ran {
    site.folder.run(&format!("profile {arguments} --brokers {}", site.kafka.0))
}

#[test]
fn a_topic_is_read_to_its_end_or_its_newest_records_and_left_as_it_was() {
    let site = Site::new("profile", 4, BY_MINUTE);
    profile(&site, &site.input).assert_says(0, &["0 fields in 0 records"]);
    // One partition stays empty, and one is twice as long as the others.
    site.produce((0..40_000).map(|n| ([0, 1, 0, 2][n % 4], json!({ "n": n, "user": format!("u{}", n % 50) }))));
    let all = profile(&site, &site.input);
    all.assert_says(0, &["2 fields in 40000 records"]);
    assert_eq!([all.each("/min"), all.each("/max")], [json!([0, null]), json!([39_999, null])]);

    let mut command = site.folder.command(&format!("profile {} --limit 100", site.input));
    command.env("WEIRSTAT_KAFKA__BROKERS", &site.kafka.0).env("WEIRSTAT_JOBS__OTHER__MEMORY", "1GiB");
    let newest = finish(command, b"");
    newest.assert_says(0, &["in the newest 100 records"]);
    assert_eq!(newest.each("/min"), json!([39_900, null]));

    profile(&site, "profile.missing").assert_says(2, &["has no topic `profile.missing`"]);
    let consumer = site.kafka.consumer(&site.input);
    let metadata = consumer.fetch_metadata(None, PATIENCE).unwrap();
    assert_eq!(metadata.topics().iter().filter(|topic| topic.name().contains("profile.")).count(), 1);
    assert_eq!(site.kafka.read(&site.input).len(), 40_000);
}

#[test]
fn only_committed_records_count_and_the_suggested_jobs_run() {
    let site = Site::new("suggest", 2, BY_MINUTE);
    let framed = concat!("\0\0\0\0\x07", r#"{"user":"ann","ms":5}"#);
    site.produce([(0, framed), (1, "not JSON")]);
    let writer = site.kafka.producer(Some("suggest"));
    writer.produce(&site.input, [(0, json!({ "user": "bob", "ms": 900 }))]);
    writer.0.abort_transaction(PATIENCE).unwrap();
    writer.0.begin_transaction().unwrap();
    writer.produce(&site.input, [(1, json!({ "user": "ann", "ms": 7 }))]);
    writer.0.commit_transaction(PATIENCE).unwrap();
    eventually("the commit", || site.kafka.read(&site.input).len() == 3);
    let ran = profile(&site, &site.input);
    ran.assert_says(0, &["2 fields in 2 records", "1 unreadable"]);
    assert_eq!(ran.each("/max"), json!([null, 7]));

    site.folder.write("jobs.yaml", profile(&site, &format!("{} --jobs", site.input)).stdout);
    site.try_to_end().assert_says(0, &[]);
    let results = site.kafka.read("weirstat.distinct-user");
    assert!(results.iter().any(|result| parse(result.payload().unwrap())["result"]["estimate"] == 1));
}
