//! Stored state is whole and this job's, or the job stops and says the way out.

use futures_executor::block_on;
use rdkafka::admin::{AdminOptions, ResourceSpecifier};
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::json;

use crate::broker::{PATIENCE, eventually};
use crate::site::{BY_MINUTE, SUMS, Site};

const WAY_OUT: &str = "weirstat reset";

fn after_a_run(name: &str, settings: &str) -> Site {
    let site = Site::new(name, 2, settings);
    site.produce_numbered(0..1000);
    site.try_to_end().assert_says(0, &[]);
    site
}

fn reset(site: &Site) {
    site.folder.run("reset jobs.yaml --job j --yes").assert_says(0, &["again", "is reset"]);
}

#[test]
fn a_changed_job_is_refused_until_it_is_reset() {
    let site = after_a_run("changed", BY_MINUTE);
    site.define(&format!("{BY_MINUTE}, memory: 32MiB"));
    let running = site.start().ready();
    site.produce_numbered(1000..1200);
    site.wait_for_events(1200);
    assert_eq!(site.each("/revision"), json!([1, 2]));

    site.define(&BY_MINUTE.replace("1m", "1h"));
    site.try_to_end().assert_says(1, &["`window.size` was `1m` and is now `1h`", WAY_OUT]);
    assert_eq!(running.series(&["weirstat_restores_total"]), [1.0], "the refused job disturbed the running one");
    site.folder.run("reset jobs.yaml --job j --yes").assert_says(1, &["is running"]);
    running.stop();
    site.folder.run("reset jobs.yaml --job j").assert_says(1, &["[y/N]", "was not reset"]);
    reset(&site);
    site.run_to_end();
    assert_eq!(site.each("/events"), json!([600, 1200, 600]));
}

#[test]
fn of_two_different_jobs_under_one_name_one_runs() {
    let site = Site::new("rivals", 2, SUMS);
    site.produce_numbered(0..1000);
    site.folder.write("other.yaml", site.folder.read("jobs.yaml").replace("sum(n)", "sum(n + 0)"));
    let other = crate::replica::Replica::start(site.folder.command("run other.yaml --exit-at-end"));
    let mut statuses = [site.start_to_end(), other].map(|replica| replica.exited().status);
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 1]);
    site.assert_sums(1000);
}

#[test]
fn deleting_the_consumer_group_repeats_nothing() {
    let (sums, filter) = (
        after_a_run("group", SUMS),
        after_a_run("group-filter", "service: filter, where: n >= 0, input: {topic: $in}"),
    );
    for site in [&sums, &filter] {
        block_on(site.kafka.admin().delete_groups(&[&site.topic("")], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        site.produce_numbered(1000..1100);
        site.try_to_end().assert_says(0, &[]);
    }
    sums.assert_sums(1100);
    assert_eq!(filter.kafka.read(&filter.topic("")).len(), 1100);
}

#[test]
fn damaged_or_newer_state_is_refused() {
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let harms: [(i32, Harm, &str); 4] = [
        (1, |bytes| Some([&bytes[..bytes.len() - 1], b"?"].concat()), "checksum is wrong"),
        (1, |_| None, "it was deleted"),
        (0, |_| Some(b"nonsense".to_vec()), "weirstat did not write it"),
        (0, |bytes| Some([b"w\x09", &bytes[2..]].concat()), "upgrade weirstat"),
    ];
    let site = after_a_run("damaged", BY_MINUTE);
    for (partition, harm, message) in harms {
        let (state, writer) = (site.topic(".state"), site.kafka.producer(None));
        let stored = site.kafka.read(&state).into_iter().find(|message| message.partition() == partition).unwrap();
        let harmed = harm(stored.payload().unwrap().to_vec());
        writer.send(BaseRecord {
            key: stored.key(),
            payload: harmed.as_deref(),
            ..BaseRecord::to(&state).partition(partition)
        });
        writer.flush();
        site.try_to_end().assert_says(1, &[message, WAY_OUT]);
        reset(&site);
        site.run_to_end();
        assert_eq!(site.each("/events"), json!([600, 400]));
    }
}

#[test]
fn missing_state_is_not_read_as_zero() {
    for ending in [".state", ".exchange"] {
        let site = after_a_run(&format!("missing{ending}"), BY_MINUTE);
        site.kafka.delete(&site.topic(ending));
        site.try_to_end().assert_says(1, &[&site.topic(ending), WAY_OUT]);
    }
}

fn delete_before(site: &Site, partition: i32, offset: i64) {
    let mut before = TopicPartitionList::new();
    before.add_partition_offset(&site.input, partition, Offset::Offset(offset)).unwrap();
    block_on(site.kafka.admin().delete_records(&before, &AdminOptions::new())).unwrap();
}

#[test]
fn unread_offsets_that_are_gone_stop_the_job_or_make_it_partial() {
    let site = Site::new("gap", 1, BY_MINUTE);
    site.produce_at(0, 0);
    site.run_to_end();
    (1..5).for_each(|seconds| site.produce_at(0, seconds));
    delete_before(&site, 0, 3);
    site.try_to_end().assert_says(1, &["gap in `gap.in` partition 0: offsets 1 to 2", "on_gap: continue"]);
    site.define(&BY_MINUTE.replace("time: ts", "time: ts, on_gap: continue"));
    site.try_to_end().assert_says(0, &["offsets 1 to 2"]);
    assert_eq!((site.each("/events"), site.each("/partial")), (json!([3]), json!([true])));
}

#[test]
fn a_topic_made_again_is_a_gap_even_if_it_has_grown_as_long() {
    for is_running in [false, true] {
        let site = after_a_run(&format!("remade-{is_running}"), BY_MINUTE);
        let running = is_running.then(|| site.start().ready());
        site.kafka.delete(&site.input);
        site.kafka.create(&site.input, 2, &[]);
        site.produce_numbered(0..2000);
        running.unwrap_or_else(|| site.start_to_end()).exited().assert_says(1, &["deleted and made again"]);
        assert_eq!(site.each("/events"), json!([600, 400]));
    }
}

#[test]
fn windows_still_close_on_a_topic_made_again_with_fewer_partitions() {
    let site = after_a_run("shrunk", &BY_MINUTE.replace("time: ts", "time: ts, on_gap: continue"));
    site.kafka.delete(&site.input);
    site.kafka.create(&site.input, 1, &[]);
    // Only the one partition that is left can pass a window this far ahead.
    let soon = weirstat_record::time::now() / 1_000_000_000 + 600;
    site.produce([0, 600, 600, 600].map(|later| (0, json!({ "ts": soon + later }))));
    site.run_to_end();
    assert_eq!(site.each("/closed"), json!([true, true, true, false]));
}

#[test]
fn topics_are_made_with_their_policies_and_a_harmful_one_is_refused() {
    let site = Site::new("policy", 2, BY_MINUTE);
    site.kafka.create(&site.topic(".state"), 2, &[]);
    site.try_to_end().assert_says(1, &["`policy.j.state` has cleanup.policy=delete", "set it to compact"]);
    reset(&site);
    site.run_to_end();
    for (ending, name, value) in [
        ("", "cleanup.policy", "compact"),
        (".state", "cleanup.policy", "compact"),
        (".rejects", "retention.ms", "604800000"),
    ] {
        let described = block_on(
            site.kafka.admin().describe_configs([&ResourceSpecifier::Topic(&site.topic(ending))], &AdminOptions::new()),
        );
        assert_eq!(described.unwrap().remove(0).unwrap().get(name).unwrap().value.as_deref(), Some(value));
    }
}

#[test]
fn the_exchange_is_trimmed_behind_the_state() {
    let site = after_a_run("trimmed", BY_MINUTE);
    let (_replica, admin) = (site.start(), site.kafka.admin());
    eventually("a trim", || admin.inner().fetch_watermarks(&site.topic(".exchange"), 0, PATIENCE).unwrap().0 > 0);
}
