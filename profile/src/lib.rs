//! Describes each field of records that nobody has described, in one pass and with the services' own sketches.

mod jobs;
mod members;
mod report;
mod tally;

use bumpalo::Bump;
use serde_json::value::RawValue;
use weirstat_record::{Fields, NoEnvelope, Path, Step, json};
use weirstat_service::Map;

pub use jobs::{Source, job_file, words};
pub use report::{Field, Item, Numbers, Quantile, Report, Times};
use tally::{Kind, Tally};

/// Fields past these limits are left out, as an object whose keys are data would have no end of them.
pub const MAX_FIELDS: usize = 500;
pub const MAX_MEMBERS: usize = 100;
pub const MAX_DEPTH: usize = 8;
pub const MAX_NAME_BYTES: usize = 200;
/// How many of an array's first elements are fields.
const ELEMENTS: usize = 3;

/// The record as a whole, or one of its fields.
#[derive(Default)]
struct Node {
    steps: Vec<Step>,
    tally: Tally,
    /// The number of the last record that had it.
    seen_in: u64,
    members: Map<Box<str>, usize>,
    elements: Vec<usize>,
}

pub struct Profile {
    nodes: Vec<Node>,
    records: u64,
    is_cut_short: bool,
    arena: Bump,
}

impl Default for Profile {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], records: 0, is_cut_short: false, arena: Bump::new() }
    }
}

impl Profile {
    /// Takes a valid JSON record.
    pub fn add(&mut self, record: &[u8]) {
        self.records += 1;
        self.arena.reset();
        match str::from_utf8(record).ok().filter(|text| text.starts_with('{')) {
            Some(object) => self.add_members(0, object),
            // The reader knows what may come before the object.
            None => {
                if let Ok(record) = json::Reader::new(&Fields::default(), &[]).read(record, &NoEnvelope) {
                    self.add_members(0, &record.to_json());
                }
            }
        }
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    fn add_members(&mut self, parent: usize, object: &str) {
        let is_whole = members::for_each(object, |name, value| {
            let known = self.nodes[parent].members.get(name).copied();
            if let Some(at) = known.or_else(|| self.new_member(parent, name)) {
                self.add_value(at, value.get());
            }
        });
        self.is_cut_short |= !is_whole;
    }

    fn add_elements(&mut self, parent: usize, array: &str) {
        for (index, value) in members::first::<ELEMENTS>(array).into_iter().flatten().map(RawValue::get).enumerate() {
            if index == self.nodes[parent].elements.len() {
                let Some(at) = self.new_node(parent, Step::Index(index)) else { return };
                self.nodes[parent].elements.push(at);
            }
            self.add_value(self.nodes[parent].elements[index], value);
        }
    }

    fn add_value(&mut self, at: usize, json: &str) {
        let node = &mut self.nodes[at];
        if std::mem::replace(&mut node.seen_in, self.records) == self.records {
            return node.tally.is_repeated = true;
        }
        match node.tally.add(json, &self.arena) {
            Some(Kind::Object) => self.add_members(at, json),
            Some(Kind::Array) => self.add_elements(at, json),
            _ => {}
        }
    }

    fn new_member(&mut self, parent: usize, name: &str) -> Option<usize> {
        let is_crowded = parent > 0 && self.nodes[parent].members.len() >= MAX_MEMBERS;
        if is_crowded || name.len() > MAX_NAME_BYTES {
            self.is_cut_short = true;
            return None;
        }
        let at = self.new_node(parent, Step::Key(name.to_owned()))?;
        self.nodes[parent].members.insert(name.into(), at);
        Some(at)
    }

    fn new_node(&mut self, parent: usize, step: Step) -> Option<usize> {
        if self.nodes.len() > MAX_FIELDS || self.nodes[parent].steps.len() >= MAX_DEPTH {
            self.is_cut_short = true;
            return None;
        }
        self.nodes.push(Node { steps: [&self.nodes[parent].steps[..], &[step]].concat(), ..Node::default() });
        Some(self.nodes.len() - 1)
    }

    /// Fields come in the order in which they first appeared, each followed by those inside it.
    pub fn report(self) -> Report {
        let (mut waiting, mut order) = (vec![0], Vec::new());
        while let Some(at) = waiting.pop() {
            let (node, before) = (&self.nodes[at], waiting.len());
            waiting.extend(node.members.values().chain(&node.elements));
            waiting[before..].sort_unstable_by(|a, b| b.cmp(a));
            order.push(node);
        }
        let fields: Vec<_> = order[1..].iter().map(|node| (Path(node.steps.clone()), &node.tally)).collect();
        Report::new(&fields, self.records, self.is_cut_short)
    }
}
