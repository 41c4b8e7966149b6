use weirstat_expr::{Expr, canonical, split_alias};
use weirstat_record::{Envelope, Fields, json};

const RECORD: &str = r#"{"n": 7, "x": 2.5, "s": "Köln ", "num": "12", "zip": "00501", "yes": true, "none": null, "big": 18446744073709551617,
  "from": "a@b.example", "end": 9, "user": {"order": [1, {"id": "deep"}]}, "a.b c": 3, "@timestamp": "2026-01-01 10:00:00.5"}"#;

struct Message;

impl Envelope for Message {
    fn key(&self) -> Option<&[u8]> {
        Some(b"the key")
    }

    fn header_at(&self, index: usize) -> Option<(&[u8], Option<&[u8]>)> {
        [("h", "first"), ("h", "last")].get(index).map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())))
    }
}

/// The value as JSON, or the reject or error.
fn evaluate(source: &str) -> Result<String, String> {
    let mut fields = Fields::default();
    let expr = Expr::compile(source, &mut fields)?;
    let mut reader = json::Reader::new(&fields, &[]);
    let record = reader.read(RECORD.as_bytes(), &Message).unwrap();
    expr.value(&record).map(|value| value.quoted()).map_err(|reject| reject.to_string())
}

/// Each line is an expression, ` => `, and its value.
#[track_caller]
fn assert_values(table: &str) {
    for (source, value) in table.lines().filter_map(|line| line.split_once(" => ")) {
        assert_eq!(evaluate(source).as_deref(), Ok(value), "{source}");
        assert_eq!(evaluate(&canonical(source)).as_deref(), Ok(value), "{}", canonical(source));
    }
}

#[test]
fn fields_may_be_nested_quoted_or_named_like_keywords() {
    assert_values(
        r#"user.order[1].id => "deep"
           user.order[0] + end => 10
           user.order[5] => null
           user.order => [1,{"id":"deep"}]
           "a.b c" => 3
           from => "a@b.example"
           N => null
           kafka_key() => "the key"
           kafka_header('h') => "last"
           kafka_header('other') => null"#,
    );
}

#[test]
fn arithmetic_is_exact_on_integers_and_never_truncates() {
    assert_values(
        "n / 2 => 3.5
         1 + 2 * -n => -13
         n % 4 => 3
         num * x => 30
         big + 1 => 18446744073709551618
         n / 0 => null
         none + 1 => null
         abs(-x) => 2.5
         floor(-x) => -3
         ceil(x) => 3
         round(x) => 3
         round(-x) => -3
         round(3.14159, 2) => 3.14
         round(1250, -2) => 1300",
    );
}

#[test]
fn conditions_have_three_values() {
    assert_values(
        "none = 1 => null
         none = 1 OR yes => true
         none = 1 AND yes => null
         none = 1 AND NOT yes => false
         NOT none => null
         none IS NULL AND missing IS NULL AND n IS NOT NULL => true
         n IN (1, 7) => true
         n IN (1, null) => null
         n NOT IN (1, 2) => true
         n BETWEEN 7 AND 8 => true
         n NOT BETWEEN 1 AND none => null
         CASE WHEN none THEN 1 WHEN n > 5 THEN 2 ELSE 3 END => 2
         CASE n WHEN 1 THEN 1 END => null
         coalesce(none, missing, n) => 7",
    );
}

#[test]
fn numbers_and_text_compare_as_their_user_means() {
    assert_values(
        "num = 12.0 => true
         n = '7' => true
         zip = 501 => true
         n = '007' => false
         yes = 1 => true
         @timestamp > '2026-01-01T09:00:00Z' AND 1767261600 > '2026-01-01' => true
         s = 1 => false
         num > 9 => true
         n < 'a' => true
         'b' >= 'a' => true
         big = 18446744073709551616 => false
         yes = 'TRUE' => true
         n <> 7 OR n != 7 => false",
    );
}

#[test]
fn text_functions_count_characters() {
    assert_values(
        r#"lower(s) || upper(s) => "köln KÖLN "
           length(trim(s)) => 4
           length(user.order) => 2
           n + 1 || 'a' => "8a"
           trim('xxaxx', 'x') => "a"
           substr(s, 2, 2) => "öl"
           substr(s, -2) => "n "
           substr(s, 0, 2) => "K"
           split_part(from, '@', 2) => "b.example"
           split_part(from, '.', -1) => "example"
           split_part(from, '@', 3) => ""
           concat(n, none, '-', x) => "7-2.5"
           s || none => null
           s LIKE 'K_ln%' => true
           'a.c' LIKE 'a.' OR 'abc' LIKE 'a.c' => false
           '50%' LIKE '50!%' ESCAPE '!' => true
           s NOT ILIKE 'kÖ%' => false
           regexp_like(from, '^\w@') => true"#,
    );
}

#[test]
fn times_addresses_and_places() {
    assert_values(
        r#"epoch(@timestamp) => 1767261600.5
           epoch(1767261600000) => 1767261600
           ip_prefix('192.0.2.77', 24) => "192.0.2.0/24"
           ip_prefix('192.0.2.77', 0) => "0.0.0.0/0"
           ip_prefix('2001:db8:ffff::1', 33) => "2001:db8:8000::/33"
           geohash(57.64911, 10.40744, 5) => "u4pru"
           geohash(90, 0, 5) => "upbpb""#,
    );
}

#[test]
fn errors_name_their_cause() {
    for (source, cause) in [
        ("s + 1", "bad_value: s + 1: \"Köln \" is not a finite number"),
        ("s > 1", "is not a finite number"),
        ("1e308 * 10", "too large"),
        ("NOT s", "is not true or false"),
        ("ip_prefix(s, 8)", "is not an IP address"),
        ("geohash(91, 0, 5)", "bad_value"),
        ("substr(s)", "substr(text, start[, length])"),
        ("regexp_like(s, '(')", "not a valid pattern"),
        ("first name", "double quotes"),
        ("lower(s", "YAML ends a value at a comma"),
        ("n >", "not a valid expression"),
        ("user.order[n]", "a path is"),
    ] {
        assert!(evaluate(source).is_err_and(|why| why.contains(cause)), "{source}: {:?}", evaluate(source));
    }
}

#[test]
fn an_alias_is_split_off_but_not_out_of_text() {
    assert_eq!(split_alias("lower('ü as x')\n AS \"the name\""), Some(("lower('ü as x')\n ", "the name".to_owned())));
    assert_eq!(split_alias("concat(a, ' as b')"), None);
}
