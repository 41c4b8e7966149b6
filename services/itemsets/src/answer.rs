//! The frequent itemsets, and the rules that follow from their counts.

use std::cmp::Ordering;

use serde::Serialize;
use weirstat_service::{Figure, Map};

use crate::counts::{Counts, Shape};
use crate::table::Table;

/// Shared equally among the sizes.
const MAX_ITEMSETS: usize = 60_000;
const MAX_RULES: usize = 50_000;
/// For the text of the items in all itemsets, and again in all rules.
const MAX_TEXT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Wanted {
    pub support: f64,
    pub confidence: f64,
}

#[derive(Serialize)]
pub struct Answer {
    total: u64,
    itemsets: Vec<Itemset<String>>,
    rules: Vec<Rule<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

/// Until it is written, an item is its position among the frequent ones in order.
#[derive(Serialize)]
struct Itemset<T> {
    items: Vec<T>,
    estimate: u64,
    lower: u64,
    upper: u64,
}

#[derive(Serialize)]
struct Rule<T> {
    #[serde(rename = "if")]
    given: Vec<T>,
    then: Vec<T>,
    support: Figure,
    confidence: Figure,
    lift: Figure,
}

type Estimates = Map<Vec<u32>, u64>;

pub fn of(counts: &Counts, wanted: Wanted, shape: Shape) -> Answer {
    let total = counts.total();
    let too_few = (least(wanted.support, total).ceil() as u64).saturating_sub(1);
    let table = counts.mined(&vec![too_few; shape.max_size], MAX_ITEMSETS / shape.max_size);
    let mut singles: Vec<_> = table.levels[0].nodes.iter().map(|node| (counts.text(node.item), node.item)).collect();
    singles.sort_unstable();
    let (mut itemsets, estimates) = itemsets(&table, &singles.iter().map(|(_, item)| *item).zip(0..).collect());
    itemsets.sort_unstable_by(|a, b| (b.lower, a.items.len(), &a.items).cmp(&(a.lower, b.items.len(), &b.items)));
    let (rules, lacks_rules) = rules(&itemsets, &estimates, total, wanted.confidence);

    let is_loose =
        |itemset: &Itemset<u32>| (itemset.upper - itemset.lower) as f64 > (shape.error * total as f64).ceil();
    let fell_short = lacks_rules || table.floor(shape.max_size - 1) > too_few || itemsets.iter().any(is_loose);
    let found = itemsets.len() + rules.len();
    let speller = || {
        let (singles, mut bytes_left) = (&singles, MAX_TEXT_BYTES);
        move |items: Vec<u32>| {
            let texts = items.iter().map(|&item| singles[item as usize].0);
            bytes_left = bytes_left.checked_sub(texts.clone().map(str::len).sum())?;
            Some(texts.map(str::to_owned).collect())
        }
    };
    let mut spell = speller();
    let itemset =
        |Itemset { items, estimate, lower, upper }| Some(Itemset { items: spell(items)?, estimate, lower, upper });
    let itemsets: Vec<_> = itemsets.into_iter().map_while(itemset).collect();
    let mut spell = speller();
    let rule = |Rule { given, then, support, confidence, lift }| {
        Some(Rule { given: spell(given)?, then: spell(then)?, support, confidence, lift })
    };
    let rules: Vec<_> = rules.into_iter().map_while(rule).collect();
    Answer { total, partial: fell_short || itemsets.len() + rules.len() < found, itemsets, rules }
}

/// A share of a count, less a hair: 0.1 times 30 is just over 3, and 3 must do.
fn least(share: f64, count: u64) -> f64 {
    share * count as f64 * (1.0 - 1e-15)
}

/// Those of the table whose subsets are all there too. The others cannot be frequent, whatever their bounds say.
fn itemsets(table: &Table, positions: &Map<u32, u32>) -> (Vec<Itemset<u32>>, Estimates) {
    let (mut itemsets, mut estimates, mut parents) = (Vec::new(), Estimates::default(), vec![Vec::new()]);
    for level in &table.levels {
        let mut sets = Vec::with_capacity(level.nodes.len());
        for node in &level.nodes {
            let mut items = parents[node.parent as usize].clone();
            // An item that fell under the floor after it was used has no position, and so no subset with it is found.
            items.push(positions.get(&node.item).copied().unwrap_or(u32::MAX));
            items.sort_unstable();
            let without = |at: usize| [&items[..at], &items[at + 1..]].concat();
            if items.len() == 1 || (0..items.len()).all(|at| estimates.contains_key(&without(at))) {
                estimates.insert(items.clone(), node.lower);
                itemsets.push(Itemset {
                    items: items.clone(),
                    estimate: node.lower,
                    lower: node.lower,
                    upper: node.upper,
                });
            }
            sets.push(items);
        }
        parents = sets;
    }
    (itemsets, estimates)
}

/// Every way to part an itemset in two that is confident enough, the best first, and whether some were left out.
fn rules(
    itemsets: &[Itemset<u32>],
    estimates: &Estimates,
    total: u64,
    least_confidence: f64,
) -> (Vec<Rule<u32>>, bool) {
    let (mut rules, mut found) = (Vec::new(), 0);
    let (mut given, mut then) = (Vec::new(), Vec::new());
    let keep_best = |rules: &mut Vec<_>| {
        rules.sort_by(better);
        rules.truncate(MAX_RULES);
    };
    for Itemset { items, estimate: both, .. } in itemsets {
        for choice in 1..(1u32 << items.len()) - 1 {
            given.clear();
            then.clear();
            for (at, item) in items.iter().enumerate() {
                if choice >> at & 1 == 1 { given.push(*item) } else { then.push(*item) }
            }
            let [with_given, with_then] = [&given, &then].map(|part| estimates[part].max(*both));
            if (*both as f64) < least(least_confidence, with_given) {
                continue;
            }
            let [both, with_given, with_then, total] = [*both, with_given, with_then, total].map(|count| count as f64);
            let [support, confidence, lift] =
                [both / total, both / with_given, both * total / (with_given * with_then)].map(Figure::from);
            rules.push(Rule { given: given.clone(), then: then.clone(), support, confidence, lift });
            found += 1;
        }
        if rules.len() > 2 * MAX_RULES {
            keep_best(&mut rules);
        }
    }
    keep_best(&mut rules);
    (rules, found > MAX_RULES)
}

fn better(a: &Rule<u32>, b: &Rule<u32>) -> Ordering {
    (b.confidence.0, b.support.0, &a.given, &a.then).cmp(&(a.confidence.0, a.support.0, &b.given, &b.then))
}
