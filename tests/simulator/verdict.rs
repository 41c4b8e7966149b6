//! Judges a rough run against a calm one, and against answers worked out from the input alone.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use weirstat_job::Topic;
use weirstat_record::time::{self, SECOND};

use crate::cluster::Cluster;
use crate::schedule::{Event, Schedule};
use crate::support::parse;
use crate::world::Sabotage;

macro_rules! ensure {
    ($holds:expr, $($why:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($why)*));
        }
    };
}

/// What a run's results show of the engine's rarer paths.
#[derive(Debug, Default)]
pub struct Reached {
    pub revisions: usize,
    pub supplements: usize,
    pub overflows: usize,
    pub new_epochs: usize,
}

pub fn judge(schedule: &Schedule, sabotage: Option<Sabotage>, reached: &mut Reached) -> Result<(), String> {
    let (calm, rough) = (schedule.run_calm()?, schedule.run_rough(sabotage)?);
    let records = |cluster: &Cluster, topic| {
        let mut values: Vec<_> = cluster.world.borrow().committed(topic).map(|record| record.value.clone()).collect();
        values.sort();
        values
    };
    let rejects = records(&rough, Topic::Rejects);
    ensure!(
        rejects.len() == schedule.rejects && rejects == records(&calm, Topic::Rejects),
        "{} rejects",
        rejects.len()
    );
    let Some(summary) = schedule.job.summary() else {
        let (passed, blocked) = (records(&rough, Topic::Output), records(&rough, Topic::Blocked));
        ensure!(
            passed == records(&calm, Topic::Output) && blocked == records(&calm, Topic::Blocked),
            "other records passed"
        );
        let all = passed.len() + blocked.len();
        ensure!(schedule.job.topic(Topic::Blocked).is_none() || all == schedule.events.len(), "{all} records came out");
        return Ok(());
    };
    revisions_count_up(&rough, reached)?;
    reached.new_epochs +=
        usize::from(rough.world.borrow().committed(Topic::State).any(|record| record.value.is_none()));
    let (calm, rough) = (calm.results(), rough.results());
    reached.supplements += rough.values().filter(|result| result["supplement"] == true).count();
    reached.overflows += rough.values().filter(|result| result["overflow"] == true).count();
    match_the_input(schedule, &rough)?;
    if !schedule.is_cramped {
        ensure!(calm.keys().eq(rough.keys()), "other results: {:?} against {:?}", rough.keys(), calm.keys());
        for (calm, rough) in calm.values().zip(rough.values()) {
            let agrees = calm["events"] == rough["events"] && summary.agree(&calm["result"], &rough["result"]);
            ensure!(agrees && rough["partial"].is_null(), "{rough} against {calm}");
        }
    }
    Ok(())
}

fn revisions_count_up(cluster: &Cluster, reached: &mut Reached) -> Result<(), String> {
    let (world, mut last) = (cluster.world.borrow(), BTreeMap::<_, Json>::new());
    for record in world.committed(Topic::Output) {
        let result = parse(record.value.as_ref().ok_or("a tombstone")?);
        let before = last.insert(&record.key, result.clone()).unwrap_or_default();
        ensure!(result["revision"] == before["revision"].as_u64().unwrap_or(0) + 1, "{result} follows {before}");
        ensure!(result["events"].as_u64() >= before["events"].as_u64(), "{result} has less than {before}");
        ensure!(before["closed"] != true || result["closed"] == true, "{result} has reopened");
        reached.revisions += usize::from(before["closed"] == true);
    }
    Ok(())
}

/// Every event is in exactly one result of each window over it, and a result that is not partial is exact.
fn match_the_input(schedule: &Schedule, results: &BTreeMap<String, Json>) -> Result<(), String> {
    let mut exact = BTreeMap::<(String, String), Vec<&Event>>::new();
    for event in &schedule.events {
        let starts: Vec<_> = match schedule.window {
            Some((size, every)) => (event.seconds - size + 1..=event.seconds)
                .filter(|start| start % every == 0)
                .map(|start| time::timestamp(start * SECOND).to_string())
                .collect(),
            None => vec![String::new()],
        };
        let group = if schedule.job.groups.is_empty() { "" } else { &event.group };
        starts.into_iter().for_each(|start| exact.entry((start, group.to_owned())).or_default().push(event));
    }
    let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
    let place = |result: &Json| (text(&result["window"]["start"]), text(&result["group"]["group"]));
    let (mut unreported, mut supplemented) = (BTreeMap::<String, i64>::new(), BTreeSet::new());
    exact.iter().for_each(|((start, _), events)| *unreported.entry(start.clone()).or_default() += events.len() as i64);
    for result in results.values() {
        *unreported.entry(place(result).0).or_default() -= result["events"].as_i64().unwrap();
        supplemented.extend((result["supplement"] == true).then(|| place(result).0));
    }
    unreported.retain(|_, count| *count != 0);
    ensure!(unreported.is_empty(), "events unreported by window: {unreported:?}");
    for result in
        results.values().filter(|result| result["partial"].is_null() && !supplemented.contains(&place(result).0))
    {
        let events = exact.get(&place(result)).ok_or_else(|| format!("{result} has no events"))?;
        ensure!(result["events"] == events.len(), "{result} should have {} events", events.len());
        if let Some((pointer, answer)) = exact_answer(&schedule.trial, events) {
            ensure!(result["result"].pointer(pointer) == Some(&answer.into()), "{result} should have {answer}");
        }
    }
    Ok(())
}

fn exact_answer(trial: &str, events: &[&Event]) -> Option<(&'static str, i64)> {
    let by_key = |source: usize, weight: fn(&Event) -> i64| {
        let mut totals = BTreeMap::<&str, i64>::new();
        events
            .iter()
            .filter(|event| event.source == source)
            .for_each(|event| *totals.entry(&event.key).or_default() += weight(event));
        totals
    };
    let amounts = by_key(0, |event| event.amount);
    Some(match trial {
        "distinct-0" => ("/estimate", amounts.len() as i64),
        "window-0" => ("/total", amounts.values().sum()),
        "heavy-hitters-1" => ("/items/0/estimate", *amounts.values().max()?),
        "moments-0" => ("/f2/estimate", amounts.values().map(|amount| amount * amount).sum()),
        "moments-1" => {
            let others = by_key(1, |_| 1);
            (
                "/join_size/estimate",
                by_key(0, |_| 1).iter().map(|(key, count)| count * others.get(key).unwrap_or(&0)).sum(),
            )
        }
        _ => return None,
    })
}
