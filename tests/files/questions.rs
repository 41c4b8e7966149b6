//! Questions asked afterwards, of `run --serve`.

mod api;
#[path = "../support/broker.rs"]
mod broker;
#[path = "../support/replica.rs"]
mod replica;
mod time;

use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::support::{Folder, lines, run_on};
use replica::Replica;

/// 2026-01-01T00:00:00Z.
const START: i64 = 1_767_225_600;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const HOURLY: &str = "input: {topic: t, time: ts}, window: {size: 1h}, history: {1h: 7d, 1d: 2y}";

/// Serves a whole job file, once it has read these records.
fn serve_file(jobs: &str, records: impl IntoIterator<Item = Json>) -> (Replica, Folder) {
    let folder = Folder::new();
    folder.write("jobs.yaml", jobs).write("in.jsonl", lines(records)).write("token", "s3cret\n");
    let mut command = folder.command("run jobs.yaml --input in.jsonl --serve");
    command.stdout(Stdio::null());
    (Replica::start(command).ready(), folder)
}

/// Serves the job `j`, with a week of hours and then days.
fn serve(settings: &str, records: impl IntoIterator<Item = Json>) -> Replica {
    serve_file(&format!("jobs: {{j: {{{settings}, {HOURLY}}}}}"), records).0
}

#[test]
fn distinct_users_of_nine_days_are_what_a_job_of_just_those_days_gives() {
    let visit = |n: i64| json!({ "ts": START + n * 30, "user": n * 7919 % 30_011, "site": n % 3 });
    let (all, nine_days) = (0..20 * DAY / 30, 8 * DAY / 30..17 * DAY / 30);
    let server = serve("service: distinct, field: user, group_by: site", all.map(visit));
    let direct = run_on("service: distinct, field: user, input: {topic: t}", "in.jsonl", lines(nine_days.map(visit)));
    let direct = direct.outputs().remove(0);
    let window = json!({ "start": "2026-01-09T00:00:00Z", "end": "2026-01-18T00:00:00Z" });
    let expected = json!({
        "job": "j", "window": window, "group": {}, "revision": 1, "closed": true, "events": 25_920, "result": direct["result"],
    });
    assert_eq!(server.ask("j", "from=2026-01-09&to=2026-01-18&step=&where="), [expected]);
    server.stop();
}

#[test]
fn groups_are_merged_into_coarser_ones_by_any_spelling_of_their_columns() {
    let flow = |(address, status, n): (&str, Json, i64)| json!({ "ts": START, "address": address, "status": status, "geo": { "land": "DE" }, "n": n });
    let flows = [
        ("10.1.1.1", json!(500), 1),
        ("10.1.2.1", json!(60), 2),
        ("10.2.0.1", json!(503), 4),
        ("10.2.0.1", json!("n/a"), 8),
    ];
    let settings = "service: window, aggregates: {sum: sum(n)}, group_by: ['ip_prefix(address, 24)', status, geo.land, n % 2, \
                    'split_part(address, ''.'', 2) as site', address]";
    let server = serve(settings, flows.map(flow));
    for (parameters, sums) in [
        ("where=status >= 500", json!([5])),
        ("where=status = 'n/a' or status is null", json!([8])),
        ("where=status > site * 100", json!([5])),
        ("where=status = 404", json!([])),
        ("where=IP_PREFIX(address,24) = '10.2.0.0/24' and geo.land = 'DE'", json!([12])),
        ("where=\"ip_prefix(address, 24)\" like '10.1.%'", json!([3])),
        ("where=n % 2 = 0&group_by=site", json!([2, 12])),
        ("group_by=ip_prefix(address, 16) as net, n % 2", json!([2, 1, 12])),
    ] {
        assert_eq!(server.ask_each("j", parameters, "/result/sum"), sums, "{parameters}");
    }
    let groups = server.ask_each(
        "j",
        "group_by=ip_prefix(address, 24),geo.land&group_by=floor(status / 100) as class&where=site = 2",
        "/group",
    );
    let group = |class: Json| json!({ "ip_prefix(address, 24)": "10.2.0.0/24", "geo.land": "DE", "class": class });
    assert_eq!(groups, json!([group(json!("5")), group(Json::Null)]));
    assert_eq!(server.api("/j/results?where=n % 20 = 0").0, 400);
}

#[test]
fn a_long_column_is_asked_for_by_its_expression() {
    let column = format!("length(concat({}))", ["name"; 30].join(", "));
    let settings = format!("service: window, aggregates: {{n: count(*)}}, group_by: ['{column} as width']");
    let server = serve(&settings, ["a", "bb", "cc"].map(|name| json!({ "ts": START, "name": name })));
    assert_eq!(server.ask_each("j", &format!("where={column} = 60"), "/result/n"), json!([2]));
}

#[test]
fn heavy_hitters_are_asked_for_a_key_and_quantiles_for_others() {
    let records = (1..=200).map(|n| json!({ "ts": START + n * HOUR, "n": n, "key": format!("k&{}", n % 7) }));
    let jobs = format!(
        "jobs: {{top: {{service: heavy-hitters, field: key, top: 1, {HOURLY}}}, \
         spread: {{service: quantiles, field: n, quantiles: [0.5], output: none, {HOURLY}}}}}"
    );
    let (server, folder) = serve_file(&jobs, records);
    let asked = |question: &str| folder.run(&format!("ask {question} --url {}", server.address()));
    assert_eq!(
        asked("top --key k&0").each("/result/items"),
        json!([[{ "key": "k&0", "estimate": 28, "lower": 28, "upper": 28 }]])
    );
    let quantiles = asked("spread --q 0.1,0.9 --from 2026-01-01T02:00:00+02:00").each("/result/quantiles");
    assert_eq!([&quantiles[0][0]["estimate"], &quantiles[0][1]["estimate"]], [20, 180]);
    assert_eq!(asked("top --step 7d").each("/events"), json!([167, 33]));
    asked("top --q 0.5").assert_says(2, &["`q`", "heavy-hitters"]);
    asked("spread --key a").assert_says(2, &["`key`", "quantiles"]);
    asked("tops").assert_says(2, &["did you mean `top`?"]);
    asked("top --from 2030-01-01").assert_says(0, &["no events"]);
}

#[test]
fn a_samples_records_are_asked_about_together_with_its_groups() {
    let request = |n: i64| json!({ "ts": START + n * 600, "user": n, "status": if n % 10 == 0 { 500 } else { 200 }, "site": n % 4 });
    let server = serve("service: sample, size: 1000, by: user, group_by: site as place", (0..200).map(request));
    let users = |parameters| server.ask_each("j", parameters, "/result/distinct/estimate");
    assert_eq!(users("where=status = 500"), json!([20]));
    assert_eq!(users("where=status = 500 and place = 2"), json!([10]));
    assert_eq!(users("where=status = 404"), json!([0]));
    assert_eq!(users("group_by=status,place&where=place < 2"), json!([40, 10, 50]));
    assert_eq!(server.ask("j", "group_by=status,place")[1]["group"], json!({ "status": "500", "place": "0" }));
    let (status, refusal) = server.api("/j/results?where=stauts = 500");
    assert!(status == 400 && refusal["error"].as_str().unwrap().contains("did you mean `status`?"), "{refusal}");
}

#[test]
fn a_bad_question_is_told_the_word_at_fault() {
    let jobs = format!(
        "jobs: {{j: {{service: distinct, field: v, group_by: site, {HOURLY}}}, plain: {{service: distinct, field: v, input: {{topic: t}}}}}}"
    );
    let (server, _folder) = serve_file(&jobs, [json!({ "ts": START, "v": 1, "site": "a" })]);
    for (path, status, phrase) in [
        ("/k/results", 404, "`k`"),
        ("/j/result", 404, "/api/jobs/j/result`"),
        ("/plain/results", 400, "`history`"),
        ("/j/results?form=2026-01-01", 400, "`form`; did you mean `from`?"),
        ("/j/results?from=yesterday", 400, "`from`: \"yesterday\""),
        ("/j/results?to=9999-01-01", 400, "`to`"),
        ("/j/results?from=2026-01-02&to=2026-01-01", 400, "before `to`"),
        ("/j/results?step=0s", 400, "`step`"),
        ("/j/results?step=1h&step=2h", 400, "twice"),
        ("/j/results?group_by=stie", 400, "`stie`; did you mean `site`?"),
        ("/j/results?group_by=site,site", 400, "twice"),
        ("/j/results?group_by=lower(site", 400, "`group_by`"),
        ("/j/results?where=v = 1", 400, "`v`"),
        ("/j/results?where=site", 400, "not true or false"),
        ("/j/results?where=nonsense(site)", 400, "nonsense"),
        ("/j/results?q=99", 400, "`99`"),
        ("/j/results?key=a", 400, "`key`"),
        ("/j/results?sketch=yes", 400, "`yes`"),
    ] {
        let (got, refusal) = server.api(path);
        assert!(got == status && refusal["error"].as_str().unwrap().contains(phrase), "{path}: {got} {refusal}");
    }
    let deep = format!("/j/results?where={}site{} = 'a'", "(".repeat(900), ")".repeat(900));
    assert_eq!(
        (server.api(&deep).0, server.api(&format!("/j/results?where={}1 = 1", "1 + ".repeat(1900))).0),
        (400, 400)
    );
    assert_eq!(server.ask("j", "from=1700-01-02&to=2199-01-01&step=10y").len(), 1);
    assert_eq!(server.series(&["weirstat_questions_total", "answered"]), [1.0]);
}

#[test]
fn a_question_that_is_too_large_is_refused_and_a_narrower_one_is_not() {
    let jobs = format!(
        "jobs: {{j: {{service: window, aggregates: {{n: count(*)}}, group_by: g, output: none, {HOURLY}}}, \
         answers: {{service: query, memory: 1MiB}}}}"
    );
    let (server, _folder) = serve_file(&jobs, (0..110_000).map(|g| json!({ "ts": START + g % 11 * HOUR, "g": g })));
    let (status, refusal) = server.api("/j/results?group_by=g");
    assert!(status == 422 && refusal["error"].as_str().unwrap().contains("narrow it"), "{refusal}");
    assert_eq!(server.ask_each("j", "", "/result/n"), json!([110_000]));
    assert_eq!(server.ask_each("j", "where=g < 5000", "/result/n"), json!([5000]));
    assert!(server.series(&["weirstat_query_memory_bytes"])[0] <= f64::from(1 << 20));
}

#[test]
fn check_knows_the_query_service() {
    let folder = Folder::new();
    let job = format!("j: {{service: distinct, field: v, {HOURLY}}}");
    folder.write("jobs.yaml", format!("jobs: {{{job}, answers: {{service: query, memory: 64MiB}}}}"));
    let ran = folder.run("check jobs.yaml --job answers");
    for phrase in
        ["answers (query)", "questions about j", "at most 128 MiB", "topic weirstat.j.history: Read", "is valid"]
    {
        assert!(ran.status == 0 && ran.stdout.contains(phrase), "{phrase}: {ran:?}");
    }
    for (answers, message) in [
        ("a: {service: query, field: v}", "jobs.a.field: unknown setting `field`"),
        ("a: {service: qeury}", "did you mean `query`?"),
        ("a: {service: query}, b: {service: query}", "jobs.b.service: one `query`"),
    ] {
        folder
            .write("jobs.yaml", format!("jobs: {{{job}, {answers}}}"))
            .run("check jobs.yaml")
            .assert_says(2, &[message]);
    }
}
