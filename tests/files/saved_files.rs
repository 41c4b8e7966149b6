//! Arrays, packed files, decimal commas and spelt dates.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::COUNT;
use crate::formats::gzip;
use crate::support::{Folder, Ran, finish, lines, run_on, try_job, watch_memory};

const SUM: &str = "service: window, aggregates: {s: sum(n)}, input: {topic: t}";
const PASS: &str = "service: filter, where: 'true'";

fn passed(input: &str, name: &str, content: impl AsRef<[u8]>) -> Ran {
    run_on(&format!("{PASS}, input: {{topic: t, {input}}}"), name, content)
}

/// A Zstandard frame of one block that is stored as it is.
fn zstd(text: &str) -> Vec<u8> {
    let block = ((text.len() as u32) << 3 | 1).to_le_bytes();
    [&[0x28, 0xB5, 0x2F, 0xFD, 0x20, text.len() as u8], &block[..3], text.as_bytes()].concat()
}

#[test]
fn json_may_be_an_array_or_indented() {
    let records = vec![json!({ "n": 1, "s": "a \"}] ,\\", "o": [{ "n": 5 }, {}] }), json!({ "n": 2.5 }), json!({})];
    let pretty = |value: &Json| serde_json::to_string_pretty(value).unwrap();
    let (array, each) = (Json::from(records.clone()), || records.iter().map(Json::to_string).collect::<Vec<_>>());
    for content in [
        array.to_string(),
        pretty(&array),
        format!("\u{FEFF}{}", pretty(&array).replace('\n', "\r\n")),
        lines(pretty(&array).lines().map(str::trim)),
        lines(records.iter().map(pretty)),
        each().concat(),
        each().join(",\n"),
        format!("[{}]\n[]\n[{},]", each()[0], each()[1..].join(",\n")),
    ] {
        let ran = passed("", "a.json", &content);
        assert_eq!((&*ran.stdout, &*ran.stderr), (&*lines(each()), ""), "{content}");
    }
    assert_eq!(passed("", "a.json", "[ ]").outputs().len(), 0);
}

#[test]
fn a_damaged_record_in_an_array_costs_only_itself_and_is_found_by_its_line() {
    let content = r#"[
  {
    "n": 1
  },
  {
    "n": 1 0
  },
  7,
  {
    "n": 10, "s": "never closed
  },
  {
    "n": 10,
  {
    "n": 2
  },
"#;
    let ran = run_on(SUM, "a.json", content);
    assert_eq!(ran.each("/result/s"), json!([3]));
    ran.assert_says(0, &["a.json:5:", "a.json:8:", "a.json:9:", "a.json:12:", "a.json:1:", "5 of 7"]);
    let cut = run_on(SUM, "a.json", "{\"n\":\n{\"n\":3}\n");
    assert_eq!(cut.each("/result/s"), json!([3]));
}

#[test]
fn an_array_on_one_huge_line_is_read_in_bounded_memory() {
    let folder = Folder::new();
    folder.write("jobs.yaml", format!("jobs: {{j: {{{SUM}}}}}"));
    let mut command = folder.command("run jobs.yaml --input - --output weirstat.j=out");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let part = format!(r#"{{"n":1,"s":"{}"}},"#, "x".repeat(1000)).repeat(1000);
    std::thread::spawn(move || {
        ["["].into_iter().chain([&*part; 120]).chain(["{}]"]).try_for_each(|text| pipe.write_all(text.as_bytes()))
    });
    let (status, peak) = watch_memory(&mut child);
    assert!(status == 0 && peak < 64 << 20, "{status}, {peak}");
    assert!(folder.read("out").lines().last().unwrap().contains(r#"{"s":120000}"#));
}

#[test]
fn packed_files_and_pipes_are_known_by_their_bytes_and_several_are_one_input() {
    let folder = Folder::new();
    folder
        .write("jobs.yaml", format!("jobs: {{j: {{{SUM}}}}}"))
        .write("a.csv.zst", [zstd("n\n1\n"), zstd("2\n")].concat())
        .write("b.json", gzip("[{\"n\":10}]"))
        .write("c.csv.gz", "m;n\nx;0,5\n")
        .write("d.json.zst", &zstd("{\"n\":1}\n")[..12]);
    assert_eq!(folder.run("run jobs.yaml --input a.csv.zst b.json c.csv.gz").each("/result/s"), json!([13.5]));
    for packed in [gzip("{\"n\":4}\n"), zstd("{\"n\":4}\n")] {
        assert_eq!(finish(folder.command("run jobs.yaml --input -"), &packed).each("/result/s"), json!([4]));
    }
    folder.run("run jobs.yaml --input d.json.zst").assert_says(1, &["cannot read d.json.zst"]);
    folder.run("run jobs.yaml --input .").assert_says(1, &["it is a folder"]);
}

#[test]
fn each_column_shows_how_it_writes_numbers() {
    for (input, content, expected) in [
        (
            "",
            "n\tm\n1,5\tx\n1.234,5\tx\n-1.234\tx\n1,234\tx\n1 000\tx\n7\tx",
            json!([1.5, 1234.5, -1234, 1.234, 1000, 7]),
        ),
        ("", "n,m\n\"1,234.5\",x\n\"1,234\",x\n1.234,x", json!([1234.5, 1234, 1.234])),
        ("", "n,m\n\"1,234\",\"2,5\"", json!([1.234])),
        ("", "n;m\n1,234;2.5", json!([1234])),
        ("", "n;m\n1.234;2,5\n1.234.567;1", json!([1234, 1234567])),
        ("", "n;m\n1,234;1\n1.234;1", json!([1.234, 1.234])),
        ("", "n,m\n\"1,234\",1", json!(["1,234"])),
        ("decimal_mark: point", "n;m\n1,234;1", json!([1234])),
        ("decimal_mark: comma", "n,m\n\"1,234\",1.2.3", json!([1.234])),
        ("", "n;m\n192.168.100.200;1,5\n10.100.100.100;2", json!(["192.168.100.200", "10.100.100.100"])),
        ("", "n;m\n1.2.3;1,5\n1.100;2\n2.0.1;3", json!(["1.2.3", 1.1, "2.0.1"])),
        ("", "n;m\n31.01.2026;1,5\n00501;2", json!(["31.01.2026", "00501"])),
        ("", "n\n1.5\n−2\n(3.5)\n4-", json!([1.5, -2, -3.5, -4])),
        ("", "n\n−2\n3", json!([-2, 3])),
        ("", "n\n(1)\n18-", json!(["(1)", "18-"])),
        ("", "n;m\n555 123 456;1,5", json!(["555 123 456"])),
        ("", "n;m\n1,2,3;1,5\n4,5,6;1\n1,2;1", json!(["1,2,3", "4,5,6", "1,2"])),
        ("", "sep=:\nn:m\n1,5:a;b", json!([1.5])),
        ("separator: ' '", "m n\na,b 2", json!([2])),
        ("columns: [m, n], separator: tab", "m\tn\na\t1\nb\t2", json!([1, 2])),
    ] {
        assert_eq!(passed(input, "a.csv", content).each("/n"), expected, "{content}");
    }
}

fn minutes(input: &str, times: &[&str]) -> Ran {
    let job = format!("{COUNT}, window: {{size: 1m}}, input: {{topic: t, time: ts, {input}}}");
    run_on(&job, "a.jsonl", lines(times.iter().map(|time| json!({ "ts": time }))))
}

#[test]
fn a_time_that_leaves_no_doubt_needs_no_format() {
    let times = [
        "2026/01/31 22:05",
        "2026/1/31 10:05:09 PM",
        "Sat, 31 Jan 2026 23:05:00 +0100",
        "Sat, 31 Jan 2026 17:05:00 EST",
        "31/Jan/2026:22:05:07 +0000",
        "January 31st, 2026 at 10:05pm",
        "31-JAN-2026 22:05",
        "Sat Jan 31 22:05:59 UTC 2026",
        "Sat Jan 31 2026 23:05:00 GMT+0100 (Central European Standard Time)",
        "2026-01-31 23:05:00.5 +0100 CET",
    ];
    let ran = minutes("", &times);
    assert_eq!((ran.each("/window/start"), &*ran.stderr), (json!(["2026-01-31T22:05:00Z"]), ""));
    assert_eq!(minutes("", &["Jan 5, 2026 12:30 AM"]).each("/window/start"), json!(["2026-01-05T00:30:00Z"]));
    for doubtful in ["01/02/2026", "31/01/2026 10:00", "01.02.2026", "01-Feb-26", "2026-01-31 10:00 IST"] {
        minutes("", &[doubtful]).assert_says(1, &["`time_format`"]);
    }
}

#[test]
fn a_time_format_says_how_times_are_written() {
    for (input, time, start) in [
        ("time_format: '%d/%m/%Y'", "01/02/2026", "2026-02-01T00:00:00Z"),
        ("time_format: '%m/%d/%Y %I:%M:%S %p'", "1/2/2026 1:02:03 PM", "2026-01-02T13:02:00Z"),
        ("time_format: '%d.%m.%y %H:%M', time_zone: Europe/Berlin", "01.07.26 12:00", "2026-07-01T10:00:00Z"),
        (
            "time_format: '%d/%m/%Y %H:%M %z', time_zone: Europe/Berlin",
            "01/07/2026 12:00 -0100",
            "2026-07-01T13:00:00Z",
        ),
        ("time_format: '%Y%m%d%H'", "2026013109", "2026-01-31T09:00:00Z"),
        ("time_format: '%d/%m/%Y'", "2026-01-31T10:00:00Z", "2026-01-31T10:00:00Z"),
    ] {
        assert_eq!(minutes(input, &[time]).each("/window/start"), json!([start]), "{input}");
    }
    minutes("time_format: '%d/%m/%Y'", &["01/31/2026"]).assert_says(1, &["does not fit the `time_format`"]);
    for pattern in ["dd/MM/yyyy", "%H:%M", "%d/%m/%Y %"] {
        let error = try_job(&format!("{COUNT}, input: {{topic: t, time_format: '{pattern}'}}")).err().unwrap();
        assert!(error.contains("input.time_format") && error.contains("strftime"), "{error}");
    }
}

#[test]
fn text_has_the_field_line() {
    let job = |input| format!("service: filter, where: \"line LIKE '%b%'\", input: {{topic: t, {input}}}");
    for (input, name) in [("format: text", "a.json"), ("", "a.log")] {
        assert_eq!(run_on(&job(input), name, "[\na \"b\"\r\n\nc\n").outputs(), [json!({ "line": "a \"b\"" })]);
    }
}
