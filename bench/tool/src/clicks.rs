//! The events of the workload, apart from how they are written down.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const USERS: u32 = 5_000_000;
const PAGES: u32 = 1_000_000;

#[derive(clap::Args)]
pub struct Population {
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Use this many countries, evenly, in place of twenty skewed ones.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    groups: Option<u32>,
    /// Give nine records in ten the same country, page and user.
    #[arg(long)]
    hot_key: bool,
}

pub struct Click {
    pub user: u32,
    pub page: u32,
    pub country: u32,
    pub bytes: u32,
}

impl Population {
    /// An endless stream, which depends on nothing but these settings.
    pub fn clicks(&self) -> impl Iterator<Item = Click> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        std::iter::repeat_with(move || {
            let bytes = 200 + skewed(&mut rng, 1_000_000);
            if self.hot_key && rng.random_ratio(9, 10) {
                return Click { user: 0, page: 0, country: 0, bytes };
            }
            let country = match self.groups {
                Some(groups) => rng.random_range(0..groups),
                None => skewed(&mut rng, 20),
            };
            Click { user: rng.random_range(0..USERS), page: skewed(&mut rng, PAGES), country, bytes }
        })
    }
}

/// A rank below `count`, with close to Zipf's frequencies: the k-th comes about 1/k as often as the first.
fn skewed(rng: &mut Xoshiro256PlusPlus, count: u32) -> u32 {
    (f64::from(count + 1).powf(rng.random()) as u32).min(count) - 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skewed_ranks_cover_their_range_and_favour_the_first() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut counts = [0; 5];
        for _ in 0..10_000 {
            counts[skewed(&mut rng, 5) as usize] += 1;
        }
        assert!(counts[4] > 0 && counts.is_sorted_by(|a, b| a > b), "{counts:?}");
    }
}
