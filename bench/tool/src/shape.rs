//! The ways in which a click is written down.

use std::fmt::{Display, Write};

use jiff::Timestamp;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::clicks::Click;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// Ten fields in about 200 bytes of JSON.
    Standard,
    /// The same fields as comma-separated values.
    Csv,
    /// Only the fields that jobs use: about 100 bytes.
    Small,
    /// Forty more fields: about 2 kB.
    Large,
    /// The fields inside objects, beside an array.
    Nested,
    /// Any field but the time may be null or missing.
    Sparse,
    /// Escapes and non-ASCII text, with two spellings of each page.
    Escapes,
    /// Four producers, each with its own order of keys.
    Producers,
    /// A new order of keys in each record.
    Shuffled,
}

pub const NAMES: [&str; 10] =
    ["time", "user", "page", "country", "bytes", "status", "method", "agent", "referrer", "secure"];
const PAGE: usize = 2;
const AGENT: usize = 7;
const IN_ORDER: [usize; 10] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const PRODUCERS: [[usize; 10]; 4] =
    [IN_ORDER, [7, 4, 3, 6, 2, 8, 9, 5, 0, 1], [0, 6, 2, 5, 4, 1, 3, 7, 8, 9], [1, 3, 7, 9, 8, 6, 2, 5, 4, 0]];

const COUNTRIES: [&str; 20] = [
    "US", "IN", "DE", "BR", "GB", "FR", "JP", "CA", "ID", "MX", "IT", "ES", "KR", "AU", "NL", "PL", "TR", "SE", "NG",
    "AR",
];
const AGENTS: [&str; 4] = ["Firefox/133.0 (Linux)", "Chrome/131.0 (Windows)", "Safari/18.1 (iPhone)", "curl/8.11.0"];
const REFERRERS: [&str; 3] = ["example.com", "news.example.org", "mail.example.net"];
const PAGE_SPELLINGS: [&str; 2] = ["/статьи/café/", r"\/\u0441татьи\/caf\u00e9\/"];
const AWKWARD_TEXTS: [&str; 3] =
    [r#"said \"größer\"\n\tC:\\Users"#, "浏览器 ブラウザ 브라우저 🦀", r"\ud83e\udd80 na\u00efve متصفح"];
const PROSE: &str = "A weir is a barrier across a river that alters its flow and lets that flow be measured";

pub struct Renderer {
    shape: Shape,
    rng: Xoshiro256PlusPlus,
    /// The JSON text of each of `NAMES`.
    values: [String; 10],
    time_ms: Option<i64>,
    record: String,
}

impl Renderer {
    pub fn new(shape: Shape, seed: u64) -> Self {
        // Inverted, so that the details do not repeat the draws that made the clicks.
        let rng = Xoshiro256PlusPlus::seed_from_u64(!seed);
        Self { shape, rng, values: Default::default(), time_ms: None, record: String::new() }
    }

    /// One record, with no line end.
    pub fn render(&mut self, click: &Click, time: Timestamp) -> &str {
        self.set_values(click, time);
        self.record.clear();
        match self.shape {
            Shape::Standard => self.object(&IN_ORDER),
            Shape::Csv => self.csv(),
            Shape::Small => self.object(&IN_ORDER[..5]),
            Shape::Large => self.large(),
            Shape::Nested => self.nested(),
            Shape::Sparse => self.sparse(),
            Shape::Escapes => {
                let spelling = pick(&mut self.rng, &PAGE_SPELLINGS);
                set_text(&mut self.values[PAGE], format_args!("{spelling}{}", click.page));
                set_text(&mut self.values[AGENT], pick(&mut self.rng, &AWKWARD_TEXTS));
                self.object(&IN_ORDER);
            }
            Shape::Producers => {
                let order = pick(&mut self.rng, &PRODUCERS);
                self.object(&order);
            }
            Shape::Shuffled => {
                let mut order = IN_ORDER;
                order.shuffle(&mut self.rng);
                self.object(&order);
            }
        }
        &self.record
    }

    fn set_values(&mut self, click: &Click, at: Timestamp) {
        let [time, user, page, country, bytes, status, method, agent, referrer, secure] = &mut self.values;
        let rng = &mut self.rng;
        if self.time_ms.replace(at.as_millisecond()) != Some(at.as_millisecond()) {
            set_text(time, format_args!("{at:.3}"));
        }
        set_text(user, format_args!("user-{}", click.user));
        set_text(page, format_args!("/articles/{}", click.page));
        match COUNTRIES.get(click.country as usize) {
            Some(code) => set_text(country, code),
            None => set_text(country, format_args!("C{}", click.country)),
        }
        set(bytes, click.bytes);
        set(status, pick(rng, &["200", "200", "200", "304", "404"]));
        set_text(method, pick(rng, &["GET", "GET", "GET", "POST"]));
        set_text(agent, pick(rng, &AGENTS));
        set_text(referrer, pick(rng, &REFERRERS));
        set(secure, rng.random_ratio(9, 10));
    }

    fn object(&mut self, fields: &[usize]) {
        let mut separator = "{\"";
        for &field in fields {
            self.record.extend([separator, NAMES[field], "\":", &self.values[field]]);
            separator = ",\"";
        }
        self.record.push('}');
    }

    fn csv(&mut self) {
        for value in &self.values {
            self.record.extend([value.trim_matches('"'), ","]);
        }
        self.record.pop();
    }

    fn large(&mut self) {
        self.object(&IN_ORDER);
        self.record.pop();
        for extra in 0..20 {
            let text = &PROSE[..self.rng.random_range(30..PROSE.len())];
            let score = self.rng.random_range(0..100_000);
            append(&mut self.record, format_args!(r#","note_{extra}":"{text}","score_{extra}":{score}.5"#));
        }
        self.record.push('}');
    }

    fn nested(&mut self) {
        let [time, user, page, country, bytes, status, method, agent, referrer, secure] = &self.values;
        let tags = pick(&mut self.rng, &["", r#""new""#, r#""sale","mobile""#]);
        let (lon, lat) = (self.rng.random_range(-179..180), self.rng.random_range(-89..90));
        let parts = [
            format_args!(r#"{{"time":{time},"client":{{"user":{user},"agent":{agent},"#),
            format_args!(r#""geo":{{"country":{country},"at":[{lon}.25,{lat}.75]}}}},"tags":[{tags}],"#),
            format_args!(r#""request":{{"method":{method},"page":{page},"referrer":{referrer},"secure":{secure}}},"#),
            format_args!(r#""response":{{"status":{status},"bytes":{bytes}}}}}"#),
        ];
        parts.iter().for_each(|part| append(&mut self.record, part));
    }

    fn sparse(&mut self) {
        let mut present = vec![0];
        for field in 1..NAMES.len() {
            match self.rng.random_range(0..10) {
                0 => continue,
                1 => set(&mut self.values[field], "null"),
                _ => {}
            }
            present.push(field);
        }
        self.object(&present);
    }
}

fn pick<T: Copy>(rng: &mut Xoshiro256PlusPlus, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

fn append(text: &mut String, value: impl Display) {
    write!(text, "{value}").expect("writing to a string cannot fail");
}

fn set(slot: &mut String, value: impl Display) {
    slot.clear();
    append(slot, value);
}

fn set_text(slot: &mut String, value: impl Display) {
    set(slot, format_args!("\"{value}\""));
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use serde_json::Value;

    use super::*;

    #[test]
    fn every_json_shape_is_an_object_with_its_time() {
        let click = Click { user: 1, page: 2, country: 3, bytes: 4 };
        for &shape in Shape::value_variants().iter().filter(|&&shape| shape != Shape::Csv) {
            let mut renderer = Renderer::new(shape, 1);
            for _ in 0..100 {
                let record: Value = serde_json::from_str(renderer.render(&click, Timestamp::UNIX_EPOCH)).unwrap();
                assert_eq!(record["time"], "1970-01-01T00:00:00.000Z");
            }
        }
    }
}
