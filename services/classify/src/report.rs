//! Results and predictions as JSON.

use serde::Serialize;
use weirstat_service::{Expr, Figure};

use crate::model::Model;
use crate::split::Test;
use crate::tree::{Kind, Node};

#[derive(Serialize)]
struct Report<'a> {
    accuracy: Figure,
    majority_accuracy: Figure,
    nodes: usize,
    drifts: u64,
    tree: Drawing<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Drawing<'a> {
    Leaf { prediction: Option<&'a str>, probability: Option<Figure>, records: u64 },
    Fork { feature: &'a str, branches: Vec<Branch<'a>> },
}

#[derive(Serialize)]
struct Branch<'a> {
    when: String,
    #[serde(flatten)]
    node: Drawing<'a>,
}

pub fn result(model: &Model, features: &[Expr], json: &mut Vec<u8>) {
    let share = |right: u64| Figure::from(right as f64 / model.labelled as f64);
    let report = Report {
        accuracy: share(model.right),
        majority_accuracy: share(model.right_by_majority),
        nodes: model.root.count(),
        drifts: model.drifts.count,
        tree: draw(&model.root, model, features),
        partial: model.room.fell_short,
    };
    write(json, &report);
}

pub fn prediction(record: &[u8], guess: Option<(&str, f64)>, json: &mut Vec<u8>) {
    json.extend(br#"{"record":"#.iter().chain(record).chain(br#","prediction":"#));
    write(json, &guess.map(|(label, _)| label));
    json.extend(br#","probability":"#);
    write(json, &guess.map(|(_, probability)| Figure::from(probability)));
    json.push(b'}');
}

fn write(json: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(json, value).expect("a report is JSON");
}

fn draw<'a>(node: &Node, model: &'a Model, features: &'a [Expr]) -> Drawing<'a> {
    match &node.kind {
        Kind::Leaf(leaf) => Drawing::Leaf {
            prediction: leaf.majority().map(|(label, _)| model.label(label)),
            probability: leaf.majority().map(|(_, share)| ((share * 1e4).round() / 1e4).into()),
            records: leaf.weight() as u64,
        },
        Kind::Fork { feature, test, branches } => {
            let branch = |(at, node)| Branch { when: condition(test, at), node: draw(node, model, features) };
            Drawing::Fork {
                feature: features[*feature].source(),
                branches: branches.iter().enumerate().map(branch).collect(),
            }
        }
    }
}

fn condition(test: &Test, branch: usize) -> String {
    match test {
        Test::AtMost { threshold, otherwise } => {
            let threshold = serde_json::json!(Figure::from(*threshold));
            format!("{} {threshold}{}", ["<=", ">"][branch], if branch == *otherwise { " or null" } else { "" })
        }
        Test::Among(named) => match named.get(branch) {
            Some((_, name)) => format!("= '{}'", name.replace('\'', "''")),
            None => "otherwise".to_owned(),
        },
    }
}
