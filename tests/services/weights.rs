//! Synopses of events that decay, are taken back, or stand for others that were shed.

mod decay;
mod retraction;
mod shedding;

use serde_json::{Value as Json, json};
use weirstat_record::json::Reader;
use weirstat_service::{AnySummary, Builder, Event, Problem, Synopsis, Weighing, Work};

use crate::Bench;
use crate::support::parse;

/// A service that is given factors directly.
struct Scales {
    summary: Box<dyn AnySummary>,
    reader: Reader,
    offset: usize,
}

impl Scales {
    fn try_new(service: &str, settings: &Json, weighing: Option<Weighing>) -> Result<Self, Problem> {
        let mut builder = Builder::default();
        builder.weighing = weighing;
        let entry = weirstat::SERVICES.iter().find(|entry| entry.name == service).unwrap();
        let Work::Summarize(summary) = (entry.build)(settings, &mut builder)? else { panic!("it keeps no synopses") };
        Ok(Self { summary, reader: Reader::new(&builder.fields, &[]), offset: 0 })
    }

    fn new(service: &str, settings: Json, weighing: Weighing) -> Self {
        let scales = Self::try_new(service, &settings, Some(weighing)).unwrap();
        assert!(scales.summary.allows(weighing));
        scales
    }

    fn add(&mut self, synopsis: &mut Synopsis, record: &str, factor: f64) {
        self.offset += 1;
        self.summary
            .update(synopsis, &Event { factor, ..Bench::event(&mut self.reader, 0, self.offset, record) })
            .unwrap();
    }

    /// Deals records and their factors out to three parts, which are stored, restored and merged.
    fn summarize(&mut self, records: impl IntoIterator<Item = (String, f64)>) -> Synopsis {
        let (mut parts, mut whole) = ([(); 3].map(|()| self.summary.empty()), self.summary.empty());
        records
            .into_iter()
            .enumerate()
            .for_each(|(at, (record, factor))| self.add(&mut parts[at % 3], &record, factor));
        for part in parts {
            self.summary.merge(&mut whole, &self.summary.restore(&self.summary.save(&part)).unwrap());
        }
        whole
    }

    fn answer(&self, synopsis: &Synopsis) -> Json {
        let mut json = Vec::new();
        self.summary.write_answer(synopsis, &mut json);
        parse(&json)
    }

    fn answer_to(&mut self, records: impl IntoIterator<Item = (String, f64)>) -> Json {
        let synopsis = self.summarize(records);
        self.answer(&synopsis)
    }
}

fn record(value: impl std::fmt::Display) -> String {
    format!(r#"{{"v":{value}}}"#)
}

fn statistics() -> Json {
    json!({ "aggregates": { "n": "count(*)", "sum": "sum(v)", "avg": "avg(v)", "sd": "stddev(v)" } })
}

fn holds(bounds: &Json, truth: f64) -> bool {
    let slack = 1e-12 * truth.abs();
    bounds["lower"].as_f64().is_none_or(|lower| lower <= truth + slack)
        && bounds["upper"].as_f64().is_none_or(|upper| upper >= truth - slack)
}

/// The weight of the values in a bucket of a depth histogram, but the first.
fn weight_in(bucket: &Json, values: &[(f64, f64)]) -> f64 {
    let [from, to] = ["from", "to"].map(|edge| bucket[edge].as_f64().unwrap());
    values.iter().filter(|(value, _)| from < *value && *value <= to).map(|(_, weight)| weight).sum()
}

fn quantile(values: &[(f64, f64)], q: f64) -> f64 {
    let (mut sorted, total, mut rank) = (values.to_vec(), values.iter().map(|it| it.1).sum::<f64>(), 0.0);
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let reaches = |(_, weight): &(f64, f64)| {
        rank += weight;
        rank >= q * total
    };
    sorted.into_iter().find(reaches).unwrap().0
}

#[test]
fn what_cannot_be_known_is_refused() {
    use Weighing::*;
    for (service, settings, allowed) in [
        ("distinct", json!({ "field": "v" }), &[][..]),
        ("sample", json!({ "size": 3, "by": "v" }), &[]),
        ("sample", json!({ "size": 3 }), &[Decay, Shedding]),
        ("heavy-hitters", json!({ "field": "v", "top": 1 }), &[Decay, Shedding]),
    ] {
        for weighing in [Decay, Retraction, Shedding] {
            let scales = Scales::try_new(service, &settings, Some(weighing)).unwrap();
            assert_eq!(scales.summary.allows(weighing), allowed.contains(&weighing), "{service} {weighing:?}");
        }
    }
    for (name, aggregate, weighing, phrase) in [
        ("peak", "max(v)", Decay, "`max(v)` cannot be known with `half_life`"),
        ("start", "first(v)", Retraction, "`first(v)` cannot be known with `changes`"),
        ("spread", "stddev(v)", Shedding, "`stddev(v)` cannot be known with `shed`"),
        ("bounds", "count(*)", Shedding, "choose another"),
    ] {
        let settings = json!({ "aggregates": { "n": "count(*)", name: aggregate } });
        let problem = Scales::try_new("window", &settings, Some(weighing)).err().unwrap();
        assert!(problem.setting == ["aggregates", name] && problem.message.contains(phrase), "{problem:?}");
    }
}

#[test]
fn a_value_whose_overflow_would_never_pass_is_rejected() {
    let mut scales = Scales::new("window", statistics(), Weighing::Decay);
    let mut synopsis = scales.summary.empty();
    let reject = scales.summary.update(&mut synopsis, &Bench::event(&mut scales.reader, 0, 0, r#"{"v":1e308}"#));
    assert!(reject.unwrap_err().detail().contains("from -1e100 to 1e100"));
    assert_eq!(scales.answer(&synopsis)["n"], 0);
}
