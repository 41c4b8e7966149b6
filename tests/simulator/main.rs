//! Drives the real engine through seeded schedules of faults, on a Kafka in memory.
//!
//! `WEIRSTAT_SCHEDULES=100000` runs more of them, and `WEIRSTAT_SEED=N` just one.

mod client;
mod cluster;
mod golden;
mod history;
mod order;
mod schedule;
#[path = "../support/mod.rs"]
mod support;
mod timing;
mod verdict;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use schedule::Schedule;
use support::setting;
use verdict::{Reached, judge};
use world::Sabotage;

fn try_seed(seed: u64, sabotage: Option<Sabotage>, reached: &mut Reached) -> Result<(), String> {
    let schedule = Schedule::new(seed);
    let outcome =
        catch_unwind(AssertUnwindSafe(|| judge(&schedule, sabotage, reached))).unwrap_or(Err("a panic".to_owned()));
    outcome.map_err(|why| format!("WEIRSTAT_SEED={seed} ({}): {why}", schedule.settings))
}

#[test]
fn faults_never_change_an_answer() {
    let mut reached = Reached::default();
    if let Some(seed) = setting("WEIRSTAT_SEED") {
        return try_seed(seed, None, &mut reached).unwrap();
    }
    (0..setting("WEIRSTAT_SCHEDULES").unwrap_or(6000)).for_each(|seed| try_seed(seed, None, &mut reached).unwrap());
    println!("{reached:?}");
    let Reached { revisions, supplements, overflows, new_epochs, late, emitted_in_order, retractions, aged_out } =
        reached;
    assert!(
        [revisions, supplements, overflows, new_epochs, late, emitted_in_order, retractions, aged_out]
            .iter()
            .all(|count| *count > 50),
        "too tame: {reached:?}"
    );
}

#[test]
fn it_notices_a_broker_that_breaks_its_word() {
    use Sabotage::*;
    for sabotage in [NoFencing, PositionsLost, ReadsStopAtOpenTransactions, ChunksLost] {
        let failure = (0..3000).find_map(|seed| try_seed(seed, Some(sabotage), &mut Reached::default()).err());
        println!("{sabotage:?}: {}", failure.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed")));
    }
}

#[test]
fn a_seed_gives_the_same_run_again() {
    let transcript = |seed| {
        let cluster = Schedule::new(seed).run_rough(None).unwrap();
        let world = cluster.world.borrow();
        (world.now, world.committed(weirstat_job::Topic::State).cloned().collect::<Vec<_>>())
    };
    (0..30).for_each(|seed| assert!(transcript(seed) == transcript(seed), "seed {seed}"));
}
