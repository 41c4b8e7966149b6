//! The itemsets that are being counted, as a tree of prefixes with a level for each size.

use serde::{Deserialize, Serialize};

/// The parent of all single items.
pub const ROOT: u32 = 0;

/// An itemset: that of its parent in the level before, and one later item.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Node {
    pub parent: u32,
    pub item: u32,
    pub lower: u64,
    pub upper: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Level {
    /// No more baskets than this have an itemset that is left out. It is never less than the level before's.
    pub floor: u64,
    /// In the order of their parents. Once pruned, each has an upper bound over the floor.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table {
    /// None until a batch has been mined.
    pub levels: Vec<Level>,
}

impl Table {
    pub fn floor(&self, level: usize) -> u64 {
        self.levels.get(level).map_or(0, |level| level.floor)
    }

    /// The nodes of `level` that extend `parent`, with their positions.
    pub fn children(&self, level: usize, parent: u32) -> impl Iterator<Item = (u32, &Node)> {
        let nodes = self.levels.get(level).map_or(&[][..], |level| &level.nodes);
        let first = nodes.partition_point(|node| node.parent < parent);
        (first as u32..).zip(&nodes[first..]).take_while(move |(_, node)| node.parent == parent)
    }

    pub fn raise_floors(&mut self, from: usize, floor: u64) {
        self.levels[from..].iter_mut().for_each(|level| level.floor = level.floor.max(floor));
    }

    /// From a level on, raises floors until at most `most` nodes are over each, and drops the rest and their children.
    pub fn prune(&mut self, from: usize, most: usize) {
        let mut moved_parents: Option<Vec<Option<u32>>> = None;
        for level in from..self.levels.len() {
            if self.levels[level].nodes.len() > most {
                let mut uppers: Vec<_> = self.levels[level].nodes.iter().map(|node| node.upper).collect();
                self.raise_floors(level, *uppers.select_nth_unstable_by(most, |a, b| b.cmp(a)).1);
            }
            let Level { floor, nodes } = &mut self.levels[level];
            let (mut moved, mut kept) = (Vec::with_capacity(nodes.len()), 0..);
            nodes.retain_mut(|node| {
                let parent = moved_parents.as_ref().map_or(Some(node.parent), |moved| moved[node.parent as usize]);
                let parent = parent.filter(|_| node.upper > *floor);
                moved.push(parent.and_then(|_| kept.next()));
                parent.map(|parent| node.parent = parent).is_some()
            });
            moved_parents = Some(moved);
        }
    }

    pub fn renumber(&mut self, mut number: impl FnMut(u32) -> u32) {
        self.levels.iter_mut().flat_map(|level| &mut level.nodes).for_each(|node| node.item = number(node.item));
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.levels.iter().map(|level| size_of::<Level>() + level.nodes.capacity() * size_of::<Node>()).sum()
    }
}
