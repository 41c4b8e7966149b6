//! Any text either is refused or evaluates, to valid JSON or a reject.
#![no_main]

use weirstat_expr::{Expr, canonical, split_alias};
use weirstat_record::{Fields, NoEnvelope, json};

const RECORD: &str = r#"{"n":7,"x":-2.5e300,"s":"Köln","i":-170141183460469231731687303715884105728,"a":[1,{"b":null}]}"#;

libfuzzer_sys::fuzz_target!(|source: &str| {
    canonical(source);
    split_alias(source);
    let mut fields = Fields::default();
    let Ok(expr) = Expr::compile(source, &mut fields) else { return };
    let mut reader = json::Reader::new(&fields, &[]);
    let record = reader.read(RECORD.as_bytes(), &NoEnvelope).unwrap();
    if let Ok(value) = expr.value(&record) {
        let mut json = Vec::new();
        value.text(record.arena);
        value.write_json(&mut json);
        serde_json::from_slice::<serde::de::IgnoredAny>(&json).unwrap();
    }
});
