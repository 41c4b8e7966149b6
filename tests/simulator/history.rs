//! Judges what a run left in its history topic.

use std::collections::BTreeMap;

use weirstat_engine::history::{Archive, Coverage};
use weirstat_job::Topic;
use weirstat_record::time::SECOND;

use crate::cluster::Cluster;
use crate::ensure;
use crate::schedule::Schedule;
use crate::verdict::Reached;

/// Each level holds exactly the events of every bucket that all shards say is whole, and nothing that is too old.
pub fn match_the_history(schedule: &Schedule, cluster: &Cluster, reached: &mut Reached) -> Result<(), String> {
    let (job, world) = (&schedule.job, cluster.world.borrow());
    let (mut stored, mut coverages) = (BTreeMap::<(usize, i64), u64>::new(), Vec::<Coverage>::new());
    for (_, log) in world.logs.iter().filter(|(partition, _)| partition.topic == Topic::History) {
        let (mut slots, mut coverage) = (BTreeMap::new(), None);
        for record in
            log.slots.iter().filter(|slot| world.fate(slot) == Some(true)).filter_map(|slot| slot.record.as_deref())
        {
            match Archive::read(record.key.as_deref(), record.value.as_deref()).unwrap() {
                Archive::Piece(slot, piece) => {
                    slots.insert(slot, piece.restore(job.summary().unwrap()).unwrap().events);
                }
                Archive::Emptied(slot) => reached.aged_out += usize::from(slots.remove(&slot).is_some()),
                Archive::Coverage(latest) => coverage = Some(latest),
            }
        }
        // A partition may hold nothing but aborted transactions.
        let Some(coverage) = coverage else {
            ensure!(slots.is_empty(), "history has no coverage");
            continue;
        };
        for (slot, events) in slots {
            ensure!(slot.bucket >= coverage.first[slot.level], "{slot:?} is older than {coverage:?}");
            *stored.entry((slot.level, slot.bucket)).or_default() += events;
        }
        coverages.push(coverage);
    }
    for (index, level) in job.history.iter().enumerate() {
        let mut exact = BTreeMap::<i64, u64>::new();
        schedule
            .events
            .iter()
            .for_each(|event| *exact.entry(level.buckets.pane(event.seconds * SECOND)).or_default() += 1);
        let is_whole = |bucket: i64| {
            coverages.iter().all(|it| bucket >= it.first[index] && (index == 0 || bucket < it.unfinished[index]))
        };
        for (bucket, events) in exact.into_iter().filter(|(bucket, _)| is_whole(*bucket)) {
            let found = stored.get(&(index, bucket));
            ensure!(found == Some(&events), "level {index} bucket {bucket} has {found:?} of {events} events");
        }
    }
    Ok(())
}
