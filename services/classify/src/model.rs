//! One group's tree, its labels, and its score.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::drift::Drifts;
use crate::example::{Example, Feature};
use crate::leaf::Score;
use crate::room::{Need, Room, Size};
use crate::tree::{Lesson, Node};

/// A record takes time for each label that its leaf has seen.
const MAX_LABELS: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Label {
    name: Box<str>,
    count: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Model {
    pub root: Node,
    pub room: Room,
    pub drifts: Drifts,
    pub labelled: u64,
    pub right: u64,
    /// How many had the label that was commonest before them.
    pub right_by_majority: u64,
    commonest: usize,
    /// A label's number is its place here.
    labels: Vec<Label>,
    /// Their hashes in order, with their numbers.
    index: Vec<(u64, u32)>,
    /// These two are kept only to spare allocations.
    #[serde(skip)]
    pub features: Vec<Feature>,
    #[serde(skip)]
    scores: Vec<Score>,
}

impl Model {
    pub fn label(&self, number: u32) -> &str {
        &self.labels[number as usize].name
    }

    pub fn predict(&mut self, example: &Example<'_>) -> Option<(&str, f64)> {
        let (label, probability) = self.root.predict(example, &mut self.scores)?;
        Some((self.label(label), probability))
    }

    /// A record whose label there is no room for counts as a mistake.
    #[inline]
    pub fn learn(&mut self, example: &Example<'_>, label: &[u8], certainty: f64, limit: usize) {
        self.labelled += 1;
        self.room.limit = limit;
        let Some(label) = self.number(label) else { return };
        let place = label as usize;
        self.right_by_majority += u64::from(place == self.commonest && self.labels[place].count > 0);
        self.labels[place].count += 1;
        if self.labels[place].count > self.labels[self.commonest].count {
            self.commonest = place;
        }
        let Self { room, drifts, scores, .. } = self;
        let mut lesson = Lesson { example, label, number: self.labelled, certainty, room, drifts, scores };
        self.right += u64::from(self.root.learn(&mut lesson, 0, Need::Growth));
    }

    #[inline]
    fn number(&mut self, name: &[u8]) -> Option<u32> {
        let hash = xxh3_64(name);
        match self.index.binary_search_by_key(&hash, |(hash, _)| *hash) {
            Ok(found) => Some(self.index[found].1),
            Err(place) => self.admit(&String::from_utf8_lossy(name), hash, place),
        }
    }

    #[cold]
    fn admit(&mut self, name: &str, hash: u64, place: usize) -> Option<u32> {
        let size = Size::bytes(name.len() + 2 * size_of::<(Label, Score, (u64, u32))>());
        if self.labels.len() == MAX_LABELS || !self.room.take(size, Need::Essential) {
            self.room.fell_short = true;
            return None;
        }
        self.index.insert(place, (hash, self.labels.len() as u32));
        self.labels.push(Label { name: name.into(), count: 0 });
        Some(self.index[place].1)
    }
}
