//! Each line is read as JSON, which must agree with serde_json and with a skim, and as CSV, which must give valid JSON.
#![no_main]

#[path = "../../shared/record/tests/oracle/mod.rs"]
mod oracle;

use weirstat_record::{Fields, NoEnvelope, Path, Step, Value, csv, json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut oracle, mut fields) = (oracle::Oracle::new(), Fields::default());
    let slot = fields.slot(Path(vec![Step::Key("b".to_owned())]));
    let mut table = csv::Table { is_padded: bytes.len() % 2 == 0, ..csv::Table::new(b';', ["a", "b"].map(str::to_owned).into()) };
    table.survey(String::from_utf8_lossy(bytes).lines(), None);
    let (mut rows, mut objects) = (csv::Reader::new(&fields, table), json::Reader::new(&fields, &[]));
    for record in bytes.split(|&byte| byte == 0xFE) {
        oracle.check(record);
        if let Ok(Value::Text(text) | Value::Literal(text)) = objects.read(record, &NoEnvelope).map(|it| it.get(slot)) {
            let mut is_found = false;
            let skimmed = json::skim(record, "b", |value| is_found |= [Value::Text(text), Value::Literal(text)].contains(&value));
            assert!(is_found || skimmed.is_none());
        }
        if let Ok(row) = rows.read(&record[..csv::row_end(record, b';').unwrap_or(record.len())], &NoEnvelope) {
            row.get(slot).text(row.arena);
            serde_json::from_str::<serde::de::IgnoredAny>(&row.to_json()).unwrap();
        }
    }
});
