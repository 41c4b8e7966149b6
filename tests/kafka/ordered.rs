//! Jobs that need order, and chains of results, through kills.

use rand::prelude::*;
use rdkafka::Message;
use serde_json::{Value as Json, json};

use crate::broker::eventually;
use crate::site::{Site, TEN};
use crate::support::{job, latest, lines, parse, trials};

/// Times differ, and are out of order by up to two seconds.
fn event(n: i64, rng: &mut StdRng) -> Json {
    let milliseconds = TEN * 1000 + (n + rng.random_range(0..8)) / 8 * 2000 + n % 2000;
    let (key, amount, change) =
        (format!("k{}", rng.random_range(0..12)), rng.random_range(1..9), rng.random_range(-99..99));
    json!({ "n": n, "ts": milliseconds, "group": format!("g{}", n % 3), "key": key, "amount": amount, "change": change })
}

#[test]
fn every_job_that_needs_order_gives_the_file_runs_answers_through_a_kill() {
    let (site, mut rng) = (Site::new("order", 3, ""), StdRng::seed_from_u64(1));
    site.kafka.create("order.others", 2, &[]);
    // A table applies as of a record's arrival, which a file does not share.
    let is_ordered = |settings: &String| job(settings).conduct.is_some() && !settings.contains("table: true");
    let ordered: Vec<_> = trials().into_iter().filter(|(_, settings)| is_ordered(settings)).collect();
    let mut file = format!("kafka: {{brokers: '{}', name_prefix: order}}\njobs:\n", site.kafka.0);
    for (name, settings) in &ordered {
        let settings =
            settings.replace("topic: events", "topic: order.in").replace("topic: others", "topic: order.others");
        file +=
            &format!("  {name}: {{{}, lateness: 90s}}\n", settings.replace("time: ts", "time: ts, punctuation: tick"));
    }
    let (events, others): (Vec<_>, Vec<_>) = (0..2000).map(|n| event(n, &mut rng)).partition(|event| {
        event["n"].as_i64() < Some(2) || event["amount"] != 3 && event["n"].as_i64().unwrap() % 5 < 3
    });
    site.folder.write("jobs.yaml", file).write("order.in", lines(&events)).write("order.others", lines(&others));
    // Punctuation has the jobs take each part at once. One key is in different partitions of the two topics.
    let mut produce = |from: i64, to: i64| {
        for (topic, partitions, all) in [("order.in", 3, &events), ("order.others", 2, &others)] {
            let part = all.iter().filter(|event| (from..to).contains(&event["n"].as_i64().unwrap()));
            let tick = json!({ "ts": (TEN + to / 4) * 1000 - 1, "tick": true });
            let records: Vec<_> = part.map(|event| (rng.random_range(0..partitions), event)).collect();
            site.kafka.produce(topic, records.into_iter().chain((0..partitions).map(|partition| (partition, &tick))));
        }
    };
    produce(0, 1000);
    let killed = site.start();
    eventually("output", || ordered.iter().all(|(name, _)| !site.kafka.read(&format!("order.{name}")).is_empty()));
    produce(1000, 1600);
    drop(killed);
    produce(1600, 8000);
    [site.start_to_end(), site.start_to_end()].into_iter().for_each(|replica| replica.exited().assert_says(0, &[]));

    for (name, settings) in &ordered {
        let job = job(settings);
        let others = if job.sources.len() > 1 { "order.others=order.others" } else { "" };
        let mut from_file =
            site.folder.run(&format!("run jobs.yaml --job {name} --input order.in=order.in {others}")).outputs();
        let rejects = site.kafka.read(&format!("order.{name}.rejects"));
        let rejects: Vec<_> = rejects.iter().map(|it| String::from_utf8_lossy(it.payload().unwrap())).collect();
        assert!(rejects.is_empty(), "{name}: {rejects:?}");
        let messages = site.kafka.read(&format!("order.{name}"));
        let mut from_kafka: Vec<_> = messages.iter().map(|message| parse(message.payload().unwrap())).collect();
        if job.emits_results() {
            from_kafka =
                latest(messages.iter().map(|message| (message.key(), message.payload()))).into_values().collect();
            // Only a file's end publishes a count window that is not full.
            from_file.retain(|result| result["closed"] == true);
            for result in from_file.iter_mut().chain(&mut from_kafka) {
                *result = json!([result["window"], result["group"], result["events"], result["result"]]);
            }
        }
        // Nor does anything else push the last records out of a window of records.
        if settings.contains("records:") && settings.contains("optional") {
            from_file.retain(|row| from_kafka.contains(row) || !row.as_object().unwrap().values().any(Json::is_null));
        }
        [&mut from_file, &mut from_kafka].into_iter().for_each(|all| all.sort_by_cached_key(ToString::to_string));
        let odd =
            || from_file.iter().chain(&from_kafka).find(|it| !(from_file.contains(it) && from_kafka.contains(it)));
        assert!(
            from_kafka == from_file,
            "{name}: {} against {}, such as {:?}",
            from_kafka.len(),
            from_file.len(),
            odd()
        );
    }
}

#[test]
fn a_job_that_reads_results_follows_their_revisions_and_tombstones() {
    let site = Site::new("revised", 2, "");
    let jobs = "counts: {service: window, aggregates: {n: count(*)}, input: {topic: revised.in, time: ts}, window: {size: 1m}, having: result.n < 4}, \
        j: {service: window, aggregates: {minutes: count(*)}, group_by: result.n as n, input: {topic: revised.counts}, window: {size: 1h}}";
    site.folder
        .write("jobs.yaml", format!("kafka: {{brokers: '{}', name_prefix: revised}}\njobs: {{{jobs}}}", site.kafka.0));
    for (seconds, groups, minutes) in [
        (&[0, 60, 120, 121][..], json!(["1", "2"]), json!([2, 1])),
        (&[1, 61], json!(["2"]), json!([3])),
        (&[2, 3, 62], json!(["2", "3"]), json!([1, 1])),
    ] {
        seconds.iter().for_each(|&at| site.produce_at(at as i32 % 2, at));
        site.run_to_end();
        assert_eq!((site.each("/group/n"), site.each("/result/minutes")), (groups, minutes));
    }
}

#[test]
fn a_cycle_ends_at_max_passes() {
    let site = Site::new(
        "round-and-round",
        2,
        "service: filter, where: n > 1, select: {n: n / 2}, input: {topic: $in}, output: $in, max_passes: 4",
    );
    site.produce([(0, json!({ "n": 8 })), (1, json!({ "n": 1024 }))]);
    let _replica = site.start();
    eventually("a reject", || !site.kafka.read(&site.topic(".rejects")).is_empty());
    assert_eq!(parse(site.kafka.read(&site.topic(".rejects"))[0].payload().unwrap()), json!({ "n": 64 }));
    assert_eq!(site.kafka.read(&site.input).len(), 2 + 3 + 4);
}
