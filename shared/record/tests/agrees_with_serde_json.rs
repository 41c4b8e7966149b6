//! The scanner accepts what serde_json accepts and finds the same values, whatever it has guessed before.

use rand::prelude::*;
use weirstat_record::{Fields, NoEnvelope, Path, Step, Value, json};

mod oracle;

const KEYS: &[&str] =
    &["a", "b", "c", r"\u0061", "", "ü", r"q\\", "a_key_longer_than_sixteen_bytes", r"\ud800", "a.b", "a.a", "c.a.a"];
const SCALARS: &[&str] = &[
    "0",
    "-0",
    "12",
    "-3.50",
    "1e3",
    "1E-2",
    "123456789012345678901234567890",
    "true",
    "false",
    "null",
    r#""""#,
    r#""x""#,
    r#""a string of more than sixteen bytes""#,
    r#""\"\\\/\b\f\n\r\t""#,
    r#""\u00e9\ud83d\ude00""#,
    r#""\udc00""#,
    r#""日本語""#,
    r#""fifteen bytes..\\""#,
];
const NOISE: &[u8] = b"{}[]\",:\\ \n\t0123456789.eE+-tfnu\x00\x1f\x7f\xc3\xff";

fn space(rng: &mut StdRng) -> &'static str {
    if rng.random_bool(0.9) { "" } else { [" ", "\n  ", "\t\r"][rng.random_range(0..3)] }
}

/// `layout` decides the keys, spaces and nesting, so that records repeat theirs; `rng` decides the rest.
fn value(layout: &mut StdRng, rng: &mut StdRng, depth: u32) -> String {
    let (kind, count) = (if depth == 0 { 0 } else { layout.random_range(0..2 + 2 * depth) }, layout.random_range(0..6));
    if kind > 1 {
        return (*SCALARS.choose(rng).unwrap()).to_owned();
    }
    let member = |_| {
        let key =
            if kind == 0 { format!("\"{}\"{}:", KEYS.choose(layout).unwrap(), space(layout)) } else { String::new() };
        let last = if rng.random_bool(0.02) { " " } else { space(layout) };
        format!("{}{key}{}{}{last}", space(layout), space(layout), value(layout, rng, depth + 1))
    };
    let members = (0..count).map(member).collect::<Vec<_>>().join(",");
    if kind == 0 { format!("{{{members}}}") } else { format!("[{members}]") }
}

#[test]
fn on_valid_and_broken_records() {
    let (mut oracle, mut rng, mut valid) = (oracle::Oracle::new(), StdRng::seed_from_u64(1), 0);
    for round in 0..200_000 {
        // One reader has many layouts in turn, until it gives up on them. The others have few.
        if round > 100_000 && round % 1000 == 0 {
            oracle = oracle::Oracle::new();
        }
        let mut layout = StdRng::seed_from_u64(round / 100 + rng.random_range(0..2));
        let mut record = value(&mut layout, &mut rng, 0).into_bytes();
        let at = rng.random_range(0..record.len());
        match rng.random_range(0..8) {
            0 => record[at] = *NOISE.choose(&mut rng).unwrap(),
            1 => record.insert(at + 1, *NOISE.choose(&mut rng).unwrap()),
            2 => drop(record.remove(at)),
            3 => record.truncate(at),
            _ => {}
        }
        valid += usize::from(oracle.check(&record));
    }
    assert!((80_000..160_000).contains(&valid), "{valid}");
}

#[test]
fn when_a_known_member_stands_where_it_may_not() {
    let mut oracle = oracle::Oracle::new();
    assert!(oracle.check(br#"{"a":1,"b":2,"c":"long enough"}"#) && oracle.check(br#"{"b":1,"a":2,"c":"long enough"}"#));
    assert!(!oracle.check(br#"{"a":1{"b":2,"c":"long enough"}"#) && !oracle.check(br#"{,"a":1,"c":"long enough"}"#));
}

#[test]
fn when_a_name_with_a_dot_stands_beside_an_object() {
    let mut fields = Fields::default();
    let slot = fields.slot(Path(["log", "level"].map(|key| Step::Key(key.to_owned())).into()));
    let mut reader = json::Reader::new(&fields, &[]);
    let records = [r#"{"log.level":"info","log":{"logger":"x"}}"#, r#"{"log":{"logger":"x"},"log.level":"info"}"#];
    for record in records.iter().chain(&records) {
        assert_eq!(reader.read(record.as_bytes(), &NoEnvelope).unwrap().get(slot), Value::Text("info"), "{record}");
    }
}

#[test]
fn when_keys_are_data_and_never_repeat() {
    let mut oracle = oracle::Oracle::new();
    let many: String = (0..3000).map(|n| format!(r#""k{n}":{{"a":0}},"#)).collect();
    for n in 0..10_000 {
        let before = if n % 1000 == 0 { &many } else { "" };
        assert!(oracle.check(
            format!(r#"{{{before}"{n:0width$}":1,"a":{{"{n}":2,"b":{n}}},"b":"x"}}"#, width = n % 400).as_bytes()
        ));
    }
}

#[test]
fn when_a_layout_is_that_of_a_record_with_other_slots_or_another_length() {
    let mut oracle = oracle::Oracle::new();
    let records = [
        r#"{"a":1,"b":2,"a":3}"#,
        r#"{"a":4,"b":5}"#,
        r#"{"a":6,"b":7,"a":8}"#,
        r#"{"a":{"b":1},"a":2}"#,
        r#"{"a":{"b":3}}"#,
    ];
    assert!(records.iter().chain(&records).all(|record| oracle.check(record.as_bytes())));
    for length in (0..200).chain(8150..8200).rev() {
        let record = format!(r#"{{"b":1,"a":"{}"}}"#, "x".repeat(length));
        assert!(oracle.check(record.as_bytes()));
        assert!((1..4).all(|cut| !oracle.check(&record.as_bytes()[..record.len() - cut])));
    }
}

#[test]
fn when_any_byte_of_a_record_with_a_known_layout_is_another() {
    let mut oracle = oracle::Oracle::new();
    for length in 0..140 {
        let record = format!(r#"{{"b":-10,"fifteen_long":"{}é","a":"z"}}"#, "x".repeat(length)).into_bytes();
        assert!(oracle.check(&record));
        for (at, byte) in (0..record.len()).flat_map(|at| b"\"\\\0\n\xC3\xFF-0".map(|byte| (at, byte))) {
            oracle.check(&[&record[..at], &[byte], &record[at + 1..]].concat());
        }
    }
}
