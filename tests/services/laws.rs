//! What every service in the table must obey: any split, any order, save and restore.

use rand::prelude::*;
use serde_json::json;

use crate::Bench;
use crate::support::{job, trials};

fn summaries() -> impl Iterator<Item = (String, Bench)> {
    trials()
        .into_iter()
        .filter(|(_, settings)| job(settings).summary().is_some())
        .map(|(name, settings)| (name, Bench::new(&settings)))
}

#[test]
fn any_split_merged_in_any_order_with_restores_gives_one_answer() {
    for (name, mut bench) in summaries() {
        for seed in 0..60 {
            let (mut rng, job) = (StdRng::seed_from_u64(seed), bench.job.clone());
            let summary = job.summary().unwrap();
            let restored = |synopsis: &_| summary.restore(&summary.save(synopsis)).unwrap();
            // Sizes on both sides of each synopsis's changes of form.
            let keys: f64 = *[1.0, 20.0, 256.0, 300.0, 3000.0, 50_000.0].choose(&mut rng).unwrap();
            let (mut whole, mut parts) =
                (summary.empty(), Vec::from_iter((0..rng.random_range(1..9)).map(|_| summary.empty())));
            for offset in 0..rng.random_range(0..(4.0 * keys).min(12_000.0) as usize + 2) {
                let key = if rng.random() {
                    rng.random_range(0.0..keys)
                } else {
                    keys.powf(rng.random::<f64>().powi(3)) - 1.0
                } as u32;
                let record =
                    json!({ "key": key, "amount": rng.random_range(1..9), "change": rng.random_range(-1e3..1e3) })
                        .to_string();
                let (input, part) = (rng.random_range(0..job.inputs.len()), parts.choose_mut(&mut rng).unwrap());
                bench.update(&mut whole, input, offset, &record);
                bench.update(part, input, offset, &record);
                if rng.random_bool(0.002) {
                    *part = restored(part);
                }
            }
            parts.push(summary.empty());
            while parts.len() > 1 {
                let other = restored(&parts.swap_remove(rng.random_range(0..parts.len())));
                summary.merge(parts.choose_mut(&mut rng).unwrap(), &other);
            }
            let (one, other) = (bench.answer(&whole), bench.answer(&parts[0]));
            assert!(summary.agree(&one, &other), "{name}, seed {seed}: {one} against {other}");
            assert_eq!(bench.answer(&restored(&parts[0])), other, "{name}, seed {seed}");
        }
    }
}

#[test]
fn bytes_that_are_no_synopsis_cause_no_panic() {
    // Found by fuzzing: no records, and then a size too large to add to.
    let bytes = [0, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 1];
    for (name, bench) in summaries() {
        assert!(
            bench.summary().restore(&bytes).is_none_or(|synopsis| bench.summary().bytes(&synopsis) < 1000),
            "{name}"
        );
    }
}

#[test]
fn answers_for_different_events_do_not_agree() {
    for (name, mut bench) in summaries() {
        let inputs = bench.job.inputs.len();
        let records = |count| {
            (0..count).map(move |n| (n % inputs, json!({ "key": n / 2, "amount": n + 1, "change": n }).to_string()))
        };
        let (one, other) = (bench.summarize(records(1), |_| 0), bench.summarize(records(6), |_| 0));
        assert!(!bench.summary().agree(&one, &other), "{name}");
    }
}
