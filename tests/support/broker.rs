//! A real Apache Kafka on loopback, and the clients that tests use on it.
#![allow(dead_code, reason = "no test program uses all of it")]

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::support::root;

/// How long a test waits for anything. It is no measure of speed, only the difference between slow and never.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// A free port with a free one after it, below those that the system hands out.
pub fn free_ports() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let next = || 21_000 + (std::process::id() % 100) as u16 * 100 + TAKEN.fetch_add(2, Ordering::Relaxed);
    std::iter::repeat_with(next)
        .find(|port| [*port, port + 1].iter().all(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()))
        .unwrap()
}

pub struct Broker {
    pub port: u16,
    pub folder: PathBuf,
    properties: Vec<String>,
    process: Option<Child>,
}

impl Broker {
    /// Not yet started. Its data and log stay in the build folder until the next run.
    pub fn new(name: &str, port: u16, properties: Vec<String>) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
        Self { port, folder, properties, process: None }
    }

    pub fn started(name: &str) -> Self {
        let mut broker = Self::new(name, free_ports(), Vec::new());
        broker.start();
        broker.kafka().wait_until_up();
        broker
    }

    pub fn start(&mut self) {
        // The shell kills the broker when its stdin closes, which it does however this program ends.
        let keeper = r#""$@" & read -r; kill -9 $!; wait"#;
        let log = File::options().create(true).append(true).open(self.folder.join("log")).unwrap();
        let mut command = Command::new("bash");
        command
            .args(["-c", keeper, "keeper"])
            .arg(root().join("scripts/kafka.sh"))
            .arg(&self.folder)
            .arg(self.port.to_string());
        self.process = Some(
            command.args(&self.properties).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn().unwrap(),
        );
    }

    pub fn kill(&mut self) {
        if let Some(mut keeper) = self.process.take() {
            keeper.wait().unwrap();
        }
    }

    pub fn kafka(&self) -> Kafka {
        Kafka(format!("127.0.0.1:{}", self.port))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A cluster, by its bootstrap servers.
#[derive(Clone)]
pub struct Kafka(pub String);

impl Kafka {
    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.0).set("reconnect.backoff.max.ms", "500");
        config
    }

    pub fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub fn wait_until_up(&self) {
        let admin = self.admin();
        let is_up =
            || admin.inner().fetch_metadata(None, Duration::from_secs(1)).is_ok_and(|it| !it.brokers().is_empty());
        eventually("the broker, whose log is under target/tmp", is_up);
    }

    pub fn partitions(&self, topic: &str) -> i32 {
        let consumer: BaseConsumer = self.config().create().unwrap();
        consumer.fetch_metadata(Some(topic), PATIENCE).unwrap().topics()[0].partitions().len() as i32
    }

    pub fn create(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        let new =
            NewTopic { config: settings.to_vec(), ..NewTopic::new(topic, partitions, TopicReplication::Fixed(-1)) };
        block_on(self.admin().create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        eventually("a new topic", || self.partitions(topic) == partitions);
    }

    pub fn delete(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
        eventually("a topic to go", || self.partitions(topic) == 0);
    }

    pub fn producer(&self, transactional_id: Option<&str>) -> Writer {
        self.producer_with(transactional_id, &[])
    }

    pub fn producer_with(&self, transactional_id: Option<&str>, settings: &[(&str, &str)]) -> Writer {
        let mut config = self.config();
        config.extend(settings.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        config
            .set("enable.idempotence", "true")
            .set("message.max.bytes", "40000000")
            .set("delivery.report.only.error", "true");
        transactional_id.map(|id| config.set("transactional.id", id));
        let producer: BaseProducer = config.create().unwrap();
        if transactional_id.is_some() {
            producer.init_transactions(PATIENCE).unwrap();
            producer.begin_transaction().unwrap();
        }
        Writer(producer)
    }

    /// Each record by its partition.
    pub fn produce<T: ToString>(&self, topic: &str, records: impl IntoIterator<Item = (i32, T)>) {
        self.producer(None).produce(topic, records);
    }

    /// A `read_committed` consumer of a whole topic.
    pub fn consumer(&self, topic: &str) -> BaseConsumer {
        let settings = [
            ("group.id", "test"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("fetch.wait.max.ms", "20"),
        ];
        let mut config = self.config();
        config.extend(
            settings
                .into_iter()
                .chain([("fetch.queue.backoff.ms", "1")])
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        let (consumer, mut all): (BaseConsumer, _) = (config.create().unwrap(), TopicPartitionList::new());
        (0..self.partitions(topic))
            .for_each(|partition| all.add_partition_offset(topic, partition, Offset::Beginning).unwrap());
        consumer.assign(&all).unwrap();
        consumer
    }

    /// What is committed in a topic, which is nothing if it does not exist yet.
    pub fn read(&self, topic: &str) -> Vec<OwnedMessage> {
        let (consumer, mut messages) = (self.consumer(topic), Vec::new());
        let (mut unread, start): (Vec<_>, _) =
            ((0..consumer.assignment().unwrap().count() as i32).collect(), Instant::now());
        while !unread.is_empty() {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => messages.push(message.detach()),
                Some(Err(KafkaError::PartitionEOF(partition))) => unread.retain(|other| *other != partition),
                _ => assert!(start.elapsed() < PATIENCE, "gave up reading {topic}"),
            }
        }
        messages
    }
}

pub struct Writer(pub BaseProducer);

impl Writer {
    pub fn send(&self, mut record: BaseRecord<'_, [u8], [u8]>) {
        while let Err((error, unsent)) = self.0.send(record) {
            assert_eq!(error.rdkafka_error_code(), Some(rdkafka::error::RDKafkaErrorCode::QueueFull));
            self.0.poll(Duration::from_millis(5));
            record = unsent;
        }
    }

    pub fn flush(&self) {
        self.0.flush(PATIENCE).unwrap();
    }

    pub fn produce<T: ToString>(&self, topic: &str, records: impl IntoIterator<Item = (i32, T)>) {
        records.into_iter().for_each(|(partition, it)| {
            self.send(BaseRecord::to(topic).partition(partition).payload(it.to_string().as_bytes()))
        });
        self.flush();
    }
}
