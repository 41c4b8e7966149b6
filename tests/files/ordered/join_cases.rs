//! Joins with known answers, and those that are refused.

use serde_json::json;

use super::{TIMED, assert_refused, rows, run, sorted};
use crate::support::Folder;

const ORDERS: &str = "n,ts,sku\n1,10,x\n2,20,y\n3,30,\n4,40,z\n";
const PRODUCTS: &str = "n,id,price\n7,x,1\n8,y,2\n9,x,3\n";

fn look_up(table: &str, job: &str) -> Vec<String> {
    let inputs =
        format!("order: {{topic: orders, key: sku}}, product: {{topic: products, key: id, table: true{table}}}");
    rows(&run(
        &format!("service: join, inputs: {{{inputs}}}{job}"),
        &[("orders.csv", ORDERS), ("products.csv", PRODUCTS)],
    ))
}

#[test]
fn a_table_gives_each_keys_latest_record() {
    let found =
        |pairs: &[(u8, Option<u8>)]| sorted(pairs.iter().map(|(order, it)| json!({"order": order, "product": it})));
    assert_eq!(look_up("", ""), found(&[(1, Some(9)), (2, Some(8))]));
    assert_eq!(look_up(", optional: true", ""), found(&[(1, Some(9)), (2, Some(8)), (3, None), (4, None)]));
    // The older record of `x` would do, but it has been replaced.
    assert_eq!(look_up("", ", match: product.price < 3"), found(&[(2, Some(8))]));
    assert_eq!(look_up("", ", match: product.price > order.n"), found(&[(1, Some(9))]));
}

#[test]
fn two_streams_and_a_table_are_one_join() {
    let inputs = format!(
        "order: {{topic: orders, {TIMED}}}, payment: {{topic: payments, optional: true, {TIMED}}}, \
         product: {{topic: products, key: id, table: true}}"
    );
    let files = [("orders.csv", ORDERS), ("payments.csv", "n,ts,sku\n5,15,x\n6,26,y\n"), ("products.csv", PRODUCTS)];
    let expected =
        [json!({"order": 1, "payment": 5, "product": 9}), json!({"order": 2, "payment": null, "product": 8})];
    assert_eq!(
        rows(&run(&format!("service: join, key: sku, within: 5s, inputs: {{{inputs}}}"), &files)),
        sorted(expected)
    );
}

#[test]
fn a_record_can_match_itself_and_keys_are_text() {
    let records = r#"{"n":1,"ts":1,"k":1.0}
{"n":2,"ts":2,"k":"1"}
{"n":3,"ts":3,"k":"01"}"#;
    let settings =
        format!("service: join, key: k, within: 5s, inputs: {{a: {{topic: t, {TIMED}}}, b: {{topic: t, {TIMED}}}}}");
    let expected = [(1, 1), (1, 2), (2, 1), (2, 2), (3, 3)].map(|(a, b)| json!({"a": a, "b": b}));
    assert_eq!(rows(&run(&settings, &[("t.jsonl", records)])), sorted(expected));
}

#[test]
fn a_bad_value_rejects_its_record_if_a_term_names_it_alone_and_else_matches_nothing() {
    let files = [("a.csv", "n,k,v\n1,x,1\n2,x,many\n"), ("b.csv", "n,k,v\n3,x,5\n")];
    let join = |condition| {
        run(&format!("service: join, key: k, inputs: {{a: {{topic: a}}, b: {{topic: b}}}}, match: {condition}"), &files)
    };
    for condition in ["a.v < 3", "a.v < b.v"] {
        assert_eq!(rows(&join(condition)), sorted([json!({"a": 1, "b": 3})]));
    }
    join("a.v < 3").assert_says(0, &["a.v < 3", "\"many\" is not a finite number"]);
    join("a.w < b.v").assert_says(2, &["`w`"]);
}

#[test]
fn check_names_the_method() {
    for (settings, inputs, method) in [
        ("key: k, within: 1m", "", "symmetric hash join"),
        ("match: lower(a.k) = b.k, within: 1m", "", "symmetric hash join"),
        ("key: k, within: 1m", ", c: {topic: c}", "M-join"),
        ("match: a.x = b.x and b.y = c.y, within: 1m", ", c: {topic: c}", "nested loops"),
        ("key: k, within: {records: 5}", "", "last records"),
    ] {
        let job =
            format!("jobs: {{j: {{service: join, {settings}, inputs: {{a: {{topic: a}}, b: {{topic: b}}{inputs}}}}}}}");
        let ran = Folder::new().write("jobs.yaml", job).run("check jobs.yaml");
        assert!(ran.stdout.contains(method), "{settings}: {ran:?}");
    }
}

#[test]
fn joins_that_make_no_sense_are_refused() {
    for (settings, a, b, phrase) in [
        ("within: 1m", "", "", "set `key` or `match`"),
        ("match: x < b.x", "", "", "`x` must start with the name of an input"),
        ("match: a.x = kafka_key() || b.x", "", "", "kafka_key()"),
        ("within: 1m", "key: k", "", "`key` must be set, as another input has one"),
        ("key: k", "", "key: [x, y]", "its key has 2 part(s)"),
        ("key: k", "optional: true", "table: true", "neither `optional` nor a `table`"),
        ("match: a.x < b.x", "", "table: true", "a table needs a `key`"),
        ("key: k", "within: 1m", "", "set it on the job"),
        ("key: k, within: 1m", "", "within: {records: 3}", "cannot also count records"),
        ("key: k", "within: {records: 3}", "", "as another input has it"),
    ] {
        assert_refused(
            &format!("service: join, {settings}, inputs: {{a: {{topic: a, {a}}}, b: {{topic: b, {b}}}}}"),
            phrase,
        );
    }
    assert_refused("service: join, key: k, input: {topic: a}", "from 2 to 16 `inputs`");
}

#[test]
fn select_reads_a_field_as_its_input_does() {
    let inputs = "a: {topic: a, key: k, null_values: [NA]}, b: {topic: b, key: k, null_values: [NA]}";
    let job = format!("service: join, inputs: {{{inputs}}}, select: {{dotted: a.p.q, blank: b.v}}");
    let ran = run(&job, &[("a.csv", "k,p.q\n1,x\n"), ("b.jsonl", r#"{"k":1,"v":"NA"}"#)]);
    assert_eq!(ran.outputs(), [json!({ "dotted": "x", "blank": null })]);
}

#[test]
fn epoch_is_refused_where_the_inputs_read_times_differently() {
    let inputs = "inputs: {a: {topic: a, key: k, time: t}, b: {topic: b, key: k, time: t, time_zone: Asia/Tokyo}}";
    for uses in ["match: epoch(a.t) < epoch(b.t)", "select: {at: epoch(b.t)}"] {
        let refusal = crate::support::try_job(&format!("service: join, within: 1m, {inputs}, {uses}")).err();
        assert!(refusal.is_some_and(|why| why.contains("epoch() is ambiguous")), "{uses}");
    }
}
