use serde_json::{Value as Json, json};

use super::sorted;
use crate::support::{Folder, finish, root};

fn outputs(example: &str, inputs: &str) -> Vec<Json> {
    let mut command = Folder::new().command(&format!("run jobs.yaml {inputs}"));
    command.current_dir(root().join("examples").join(example));
    finish(command, b"").outputs()
}

#[test]
fn the_calls_example_finds_long_calls_pairs_and_totals() {
    let outputs = outputs("calls", "--input outgoing=outgoing.csv --input incoming=incoming.csv");
    let having = |field: &'static str| outputs.iter().filter(move |output| output.get(field).is_some());
    // Call 3 lasts exactly two minutes, and call 7 never ends.
    let long = having("call_id").filter(|call| call.get("callee").is_none()).map(|call| call["call_id"].clone());
    assert_eq!(sorted(long), ["2", "5", "7"]);
    let pairs = [["ada", "bob"], ["cy", "dee"], ["ada", "cy"], ["dee", "ada"], ["cy", "bob"], ["bob", "eve"]];
    assert_eq!(
        sorted(having("callee").map(|call| json!([call["caller"], call["callee"]]))),
        sorted(pairs.map(Json::from))
    );
    let totals: Json =
        having("result").map(|total| json!([total["group"]["caller"], total["result"]["seconds"]])).collect();
    assert_eq!(totals, json!([["ada", 165], ["bob", 15], ["cy", 230], ["dee", 121]]));
}

#[test]
fn the_rule_over_three_topics_fires_in_either_order_and_only_in_time() {
    let outputs = outputs("three-topics", "--input A=a.csv --input B=b.csv --input C=c.csv");
    let clock = |output: &Json| ["a", "b", "c"].map(|step| output[step]["time"].as_str().unwrap()[14..19].to_owned());
    assert_eq!(
        outputs.iter().map(clock).collect::<Vec<_>>(),
        [["00:00", "00:09", "00:12"], ["01:10", "01:00", "01:05"]]
    );
}
