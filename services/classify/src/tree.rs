//! The tree. Each node watches its error rate. When that rises, a rival grows from a fresh leaf on the same records,
//! and takes the node's place if it proves better, as in Bifet and Gavaldà's adaptive tree (2009).

use serde::{Deserialize, Serialize};

use crate::drift::{Drifts, Duel, Watch};
use crate::example::Example;
use crate::leaf::{Guess, Leaf, Score};
use crate::room::{Need, Room, Size};
use crate::split::{self, Test};

/// Many readers of JSON stop at 128 levels, and each of the tree's takes two.
const MAX_DEPTH: usize = 40;
/// The fewest records between two searches for a leaf's split.
const REVIEW_EVERY: u64 = 200;

#[derive(Default, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    watch: Watch,
    rival: Option<Box<Rival>>,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Leaf(Leaf),
    Fork { feature: usize, test: Test, branches: Vec<Node> },
}

impl Default for Kind {
    fn default() -> Self {
        Self::Leaf(Leaf::default())
    }
}

/// Its nodes have no rivals of their own.
#[derive(Default, Serialize, Deserialize)]
struct Rival {
    node: Node,
    duel: Duel,
    /// The number of the record that raised the alarm.
    since: u64,
}

const RIVAL: Size = Size { bytes: size_of::<Rival>(), nodes: 1 };

/// A labelled record, and all that learning it may change besides nodes.
pub struct Lesson<'a> {
    pub example: &'a Example<'a>,
    pub label: u32,
    pub number: u64,
    pub certainty: f64,
    pub room: &'a mut Room,
    pub drifts: &'a mut Drifts,
    pub scores: &'a mut Vec<Score>,
}

impl Node {
    pub fn predict(&self, example: &Example<'_>, scores: &mut Vec<Score>) -> Option<Guess> {
        match (&self.rival, &self.kind) {
            (Some(rival), _) if rival.duel.is_ahead() => rival.node.predict(example, scores),
            (_, Kind::Leaf(leaf)) => leaf.predict(example, scores),
            (_, Kind::Fork { feature, test, branches }) => {
                branches[test.branch(example.features[*feature])].predict(example, scores)
            }
        }
    }

    /// Says whether it would have predicted the label. `need` is [`Need::Regrowth`] within a rival.
    pub fn learn(&mut self, lesson: &mut Lesson<'_>, depth: usize, need: Need) -> bool {
        let is_right = match &mut self.kind {
            Kind::Fork { feature, test, branches } => {
                branches[test.branch(lesson.example.features[*feature])].learn(lesson, depth + 1, need)
            }
            Kind::Leaf(leaf) => {
                let is_right = teach(leaf, lesson, need);
                if leaf.seen >= leaf.reviewed + REVIEW_EVERY.max(leaf.seen / 8)
                    && let Some(fork) = review(leaf, lesson, depth, need)
                {
                    self.kind = fork;
                }
                is_right
            }
        };
        let is_alarmed = self.watch.is_alarmed_by(!is_right) && need == Need::Growth;
        if is_alarmed || self.rival.is_some() { self.contest(lesson, depth, is_right, is_alarmed) } else { is_right }
    }

    /// Says whether the one that was trusted, this node or its rival, was right.
    #[inline(never)]
    fn contest(&mut self, lesson: &mut Lesson<'_>, depth: usize, is_right: bool, is_alarmed: bool) -> bool {
        let Some(mut rival) = self.rival.take() else {
            self.challenge(lesson);
            return is_right;
        };
        let (was_ahead, rival_is_right) = (rival.duel.is_ahead(), rival.node.learn(lesson, depth, Need::Regrowth));
        rival.duel.score(rival_is_right, is_right);
        if rival.duel.is_won() {
            lesson.room.free(RIVAL);
            self.give_way(rival.node, rival.since, lesson);
        } else if rival.duel.is_lost() || (is_alarmed && !was_ahead) {
            lesson.room.free(RIVAL + rival.node.heap_size());
            if is_alarmed {
                self.challenge(lesson);
            }
        } else {
            self.rival = Some(rival);
        }
        if was_ahead { rival_is_right } else { is_right }
    }

    #[cold]
    fn challenge(&mut self, lesson: &mut Lesson<'_>) {
        if lesson.room.take(RIVAL, Need::Essential) {
            self.rival = Some(Box::new(Rival { since: lesson.number, ..Rival::default() }));
        } else {
            // With no room for both, what seems stale must go untried.
            self.give_way(Self::default(), lesson.number, lesson);
        }
    }

    #[cold]
    fn give_way(&mut self, successor: Self, suspected: u64, lesson: &mut Lesson<'_>) {
        lesson.room.free(std::mem::replace(self, successor).heap_size());
        lesson.drifts.confirm(suspected, lesson.number);
    }

    /// Of all that is under it, with rivals.
    fn heap_size(&self) -> Size {
        self.kind.heap_size() + self.rival.as_ref().map_or(Size::default(), |rival| RIVAL + rival.node.heap_size())
    }

    /// Without rivals.
    pub fn count(&self) -> usize {
        match &self.kind {
            Kind::Leaf(_) => 1,
            Kind::Fork { branches, .. } => 1 + branches.iter().map(Self::count).sum::<usize>(),
        }
    }
}

impl Kind {
    fn heap_size(&self) -> Size {
        match self {
            Self::Leaf(leaf) => Size::bytes(leaf.heap_bytes),
            Self::Fork { test, branches, .. } => {
                let own = Size { bytes: test.heap_bytes() + size_of_val(&**branches), nodes: branches.len() };
                branches.iter().fold(own, |size, branch| size + branch.heap_size())
            }
        }
    }
}

/// Kept apart, so that the many calls on the way down to a leaf stay cheap.
#[inline(never)]
fn teach(leaf: &mut Leaf, lesson: &mut Lesson<'_>, need: Need) -> bool {
    let is_right = leaf.test(lesson.example, lesson.label, lesson.scores);
    leaf.learn(lesson.example, lesson.label, lesson.room, need);
    is_right
}

/// The fork that is to replace a leaf, if it is time for one and there is room.
#[cold]
fn review(leaf: &mut Leaf, lesson: &mut Lesson<'_>, depth: usize, need: Need) -> Option<Kind> {
    leaf.reviewed = leaf.seen;
    leaf.thin_out(lesson.room);
    let split = (depth < MAX_DEPTH).then(|| split::choose(leaf, lesson.certainty))??;
    let branch = |counts: &Vec<f64>| {
        // A branch that no record would have taken starts with the leaf's opinion, held lightly.
        let is_new = counts.iter().all(|count| *count < 0.5);
        let weights = leaf.classes.iter().map(|class| class.label).zip(counts.iter().copied());
        let opinion = leaf.majority().filter(|_| is_new);
        let leaf = Leaf::inheriting(weights.chain(opinion.map(|(label, _)| (label, 0.5))));
        Node { kind: Kind::Leaf(leaf), ..Node::default() }
    };
    let branches = split.branches.iter().map(branch).collect();
    let fork = Kind::Fork { feature: split.feature, test: split.test, branches };
    lesson.room.take(fork.heap_size(), need).then(|| {
        lesson.room.free(Size::bytes(leaf.heap_bytes));
        fork
    })
}
