//! Files as people save them.

use std::io::Write;

use serde_json::json;

use crate::COUNT;
use crate::support::{Folder, lines, run_on};

const JOB: &str = "service: window, aggregates: {s: sum(n)}, group_by: [name], input: {topic: t, null_values: [NA]}";

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_form_gives_the_clean_files_result() {
    let clean = "name,n\nKöln,1\nb,NA\nb,2\nKöln,3\n";
    let json =
        lines([json!({ "name": "Köln", "n": 4 }), json!({ "n": "NA", "name": "b" }), json!({ "name": "b", "n": 2 })]);
    let forms: [(&str, Vec<u8>); 15] = [
        ("clean.csv", clean.into()),
        ("windows.CSV", format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into()),
        ("semicolons.csv", format!("sep=;\n{}", clean.replace(',', ";")).into()),
        ("macintosh.csv", clean.replace('\n', "\r").into()),
        ("tabs.tsv", clean.replace(',', "\t").into()),
        ("title.csv", format!("Sales, by name\n,\n\n{}", clean.replace("b,2\n", "b,2\n,\n\n")).into()),
        ("quoted.csv", "\"name\",\"n\",note\n\"Köln\",\"4\",\"two\nlines, \"\"quoted\"\"\"\nb,2,5\" disk".into()),
        ("padded.csv", " name , n\nKöln ,4,,\n b, 2\n".into()),
        ("joined.csv", "name,n\nKöln,4\nname,n\nb,2\n".into()),
        ("utf16.csv", format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("packed.csv.gz", gzip(clean)),
        ("members.csv.gz", [gzip(&clean[..15]), gzip(&clean[15..])].concat()),
        ("clean.jsonl", json.clone().into()),
        ("windows.jsonl", format!("\u{FEFF}\r\n{}", json.replace('\n', " \r\n")).into()),
        ("packed.json.gz", gzip(&json)),
    ];
    for (name, content) in forms {
        let ran = run_on(JOB, name, content);
        assert_eq!(
            (ran.each("/group/name"), ran.each("/result/s"), &*ran.stderr),
            (json!(["Köln", "b"]), json!([4, 2]), ""),
            "{name}"
        );
    }
}

#[test]
fn what_cannot_be_read_names_its_cause() {
    let packed = gzip(&"name,n\na,1\n".repeat(100));
    for (name, content, status, cause) in [
        ("a.csv", &b"Name,N\na,1\n"[..], 2, "did you mean `Name`?"),
        ("a.csv", b"name,n,n\na,1,2\n", 1, "two columns named `n`"),
        ("a.csv", b"name,n\ra,1\r\n", 1, "carriage return"),
        ("a.csv", b"name,n\na,\"1,234\"\n", 1, "set `decimal_mark`"),
        ("a.csv", b"name,n\nK\xF6ln,1\n", 1, "save the input as UTF-8"),
        ("a.csv.gz", &packed[..packed.len() - 9], 1, "cannot read a.csv.gz"),
        ("a.xlsx", b"PK", 1, "use JSON lines or CSV"),
    ] {
        let ran = run_on(JOB, name, content);
        ran.assert_says(status, &[cause]);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn no_row_is_mistaken_for_the_header_or_a_repeat_of_it() {
    for (settings, content) in [
        (COUNT, "a,b\n1,2,\n3,4,\n5,6,"),
        (COUNT, "Report\na;b\n1,5;2\n3;4\n5;6"),
        (COUNT, ",a\n0,x\n1,y\n2,z"),
        ("service: window, aggregates: {n: count(*)}, where: error IS NULL", "id,level\n1,info\n2,error\n3,info"),
        ("service: distinct, field: word", "word\nthe\nword\nis"),
        ("service: distinct, field: 2020", "2020,b\n1,1\n2,2\n3,3"),
        ("service: quantiles, quantiles: [0.5], field: 2020", "2020,b\n1,1\n2,2\n,0\n3,3"),
    ] {
        let ran = run_on(&format!("{settings}, input: {{topic: t}}"), "a.csv", content);
        assert_eq!(ran.outputs()[0]["result"].as_object().unwrap().values().next().unwrap(), 3, "{content}");
    }
    let lacking = run_on(
        "service: distinct, field: user, input: {topic: t}",
        "a.csv",
        "name,role\nann,admin\nbob,user\ncy,admin",
    );
    lacking.assert_says(2, &["name, role"]);
}

#[test]
fn a_compound_key_is_listed_as_an_array() {
    let folder = Folder::new();
    folder
        .write("jobs.yaml", "jobs: {j: {service: filter, field: [x, y], deny: {file: list}, input: {topic: t}}}")
        .write("a.csv", "x,y\na,1\na,2");
    assert_eq!(folder.write("list", r#"["a","1"]"#).run("run jobs.yaml --input a.csv").each("/y"), json!([2]));
    folder.run("run jobs.yaml --input a.csv --output weirstat.j=./list").assert_says(2, &["would overwrite"]);
    folder.write("list", "a,1").run("run jobs.yaml --input a.csv").assert_says(2, &[r#"["a","b"]"#]);
}

#[test]
fn a_stray_quote_or_a_short_row_costs_only_its_own_line() {
    let ran = run_on(JOB, "a.csv", "name,n\n\"a,1\nb,2\n\"b\",3\nb\n\"two\nlines\",x\n\"never closed,1\nb,4\n");
    assert_eq!(ran.each("/result/s"), json!([9]));
    ran.assert_says(0, &["a.csv:2:", "a.csv:5:", "a.csv:6:", "a.csv:8:", "4 of 7"]);
}

#[test]
fn a_csv_row_passes_as_json_with_its_cells_typed() {
    let ran = run_on(
        "service: filter, where: ok, input: {topic: t}",
        "a.csv",
        "zip,n,none,ok,\"a\"\"b\"\n00501,1.50,,TRUE,\"x\"\"y\"\n1,1,,false,\n",
    );
    assert_eq!(ran.stdout, "{\"zip\":\"00501\",\"n\":1.50,\"none\":null,\"ok\":\"TRUE\",\"a\\\"b\":\"x\\\"y\"}\n");
}

#[test]
fn rows_that_span_blocks_and_threads_keep_their_order_and_lines() {
    let rows: String = (0..60_000).map(|n| format!("{n},\"a long\nquoted, cell\"\n")).collect();
    let ran = run_on(
        "service: filter, where: n % 7 = 0, threads: 3, input: {topic: t}",
        "a.csv",
        format!("n,text\n{rows}x,y\n"),
    );
    assert_eq!(ran.each("/n"), (0..60_000).step_by(7).collect::<serde_json::Value>());
    ran.assert_says(0, &["a.csv:120002: rejected"]);
}

#[test]
fn a_long_list_file_may_end_its_lines_in_any_way_and_its_faults_have_their_line() {
    let folder = Folder::new();
    folder.write("jobs.yaml", "jobs: {j: {service: filter, field: k, deny: {file: list}, input: {topic: t}}}");
    folder.write("in.jsonl", lines((0..=50_000).map(|n| json!({ "k": format!("key-{n}") }))));
    let keys: Vec<_> = (0..50_000).map(|n| format!("key-{n}")).collect();
    for ending in ["\n", "\r\n", "\r", "\n\n", " # é\n"] {
        assert_eq!(
            folder.write("list", keys.join(ending)).run("run jobs.yaml --input in.jsonl").each("/k"),
            json!(["key-50000"])
        );
    }
    for (last, cause) in
        [(&b"caf\xE9"[..], "is not UTF-8"), (b"k\0", "is not UTF-8"), (&vec![b'k'; 2 << 20], "is longer")]
    {
        std::fs::write(folder.path("list"), [keys.join("\n").as_bytes(), b"\n", last].concat()).unwrap();
        folder.run("check jobs.yaml").assert_says(2, &[&format!("line 50001 {cause}")]);
    }
}

#[test]
fn a_list_file_may_have_comments_blanks_and_any_case() {
    let folder = Folder::new();
    folder.write("list.txt", "\u{FEFF}# friends\r\n\r\n  Ann@Example.com # since May\r\n42.00\r\n");
    folder.write(
        "in.jsonl",
        lines([json!("ann@example.COM"), json!("bob"), json!(null), json!(42.0)].map(|from| json!({ "from": from }))),
    );
    for (list, passed) in [
        ("allow: {file: list.txt}", json!(["ann@example.COM", 42.0])),
        ("deny: {file: list.txt}", json!(["bob", null])),
        ("allow: {file: list.txt}, ignore_case: false", json!([42.0])),
    ] {
        folder
            .write("jobs.yaml", format!("jobs: {{j: {{service: filter, field: from, {list}, input: {{topic: t}}}}}}"));
        assert_eq!(
            folder.run("run jobs.yaml --input in.jsonl --output weirstat.j.blocked=blocked").each("/from"),
            passed
        );
        assert_eq!(folder.read("blocked").lines().count() + passed.as_array().unwrap().len(), 4);
    }
    folder.write("list.txt", "# nobody\n").run("run jobs.yaml --input in.jsonl").assert_says(2, &["list.txt", "empty"]);
    std::fs::remove_file(folder.path("list.txt")).unwrap();
    folder.run("check jobs.yaml").assert_says(2, &["list.txt", "No such file"]);
}
