//! `cluster`, `itemsets`, `classify` and joins in `moments`, as a user meets them.

use serde_json::{Value as Json, json};

use crate::on_values;
use crate::support::{Folder, finish, lines, parse, root, run_on, try_job};

/// Runs the command in the comment of an example's job file.
fn example(name: &str) -> Vec<Json> {
    let jobs = std::fs::read_to_string(root().join(format!("examples/{name}/jobs.yaml"))).unwrap();
    let comment = jobs.lines().filter_map(|line| line.strip_prefix("#   ")).collect::<String>();
    let folder = Folder::new();
    let predictions = folder.path("predictions.jsonl").display().to_string();
    let arguments = comment.replace('\\', " ").replace("predictions.jsonl", &predictions);
    let mut command = folder.command(arguments.strip_prefix("weirstat ").unwrap());
    command.current_dir(root());
    finish(command, b"").each("/result").as_array().unwrap().clone()
}

#[test]
fn the_examples_find_what_is_in_their_data() {
    let rounded = |center: &Json| [0, 1].map(|axis| center["at"][axis].as_f64().unwrap().round());
    let depots: Vec<_> = example("cluster")[0]["centers"].as_array().unwrap().iter().map(rounded).collect();
    assert_eq!(depots, [[2.0, 3.0], [6.0, 9.0], [11.0, 4.0]]);

    let rule = &example("itemsets")[0]["rules"][0];
    assert_eq!([&rule["if"], &rule["then"]], [&json!(["basil", "tomatoes"]), &json!(["pasta"])]);

    let churn = &example("classify")[0];
    assert!(churn["tree"]["feature"] == "plan" && churn["accuracy"].as_f64() > Some(0.9), "{churn}");

    let spend = &example("join-size")[0];
    assert_eq!([&spend["join_size"]["estimate"], &spend["sum"]["estimate"]], [7, 215]);
}

#[test]
fn a_basket_is_an_array_in_json_or_csv() {
    let settings = "service: itemsets, field: v, support: 0.9";
    let ran = run_on(&format!("{settings}, input: {{topic: t}}"), "in.csv", "id,v\n1,\"[\"\"a\"\", 2]\"\n2,[2]\n3,\n");
    assert_eq!(ran.each("/result/itemsets"), json!([[{ "items": ["2"], "estimate": 2, "lower": 2, "upper": 2 }]]));
    let ran = on_values(settings, ["[1]", r#""a,b""#, r#"{"a":1}"#, "7", r#""[1] 2""#, r#"["\ud800"]"#]);
    ran.assert_says(0, &[r#"v: "a,b" is not an array"#]);
    assert_eq!(ran.each("/result/total"), json!([1]));
}

#[test]
fn a_coordinate_must_be_a_number() {
    let ran = on_values("service: cluster, fields: v, k: 2", ["1", r#""3""#, "null", r#""far""#]);
    ran.assert_says(0, &[r#"v: "far" is not a finite number"#]);
    assert_eq!(ran.each("/result/centers"), json!([[{ "at": [1], "weight": 1 }, { "at": [3], "weight": 1 }]]));
}

#[test]
fn each_group_has_a_tree_that_predicts_its_unlabelled_records() {
    let labelled = (0..400).map(|n| json!({ "g": n % 2, "x": n % 10, "y": (n % 10 < 5) == (n % 2 == 0) }));
    let asked = [json!({ "g": 0, "x": 1 }), json!({ "g": 1, "x": 1, "y": null })];
    let folder = Folder::new();
    folder
        .write("jobs.yaml", "jobs: {j: {service: classify, input: {topic: t}, features: x, label: y, group_by: g}}")
        .write("in.jsonl", lines(labelled.chain(asked.clone()).chain([json!({ "g": 0, "x": [1], "y": true })])));
    let ran = folder.run("run jobs.yaml --input in.jsonl --output weirstat.j.predictions=out.jsonl");
    ran.assert_says(0, &["x: [1] is not a number, text or a boolean"]);
    assert_eq!(ran.each("/events"), json!([201, 201]));
    let predictions: Vec<_> = folder.read("out.jsonl").lines().map(|line| parse(line.as_bytes())).collect();
    let said: Vec<_> =
        predictions.iter().map(|it| (it["record"].clone(), it["prediction"].as_str().unwrap())).collect();
    assert_eq!(said, asked.into_iter().zip(["true", "false"]).collect::<Vec<_>>());
}

#[test]
fn a_label_or_a_key_that_never_appears_is_named() {
    on_values("service: classify, features: v, label: kind", [1, 2]).assert_says(2, &["`kind`"]);
    let inputs = "inputs: {a: {topic: t}, b: {topic: t}}";
    run_on(&format!("service: moments, {inputs}, match: a.v = b.w"), "in.csv", "v\n1\n").assert_says(2, &["`w`"]);
}

#[test]
fn four_inputs_and_a_sum_fit_the_default_memory() {
    let inputs = "inputs: {a: {topic: t}, b: {topic: t}, c: {topic: t}, d: {topic: t}}";
    let records = format!("k,v\n{}", lines((0..60_000).map(|key| format!("{key},{}", key % 3))));
    let result = run_on(&format!("service: moments, {inputs}, field: k, sum: d.v"), "in.csv", records).each("/result");
    // Each second moment is 60,000, so 1% of the root of their product is 36 million.
    for (part, truth, widest) in [("join_size", 60_000.0, 72e6), ("sum", 60_000.0, 93e6), ("avg", 1.0, 2.0)] {
        let [lower, upper] = ["lower", "upper"].map(|bound| result[0][part][bound].as_f64().unwrap());
        assert!((lower..=upper).contains(&truth) && upper - lower <= widest, "{result}");
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    for (settings, why) in [
        ("cluster, fields: x, k: 0", "a whole number from 1"),
        ("cluster, fields: x, k: 1001", "the most is 1000"),
        ("cluster, fields: [], k: 2", "from 1 to 1024 fields"),
        ("itemsets, field: x, support: 0.1, error: 0.1", "smaller than `support`"),
        ("itemsets, field: x, support: 0.1, confidence: 80", "write 0.8"),
        ("itemsets, field: x, support: 0.1, max_size: 11", "the most is 10"),
        ("classify, features: [], label: y", "at least one"),
        ("classify, features: [x, y], label: y", "`y` is the label"),
    ] {
        let error = try_job(&format!("service: {settings}, input: {{topic: t}}")).err().unwrap();
        assert!(error.contains(why), "{settings}: {error}");
    }
}
