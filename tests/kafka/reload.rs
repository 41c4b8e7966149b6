//! Changing jobs while they run, and running a cycle to its end.

use rdkafka::Message;
use serde_json::json;

use crate::broker::eventually;
use crate::replica::Replica;
use crate::site::Site;
use crate::support::parse;

const COUNT: &str = "service: window, aggregates: {n: count(*)}, input: {topic: $in}, emit: 200ms";

/// Writes the job `j`, and others after it.
fn define(site: &Site, own: &str, others: &[(&str, &str)]) {
    site.define(&others.iter().fold(own.to_owned(), |all, (name, settings)| format!("{all}}}, {name}: {{{settings}")));
}

fn of_job(replica: &Replica, job: &str, metric: &str) -> Vec<f64> {
    replica.series(&[metric, &format!("job_name=\"{job}\"")])
}

#[track_caller]
fn wait_for_used(replica: &Replica, job: &str, count: f64) {
    eventually(&format!("{job} to use {count}"), || of_job(replica, job, "outcome=\"used\"") == [count]);
}

#[track_caller]
fn wait_for_verdict(replica: &Replica, is_valid: bool) {
    eventually("the verdict", || of_job(replica, "j", "weirstat_job_file_valid") == [f64::from(is_valid)]);
}

#[test]
fn jobs_come_change_and_go_without_disturbing_the_others() {
    let site = Site::new("reload", 1, COUNT);
    let replica = site.start().ready();
    site.produce([(0, "{}"), (0, "{}")]);
    wait_for_used(&replica, "j", 2.0);
    let restores = of_job(&replica, "j", "weirstat_restores_total");

    let alerting = format!("{COUNT}, threads: 2, alerts: {{never: {{when: result.n < 0}}, any: {{}}}}");
    define(&site, COUNT, &[("k", &alerting), ("answers", "service: query")]);
    wait_for_used(&replica, "k", 2.0);
    assert_eq!(replica.api("").1[1]["name"], "k");
    site.produce([(0, "{}")]);
    eventually("the alert", || of_job(&replica, "k", "alert=\"any\"") == [1.0]);

    define(&site, COUNT, &[("k", &format!("{COUNT}, memory: 1GiB, alerts: {{any: {{}}}}"))]);
    eventually("more memory", || of_job(&replica, "k", "weirstat_memory_bound_bytes")[0] > 1e9);
    assert_eq!((of_job(&replica, "k", "alert=\"any\""), replica.api("").0), (vec![1.0], 404));
    site.produce([(0, "{}")]);
    wait_for_used(&replica, "k", 4.0);

    define(&site, COUNT, &[]);
    eventually("the job to go", || of_job(&replica, "k", "weirstat_").is_empty());
    site.folder.write("k.yaml", site.folder.read("jobs.yaml").replace("{j:", "{k:"));
    site.folder.run("reset k.yaml --job k --yes").assert_says(0, &[]);
    site.wait_for_events(4);
    assert_eq!(of_job(&replica, "j", "weirstat_restores_total"), restores);
    replica.stop();
}

#[test]
fn a_bad_change_is_refused_and_the_old_file_stays_in_force() {
    let mut site = Site::new("refused", 1, COUNT);
    let replica = site.start().ready();
    wait_for_verdict(&replica, true);
    let lacks_its_list = "service: filter, field: v, allow: {topic: $site.missing}, input: {topic: $in}";
    type Change<'a> = &'a dyn Fn(&mut Site);
    let bad_changes: [(Change<'_>, &str); 5] = [
        (&|site| _ = site.folder.write("jobs.yaml", "jobs: {j: {"), "not valid YAML"),
        (&|site| std::fs::remove_file(site.folder.path("jobs.yaml")).unwrap(), "cannot read jobs.yaml"),
        (&|site| site.define(&format!("{COUNT}, group_by: g")), "`group_by` was not set and is now `g`"),
        (&|site| define(site, COUNT, &[("k", lacks_its_list)]), "the others go on"),
        (
            &|site| {
                site.properties = "client.id: other".to_owned();
                site.define(COUNT);
                site.properties.clear();
            },
            "`kafka` has changed",
        ),
    ];
    for (count, (change, reason)) in (1..).zip(bad_changes) {
        change(&mut site);
        replica.signal("HUP");
        replica.wait_for_log(reason);
        wait_for_verdict(&replica, false);
        site.produce([(0, "{}")]);
        wait_for_used(&replica, "j", count.into());
        assert_eq!(replica.get("/readyz").0, 200);
        site.define(COUNT);
        wait_for_verdict(&replica, true);
    }
    replica.stop();
}

#[test]
fn a_swapped_link_is_noticed_and_a_signal_reads_lists_again() {
    let settings = "service: filter, field: v, allow: {file: list.txt}, input: {topic: $in}";
    let site = Site::new("relist", 1, settings);
    let link_to = |name: &str| {
        std::os::unix::fs::symlink(name, site.folder.path("link")).unwrap();
        std::fs::rename(site.folder.path("link"), site.folder.path("jobs.yaml")).unwrap();
    };
    let first = site.folder.read("jobs.yaml");
    site.folder.write("1.yaml", &first).write("2.yaml", first.replace("field: v", "field: w")).write("list.txt", "a\n");
    link_to("1.yaml");
    let replica = site.start().ready();
    let reloads = |count| eventually("a reload", || replica.log().matches("is reloaded").count() == count);
    let offer = |round: u32| {
        site.produce(["a", "b"].map(|key| (0, json!({ "v": key, "w": "b", "round": round }))));
        eventually("both", || {
            of_job(&replica, "j", "weirstat_records_total").iter().sum::<f64>() == f64::from(2 * round)
        });
    };
    offer(1);
    site.folder.write("list.txt", "b\n");
    replica.signal("HUP");
    reloads(1);
    offer(2);
    link_to("2.yaml");
    reloads(2);
    offer(3);
    let passed = site.kafka.read(&site.topic(""));
    assert_eq!(
        passed.iter().map(|message| parse(message.payload().unwrap())["v"].take()).collect::<Vec<_>>(),
        ["a", "b", "a", "b"]
    );

    site.folder.write("list.txt", "");
    replica.signal("HUP");
    wait_for_verdict(&replica, false);
    assert_eq!(of_job(&replica, "j", "weirstat_list_entries"), [1.0]);
}

#[test]
fn a_cycle_is_run_until_nothing_goes_round() {
    let site = Site::new("cycle", 1, COUNT);
    let halve = "service: filter, where: n > 1, select: {n: n / 2}, input: {topic: $in}, output: $site.halves";
    let back = "service: filter, where: n > 0, input: {topic: $site.halves}, output: $in, max_passes: 10";
    define(
        &site,
        "service: window, aggregates: {sum: sum(n)}, input: {topic: $site.halves}",
        &[("back", back), ("halve", halve)],
    );
    site.produce([(0, json!({ "n": 8 }))]);
    site.run_to_end();
    assert_eq!(site.each("/result/sum"), json!([4 + 2 + 1]));
}
