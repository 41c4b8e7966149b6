//! Kafka gives the answers that a file does, and gives them in time.

use std::time::Duration;

use rand::prelude::*;
use rdkafka::Message;
use rdkafka::producer::BaseRecord;
use serde_json::json;

use crate::broker::eventually;
use crate::replica::Replica;
use crate::site::{BY_MINUTE, SUMS, Site, TEN};
use crate::support::{job, lines, parse, takes_windows, trials};

#[test]
fn every_service_on_two_replicas_gives_the_file_runs_answers() {
    let site = Site::new("every", 5, "");
    let mut rng = StdRng::seed_from_u64(1);
    let mut event = |n: i64| {
        let (late, key) =
            (if rng.random_bool(0.05) { rng.random_range(0..600) } else { 0 }, 3000f64.powf(rng.random()) as u32);
        json!({ "ts": TEN + n / 50 - late, "g": n % 3, "key": format!("k{key}"), "amount": n % 8 + 1, "change": (n % 201 - 100) as f64 / 8.0 })
    };
    let (events, others): (Vec<_>, Vec<_>) = (0..30_000).map(|n| (event(n), event(n))).unzip();
    // One key is in different partitions of the two topics.
    site.kafka.create("others", 2, &[]);
    site.produce(events.iter().map(|event| (rng.random_range(0..5), event)));
    site.kafka.produce("others", others.iter().map(|event| (rng.random_range(0..2), event)));
    site.kafka.create("list", 2, &[("cleanup.policy", "compact")]);
    let list = site.kafka.producer(None);
    ["k1", "K7"].iter().for_each(|key| list.send(BaseRecord::to("list").key(key.as_bytes()).payload(b"")));
    list.flush();

    let mut names = Vec::new();
    let mut file = format!("kafka: {{brokers: '{}', name_prefix: every}}\njobs:\n", site.kafka.0);
    for (name, settings) in trials().into_iter().filter(|(_, settings)| job(settings).conduct.is_none()) {
        let windowed = if takes_windows(&settings) { ", group_by: g, window: {size: 4m, every: 2m}" } else { "" };
        file += &format!("  {name}: {{{}{windowed}}}\n", settings.replace("topic: events", "topic: every.in"));
        names.push(name);
    }
    site.folder
        .write("jobs.yaml", file)
        .write("events", lines(&events))
        .write("others", lines(&others))
        .write("list", "k1\nK7");
    // A few at a time, as each job has a dozen threads of its own.
    for some in names.chunks(6) {
        let start = || {
            Replica::start(site.folder.command(&format!("run jobs.yaml --exit-at-end --job {}", some.join(" --job "))))
        };
        [start(), start()].into_iter().for_each(|replica| replica.exited().assert_says(0, &[]));
    }

    for (name, settings) in trials().into_iter().filter(|(_, settings)| job(settings).conduct.is_none()) {
        let (job, topic) = (job(&settings), format!("every.{name}"));
        let extra = job.topics_read().into_iter().skip(1).map(|(_, name)| format!("{name}={name}")).collect::<String>();
        let mut from_file = site.folder.run(&format!("run jobs.yaml --job {name} --input events {extra}")).outputs();
        let messages = site.kafka.read(&topic);
        let Some(summary) = job.summary() else {
            let mut passed: Vec<_> = messages.iter().map(|message| parse(message.payload().unwrap())).collect();
            [&mut passed, &mut from_file]
                .into_iter()
                .for_each(|records| records.sort_by_cached_key(ToString::to_string));
            assert!(passed == from_file && !passed.is_empty(), "{name}");
            continue;
        };
        let results = crate::support::latest(messages.iter().map(|message| (message.key(), message.payload())));
        assert_eq!(results.len(), from_file.len(), "{name}");
        for (kafka, file) in results.values().zip(&from_file) {
            let same = |part| kafka[part] == file[part];
            // A reservoir's luck goes by a record's offset, which a file does not share.
            let drawn = |result: &serde_json::Value| result["result"]["records"].as_array().map(Vec::len);
            let agrees = summary.agree(&kafka["result"], &file["result"])
                || (drawn(kafka).is_some() && drawn(kafka) == drawn(file));
            assert!(
                ["window", "group", "events", "partial"].into_iter().all(same)
                    && (same("closed") || !takes_windows(&settings))
                    && agrees,
                "{kafka} against {file}"
            );
        }
    }
}

#[test]
fn one_record_and_then_silence_is_published_and_a_late_one_revises_it() {
    let site = Site::new("silence", 3, BY_MINUTE);
    let _replica = site.start();
    [5, 300].into_iter().for_each(|seconds| site.produce_at(1, seconds));
    site.wait_for_events(2);
    site.produce_at(2, 30);
    site.wait_for_events(3);
    let published = site.kafka.read(&site.topic("")).into_iter().map(|message| parse(message.payload().unwrap()));
    assert_eq!(
        json!(published.map(|it| json!([it["revision"], it["events"], it["closed"]])).collect::<Vec<_>>()),
        json!([[1, 1, true], [1, 1, true], [2, 2, true]])
    );
    let key = r#"{"job":"j","window":{"start":"2026-01-01T10:00:00Z","end":"2026-01-01T10:01:00Z"},"group":{}}"#;
    assert!(site.results().contains_key(key));
}

#[test]
fn an_old_file_sent_in_bursts_to_an_idle_job_gives_its_answers() {
    let site = Site::new("bursts", 3, &format!("{SUMS}, threads: 2"));
    let _replica = site.start().ready();
    for burst in 0..3 {
        std::thread::sleep(Duration::from_secs(4));
        site.produce_numbered(burst * 1000..burst * 1000 + 1000);
    }
    site.wait_for_events(3000);
    site.assert_sums(3000);
}

#[test]
fn the_heaviest_key_need_not_lead_in_any_partition() {
    let site = Site::new("heaviest", 2, "service: heavy-hitters, field: k, top: 1, input: {topic: $in}");
    site.produce(
        (0..)
            .zip(["aaaxx", "bbbxx"])
            .flat_map(|(partition, keys)| keys.chars().map(move |key| (partition, json!({ "k": key })))),
    );
    site.run_to_end();
    assert_eq!(
        (site.each("/result/items/0/key"), site.each("/window"), site.each("/closed")),
        (json!(["x"]), json!([null]), json!([false]))
    );
}

#[test]
fn a_chain_carries_event_time_and_ends_in_order() {
    let site = Site::new("chain", 2, "");
    let jobs = "j: {service: window, aggregates: {n: count(*)}, input: {topic: chain.even}, window: {size: 1m}}, \
                even: {service: filter, where: n % 2 = 0, input: {topic: chain.in, time: ts}}";
    site.folder
        .write("jobs.yaml", format!("kafka: {{brokers: '{}', name_prefix: chain}}\njobs: {{{jobs}}}", site.kafka.0));
    site.produce_numbered(0..1000);
    site.run_to_end();
    assert_eq!(
        (site.each("/events"), &site.each("/window/start")[0]),
        (json!([300, 200]), &json!("2026-01-01T10:00:00Z"))
    );
    let stamps = site.kafka.read("chain.even").into_iter().map(|message| message.timestamp().to_millis().unwrap());
    assert!(
        stamps.min().unwrap() > weirstat_record::time::now() / 1_000_000 - 3_600_000,
        "outputs are stamped with the present"
    );
}

#[test]
fn start_latest_skips_only_what_was_there_at_first() {
    let site = Site::new("latest", 2, &BY_MINUTE.replace("time: ts", "time: ts, start: latest"));
    site.produce_at(0, 1);
    assert!(site.run_to_end().is_empty());
    [0, 1].into_iter().for_each(|partition| site.produce_at(partition, 2));
    site.run_to_end();
    assert_eq!(site.each("/events"), json!([2]));
}

#[test]
fn the_demo_runs_on_a_real_broker() {
    let site = Site::new("demo", 1, "");
    let mut command = site.folder.command(&format!("demo --brokers {}", site.kafka.0));
    command.stdout(std::fs::File::create(site.folder.path("out")).unwrap());
    let demo = Replica::start(command);
    let tables =
        ["\nspam-filter\n", "\nmail-sample\n", "\nvisitors\n", "\ntop-pages\n", "\nweb-traffic\n", "\nsource-skew\n"];
    eventually("all six jobs' output", || tables.iter().all(|table| site.folder.read("out").contains(table)));
    demo.stop();
    site.folder
        .run(&format!("generate network --count 500 --topic demo.in --brokers {}", site.kafka.0))
        .assert_says(0, &[]);
    assert_eq!(site.kafka.read("demo.in").len(), 500);
}
