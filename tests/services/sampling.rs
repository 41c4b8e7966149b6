//! Samples are fair. Tolerances are about four standard errors.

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
