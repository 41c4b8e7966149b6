//! Every order and function against a version that keeps all the readings.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value as Json, json};
use weirstat_record::time::SECOND;
use weirstat_record::{NoEnvelope, json::Reader};
use weirstat_service::{AnySummary, Builder, Entry, Event, Problem, Reject, Synopsis, Work};

const FUNCTIONS: [&str; 4] = ["avg", "min", "max", "median"];
const ORDERS: [&[&str]; 4] =
    [&["reduce", "merge"], &["merge", "reduce"], &["reduce", "normalize", "merge"], &["normalize", "merge", "reduce"]];

/// Its second, sensor and value.
type Reading = (i64, usize, f64);

struct Job(Box<dyn AnySummary>, Reader);

impl Job {
    fn new(mut settings: Json) -> Result<Self, Problem> {
        (settings["sensor"], settings["field"]) = ("id".into(), "v".into());
        let mut builder = Builder::default();
        match (Entry::of::<weirstat_sensors::Settings>().build)(&settings, &mut builder)? {
            Work::Summarize(summary) => Ok(Self(summary, Reader::new(&builder.fields, &[]))),
            _ => panic!("it keeps synopses"),
        }
    }

    fn update(&mut self, synopsis: &mut Synopsis, second: i64, record: &Json) -> Result<isize, Reject> {
        let text = record.to_string();
        let (record, time) = (self.1.read(text.as_bytes(), &NoEnvelope)?, second * SECOND);
        self.0.update(synopsis, &Event { record, input: 0, time, sequence: 0, partition: 0, offset: 0, factor: 1.0 })
    }

    /// Cuts the readings anywhere, within ticks too, and merges the parts after saving and restoring them.
    fn summarize(&mut self, readings: &[Reading], rng: &mut StdRng) -> Synopsis {
        if readings.is_empty() || rng.random_bool(0.3) {
            let mut synopsis = self.0.empty();
            for (second, id, v) in readings {
                self.update(&mut synopsis, *second, &json!({ "id": id, "v": v })).unwrap();
            }
            return synopsis;
        }
        let (older, newer) = readings.split_at(rng.random_range(0..=readings.len()));
        let (mut older, newer) = (self.summarize(older, rng), self.summarize(newer, rng));
        self.0.merge(&mut older, &self.0.restore(&self.0.save(&newer)).unwrap());
        older
    }

    fn answer(&self, synopsis: &Synopsis) -> Json {
        let mut json = Vec::new();
        self.0.write_answer(synopsis, &mut json);
        serde_json::from_slice(&json).unwrap()
    }
}

fn apply(function: &str, mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    match function {
        "min" => values[0],
        "max" => values[values.len() - 1],
        "median" => values[(values.len() - 1) / 2],
        _ => values.iter().sum::<f64>() / values.len() as f64,
    }
}

fn thresholds(sensor: usize) -> [f64; 3] {
    [sensor as f64, -2.0, 2.5]
}

fn by_brute_force(readings: &[Reading], steps: &[&str], reduce: &str, merge: &str, tick: i64) -> f64 {
    let level = |sensor, value: f64| match steps.len() {
        3 => thresholds(sensor).iter().filter(|threshold| **threshold <= value).count() as f64,
        _ => value,
    };
    let mut sets = BTreeMap::<i64, Vec<f64>>::new();
    if steps[0] == "reduce" {
        readings.iter().for_each(|&(_, sensor, value)| sets.entry(sensor as i64).or_default().push(value));
        return apply(merge, sets.into_iter().map(|(id, own)| level(id as usize, apply(reduce, own))).collect());
    }
    for &(second, sensor, value) in readings {
        sets.entry(second.div_euclid(tick)).or_default().push(level(sensor, value));
    }
    apply(reduce, sets.into_values().map(|together| apply(merge, together)).collect())
}

#[test]
fn every_order_agrees_with_brute_force_however_the_readings_are_cut() {
    for seed in 0..2000 {
        let mut rng = StdRng::seed_from_u64(seed);
        let (steps, reduce, merge) = (ORDERS[seed as usize % 4], seed as usize / 4 % 4, seed as usize / 16 % 4);
        let (reduce, merge, tick) = (FUNCTIONS[reduce], FUNCTIONS[merge], rng.random_range(1..5));
        let mut settings = json!({ "steps": steps, "reduce": reduce, "merge": merge });
        if steps.len() == 3 {
            settings["levels"] = (0..5).map(|sensor| (sensor.to_string(), json!(thresholds(sensor)))).collect();
        }
        if steps[0] != "reduce" && tick > 1 {
            settings["tick"] = format!("{tick}s").into();
        }
        // Halves add up with no rounding, and often fall on a threshold.
        let mut readings: Vec<Reading> = (0..rng.random_range(1..60))
            .map(|_| (rng.random_range(-8..8), rng.random_range(0..5), f64::from(rng.random_range(-10..10)) / 2.0))
            .collect();
        readings.sort_by_key(|reading| reading.0);

        let mut job = Job::new(settings).unwrap();
        let synopsis = job.summarize(&readings, &mut rng);
        let (answer, expected) = (job.answer(&synopsis), by_brute_force(&readings, steps, reduce, merge, tick));
        assert!((answer["value"].as_f64().unwrap() - expected).abs() < 1e-12, "seed {seed}: {answer}, not {expected}");
        let reported = (0..5).filter(|sensor| readings.iter().any(|reading| reading.1 == *sensor)).count();
        assert_eq!((&answer["sensors"], &answer["readings"]), (&json!(reported), &json!(readings.len())));
    }
}

#[test]
fn the_average_of_equal_readings_is_that_reading() {
    for value in [0.1, 0.7, 39.02, -1e308, f64::MAX] {
        for count in 1..50 {
            let mut job = Job::new(json!({})).unwrap();
            let synopsis = job.summarize(&vec![(0, 0, value); count], &mut StdRng::seed_from_u64(1));
            assert_eq!(job.answer(&synopsis)["value"], value, "{count} of them");
        }
    }
}

#[test]
fn nulls_are_skipped_and_a_sensor_with_no_levels_is_rejected() {
    for steps in &ORDERS[2..] {
        let mut job = Job::new(json!({ "steps": steps, "levels": { "heat": [40] } })).unwrap();
        let mut synopsis = job.0.empty();
        for record in [json!({ "id": "heat" }), json!({ "v": 1 })] {
            job.update(&mut synopsis, 0, &record).unwrap();
        }
        let reject = job.update(&mut synopsis, 0, &json!({ "id": "smoke", "v": 1 })).unwrap_err();
        assert!(["smoke", "`levels`"].iter().all(|word| reject.detail().contains(word)), "{reject}");
        assert_eq!(job.answer(&synopsis), json!({ "value": null, "sensors": 0, "readings": 0 }));
    }
}

#[test]
fn memory_follows_the_sensors_and_not_the_readings() {
    for settings in [json!({ "reduce": "median" }), json!({ "steps": ["merge", "reduce"], "merge": "median" })] {
        let mut job = Job::new(settings).unwrap();
        let [few, many] = [300, 9000].map(|count| {
            let readings: Vec<Reading> = (0..count).map(|n| (n / 3, n as usize % 3, (n % 10) as f64)).collect();
            let synopsis = job.summarize(&readings, &mut StdRng::seed_from_u64(1));
            job.0.bytes(&synopsis)
        });
        assert_eq!(few, many);
    }
}

#[test]
fn settings_that_do_not_fit_together_are_refused() {
    for (settings, at_fault) in [
        (json!({ "steps": ["merge", "normalize", "reduce"] }), "steps"),
        (json!({ "steps": ORDERS[2] }), "levels"),
        (json!({ "levels": { "heat": [40] } }), "levels"),
        (json!({ "tick": "1m" }), "tick"),
        (json!({ "merge": "sum" }), "merge"),
    ] {
        assert_eq!(Job::new(settings).err().unwrap().setting, [at_fault]);
    }
}
