//! Made-up traffic with something to see in it. Each minute has a spam wave, a hot page and a flood, one after another.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::prelude::*;
use rand_distr::{LogNormal, Zipf};
use serde_json::{Value as Json, json};
use weirstat_record::time::{self, MILLISECOND, SECOND, Time};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    Mail,
    Web,
    Network,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Mail, Self::Web, Self::Network];

    pub fn topic(self) -> &'static str {
        ["mail", "web", "network"][self as usize]
    }
}

/// Honest mail comes from `colleague1@example.com` up to this number.
const COLLEAGUES: f64 = 200.0;

pub struct Traffic {
    rng: StdRng,
    start: Time,
    /// The time from one record of a kind to the next.
    interval: Time,
}

impl Traffic {
    pub fn new(seed: u64, rate: u32) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), start: time::now(), interval: (SECOND / Time::from(rate)).max(1) }
    }

    /// Gives `write` records of each kind, and then `None` whenever it is about to wait. With a `count` it never waits.
    pub fn run<E>(
        mut self,
        kinds: &[Kind],
        count: Option<u32>,
        stop: &AtomicBool,
        mut write: impl FnMut(Option<(Kind, String)>) -> Result<(), E>,
    ) -> Result<(), E> {
        let count = count.map(Time::from);
        self.start -= count.unwrap_or(0) * self.interval;
        for at in (0..count.unwrap_or(Time::MAX)).take_while(|_| !stop.load(Ordering::Relaxed)) {
            let elapsed = at * self.interval;
            while count.is_none() && self.start + elapsed > time::now() {
                write(None)?;
                std::thread::sleep(Duration::from_millis(50));
            }
            kinds.iter().try_for_each(|&kind| write(Some((kind, self.record(kind, elapsed).to_string()))))?;
        }
        write(None)
    }

    fn record(&mut self, kind: Kind, elapsed: Time) -> Json {
        let time = time::timestamp((self.start + elapsed) / MILLISECOND * MILLISECOND).to_string();
        let incident = 10 + 15 * kind as Time;
        let odd = (incident..incident + 12).contains(&(elapsed / SECOND % 60)) && self.rng.random_bool(0.6);
        let bytes = LogNormal::new(7.0, 1.2).map_or(0.0, |sizes| sizes.sample(&mut self.rng)) as u64;
        match kind {
            Kind::Mail => {
                let (from, subject) = match odd || self.rng.random_bool(0.02) {
                    true => (format!("winner{}@prizes.example", self.rng.random_range(1..100_000)), "You have won"),
                    false => (
                        format!("colleague{}@example.com", self.skewed(COLLEAGUES)),
                        self.pick(&["Minutes", "Lunch?", "Re: plan"]),
                    ),
                };
                json!({ "time": time, "from": from, "subject": subject, "bytes": bytes })
            }
            Kind::Web => {
                let page = if odd { "/sale".to_owned() } else { format!("/article/{}", self.skewed(5000.0)) };
                let status = if self.rng.random_bool(if odd { 0.1 } else { 0.005 }) { 500 } else { 200 };
                let (user, country) =
                    (format!("u{}", self.rng.random_range(1..50_000)), self.pick(&["US", "US", "DE", "JP"]));
                json!({ "time": time, "user": user, "country": country, "page": page, "status": status, "bytes": bytes })
            }
            Kind::Network => {
                let source = if odd || self.rng.random_bool(0.005) {
                    "203.0.113.66".to_owned()
                } else {
                    format!("10.0.{}.{}", self.rng.random_range(0..8), self.skewed(250.0))
                };
                let (destination, port) =
                    (format!("192.0.2.{}", self.skewed(20.0)), self.pick(&[443, 443, 443, 80, 53]));
                let seconds = LogNormal::new(1.0, 0.3)
                    .map_or(0.0, |lengths| f64::round(lengths.sample(&mut self.rng) * 100.0) / 100.0);
                json!({ "time": time, "source": source, "destination": destination, "port": port, "bytes": bytes, "seconds": seconds })
            }
        }
    }

    fn skewed(&mut self, most: f64) -> u32 {
        Zipf::new(most, 0.9).map_or(1.0, |ranks| ranks.sample(&mut self.rng)) as u32
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.random_range(0..options.len())]
    }
}
