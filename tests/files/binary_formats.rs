//! Avro and Protobuf, with bytes spelt out here. tests/formats has those that other libraries write.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};
use weirstat_formats::Decoder;
use weirstat_record::NoEnvelope;

use crate::COUNT;
use crate::support::{Folder, job, parse, try_job};

const AVRO: &str = r#"{"type": "record", "name": "Node", "fields": [
    {"name": "n", "type": "long"},
    {"name": "s", "type": ["null", "string"]},
    {"name": "list", "type": {"type": "array", "items": ["null", "Node"]}},
    {"name": "map", "type": {"type": "map", "values": {"type": "bytes", "logicalType": "decimal", "precision": 4}}}
]}"#;
const PROTO: &str = "syntax = 'proto3'; import 'google/protobuf/timestamp.proto';
    message Part { sint64 n = 1; }
    message Node { sint64 n = 1; optional string s = 2; repeated Node list = 3; map<string, int32> map = 4;
    Part part = 5; google.protobuf.Timestamp at = 6; }";

/// Both are n 1, s "a", a list of one with n 2, and a map of k to 7.
const AVRO_RECORD: &[u8] = b"\x02\x02\x02a\x02\x02\x04\0\0\0\0\x02\x02k\x02\x07\0";
const PROTO_RECORD: &[u8] = b"\x08\x02\x12\x01a\x1a\x02\x08\x04\x22\x05\x0a\x01k\x10\x07";

/// Gives a record's `n`, `s`, `list[0].n`, `map.k` and `list[0]`, and then all of it, or why it is rejected.
fn reader(name: &str, schema: &str) -> impl FnMut(&[u8]) -> Result<Vec<Json>, String> + use<> {
    let folder = Folder::new();
    let path = folder.write(name, schema).path(name);
    let fields = "[n, s, 'list[0].n', map.k, 'list[0]']";
    let job = job(&format!("service: distinct, field: {fields}, input: {{topic: t, schema: '{}'}}", path.display()));
    let mut decoder = Decoder::new(&job.sources[0].layout, &job.fields, &[]).unwrap();
    move |bytes| {
        let record = decoder.read(bytes, &NoEnvelope).map_err(|reject| reject.to_string())?;
        let field = |slot| {
            let mut json = Vec::new();
            record.get(slot).write_json(&mut json);
            parse(&json)
        };
        Ok((0..5).map(field).chain([parse(record.to_json().as_bytes())]).collect())
    }
}

#[test]
fn a_schema_file_reads_records_with_framing_and_without() {
    let expected = [json!(1), json!("a"), json!(2), json!(7)];
    let (mut avro, mut protobuf) = (reader("a.avsc", AVRO), reader("a.proto", PROTO));
    for framing in [&b""[..], b"\0\0\0\0\x07", b"", b"\x010123456789abcdef", b"\xC3\x0101234567"] {
        assert_eq!(avro(&[framing, AVRO_RECORD].concat()).unwrap()[..4], expected);
    }
    // It begins as framing does.
    assert_eq!(avro(b"\0\x02\x06abc\0\0").unwrap()[..2], [json!(0), json!("abc")]);
    for framing in [&b""[..], b"\0\0\0\0\x07\x02\x02", b"\x010123456789abcdef\x02\x02"] {
        assert_eq!(protobuf(&[framing, PROTO_RECORD].concat()).unwrap()[..4], expected);
    }
    assert_eq!(protobuf(b"\0\0\0\0\x07\0\x08\x01").unwrap()[5], json!({ "n": -1 }));
    assert!(protobuf(b"\0\0\0\0\x07\x02\x08").unwrap_err().contains("no message at the indexes [4]"));
}

#[test]
fn what_protobuf_leaves_out_has_its_default() {
    let read = reader("a.proto", PROTO)(b"").unwrap();
    assert_eq!(read[..2], [json!(0), Json::Null]);
    assert_eq!(read[5], json!({ "n": 0, "s": null, "list": [], "map": {}, "part": null, "at": null }));
    let old = "syntax = 'proto2'; message M { optional sint32 n = 1 [default = -3]; optional string s = 2;
        repeated group List = 3 { optional int32 n = 1; } }";
    assert_eq!(reader("a.proto", old)(b"\x1b\x08\x05\x1c").unwrap()[..3], [json!(-3), Json::Null, json!(5)]);
}

#[test]
fn depth_and_claimed_lengths_are_bounded() {
    let mut avro = reader("a.avsc", AVRO);
    assert!(avro(&b"\x02\0\x02\x02".repeat(100_000)).unwrap_err().contains("nested"));
    assert!(avro(b"\x02\0\xfe\xff\xff\xff\xff\xff\xff\xff\x7f").unwrap_err().contains("claims"));
    assert!(avro(b"\x02\x02\xfe\xff\xff\xff\xff\xff\xff\xff\x7f").unwrap_err().contains("ends too soon"));
    assert!(avro(&[AVRO_RECORD, b"x"].concat()).unwrap_err().contains("another schema"));
    let mut protobuf = reader("a.proto", PROTO);
    assert!(protobuf(&[0x7B; 100_000]).unwrap_err().contains("nested"));
    let nest = |inner: Vec<u8>, _| [vec![0x1A, inner.len() as u8 | 0x80, (inner.len() >> 7) as u8], inner].concat();
    assert!(protobuf(&(0..5000).fold(Vec::new(), nest)).unwrap_err().contains("nested"));
}

#[test]
fn damaged_bytes_are_rejected_or_read_as_their_json_would_be() {
    let mut random = StdRng::seed_from_u64(1);
    for (mut read, whole) in [(reader("a.avsc", AVRO), AVRO_RECORD), (reader("a.proto", PROTO), PROTO_RECORD)] {
        let mut compared = 0;
        for _ in 0..30_000 {
            let mut bytes = whole.to_vec();
            for _ in 0..random.random_range(1..4) {
                let (at, byte) =
                    (random.random_range(0..bytes.len()), random.random::<u8>() >> random.random_range(0..8));
                match random.random_range(0..3) {
                    0 => bytes[at] = byte,
                    1 => bytes.insert(at, byte),
                    _ => drop(bytes.remove(at)),
                }
            }
            let Some(read) = read(&bytes).ok().filter(|read| read[5].get("unreadable").is_none()) else { continue };
            let pointers = ["/n", "/s", "/list/0/n", "/map/k", "/list/0"];
            assert_eq!(read[..5], pointers.map(|at| read[5].pointer(at).cloned().unwrap_or_default()), "{bytes:?}");
            compared += 1;
        }
        assert!(compared > 300, "{compared}");
    }
}

#[test]
fn a_protobuf_file_has_each_message_after_its_length() {
    let folder = Folder::new();
    let message = [&[PROTO_RECORD.len() as u8], PROTO_RECORD].concat();
    folder
        .write("jobs.yaml", "jobs: {j: {service: window, aggregates: {s: sum(n)}, input: {topic: t, schema: a.proto}}}")
        .write("a.proto", PROTO)
        .write("whole", [&message[..], b"\0\x01\x0f", &message].concat())
        .write("cut", &message[..9])
        .write("sample.csv", "n\n5");
    let ran = folder.run("run jobs.yaml --input whole sample.csv");
    assert_eq!(ran.each("/result/s"), json!([7]));
    ran.assert_says(0, &["whole:3:", "not Protobuf of type `Node`"]);
    folder.run("run jobs.yaml --input cut").assert_says(1, &["message 1", "follows its length"]);
}

#[test]
fn settings_that_do_not_go_together_are_refused_without_their_secrets() {
    let folder = Folder::new();
    folder.write("a.proto", PROTO).write("bad.proto", "syntax = 'proto3';\nmessage {").write("a.txt", AVRO);
    for (input, cause) in [
        ("format: protobuf", "input.format: `protobuf` needs"),
        ("schema: $/none.avsc", "input.schema: cannot read"),
        ("schema: $/bad.proto", "bad.proto:2:"),
        ("schema: $/a.txt", "set `format`"),
        ("schema: $/a.proto, message: Nod", "it has Part, Node"),
        ("schema: $/a.proto, registry: 'http://127.0.0.1'", "not both"),
        ("format: csv, registry: 'http://u:hunter2@127.0.0.1'", "input.registry: it is for"),
        ("registry: 'u:hunter2@127.0.0.1'", "http://"),
        ("registry: {url: 'http://127.0.0.1', pasword: hunter2}", "did you mean `password`"),
        ("registry: {url: 'http://127.0.0.1', password: hunter2}", "`username`"),
        ("registry: [hunter2]", "expected text"),
        ("columns: [a, a]", "twice"),
        ("separator: ab", "one ASCII character"),
    ] {
        let input = input.replace("$/", folder.path("").to_str().unwrap());
        let error = try_job(&format!("{COUNT}, input: {{topic: t, {input}}}")).err().unwrap();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    for (format, cause) in [("avro", "`registry`"), ("csv", "`columns`")] {
        assert!(
            job(&format!("{COUNT}, input: {{topic: t, format: {format}}}")).unfit_for_kafka().unwrap().contains(cause)
        );
    }
}
