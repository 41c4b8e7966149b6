//! One test's corner of the broker: the job `j`, under a `name_prefix` of its own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use rdkafka::Message;
use rdkafka::message::{Headers, OwnedMessage};
use serde_json::{Value as Json, json};

use crate::broker::{Broker, Kafka, eventually};
use crate::replica::Replica;
use crate::support::{Folder, Ran, latest};

/// 2026-01-01T10:00:00Z.
pub const TEN: i64 = 1_767_261_600;
pub const BY_MINUTE: &str =
    "service: window, aggregates: {n: count(*)}, input: {topic: $in, time: ts}, window: {size: 1m}";
/// A job whose every result shows a record that was lost or counted twice.
pub const SUMS: &str =
    "service: window, aggregates: {sum: sum(n)}, input: {topic: $in, time: ts}, window: {size: 1m}, group_by: n % 5";

pub struct Site {
    pub kafka: Kafka,
    pub name: String,
    pub input: String,
    pub partitions: i32,
    pub folder: Folder,
    /// librdkafka's properties, as the inside of a YAML map.
    pub properties: String,
}

impl Site {
    pub fn new(name: &str, partitions: i32, settings: &str) -> Self {
        static SHARED: LazyLock<Broker> = LazyLock::new(|| Broker::started("shared"));
        Self::on(SHARED.kafka(), name, partitions, settings)
    }

    pub fn on(kafka: Kafka, name: &str, partitions: i32, settings: &str) -> Self {
        let (name, input) = (name.to_owned(), format!("{name}.in"));
        kafka.create(&input, partitions, &[("max.message.bytes", "40000000")]);
        let site = Self { kafka, name, input, partitions, folder: Folder::new(), properties: String::new() };
        site.define(settings);
        site
    }

    /// Writes the job file. `$in` is the input topic, and `$site` what any other's name should begin with.
    pub fn define(&self, settings: &str) {
        let Self { kafka: Kafka(brokers), name, properties, .. } = self;
        let settings = settings.replace("$in", &self.input).replace("$site", name);
        self.folder.write("jobs.yaml", format!("kafka: {{brokers: '{brokers}', name_prefix: {name}, properties: {{{properties}}}}}\njobs: {{j: {{{settings}}}}}"));
    }

    /// One of the job's own topics, by its ending.
    pub fn topic(&self, ending: &str) -> String {
        format!("{}.j{ending}", self.name)
    }

    pub fn start(&self) -> Replica {
        Replica::start(self.folder.command("run jobs.yaml"))
    }

    pub fn start_to_end(&self) -> Replica {
        Replica::start(self.folder.command("run jobs.yaml --exit-at-end"))
    }

    #[track_caller]
    pub fn try_to_end(&self) -> Ran {
        self.start_to_end().exited()
    }

    #[track_caller]
    pub fn run_to_end(&self) -> BTreeMap<String, Json> {
        self.try_to_end().assert_says(0, &[]);
        self.results()
    }

    pub fn produce<T: ToString>(&self, records: impl IntoIterator<Item = (i32, T)>) {
        self.kafka.produce(&self.input, records);
    }

    pub fn produce_at(&self, partition: i32, seconds: i64) {
        self.produce([(partition, json!({ "ts": TEN + seconds }))]);
    }

    /// Records numbered `n`, ten to a second, dealt over the partitions.
    pub fn produce_numbered(&self, numbers: Range<i64>) {
        self.produce(numbers.map(|n| ((n / 7) as i32 % self.partitions, json!({ "ts": TEN + n / 10, "n": n }))));
    }

    pub fn results(&self) -> BTreeMap<String, Json> {
        latest(self.kafka.read(&self.topic("")).iter().map(|message| (message.key(), message.payload())))
    }

    /// One part of each result.
    pub fn each(&self, pointer: &str) -> Json {
        self.results().values().map(|result| result.pointer(pointer).cloned().unwrap_or_default()).collect()
    }

    #[track_caller]
    pub fn wait_for_events(&self, count: i64) {
        eventually(&format!("{count} events"), || {
            self.results().values().filter_map(|result| result["events"].as_i64()).sum::<i64>() >= count
        });
    }

    /// Asserts that the results of [`SUMS`] are just those of the records numbered up to `count`.
    #[track_caller]
    pub fn assert_sums(&self, count: i64) {
        let mut expected = BTreeMap::<_, i64>::new();
        (0..count).for_each(|n| *expected.entry((n / 600, n % 5)).or_default() += n);
        assert_eq!(self.each("/result/sum"), expected.into_values().collect::<Json>());
    }
}

pub fn header(message: &OwnedMessage, name: &str) -> Option<String> {
    let header = message.headers()?.iter().find(|header| header.key == name)?;
    Some(String::from_utf8_lossy(header.value?).into_owned())
}
