//! The short cut for a time in the same minute as the last must give what parsing it afresh does.
#![no_main]

use weirstat_record::Value;
use weirstat_record::time::{self, Parser, TimeZone, Unit};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let arena = bumpalo::Bump::new();
    for (unit, zone) in [(None, TimeZone::UTC), (Some(Unit::S), TimeZone::get("Europe/Berlin").unwrap())] {
        let mut parser = Parser::new(unit, zone.clone());
        for line in text.lines() {
            let (nearby, afresh) = (parser.parse_nearby(line), parser.parse_and_remember(Value::Text(line), &arena).ok());
            assert!(nearby.is_none() || nearby == afresh, "{line}");
            assert!(afresh.is_none_or(|time| time::VALID.contains(&time)));
        }
    }
});
