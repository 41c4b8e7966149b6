//! What becomes of each record.

use rand::distr::{Alphanumeric, SampleString};
use rand::prelude::*;
use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders, OwnedMessage};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::broker::{PATIENCE, eventually};
use crate::site::{BY_MINUTE, Site, TEN, header};

const SUM: &str = "service: window, aggregates: {s: sum(v), a: avg(v)}, input: {topic: $in}, emit: 1s";

#[test]
fn each_record_has_one_outcome_and_a_reject_keeps_its_bytes() {
    let site = Site::new("outcomes", 1, &format!("{SUM}, where: v <> 9"));
    let (writer, giant) = (site.kafka.producer(None), format!(r#"{{"v":1,"pad":"{}"}}"#, "x".repeat(17 << 20)));
    let values: [Option<&[u8]>; 8] = [
        Some(b"{\"v\":1}"),
        None,
        Some(b"{\"v\":2x}"),
        Some(b"{\"v\":"),
        Some(b"{\"v\":3}"),
        Some(b"\0\0\0\0{{\"v\":1}"),
        Some(b"{\"v\":9}"),
        Some(giant.as_bytes()),
    ];
    values
        .into_iter()
        .for_each(|payload| writer.send(BaseRecord { payload, ..BaseRecord::to(&site.input).key(b"key".as_slice()) }));
    writer.flush();
    let replica = site.start();
    let outcomes = || {
        ["used", "filtered", "tombstone", "\"rejected"]
            .map(|outcome| replica.series(&["weirstat_records_total", outcome])[0])
    };
    eventually("every outcome", || outcomes() == [3.0, 1.0, 1.0, 3.0]);
    site.wait_for_events(3);
    assert_eq!(site.each("/result/s"), json!([5]));
    let rejects = site.kafka.read(&site.topic(".rejects"));
    for (reject, (offset, reason)) in rejects.iter().zip([(2, "malformed"), (3, "malformed"), (7, "too_large")]) {
        assert!(reject.payload() == values[offset] && reject.key() == Some(b"key"));
        let origin =
            ["topic", "partition", "offset", "reason"].map(|name| header(reject, &format!("weirstat-{name}")).unwrap());
        assert_eq!(origin, [&site.input, "0", &offset.to_string(), reason]);
    }
    assert!(rejects.len() == 3 && !replica.log().contains("ERROR") && replica.log().len() < 2000);
}

#[test]
fn headers_are_found_after_any_value_in_any_codec() {
    let site = Site::new("headers", 1, SUM);
    let (values, mut sent) = (["", "x", "\0", &"y".repeat(300)].map(str::to_owned), Vec::new());
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        let writer = site.kafka.producer_with(None, &[("compression.type", codec), ("linger.ms", "200")]);
        for (value, count) in values.iter().flat_map(|value| [0, 1, 64, 0].map(|count| (value, count))) {
            let add = |headers: OwnedHeaders, _| headers.insert(Header { key: "own", value: Some(codec) });
            let headers = (0..count).fold(OwnedHeaders::new(), add);
            writer.send(BaseRecord::to(&site.input).payload(value.as_bytes()).headers(headers));
            sent.push(count);
        }
        writer.flush();
    }
    site.produce([(0, json!({ "v": 1 }))]);
    site.run_to_end();
    let own = |reject: &OwnedMessage| reject.headers().unwrap().iter().filter(|header| header.key == "own").count();
    assert_eq!(site.kafka.read(&site.topic(".rejects")).iter().map(own).collect::<Vec<_>>(), sent);
}

#[test]
fn time_is_the_field_or_else_the_timestamp() {
    let (by_field, by_stamp) =
        (Site::new("by-field", 1, BY_MINUTE), Site::new("by-stamp", 1, &BY_MINUTE.replace(", time: ts", "")));
    for site in [&by_field, &by_stamp] {
        let writer = site.kafka.producer(None);
        for (stamp, record) in [(-1, json!({ "ts": TEN })), ((TEN + 60) * 1000, json!({ "ts": null }))] {
            writer.send(BaseRecord::to(&site.input).timestamp(stamp).payload(record.to_string().as_bytes()));
        }
        writer.flush();
        site.run_to_end();
        assert_eq!(site.kafka.read(&site.topic(".rejects")).len(), 1);
    }
    assert_eq!(
        (by_field.each("/window/start"), by_stamp.each("/window/start")),
        (json!(["2026-01-01T10:00:00Z"]), json!(["2026-01-01T10:01:00Z"]))
    );
}

#[test]
fn aborted_input_is_not_counted_and_lag_passes_the_last_marker() {
    let site = Site::new("aborted", 1, SUM);
    let writer = site.kafka.producer(Some("aborted"));
    writer.produce(&site.input, [(0, json!({ "v": 1 }))]);
    writer.0.commit_transaction(PATIENCE).unwrap();
    writer.0.begin_transaction().unwrap();
    writer.produce(&site.input, [(0, json!({ "v": 100 }))]);
    let replica = site.start();
    eventually("the open transaction to show as lag", || replica.series(&["weirstat_lag_records"]) == [1.0]);
    writer.0.abort_transaction(PATIENCE).unwrap();
    eventually("no lag", || replica.series(&["weirstat_lag_records"]) == [0.0]);
    site.run_to_end();
    assert_eq!(site.each("/result/s"), json!([1]));
}

#[test]
fn a_sum_past_the_range_of_a_float_survives_a_restart() {
    let site = Site::new("huge", 1, SUM);
    for (values, sum) in [(&[1e308, 1e308][..], json!(null)), (&[-1e308], json!(1e308))] {
        site.produce(values.iter().map(|v| (0, json!({ "v": v }))));
        site.run_to_end();
        assert_eq!(site.each("/result/s")[0], sum);
    }
}

#[test]
fn state_and_results_larger_than_a_message_stay_whole() {
    let site = Site::new("large", 2, "service: sample, size: 6000, input: {topic: $in}");
    let mut rng = StdRng::seed_from_u64(1);
    for kept in [3000, 6000] {
        site.produce((0..3000).map(|n| (n % 2, json!({ "text": Alphanumeric.sample_string(&mut rng, 1000) }))));
        site.run_to_end();
        assert_eq!(site.each("/result/records")[0].as_array().unwrap().len(), kept);
    }
}

#[test]
fn a_result_that_its_topic_will_not_take_stops_the_job_and_is_not_lost() {
    let site = Site::new("too-large", 1, "service: sample, size: 100, input: {topic: $in}");
    site.kafka.create(&site.topic(""), 1, &[("max.message.bytes", "1000")]);
    let mut rng = StdRng::seed_from_u64(1);
    site.produce((0..100).map(|_| (0, json!({ "text": Alphanumeric.sample_string(&mut rng, 100) }))));
    site.try_to_end().assert_says(1, &["`too-large.j`", "max.message.bytes"]);
    site.kafka.delete(&site.topic(""));
    site.run_to_end();
    assert_eq!(site.each("/events"), json!([100]));
}

#[test]
fn a_filter_follows_its_list_and_passes_records_as_they_came() {
    let site = Site::new(
        "list",
        2,
        "service: filter, field: kafka_header('from'), allow: {topic: $site.allowed}, input: {topic: $in}",
    );
    site.try_to_end().assert_says(1, &["`list.allowed` does not exist"]);
    site.kafka.create("list.allowed", 2, &[("cleanup.policy", "compact")]);
    site.try_to_end().assert_says(1, &["empty"]);

    let writer = site.kafka.producer(None);
    let set =
        |key: &str, payload| writer.send(BaseRecord { payload, ..BaseRecord::to("list.allowed").key(key.as_bytes()) });
    let mail = |from: &str| {
        let headers = OwnedHeaders::new().insert(Header { key: "from", value: Some(from) });
        writer.send(
            BaseRecord::to(&site.input)
                .partition(1)
                .key(b"key".as_slice())
                .payload(b"{ \"a\" : 1.0 }".as_slice())
                .headers(headers),
        );
    };
    let senders = |ending| {
        site.kafka.read(&site.topic(ending)).iter().map(|message| header(message, "from").unwrap()).collect::<Vec<_>>()
    };
    set("Ann", Some(b""));
    ["ann", "bob"].into_iter().for_each(mail);
    writer.flush();
    let replica = site.start();
    eventually("the first verdicts", || senders(".blocked") == ["bob"]);

    // Enough additions to make the filter build itself anew.
    (0..3000).for_each(|n| set(&n.to_string(), Some(b"")));
    [("bob", Some(b"".as_slice())), ("Ann", None)].into_iter().for_each(|(key, payload)| set(key, payload));
    writer.flush();
    eventually("the changes", || replica.series(&["weirstat_list_entries"]) == [3001.0]);
    ["ann", "bob"].into_iter().for_each(mail);
    writer.flush();
    eventually("the later verdicts", || senders(".blocked") == ["bob", "ann"] && senders("") == ["ann", "bob"]);
    let passed = &site.kafka.read(&site.topic(""))[0];
    assert_eq!(
        (passed.partition(), passed.key(), passed.payload()),
        (1, Some(&b"key"[..]), Some(&b"{ \"a\" : 1.0 }"[..]))
    );
}
