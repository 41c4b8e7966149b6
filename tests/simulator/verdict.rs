//! Judges a rough run against a calm one, and against answers worked out from the input alone.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use weirstat_engine::headers;
use weirstat_job::Topic;
use weirstat_record::time::{self, SECOND};
use weirstat_service::Order;

use crate::cluster::Cluster;
use crate::history::match_the_history;
use crate::schedule::{Event, Schedule};
use crate::support::parse;
use crate::world::Sabotage;

#[macro_export]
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
    pub late: usize,
    pub emitted_in_order: usize,
    pub retractions: usize,
    pub aged_out: usize,
}

pub fn judge(schedule: &Schedule, sabotage: Option<Sabotage>, reached: &mut Reached) -> Result<(), String> {
    let rough = schedule.run_rough(sabotage)?;
    let is_late = |record: &&crate::world::Record| record.header(headers::REASON) == Some("late");
    let late: Vec<_> =
        rough.world.borrow().committed(Topic::Rejects).filter(is_late).map(|record| record.value.clone()).collect();
    let calm = schedule.run_calm(&late)?;
    let records = |cluster: &Cluster, topic| {
        let mut values: Vec<_> = cluster.world.borrow().committed(topic).map(|record| record.value.clone()).collect();
        values.sort();
        values
    };
    let mut rejects = records(&rough, Topic::Rejects);
    rejects.retain(|reject| !late.contains(reject));
    ensure!(
        rejects.len() == schedule.rejects && rejects == records(&calm, Topic::Rejects),
        "{} rejects",
        rejects.len()
    );
    if let Some(order) = schedule.job.order() {
        let (job, passed) = (&schedule.job, records(&rough, Topic::Output));
        (reached.late, reached.emitted_in_order) = (reached.late + late.len(), reached.emitted_in_order + passed.len());
        if job.topic(Topic::Blocked).is_some() {
            let mut all = [passed.clone(), records(&rough, Topic::Blocked)].concat();
            let count = all.len();
            all.sort();
            all.dedup();
            ensure!(count == schedule.events.len() && all.len() == count, "{count} records came out");
        }
        // What it gives is what the records that were not late give, unless it takes those as they come.
        let is_as_they_come = order == Order::Forgiving || job.inputs.iter().any(|input| input.is_table);
        let is_partly_late = !late.is_empty() && job.inputs.len() > job.sources.len();
        if job.emits_results() {
            revisions_count_up(schedule, &rough, reached)?;
            let essence = |cluster: &Cluster| -> Vec<_> {
                let results = cluster.results().into_iter();
                results
                    .map(|(key, it)| {
                        (key, it["events"].clone(), if is_as_they_come { Json::Null } else { it["result"].clone() })
                    })
                    .collect()
            };
            ensure!(essence(&rough) == essence(&calm), "{:?} against {:?}", essence(&rough), essence(&calm));
        } else if !is_as_they_come && !is_partly_late {
            let [rough, calm] = [passed, records(&calm, Topic::Output)]
                .map(|all| all.iter().flatten().map(|it| parse(it).to_string()).collect::<Vec<_>>());
            let odd = rough.iter().chain(&calm).find(|record| !(rough.contains(record) && calm.contains(record)));
            ensure!(rough == calm, "{} records against {}, such as {odd:?}", rough.len(), calm.len());
        }
        return Ok(());
    }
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
    revisions_count_up(schedule, &rough, reached)?;
    match_the_history(schedule, &rough, reached)?;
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
            ensure!(
                agrees && rough["window"] == calm["window"] && rough["partial"] == calm["partial"],
                "{rough} against {calm}"
            );
        }
    }
    Ok(())
}

fn revisions_count_up(schedule: &Schedule, cluster: &Cluster, reached: &mut Reached) -> Result<(), String> {
    let (world, mut last) = (cluster.world.borrow(), BTreeMap::<_, Json>::new());
    for record in world.committed(Topic::Output) {
        ensure!(record.value.is_some() || schedule.reads_results, "a tombstone");
        let revision =
            record.header(headers::REVISION).and_then(|text| text.trim_end_matches(" open").parse::<u64>().ok());
        let result = record
            .value
            .as_ref()
            .map_or(serde_json::json!({ "revision": revision, "closed": false }), |value| parse(value));
        reached.retractions += usize::from(record.value.is_none());
        let before = last.insert(&record.key, result.clone()).unwrap_or_default();
        ensure!(result["revision"] == before["revision"].as_u64().unwrap_or(0) + 1, "{result} follows {before}");
        ensure!(
            schedule.reads_results || result["events"].as_u64() >= before["events"].as_u64(),
            "{result} has less than {before}"
        );
        ensure!(
            record.value.is_none() || before["closed"] != true || result["closed"] == true,
            "{result} has reopened"
        );
        reached.revisions += usize::from(before["closed"] == true);
    }
    Ok(())
}

/// Every event is in exactly one result of each window over it, and a result that is not partial is exact.
fn match_the_input(schedule: &Schedule, results: &BTreeMap<String, Json>) -> Result<(), String> {
    let mut exact = BTreeMap::<(String, String), Vec<&Event>>::new();
    let readers = |event: &Event| schedule.job.inputs.iter().filter(|input| input.source == event.source).count();
    for event in schedule.events.iter().flat_map(|event| std::iter::repeat_n(event, readers(event))) {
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
        "window-0" | "history-0" => ("/total", amounts.values().sum()),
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
