//! Makes one table of up to two others and some baskets, depth first: the baskets that have a prefix are cut down to
//! the items that may yet extend it. That is all of mining a batch, merging, and answering.
//!
//! An itemset is extended only while its upper bound is over the next level's floor, as no superset is more common.
//! Where itemsets or steps run out, a floor is raised, so bounds hold whatever is given up.

use crate::table::{Level, Node, ROOT, Table};

/// The steps that each level may take: enough for all pairs of a basket of 2,000 items, or all triples of 78.
const STEPS_PER_ITEM: usize = 1000;
const FREE_STEPS: usize = 20_000_000;

/// The items of a basket that follow some prefix, and how many such baskets there are.
pub type Tail<'a> = (&'a [u32], u64);

/// Where an itemset is in each of the old tables.
type Places = [Option<u32>; 2];

/// What is known of the present prefix with one more item.
#[derive(Clone, Copy, Default)]
struct Tally {
    lower: u64,
    /// How far the upper bound is over the sum of the old floors.
    excess: u64,
}

struct Miner<'a> {
    old: [&'a Table; 2],
    new: Table,
    most: usize,
    steps_left: Vec<usize>,
    /// These three go by item. Tallies are all zero between uses.
    tallies: Vec<Tally>,
    /// The deepest level at which the item is still in the baskets.
    reach: Vec<u8>,
    /// Its position among the siblings that are being extended.
    ranks: Vec<u32>,
}

/// The table has these floors or higher, and at most `most` itemsets in a level. Items are numbered below `items`.
pub fn mine(old: [&Table; 2], baskets: &[Tail<'_>], items: usize, floors: &[u64], most: usize) -> Table {
    let mut new = Table { levels: vec![Level::default(); floors.len()] };
    for (level, floor) in floors.iter().enumerate() {
        new.raise_floors(level, (old[0].floor(level) + old[1].floor(level)).max(*floor));
    }
    let mut miner = Miner {
        old,
        new,
        most,
        steps_left: vec![FREE_STEPS + STEPS_PER_ITEM * steps(baskets); floors.len()],
        tallies: vec![Tally::default(); items],
        reach: vec![0; items],
        ranks: vec![0; items],
    };
    miner.extend(0, ROOT, [Some(ROOT); 2], baskets);
    miner.new.prune(0, most);
    miner.new.levels.iter_mut().for_each(|level| level.nodes.shrink_to_fit());
    miner.new
}

fn steps(tails: &[Tail<'_>]) -> usize {
    tails.iter().map(|(items, _)| items.len()).sum()
}

impl Miner<'_> {
    /// Adds the children of `parent` to `level`, and theirs.
    fn extend(&mut self, level: usize, parent: u32, places: Places, tails: &[Tail<'_>]) {
        self.count(level, parent, places, tails);
        if self.new.levels[level].nodes.len() > 2 * self.most {
            self.new.prune(level, self.most);
        }
        let next = level + 1;
        let Some(floor) = self.new.levels.get(next).map(|next| next.floor) else { return };
        let promising = self.new.children(level, parent).filter(|(_, node)| node.upper > floor);
        let siblings: Vec<_> = promising.map(|(at, node)| (at, *node)).collect();
        if siblings.len() < 2 {
            return;
        }
        for (rank, (_, node)) in siblings.iter().enumerate() {
            (self.reach[node.item as usize], self.ranks[node.item as usize]) = (next as u8, rank as u32);
        }
        let mut old_places = vec![[None; 2]; siblings.len()];
        for (side, place) in places.into_iter().enumerate() {
            for (at, node) in place.into_iter().flat_map(|place| self.old[side].children(level, place)) {
                if self.reaches(node.item, next) {
                    old_places[self.ranks[node.item as usize] as usize][side] = Some(at);
                }
            }
        }
        let mut kept = Vec::new();
        let (projected, ends) = self.project(tails, next, siblings.len(), &mut kept);

        let mut start = 0;
        for (((at, node), places), end) in siblings.iter().zip(old_places).zip(ends) {
            let tails = &projected[std::mem::replace(&mut start, end)..end];
            if node.upper <= self.new.floor(next) {
                continue;
            }
            match self.steps_left[next].checked_sub(steps(tails)) {
                Some(left) => {
                    self.steps_left[next] = left;
                    self.extend(next, *at, places, tails);
                }
                None => self.new.raise_floors(next, node.upper),
            }
        }
        siblings.iter().for_each(|(_, node)| self.reach[node.item as usize] = level as u8);
    }

    #[inline]
    fn reaches(&self, item: u32, level: usize) -> bool {
        usize::from(self.reach[item as usize]) >= level
    }

    /// Adds the children of `parent` that are over the floor.
    fn count(&mut self, level: usize, parent: u32, places: Places, tails: &[Tail<'_>]) {
        let mut touched = Vec::new();
        let mut add = |tallies: &mut [Tally], item: u32, lower, excess| {
            let tally = &mut tallies[item as usize];
            if tally.excess == 0 {
                touched.push(item);
            }
            *tally = Tally { lower: tally.lower + lower, excess: tally.excess + excess };
        };
        for &(items, copies) in tails {
            items.iter().for_each(|&item| add(&mut self.tallies, item, copies, copies));
        }
        for (old, place) in self.old.into_iter().zip(places) {
            for (_, node) in place.into_iter().flat_map(|place| old.children(level, place)) {
                // An item that was cut from the baskets has no true tally, but a subset has shown it to be too rare.
                if self.reaches(node.item, level) {
                    add(&mut self.tallies, node.item, node.lower, node.upper - old.floor(level));
                }
            }
        }
        let old_floor = self.old[0].floor(level) + self.old[1].floor(level);
        let Level { floor, nodes } = &mut self.new.levels[level];
        for item in touched {
            let Tally { lower, excess } = std::mem::take(&mut self.tallies[item as usize]);
            if old_floor + excess > *floor {
                nodes.push(Node { parent, item, lower, upper: old_floor + excess });
            }
        }
    }

    /// What follows each sibling in each basket, of the items that reach `level`, and where each sibling's tails end.
    fn project<'k>(
        &self,
        tails: &[Tail<'_>],
        level: usize,
        siblings: usize,
        kept: &'k mut Vec<u32>,
    ) -> (Vec<Tail<'k>>, Vec<usize>) {
        let (mut spans, mut cursors, mut end) = (Vec::new(), vec![0; siblings], 0);
        kept.resize(steps(tails), 0);
        for &(items, copies) in tails {
            let start = end;
            for &item in items {
                kept[end] = item;
                end += usize::from(self.reaches(item, level));
            }
            if end > start + 1 {
                kept[start..end - 1].iter().for_each(|&item| cursors[self.ranks[item as usize] as usize] += 1);
                spans.push((start..end, copies));
            }
        }
        let mut total = 0;
        cursors.iter_mut().for_each(|cursor| total += std::mem::replace(cursor, total));
        let mut projected = vec![(&[][..], 0); total];
        for (span, copies) in spans {
            for at in span.start..span.end - 1 {
                let cursor = &mut cursors[self.ranks[kept[at] as usize] as usize];
                projected[*cursor] = (&kept[at + 1..span.end], copies);
                *cursor += 1;
            }
        }
        (projected, cursors)
    }
}
