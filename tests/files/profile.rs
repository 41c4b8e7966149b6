//! `weirstat profile` on files.

use serde_json::{Value as Json, json};

use crate::support::{Folder, Ran, finish, lines};

fn profile(name: &str, content: impl AsRef<[u8]>) -> Ran {
    Folder::new().write(name, content).run(&format!("profile {name}"))
}

#[track_caller]
fn field(ran: &Ran, name: &str) -> Json {
    ran.outputs().into_iter().find(|field| field["field"] == name).unwrap_or_else(|| panic!("{name}: {}", ran.stdout))
}

/// The job file that `--jobs` prints, and what its jobs give on the same input, of which they must reject nothing.
#[track_caller]
fn suggested(name: &str, content: impl AsRef<[u8]>) -> (String, Vec<Json>) {
    let folder = Folder::new();
    let jobs = folder.write(name, content).run(&format!("profile {name} --jobs")).stdout;
    let checked = folder.write("jobs.yaml", &jobs).run("check jobs.yaml");
    let ran = folder.run(&format!("run jobs.yaml --input {name}"));
    assert!(checked.status == 0 && ran.stderr.is_empty(), "{jobs}{}{}", checked.stderr, ran.stderr);
    (jobs, ran.outputs())
}

fn orders() -> String {
    lines((0..100).map(|n| {
        json!({
            "id": 1_500_000_000 + n, "createdAt": 1_767_261_600 + n * 60, "paid": n % 4 == 0, "price": f64::from(n) / 2.0,
            "user": { "name": format!("u{}", n % 30), "note": (n < 10).then_some("x") },
            "place": [n, "b", 3, 4], "odd": if n < 60 { json!(n) } else { json!("many") },
        })
    }))
}

#[test]
fn each_field_is_described() {
    let ran = profile("orders.jsonl", orders());
    ran.assert_says(0, &["12 fields in 100 records"]);
    let names = "id createdAt paid price user user.name user.note place place[0] place[1] place[2] odd";
    assert_eq!(ran.each("/field"), Json::from_iter(names.split(' ')));
    let types = "integer integer boolean number object text text array integer text integer mixed";
    assert_eq!(ran.each("/type"), Json::from_iter(types.split(' ')));
    assert_eq!(ran.each("/distinct/estimate"), json!([100, 100, 2, 100, null, 30, 1, null, 100, 1, 1, 61]));
    assert_eq!(field(&ran, "user.note")["nulls"], 90);
    assert_eq!(field(&ran, "odd")["types"], json!({ "integer": 60, "text": 40 }));
    assert_eq!(field(&ran, "paid")["top"][0], json!({ "key": "false", "estimate": 75, "lower": 75, "upper": 75 }));
    let price = field(&ran, "price");
    assert_eq!(json!([price["min"], price["quantiles"][1]["estimate"], price["max"]]), json!([0, 24.5, 49.5]));
    assert_eq!(field(&ran, "id")["time"], Json::Null);
    let times = json!({ "first": "2026-01-01T10:00:00Z", "last": "2026-01-01T11:39:00Z" });
    assert_eq!(field(&ran, "createdAt")["time"], times);
}

#[test]
fn na_is_null_only_where_numbers_show_that_it_is() {
    let flights = "day,delay,plane\n2013-01-01,5,N1\n2013-01-02,NA,NA\n2013-01-03,-2,N1\n";
    let ran = profile("flights.csv", flights);
    ran.assert_says(0, &["NA is taken for null"]);
    assert_eq!([ran.each("/type"), ran.each("/nulls")], [json!(["text", "integer", "text"]), json!([0, 1, 1])]);
    let (jobs, outputs) = suggested("flights.csv", flights);
    assert!(jobs.contains("{ topic: flights, time: day, null_values: [NA] }"), "{jobs}");
    assert_eq!(outputs.iter().filter(|output| output["job"] == "quantiles-delay").count(), 3);
    let countries = field(&profile("countries.csv", "code,n\nNA,1\nNO,2\n"), "code");
    assert_eq!([&countries["nulls"], &countries["distinct"]["estimate"]], [0, 2]);
}

#[test]
fn suggested_jobs_run_on_their_input() {
    let (jobs, outputs) = suggested("orders.jsonl", orders());
    assert!(jobs.contains("time: createdAt") && jobs.contains("field: user.name") && jobs.contains("field: price"));
    let counted = outputs.iter().filter(|output| output["job"] == "records");
    assert_eq!(counted.map(|output| output["result"]["n"].as_u64().unwrap()).sum::<u64>(), 100);
    // Times to come, a column that is there twice, and nothing at all.
    assert!(!suggested("a.csv", "due,n\n2099-01-01,1\n").0.contains("window:"));
    assert!(!suggested("b.csv", "n,n\n1,2\n").0.contains("field"));
    assert_eq!(suggested("c.jsonl", "{}\n").1.len(), 1);
}

#[test]
fn suggested_jobs_run_whatever_the_fields_are_called() {
    let names = [
        "first name",
        "a.b",
        "null",
        "AND",
        "true",
        "2020",
        "1e3",
        "it's",
        "say \"hi\"",
        "a, b: [c] #d",
        "größe",
        "日本",
        "@t",
        "x as y",
        "count(*)",
        "*ref",
        "~",
        "inf",
        "back\\slash",
        "line\nbreak",
        "\u{1b}[31m",
        "\u{2028}",
    ];
    for name in names {
        let [time, group, key, number] =
            [format!("{name} "), format!("{name}."), name.to_owned(), format!("{name}{name}")];
        let record = |n: u32| json!({ &time: "2026-01-01 10:00", &group: (["a", "b"][n as usize % 2]), &key: format!("k{}", n % 30), &number: { name: n } });
        let (jobs, outputs) = suggested("odd-one.v2.jsonl", lines((1..=60).map(record)));
        assert!(!jobs.contains('\u{1b}') && outputs.iter().all(|output| output["window"].is_object()), "{jobs}");
        let figures = ["/result/n", "/result/n", "/result/estimate", "/result/total", "/result/max"];
        let figures: Json =
            outputs.iter().zip(figures).filter_map(|(output, at)| output.pointer(at).cloned()).collect();
        assert_eq!(figures, json!([30, 30, 30, 60, 60]), "{jobs}");
    }
    let (jobs, outputs) = suggested("ü.csv", "a.b,\"x, y\"\nu,1\nu,2\n");
    assert_eq!(outputs.last().unwrap()["result"]["max"], 2, "{jobs}");
}

#[test]
fn endless_fields_and_values_are_cut_short() {
    let deep = (0..20).fold(json!(1), |inner, _| json!({ "d": inner }));
    let record =
        |n| json!({ "by_id": { format!("k{n}"): 1 }, "deep": deep, "long": "é".repeat(500), format!("top{n}"): 1 });
    let ran = profile("wide.jsonl", lines((0..2000).map(record)));
    ran.assert_says(0, &["500 fields in 2000 records", "some fields are left out"]);
    assert_eq!(ran.stdout.matches("\"by_id.").count(), 100);
    assert_eq!(field(&ran, "long")["top"][0]["key"], "é".repeat(100) + "…");
}

#[test]
fn many_values_get_bounds_that_hold() {
    let ran = profile("n.csv", "n,k\n".to_owned() + &lines((1..=50_000).map(|n| format!("{n},{}", n % 2 * n))));
    let (n, k) = (field(&ran, "n"), field(&ran, "k"));
    for (figure, truth) in [(&n["distinct"], 50_000.0), (&n["quantiles"][3], 45_000.0), (&k["top"][0], 25_000.0)] {
        let [lower, upper] = ["lower", "upper"].map(|end| figure[end].as_f64().unwrap());
        assert!((lower..=upper).contains(&truth) && upper - lower <= 0.02 * truth, "{figure}");
    }
    assert_eq!([&n, &k].map(|field| field["top"].as_array().unwrap().len()), [0, 1]);
}

#[test]
fn stdin_is_read_up_to_the_limit() {
    let folder = Folder::new();
    let ran = finish(folder.command("profile - --format csv --limit 2"), b"n\n1\n2\n3\n");
    ran.assert_says(0, &["in the first 2 records"]);
    assert_eq!(ran.each("/max"), json!([2]));
}

#[test]
fn faults_are_named() {
    let ran = profile("some.jsonl", "{\"v\":1}\n{\"v\":\n\u{feff}{\"v\":\"\\ud800\"}\n");
    ran.assert_says(0, &["1 unreadable records are left out; the first is at 2: not valid JSON"]);
    assert_eq!(ran.each("/count"), json!([2]));
    profile("none.jsonl", "one\ntwo\n").assert_says(1, &["no record could be read"]);
    profile("empty.jsonl", "").assert_says(0, &["0 fields in 0 records"]);
    let folder = Folder::new();
    folder.run("profile data/missing.csv").assert_says(2, &["cannot read data/missing.csv", "nor is that a topic"]);
    folder.run("profile missing.csv").assert_says(2, &["cannot read missing.csv", "add --brokers"]);
    folder.run("profile ./").assert_says(2, &["it is a folder"]);
    folder
        .write("a.txt", "n\n1\n")
        .run("profile a.txt --format cvs")
        .assert_says(2, &["--format: ", "did you mean `csv`"]);
}

#[test]
fn a_schema_reads_binary_records_and_goes_into_the_jobs() {
    let folder = Folder::new();
    folder.write("n.proto", "syntax = \"proto3\"; message Reading { int32 n = 1; }");
    // Two messages, each after its length.
    folder.write("readings.pb", [2, 8, 5, 2, 8, 9]);
    assert_eq!(folder.run("profile readings.pb --schema n.proto").each("/max"), json!([9]));
    folder.write("jobs.yaml", folder.run("profile readings.pb --schema n.proto --jobs").stdout);
    assert_eq!(folder.run("run jobs.yaml --input readings.pb").outputs().last().unwrap()["result"]["max"], 9);
}
