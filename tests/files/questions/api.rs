//! What the web page asks for, and who may.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value as Json, json};

use super::broker::eventually;
use super::{HOUR, HOURLY, Replica, START, serve, serve_file};
use crate::support::{Folder, finish};

const COUNT: &str = "service: window, aggregates: {n: count(*)}";

#[test]
fn the_page_gets_each_jobs_health_outputs_and_rejects() {
    let jobs = format!(
        "jobs: {{j: {{{COUNT}, group_by: g, {HOURLY}}}, pick: {{service: filter, where: g = 1, input: {{topic: t}}}}}}"
    );
    let bad = ["first", &"é".repeat(2000)].map(|ts| json!({ "ts": ts, "g": 0 }));
    let (server, _folder) = serve_file(&jobs, (0..1500).map(|n| json!({ "ts": START + n * HOUR, "g": 1 })).chain(bad));
    let jobs = server.api("").1;
    let health = &jobs[0]["health"];
    let expected = json!({
        "name": "j", "service": "window", "emits": "results", "window": "1h", "group_by": ["g"], "history": true, "health": health,
    });
    assert_eq!(jobs[0], expected);
    assert!(
        health["state"] == "done" && health["records"]["used"] == 1500 && health["records"]["rejected"] == 2,
        "{health}"
    );
    assert!(jobs[1]["emits"] == "records" && jobs[1]["window"].is_null() && jobs[1]["history"] == false);

    let recent = |path| server.api(path).1.as_array().unwrap().clone();
    let (results, records, rejects) = (recent("/j/recent"), recent("/pick/recent"), recent("/j/rejects"));
    assert_eq!((results.len(), &results[999]["window"]["end"]), (1000, &json!("2026-03-04T12:00:00Z")));
    assert_eq!((records.len(), &records[99]["ts"]), (100, &json!(START + 1499 * HOUR)));
    assert_eq!(
        [&rejects[0]["origin"], &rejects[1]["origin"], &rejects[1]["reason"]],
        ["in.jsonl:1502", "in.jsonl:1501", "bad_time"]
    );
    assert!((1020..1028).contains(&rejects[0]["record"].as_str().unwrap().len()));
}

#[test]
fn a_pipe_is_asked_about_as_it_goes_and_shows_only_last_revisions() {
    let folder = Folder::new();
    folder.write("jobs.yaml", format!("jobs: {{j: {{{COUNT}, {HOURLY}}}}}"));
    let mut command = folder.command("run jobs.yaml --input - --serve");
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    let mut server = Replica::start(command).ready();
    let mut pipe = server.child.stdin.take().unwrap();
    for count in 1..=2 {
        writeln!(pipe, "{}", json!({ "ts": START })).unwrap();
        eventually("the count", || server.ask_each("j", "", "/events") == json!([count]));
    }
    eventually("the revision", || server.api("/j/recent").1[0]["revision"] == 2);
    assert_eq!(server.api("/j/recent").1[1], Json::Null);
    server.stop();
}

#[test]
fn a_token_guards_the_data_and_nothing_else() {
    let jobs = format!("http: {{token_file: token}}\njobs: {{j: {{{COUNT}, {HOURLY}}}}}");
    let (server, folder) = serve_file(&jobs, [json!({ "ts": START })]);
    for path in ["/api/jobs", "/api/jobs/j/results", "/api/jobs/j/recent", "/api/jobs/j/rejects"] {
        let status =
            |value: &str| server.get_with(path, &[&format!("Authorization: {value}"), "Host: stats.example"]).0;
        assert_eq!(["Bearer s3cret", "Bearer s3cre", "Bearer ", "s3cret"].map(status), [200, 401, 401, 401]);
        assert_eq!(server.get(path).0, 401);
    }
    assert_eq!(["/", "/app.js", "/metrics", "/healthz", "/readyz"].map(|path| server.get(path).0), [200; 5]);

    let ask = format!("ask j --url http://{}/", server.address());
    folder.run(&ask).assert_says(1, &["WEIRSTAT_HTTP__TOKEN"]);
    let mut command = folder.command(&ask);
    command
        .env("WEIRSTAT_HTTP__TOKEN", "s3cret")
        .env("http_proxy", "unusable://")
        .env_remove("no_proxy")
        .env_remove("NO_PROXY");
    assert_eq!(finish(command, b"").each("/events"), json!([1]));
    assert!(!server.log().contains("s3cret") && !server.get("/metrics").1.contains("s3cret"));
    folder.write("token", "\n").run("run jobs.yaml --input in.jsonl --serve").assert_says(2, &["token_file", "empty"]);
}

#[test]
fn a_token_from_the_environment_is_taken_as_it_is_written() {
    let folder = Folder::new();
    folder.write("jobs.yaml", format!("jobs: {{j: {{{COUNT}, {HOURLY}}}}}")).write("in.jsonl", "");
    let mut command = folder.command("run jobs.yaml --input in.jsonl --serve");
    command.env("WEIRSTAT_HTTP__TOKEN", "007");
    let server = Replica::start(command).ready();
    let status = |token| server.get_with("/api/jobs/j/results", &[&format!("Authorization: Bearer {token}")]).0;
    assert_eq!(["007", "7"].map(status), [200, 401]);
}

#[test]
fn with_no_token_only_this_machines_own_names_are_served() {
    let server = serve(COUNT, [json!({ "ts": START })]);
    let status = |host| server.get_with("/api/jobs", &[&format!("Host: {host}")]).0;
    assert_eq!(["localhost:9464", "127.0.0.1", "[::1]:80"].map(status), [200; 3]);
    assert_eq!(["stats.example", "localhost.example:9464", "127.0.0.1.example"].map(status), [403; 3]);
    assert_eq!(server.get_with("/metrics", &["Host: stats.example"]).0, 200);
    let (_, headers, page) = server.get_with("/", &[]);
    assert!(headers.contains("content-security-policy: default-src 'none'") && page.contains("app.js"), "{headers}");
}
