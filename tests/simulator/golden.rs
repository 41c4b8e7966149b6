//! State that a release stored must open whole in every later one.
//!
//! Each file in `tests/golden/` holds a job's internal topics halfway through its input. A new trial's file is written by
//! running this test with `WEIRSTAT_BLESS=1`. No file is ever rewritten.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use weirstat_engine::Partition;
use weirstat_job::Topic;
use weirstat_record::time::{DAY, SECOND};

use crate::cluster::{Cluster, TEN_O_CLOCK};
use crate::support::{job, root, takes_windows, trials};
use crate::world::{Record, Slot};

/// Enough keys in one group to take each synopsis past its exact form, and few in another to leave it there.
fn produce(cluster: &Cluster, numbers: std::ops::Range<i64>) {
    // What needs order stores records themselves, so it gets few, at times that go on.
    let is_ordered = cluster.job.conduct.is_some();
    let numbers = if is_ordered { numbers.start / 14..numbers.end / 14 } else { numbers };

    for n in numbers {
        let (group, key) = if n % 50 == 0 { ("few", n % 7) } else { ("many", n * 7919 % 1000) };
        let ts = TEN_O_CLOCK / SECOND + if n % 100 == 0 { 0 } else { 60 };
        let (key, ts) = if is_ordered { (n % 7 % 4, TEN_O_CLOCK / SECOND + n) } else { (key, ts) };
        let json =
            json!({ "ts": ts, "group": group, "key": key, "amount": n % 5 + 1, "change": (n % 11 - 5) as f64 / 4.0 });
        let record = Record { value: Some(json.to_string().into()), ..Record::default() };
        let source = n as usize % cluster.job.sources.len();
        cluster.world.borrow_mut().append(Partition { topic: Topic::Source(source), index: 0 }, record, None);
    }
}

fn begin(settings: &str) -> Cluster {
    let cluster = Cluster::new(&job(settings), 0, TEN_O_CLOCK + DAY, 1, 1);
    let entry = Record { key: Some(b"7".to_vec()), value: Some(Vec::new()), headers: Vec::new() };
    cluster.world.borrow_mut().append(Partition { topic: Topic::List, index: 0 }, entry, None);
    produce(&cluster, 0..700);
    cluster
}

const INTERNAL: [(&str, Topic, u32); 3] =
    [("ledger", Topic::State, 0), ("journal", Topic::State, 1), ("exchange", Topic::Exchange, 0)];

/// The settings, and then a line for each record: its partition, offset, key and value.
fn dump(settings: &str) -> String {
    let mut cluster = begin(settings);
    cluster.finish().unwrap();
    let (mut world, mut text) = (cluster.world.borrow_mut(), format!("{settings}\n"));
    world.compact();
    for (name, topic, index) in INTERNAL {
        let slots = world.logs.get(&Partition { topic, index }).map_or(&[][..], |log| &log.slots);
        // What the exchange holds has been merged, so only its length matters, unless a restore takes its steps again.
        for (offset, slot) in
            slots.iter().enumerate().filter(|_| topic == Topic::State || cluster.job.conduct.is_some())
        {
            if let Some(Record { key, value: Some(value), .. }) = slot.record.as_deref() {
                let key = key.as_deref().unwrap_or(b"-");
                text += &format!("{name} {offset} {} {}\n", String::from_utf8_lossy(key), STANDARD.encode(value));
            }
        }
        text += &format!("{name} {}\n", slots.len());
    }
    text
}

fn open(golden: &str) -> Cluster {
    let cluster = begin(golden.lines().next().unwrap());
    for words in
        golden.lines().skip(1).map(|line| line.split(' ').collect::<Vec<_>>()).filter(|words| words[1..] != ["0"])
    {
        let (_, topic, index) = INTERNAL.into_iter().find(|(name, ..)| *name == words[0]).unwrap();
        let mut world = cluster.world.borrow_mut();
        let slots = &mut world.logs.get_mut(&Partition { topic, index }).unwrap().slots;
        slots.resize(words[1].parse().unwrap(), Slot { record: None, transaction: None });
        if let [_, _, key, value] = words[..] {
            let record =
                Record { key: Some(key.into()), value: Some(STANDARD.decode(value).unwrap()), headers: Vec::new() };
            slots.push(Slot { record: Some(Rc::new(record)), transaction: None });
        }
    }
    cluster
}

#[test]
fn released_state_opens_and_goes_on() {
    let folder = root().join("tests/golden");
    for (trial, settings) in trials() {
        let path = folder.join(format!("version-1-{trial}.txt"));
        if !path.exists() {
            assert!(std::env::var("WEIRSTAT_BLESS").is_ok(), "{} is missing", path.display());
            let windowed = if takes_windows(&settings) { ", group_by: [group], window: {size: 1m}" } else { "" };
            std::fs::write(path, dump(&(settings + windowed))).unwrap();
        }
    }
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let golden = std::fs::read_to_string(&path).unwrap();
        let (mut resumed, mut whole) = (open(&golden), begin(golden.lines().next().unwrap()));
        whole.finish().unwrap();
        let earlier = whole.world.borrow().committed(Topic::Output).count();
        for cluster in [&mut resumed, &mut whole] {
            produce(cluster, 700..1000);
            cluster.finish().unwrap();
        }
        let Some(summary) = whole.job.summary() else {
            let (resumed, whole) = (resumed.world.borrow(), whole.world.borrow());
            assert!(
                resumed.committed(Topic::Output).eq(whole.committed(Topic::Output).skip(earlier)),
                "{}",
                path.display()
            );
            continue;
        };
        let (resumed, whole) = (resumed.results(), whole.results());
        assert!(resumed.keys().eq(whole.keys()) && !whole.is_empty(), "{}", path.display());
        for (resumed, whole) in resumed.values().zip(whole.values()) {
            let agrees = resumed["events"] == whole["events"] && summary.agree(&resumed["result"], &whole["result"]);
            assert!(agrees && resumed["revision"].as_u64() > Some(1), "{}: {resumed} against {whole}", path.display());
        }
    }
}
