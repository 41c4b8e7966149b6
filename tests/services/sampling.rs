//! Samples are fair. Tolerances are about four standard errors.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use weirstat_service::{Question, Synopsis};

use crate::Bench;

/// For each record, the share of 2000 seeds under which it is kept.
fn chances(settings: &str, count: usize, part_of: impl Fn(usize) -> usize + Copy) -> Vec<f64> {
    let (mut bench, mut kept) = (Bench::new(&format!("service: sample, {settings}")), vec![0.0; count]);
    for seed in 0..2000 {
        // Other offsets give other luck, as another seed does, with no job to compile.
        let mut parts = [bench.summary().empty(), bench.summary().empty()];
        (0..count).for_each(|n| bench.update(&mut parts[part_of(n)], 0, seed * count + n, &format!(r#"{{"n":{n}}}"#)));
        let [mut whole, other] = parts;
        bench.summary().merge(&mut whole, &other);
        let answer = bench.answer(&whole);
        answer["records"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|record| kept[record["n"].as_u64().unwrap() as usize] += 1.0 / 2000.0);
    }
    kept
}

#[test]
fn a_reservoir_of_two_keeps_each_of_four_half_the_time() {
    let mut kept = [0; 4];
    for seed in 0..400 {
        let answer = Bench::new(&format!("service: sample, size: 2, seed: {seed}"))
            .summarize((0..4).map(|n| (0, format!(r#"{{"n":{n}}}"#))), |_| 0);
        answer["records"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|record| kept[record["n"].as_u64().unwrap() as usize] += 1);
    }
    assert!(kept.iter().all(|count| (160..=240).contains(count)), "{kept:?}");
}

#[test]
fn a_small_partition_gives_its_small_share() {
    let from_small = chances("size: 10", 1000, |n| usize::from(n < 10))[..10].iter().sum::<f64>() / 10.0;
    assert!((from_small - 0.01).abs() < 0.003, "{from_small}");
}

#[test]
fn a_weighted_draw_goes_by_weight() {
    for (n, chance) in chances("size: 1, weight: n", 5, |n| n % 2).into_iter().enumerate() {
        assert!((chance - n as f64 / 10.0).abs() < 0.045 && (n > 0 || chance == 0.0), "{n}: {chance}");
    }
}

#[test]
fn only_a_sample_by_user_shows_how_many_queries_repeat() {
    for (settings, repeated, tolerance) in [(", by: user", 1.0 / 9.0, 1e-9), ("", 0.0101, 0.002)] {
        let mut bench = Bench::new(&format!("service: sample, fraction: 0.1{settings}"));
        let (mut once, mut twice, mut passed) = (0.0, 0.0, 0);
        for user in 0..5000 {
            let mut seen = [0; 90];
            (0..100).for_each(|n| {
                seen[n % 90] += usize::from(bench.passes(user * 100 + n, &format!(r#"{{"user":{user}}}"#)))
            });
            once += seen.iter().filter(|count| **count == 1).count() as f64;
            twice += seen.iter().filter(|count| **count == 2).count() as f64;
            passed += seen.iter().sum::<usize>();
        }
        assert!((twice / (once + twice) - repeated).abs() < tolerance, "{settings}: {once} and {twice}");
        assert!((41_000..59_000).contains(&passed), "{settings}: {passed}");
    }
}

/// Each user has one, two or five records, and every third has status 500 in the last of them.
fn visits(seed: usize, users: usize) -> impl Iterator<Item = String> {
    (0..users).flat_map(move |user| {
        let count = [1, 2, 5, 1][user % 4];
        let status = move |nth| if user % 3 == 0 && nth == count { 500 } else { 200 };
        (1..=count).map(move |nth| format!(r#"{{"user":"{seed}-{user}","status":{}}}"#, status(nth)))
    })
}

fn sample_of(bench: &mut Bench, records: impl Iterator<Item = String>) -> Synopsis {
    let mut parts = [bench.summary().empty(), bench.summary().empty()];
    records.enumerate().for_each(|(offset, record)| bench.update(&mut parts[offset % 2], 0, offset, &record));
    let [mut whole, other] = parts;
    bench.summary().merge(&mut whole, &other);
    whole
}

fn with_status_500(bench: &Bench, sample: &Synopsis) -> Json {
    let question = Question { keeps: Some(&|record| record.contains(":500")), ..Question::default() };
    bench.summary().ask(sample, &question).unwrap()
}

#[test]
fn a_sample_of_keys_favours_none_for_its_records() {
    let (mut bench, mut drawn) = (Bench::new("service: sample, size: 4, by: user, per_key: 2"), [0; 4]);
    for seed in 0..500 {
        let sample = sample_of(&mut bench, visits(seed, 40));
        let mut records_of = BTreeMap::<usize, usize>::new();
        for record in bench.answer(&sample)["records"].as_array().unwrap() {
            let user = record["user"].as_str().unwrap().split('-').nth(1).unwrap();
            *records_of.entry(user.parse().unwrap()).or_default() += 1;
        }
        assert!(records_of.len() == 4 && records_of.iter().all(|(user, count)| *count == [1, 2, 2, 1][user % 4]));
        records_of.keys().for_each(|user| drawn[user % 4] += 1);
    }
    assert!(drawn.iter().all(|count| (425..575).contains(count)), "{drawn:?}");
}

#[test]
fn a_sample_of_keys_counts_up_to_256_exactly() {
    let mut bench = Bench::new("service: sample, size: 3, by: user");
    for users in [0, 1, 3, 4, 255, 256] {
        let sample = sample_of(&mut bench, visits(0, users));
        let exact = json!({ "estimate": users, "lower": users, "upper": users, "confidence": 1.0 });
        assert_eq!(bench.answer(&sample)["distinct"], exact);
    }
}

#[test]
fn a_later_question_is_exact_only_if_all_records_were_kept() {
    for (per_key, upper) in [(5, 20), (2, 30)] {
        let mut bench = Bench::new(&format!("service: sample, size: 100, by: user, per_key: {per_key}"));
        let sample = sample_of(&mut bench, visits(0, 60));
        let Json::Object(answer) = with_status_500(&bench, &sample) else { panic!("a result is an object") };
        let (found, distinct) = (answer["records"].as_array().unwrap().len(), &answer["distinct"]);
        assert_eq!(*distinct, json!({ "estimate": found, "lower": found, "upper": upper, "confidence": 1.0 }));
        assert!(found <= 20 && (per_key < 5 || found == 20), "{distinct}");
    }
}

#[test]
fn the_bounds_of_a_sample_of_keys_hold() {
    for (size, per_key, users) in [(10, 5, 150), (10, 5, 300), (100, 1, 900), (300, 5, 1500)] {
        let mut bench = Bench::new(&format!("service: sample, size: {size}, by: user, per_key: {per_key}"));
        let mut held = [0; 2];
        for seed in 0..300 {
            let sample = sample_of(&mut bench, visits(seed, users));
            let answers = [(bench.answer(&sample), users), (with_status_500(&bench, &sample), users / 3)];
            for (held, (answer, truth)) in held.iter_mut().zip(answers) {
                let [lower, upper] = ["lower", "upper"].map(|end| answer["distinct"][end].as_u64().unwrap() as usize);
                assert!(size < 300 || upper - lower < truth * 6 / 10, "{}", answer["distinct"]);
                *held += usize::from((lower..=upper).contains(&truth));
            }
        }
        assert!(held.iter().all(|held| *held >= 285), "{size} of {users}: {held:?}");
    }
}

#[test]
fn a_reservoir_can_be_asked_for_some_of_its_records() {
    let mut bench = Bench::new("service: sample, size: 10");
    let sample = sample_of(&mut bench, [r#"{"status":500}"#, r#"{"status":200}"#].map(String::from).into_iter());
    assert_eq!(with_status_500(&bench, &sample), json!({ "records": [{ "status": 500 }] }));
    assert_eq!(bench.summary().records(&sample).unwrap().len(), 2);
    assert_eq!(bench.summary().ask(&sample, &Question { key: Some("a"), ..Question::default() }), None);
}
