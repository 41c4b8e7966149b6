//! Any bytes, read as Avro and as Protobuf, are rejected or give valid JSON. As a schema, they are refused or read by.
#![no_main]

use std::sync::{Arc, LazyLock};

use weirstat_formats::{Decoder, Layout, Schema};
use weirstat_record::{Fields, NoEnvelope, Path, Step};

static SCHEMAS: LazyLock<[Arc<Schema>; 2]> = LazyLock::new(|| {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/formats/schemas");
    let text = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    let avro = Schema::avro(&text("order.avsc"), &[("shop.Place".to_owned(), text("place.avsc"))]);
    let protobuf = Schema::protobuf(&folder.join("shop/order.proto"), text("shop/order.proto"), Some("Order"));
    [avro, protobuf].map(|schema| Arc::new(schema.unwrap()))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut fields = Fields::default();
    for path in ["at", "price", "rating", "place", "place.position.1", "tags", "counts.a", "extra", "extra.ok"] {
        let step = |step: &str| step.parse().map_or_else(|_| Step::Key(step.to_owned()), Step::Index);
        fields.slot(Path(path.split('.').map(step).collect()));
    }
    let mut parts = bytes.splitn(2, |byte| *byte == 0xFE);
    let own = Schema::avro(&String::from_utf8_lossy(parts.next().unwrap()), &[]).ok().map(Arc::new);
    let own = own.map(|schema| (schema, parts.next().unwrap_or_default()));
    for (schema, bytes) in SCHEMAS.iter().map(|schema| (Arc::clone(schema), bytes)).chain(own) {
        let mut decoder = Decoder::new(&Layout::Schema(schema), &fields, &[]).unwrap();
        if let Ok(record) = decoder.read(bytes, &NoEnvelope) {
            (0..fields.paths().len()).for_each(|slot| _ = record.get(slot).text(record.arena));
            serde_json::from_str::<serde::de::IgnoredAny>(&record.to_json()).unwrap();
        }
    }
});
