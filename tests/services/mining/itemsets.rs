use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value as Json, json};

use crate::Bench;

fn mine<T: serde::Serialize>(settings: &str, baskets: &[T], parts: usize) -> Json {
    let records = baskets.iter().map(|basket| (0, json!({ "items": basket }).to_string()));
    Bench::new(&format!("service: itemsets, field: items, {settings}"))
        .summarize(records, |offset| offset * parts / baskets.len())
}

/// Each itemset's bounds.
fn bounds(answer: &Json) -> BTreeMap<Vec<u32>, [u64; 2]> {
    let entry = |itemset: &Json| {
        let items = itemset["items"].as_array().unwrap().iter();
        let mut items: Vec<u32> = items.map(|item| item.as_str().unwrap().parse().unwrap()).collect();
        items.sort_unstable();
        (items, ["lower", "upper"].map(|bound| itemset[bound].as_u64().unwrap()))
    };
    answer["itemsets"].as_array().unwrap().iter().map(entry).collect()
}

fn count_all(baskets: &[Vec<u32>], max_size: u32) -> BTreeMap<Vec<u32>, u64> {
    let mut counts = BTreeMap::new();
    for mut basket in baskets.iter().cloned() {
        basket.sort_unstable();
        basket.dedup();
        for choice in (1..1u32 << basket.len()).filter(|choice| choice.count_ones() <= max_size) {
            let subset = (0..basket.len()).filter(|at| choice >> at & 1 == 1).map(|at| basket[at]).collect();
            *counts.entry(subset).or_default() += 1;
        }
    }
    counts
}

#[test]
fn textbook_itemsets_and_rules() {
    let baskets = [
        json!(["tea", "milk", "tea"]),
        json!(["milk", "tea", 1]),
        json!(["milk", "1", null]),
        json!(r#"["\u006dilk", 1.0, "jam"]"#),
        json!([]),
        json!(null),
    ];
    let itemset = |items: &[&str], n: u32| json!({ "items": items, "estimate": n, "lower": n, "upper": n });
    let rule = |given: &str, then: &str, support: f64, confidence: Json| json!({ "if": [given], "then": [then], "support": support, "confidence": confidence, "lift": 1.25 });
    let expected = json!({
        "total": 5,
        "itemsets": [
            itemset(&["milk"], 4), itemset(&["1"], 3), itemset(&["1", "milk"], 3),
            itemset(&["tea"], 2), itemset(&["milk", "tea"], 2),
        ],
        "rules": [
            rule("1", "milk", 0.6, json!(1)), rule("tea", "milk", 0.4, json!(1)), rule("milk", "1", 0.6, json!(0.75)),
        ],
    });
    assert_eq!(mine("support: 0.4, confidence: 0.75", &baskets, 2), expected);
}

#[test]
fn lossy_counting_keeps_its_guarantee_on_any_stream() {
    let (support, error, mut inexact) = (0.01, 0.006, 0);
    for seed in 0..6 {
        let (mut rng, max_size) = (StdRng::seed_from_u64(seed), 2 + seed as u32 % 3);
        let basket = |n: u32| {
            let mut basket: Vec<_> = (0..rng.random_range(0..5)).map(|_| 3000f64.powf(rng.random()) as u32).collect();
            // Some sets are rare at first and common later.
            let theme = rng.random_range(0..8);
            if rng.random_bool(if n / 3000 >= theme { 0.2 } else { 0.03 }) {
                basket.extend((0..4).map(|part| 5000 + 4 * theme + part));
            }
            basket
        };
        let mut baskets: Vec<_> = (0..24_000).map(basket).collect();
        if seed % 2 == 1 {
            baskets.reverse();
        }
        let settings = format!("support: {support}, error: {error}, max_size: {max_size}");
        let answer = mine(&settings, &baskets, 1 + seed as usize / 2);
        assert!(answer["total"] == 24_000 && answer["partial"].is_null());
        let (mut truth, total) = (count_all(&baskets, max_size), 24_000.0);
        for (items, [lower, upper]) in bounds(&answer) {
            let count = truth.remove(&items).unwrap();
            assert!((lower..=upper).contains(&count) && (upper - lower) as f64 <= error * total, "{seed}: {items:?}");
            assert!(count as f64 >= (support - error) * total, "{seed}: {items:?} is too rare");
            inexact += usize::from(lower < upper);
        }
        assert!(truth.values().all(|unreported| (*unreported as f64) < support * total), "{seed} missed an itemset");
    }
    assert!(inexact > 50, "the streams were too easy");
}

#[test]
fn few_items_stay_exact_in_any_number_of_baskets() {
    let mut rng = StdRng::seed_from_u64(1);
    // The greater items come late, as lossy counting likes least.
    let basket = |n: u32| (0..5).map(|_| rng.random_range(0..20 + n / 400)).collect();
    let baskets: Vec<Vec<u32>> = (0..12_000).map(basket).collect();
    let frequent = count_all(&baskets, 3).into_iter().filter(|(_, count)| *count >= 120);
    let expected: BTreeMap<_, _> = frequent.map(|(items, count)| (items, [count; 2])).collect();
    assert_eq!(bounds(&mine("support: 0.01, error: 0.005", &baskets, 2)), expected);
}

#[test]
fn a_giant_basket_among_others_changes_nothing_else() {
    let mut baskets: Vec<Vec<u32>> = (0..10_000).map(|n| vec![n % 2, 2, 10 + n]).collect();
    baskets.insert(100, (20_000..21_000).collect());
    let answer = mine("support: 0.1", &baskets, 1);
    assert!(answer["partial"].is_null() && bounds(&answer).len() == 5 && bounds(&answer)[&vec![1, 2]] == [5000; 2]);
}

#[test]
fn too_many_frequent_itemsets_give_the_commonest_and_say_so() {
    let mut baskets = vec![Vec::from_iter(0..1000); 20];
    baskets.push(vec![0, 1, 2]);
    let answer = mine("support: 0.5, max_size: 10", &baskets, 2);
    let found = bounds(&answer);
    assert!(answer["partial"] == true && found.len() == 1004, "{}", found.len());
    assert!(found[&vec![0, 1, 2]] == [21; 2] && found[&vec![999]] == [20; 2]);
}

#[test]
fn bounds_hold_where_batches_outgrow_the_table() {
    let mut rng = StdRng::seed_from_u64(1);
    let basket = |_| (0..120).filter(|item| rng.random_bool(if *item < 4 { 0.9 } else { 0.25 })).collect();
    let baskets: Vec<Vec<u32>> = (0..4500).map(basket).collect();
    let found = bounds(&mine("support: 0.5, error: 0.005", &baskets, 1));
    assert_eq!(found.len(), 14);
    for (items, [lower, upper]) in found {
        let count = baskets.iter().filter(|basket| items.iter().all(|item| basket.contains(item))).count();
        assert!((lower..=upper).contains(&(count as u64)), "{items:?}");
    }
}
