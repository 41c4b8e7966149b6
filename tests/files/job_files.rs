//! What a bad job file is told.

use serde_json::json;

use crate::support::{Folder, Ran, finish, job, try_job};

const GOOD: &str = "\
jobs:
  editors:
    service: distinct
    input: { topic: edits, time: time }
    window: { size: 1h }
    field: user
";

fn check(text: impl AsRef<[u8]>) -> Ran {
    Folder::new().write("jobs.yaml", text).run("check jobs.yaml")
}

#[test]
fn a_fault_gets_its_line_its_setting_and_a_suggestion() {
    for (good, bad, message) in [
        ("field:", "feild:", "jobs.yaml:6: jobs.editors.feild: unknown setting `feild`; did you mean `field`?"),
        (
            "distinct",
            "distnct",
            "jobs.yaml:3: jobs.editors.service: unknown service `distnct`; did you mean `distinct`?",
        ),
        (
            "service:",
            "Service:",
            "jobs.yaml:3: jobs.editors.Service: unknown setting `Service`; did you mean `service`?",
        ),
        ("size", "sise", "jobs.yaml:5: jobs.editors.window.sise: unknown setting `sise`; did you mean `size`?"),
        ("1h", "60", "jobs.yaml:5: jobs.editors.window.size: 60 is not a length of time such as"),
        ("1h", "1h, every: 2h", "jobs.yaml:5: jobs.editors.window.every: it may not exceed `size`"),
        ("1h", "1d, time_zone: Mars", "jobs.yaml:5: jobs.editors.window.time_zone: `Mars` is not a time zone"),
        ("1h", "1d, every: 1s", "jobs.yaml:5: jobs.editors.window: one group needs 86400 panes"),
        ("    field: user\n", "", "jobs.yaml:2: jobs.editors: `field` must be set"),
        ("user", "lowr(user)", "jobs.yaml:6: jobs.editors.field: there is no function `lowr`; did you mean `lower`?"),
        ("user", "user\n    error: 5", "jobs.yaml:7: jobs.editors.error: 5 is not above 0 and below 1"),
        ("user", "user\n    memory: 256", "jobs.yaml:7: jobs.editors.memory: 256 is not a size"),
        (
            "user",
            "user\n    having: result.estimat > 1",
            "jobs.yaml:7: jobs.editors.having: unknown field of the output `estimat`",
        ),
        ("user", "user\n    field: page", "jobs.yaml:7: not valid YAML"),
        ("user", "user\n    having: result > 1", "`result` has parts; name one, such as `result.estimate`"),
        ("user", "user\n    having: estimate > 1", "did you mean `result.estimate`?"),
        (
            "distinct",
            "heavy-hitters\n    top: 3\n    having: result.items.count > 1",
            "put an index, such as `[0]`, before `.count`",
        ),
        ("time: time", "time: coalesce(a, b)", "jobs.yaml:4: a parenthesis is not closed"),
        ("    field", "\tfield", "indent with spaces"),
        ("jobs:", "job:", "jobs.yaml:1: job: unknown setting `job`; did you mean `jobs`?"),
        ("topic: edits", "topic: weirstat.editors", "its input depends on its own output"),
    ] {
        check(GOOD.replace(good, bad)).assert_says(2, &[message]);
    }
}

#[test]
fn an_error_rate_must_be_a_share() {
    for error in ["0", "1", "5", "-0.1", ".nan"] {
        let refusal =
            try_job(&format!("service: filter, input: {{topic: t}}, field: f, allow: {{topic: l}}, error: {error}"))
                .err();
        assert!(refusal.is_some_and(|why| why.contains("jobs.j.error")), "{error}");
    }
}

#[test]
fn limits_on_a_file_and_an_expression_refuse_clearly() {
    let with_field = |expression: String| check(GOOD.replace("user", &format!("'{expression}'")));
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    check(format!("{GOOD}#{}", "x".repeat(2 << 20))).assert_says(2, &["at most 1 MiB"]);
    check(format!("a0: &a0 x\n{laughs}")).assert_says(2, &["not valid YAML"]);
    check(format!("jobs: {}", "[".repeat(100_000))).assert_says(2, &["jobs.yaml:1"]);
    with_field("(".repeat(900) + "1" + &")".repeat(900)).assert_says(2, &["nest at most 64 deep"]);
    with_field("1+".repeat(30_000) + "1").assert_says(2, &["at most 2000 operators"]);
    with_field("x".repeat(70_000)).assert_says(2, &["at most 64 KiB"]);
    with_field((0..900).map(|n| format!("x = {n}")).collect::<Vec<_>>().join(" OR ")).assert_says(0, &[]);
}

#[test]
fn check_shows_memory_error_topics_and_acls() {
    let anchored = format!(
        "\u{FEFF}{}  again: {{ <<: *job, group_by: [channel], memory: 1GiB }}\n",
        GOOD.replace("editors:", "editors: &job")
    );
    let ran = check(anchored.replace('\n', "\r\n"));
    for phrase in [
        "at most 320 MiB",
        "1 GiB for the job",
        "within 1% at 95%",
        "weirstat.again.rejects",
        "group weirstat.editors: Read",
        "labels: 50",
    ] {
        assert!(ran.stdout.contains(phrase), "{phrase}: {ran:?}");
    }
}

#[test]
fn the_environment_overrides_the_file_and_is_named_in_its_errors() {
    let folder = Folder::new();
    folder.write("jobs.yaml", GOOD.replace("editors", "My-job"));
    let with = |name: &str, value: &str| {
        let mut command = folder.command("check jobs.yaml");
        command.env(name, value).env("WEIRSTAT_PORT", "tcp://set-by-kubernetes");
        finish(command, b"")
    };
    assert!(with("WEIRSTAT_JOBS__MY_JOB__ERROR", "0.05").stdout.contains("within 5%"));
    assert!(with("WEIRSTAT_KAFKA__NAME_PREFIX", "team").stdout.contains("team.My-job.state"));
    with("WEIRSTAT_KAFKA__BROKER", "x").assert_says(2, &["WEIRSTAT_KAFKA__BROKER: kafka.broker: unknown setting"]);
    with("WEIRSTAT_KAFKA__PROPERTIES__ISOLATION_LEVEL", "read_uncommitted")
        .assert_says(2, &["sets `isolation.level` itself"]);
}

#[test]
fn no_error_repeats_a_secret() {
    for kafka in [
        "properties: {sasl.pasword: hunter2}",
        "properties: sasl.password=hunter2",
        "properties: {sasl.password: [hunter2]}",
        "properties: {sasl.password: hunter2: x}",
    ] {
        let ran = check(format!("kafka: {{{kafka}}}\n{GOOD}"));
        assert!(ran.status == 2 && !ran.stderr.contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn only_a_change_of_meaning_conflicts_with_stored_state() {
    let stored =
        job("service: distinct, input: {topic: t, time: ts}, window: {size: 1m}, where: a=1 and b, field: user")
            .meaning
            .clone();
    let changes = |settings: &str| {
        json!(
            job(&format!("service: distinct, input: {{topic: t, time: ts, on_gap: continue}}, {settings}"))
                .changes_since(&stored)
        )
    };
    let same = "window: {size: 60s, every: 1m}, where: a = 1 AND b, field: [user], error: 0.01, memory: 1GiB, emit: 1s, labels: 3";
    assert_eq!(changes(same), json!([]));
    assert_eq!(changes(&same.replace("[user]", "page")), json!(["`field` was `user` and is now `page`"]));
    assert_eq!(changes(&same.replace("60s", "1h")), json!(["`window.size` was `1m` and is now `1h`"]));
    assert_eq!(changes(&same.replace("0.01", "0.02")), json!(["`error` was `0.01` and is now `0.02`"]));
}

#[test]
fn a_job_may_have_the_name_of_a_setting() {
    for name in ["alerts", "select", "aggregates"] {
        let jobs = format!(
            "jobs:\n  {name}:\n    service: distinct\n    field: a\n    where:\n    error:\n    input: {{topic: t}}"
        );
        Folder::new().write("jobs.yaml", jobs).run("check jobs.yaml").assert_says(0, &[]);
    }
}

#[test]
fn a_secret_is_found_beside_the_job_file_and_read_as_an_editor_saves_it() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("conf")).unwrap();
    let jobs =
        "kafka: {property_files: {sasl.password: secret}}\njobs: {j: {service: distinct, field: a, input: {topic: t}}}";
    folder.write("conf/jobs.yaml", jobs).write("conf/secret", "\u{feff} pass word\r\n");
    folder.run("check conf/jobs.yaml").assert_says(0, &[]);
    assert_eq!(weirstat_job::settings::read_secret(&folder.path("conf/secret")).unwrap(), " pass word");
}
