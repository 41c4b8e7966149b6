//! Topics that do not hold JSON. tests/formats has those that need a registry.

use rdkafka::producer::BaseRecord;
use serde_json::json;

use crate::site::Site;

#[test]
fn each_format_is_read_from_a_topic() {
    let sum =
        |field, input| format!("service: window, aggregates: {{s: sum({field})}}, input: {{topic: $in, {input}}}");
    let formats: [(&str, String, [&[u8]; 3]); 4] = [
        ("avro", sum("n", "schema: a.avsc"), [b"\x04", b"\0\0\0\0\x01\x06", b"\x04\x04"]),
        ("protobuf", sum("n", "schema: a.proto"), [b"\x08\x02", b"\0\0\0\0\x01\0\x08\x03", b"\x08"]),
        ("csv", sum("n", "columns: [s, n], separator: ';', decimal_mark: comma"), [b"a;1,5", b"\"b;\";3,5\r\n", b"c"]),
        ("text", sum("line", "format: text"), [b"2", b"3\n", b"\xff"]),
    ];
    for (name, settings, records) in formats {
        let site = Site::new(&format!("format-{name}"), 1, &settings);
        site.folder
            .write("a.avsc", r#"{"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}]}"#)
            .write("a.proto", "syntax = 'proto3'; message R { int64 n = 1; }");
        let producer = site.kafka.producer(None);
        records.into_iter().for_each(|record| producer.send(BaseRecord::to(&site.input).payload(record)));
        producer.flush();
        site.run_to_end();
        assert_eq!((site.each("/result/s"), site.kafka.read(&site.topic(".rejects")).len()), (json!([5]), 1), "{name}");
    }
}
