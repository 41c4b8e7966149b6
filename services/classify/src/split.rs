//! When to split a leaf, and how: by information gain, once Hoeffding's bound says that the best feature is known
//! (Domingos and Hulten, 2000).

use serde::{Deserialize, Serialize};

use crate::example::Feature;
use crate::leaf::{Category, Leaf};

/// The commonest categories may have a branch each, and the rest share one.
const MAX_BRANCHES: usize = 48;
/// Features whose gains are within this many bits are as good as each other.
const TIE: f64 = 0.1;
/// A leaf whose majority is under this share is split at last even for no gain, as features may tell only together.
const POOR: f64 = 0.75;
/// A split starts its branches' learning again, so a poor leaf is not cut for a side with under this share.
const SLIVER: f64 = 0.05;

#[derive(Serialize, Deserialize)]
pub enum Test {
    /// Numbers up to the threshold take branch 0, greater ones 1, and all else branch `otherwise`.
    AtMost { threshold: f64, otherwise: usize },
    /// Each of these categories, by hash and name, has a branch. All else takes one more.
    Among(Vec<(u64, Box<str>)>),
}

impl Test {
    #[inline]
    pub fn branch(&self, feature: Feature) -> usize {
        match (self, feature) {
            (Self::AtMost { threshold, .. }, Feature::Number(number)) => usize::from(number > *threshold),
            (Self::AtMost { otherwise, .. }, _) => *otherwise,
            (Self::Among(named), Feature::Category { hash, .. }) => {
                named.iter().position(|(known, _)| *known == hash).unwrap_or(named.len())
            }
            (Self::Among(named), _) => named.len(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::AtMost { .. } => 0,
            Self::Among(named) => size_of_val(&**named) + named.iter().map(|(_, name)| name.len()).sum::<usize>(),
        }
    }
}

pub struct Split {
    pub feature: usize,
    pub test: Test,
    /// For each branch, how many of each of the leaf's classes would have taken it.
    pub branches: Vec<Vec<f64>>,
    /// In nats, over all the leaf's records, less what chance alone would give.
    information: f64,
    degrees_of_freedom: f64,
}

/// `certainty` is the logarithm of one over `delta`.
pub fn choose(leaf: &Leaf, certainty: f64) -> Option<Split> {
    let seen: Vec<_> = leaf.classes.iter().map(|class| class.seen).collect();
    let classes = seen.iter().filter(|seen| **seen > 0.0).count() as f64;
    if classes < 2.0 {
        return None;
    }
    let search = Search { leaf, disorder: disorder(seen.iter().copied()), seen, classes };
    let best_of = |feature| {
        let splits = [search.by_number(feature), search.by_category(feature)].into_iter().flatten();
        splits.max_by(|a, b| a.information.total_cmp(&b.information))
    };
    let mut splits: Vec<_> = (0..leaf.columns.len()).filter_map(best_of).collect();
    splits.sort_by(|a, b| b.information.total_cmp(&a.information));
    let runner_up = splits.get(1).map_or(0.0, |split| split.information.max(0.0));
    let (best, records) = (splits.into_iter().next()?, leaf.seen as f64);

    let bound = classes.log2() * (certainty / (2.0 * records)).sqrt();
    let lead = (best.information - runner_up) / records / std::f64::consts::LN_2;
    // Twice the information of a useless split is chi-squared, and this is Laurent and Massart's bound on its tail.
    if best.information > certainty + (best.degrees_of_freedom * certainty).sqrt() {
        return (lead > bound || bound < TIE).then_some(best);
    }
    let is_stuck = bound < TIE / 2.0 && search.is_poor();
    is_stuck.then(|| match best.test {
        Test::AtMost { .. } => search.at(best.feature, leaf.columns[best.feature].numbers.mean),
        Test::Among(_) => best,
    })
}

/// The entropy of these counts in nats, times their total.
fn disorder(counts: impl Iterator<Item = f64>) -> f64 {
    let term = |count: f64| if count > 0.0 { count * count.ln() } else { 0.0 };
    let (total, terms) = counts.fold((0.0, 0.0), |(total, terms), count| (total + count, terms + term(count)));
    term(total) - terms
}

struct Search<'a> {
    leaf: &'a Leaf,
    /// By class.
    seen: Vec<f64>,
    classes: f64,
    disorder: f64,
}

impl Search<'_> {
    fn is_poor(&self) -> bool {
        self.seen.iter().all(|seen| *seen < POOR * self.leaf.seen as f64)
    }

    /// What is left of each class once these have been taken.
    fn rest<'a>(&'a self, taken: &'a [f64]) -> impl Iterator<Item = f64> {
        self.seen.iter().zip(taken).map(|(seen, taken)| (seen - taken).max(0.0))
    }

    fn disorder_apart(&self, taken: &[f64]) -> f64 {
        disorder(taken.iter().copied()) + disorder(self.rest(taken))
    }

    /// `branches` lacks the last, which gets the rest.
    fn split(&self, feature: usize, test: Test, mut branches: Vec<Vec<f64>>) -> Split {
        let degrees_of_freedom = branches.len() as f64 * (self.classes - 1.0);
        let taken: Vec<_> =
            (0..self.seen.len()).map(|class| branches.iter().map(|counts| counts[class]).sum()).collect();
        branches.push(self.rest(&taken).collect());
        let after: f64 = branches.iter().map(|counts| disorder(counts.iter().copied())).sum();
        let information = self.disorder - after - degrees_of_freedom / 2.0;
        Split { feature, test, branches, information, degrees_of_freedom }
    }

    /// Fills `low` with what takes branch 0, and gives the disorder left and the branch for what is not a number.
    fn cut(&self, feature: usize, threshold: f64, low: &mut Vec<f64>) -> (f64, usize) {
        let numbers = || self.leaf.classes.iter().map(|class| class.numbers.get(feature).copied().unwrap_or_default());
        low.clear();
        low.extend(numbers().map(|numbers| numbers.count_up_to(threshold)));
        let (without_others, count) = (self.disorder_apart(low), self.leaf.columns[feature].numbers.count);
        if count == self.leaf.seen as f64 {
            return (without_others, usize::from(low.iter().sum::<f64>() < count / 2.0));
        }
        let others = self.seen.iter().zip(numbers()).map(|(seen, numbers)| seen - numbers.count);
        let joined: Vec<_> = low.iter().zip(others).map(|(low, others)| low + others).collect();
        match self.disorder_apart(&joined) {
            with_others if with_others < without_others => {
                *low = joined;
                (with_others, 0)
            }
            _ => (without_others, 1),
        }
    }

    fn at(&self, feature: usize, threshold: f64) -> Split {
        // Rounded up to a thousandth or so of the range, for those who read the tree.
        let all = self.leaf.columns[feature].numbers;
        let scale = 10f64.powf((3.0 - (all.most - all.least).log10().floor()).max(0.0));
        let threshold = if scale <= 1e22 { (threshold * scale).ceil() / scale } else { threshold };
        let mut low = Vec::new();
        let (_, otherwise) = self.cut(feature, threshold, &mut low);
        self.split(feature, Test::AtMost { threshold, otherwise }, vec![low])
    }

    /// Tries even steps and the ends of a few classes, and then looks nearer to the best.
    fn by_number(&self, feature: usize) -> Option<Split> {
        let all = Some(self.leaf.columns[feature].numbers).filter(|all| all.count > 0.0)?;
        let (mut step, mut low) = ((all.most - all.least) / 8.0, Vec::new());
        let (mut best, records) = ((f64::INFINITY, all.most), self.leaf.seen as f64);
        let least = if self.is_poor() { SLIVER * records } else { 0.0 };
        let mut consider = |best: &mut (f64, f64), threshold| {
            let (disorder, _) = self.cut(feature, threshold, &mut low);
            let taken: f64 = low.iter().sum();
            if disorder < best.0 && taken.min(records - taken).max(0.0) >= least {
                *best = (disorder, threshold);
            }
        };
        let classes = self.leaf.classes.iter().filter_map(|class| class.numbers.get(feature));
        classes.filter(|own| own.count * 10.0 >= all.count).for_each(|own| consider(&mut best, own.most));
        (1..8).for_each(|steps| consider(&mut best, all.least + step * f64::from(steps)));
        for _ in 0..3 {
            step /= 2.0;
            [best.1 - step, best.1 + step].into_iter().for_each(|threshold| consider(&mut best, threshold));
        }
        Some(self.at(feature, best.1))
    }

    /// A branch for each common category, unless one against the rest tells nearly as much.
    fn by_category(&self, feature: usize) -> Option<Split> {
        let totals = self.leaf.columns[feature].categories.iter().map(|category| (category.total(), category));
        let mut common: Vec<_> = totals.filter(|(total, _)| *total >= 3.0).collect();
        common.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut common: Vec<_> = common.into_iter().take(MAX_BRANCHES).map(|(_, category)| category).collect();
        common.sort_unstable_by_key(|category| &category.name);
        let counts =
            |category: &Category| -> Vec<_> { (0..self.seen.len()).map(|class| category.count(class)).collect() };
        let among = |named: &[&Category]| {
            let test = Test::Among(named.iter().map(|category| (category.hash, category.name.clone())).collect());
            self.split(feature, test, named.iter().map(|category| counts(category)).collect())
        };
        let alone = common.iter().map(|category| (self.disorder_apart(&counts(category)), *category));
        let (one, each) = (among(&[alone.min_by(|a, b| a.0.total_cmp(&b.0))?.1]), among(&common));
        Some(if one.information >= 0.8 * each.information { one } else { each })
    }
}
