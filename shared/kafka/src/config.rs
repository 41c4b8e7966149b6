//! Settings for librdkafka's clients: our defaults, then the user's properties, then what exactness rests on.

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use weirstat_job::settings::{Kafka, read_secret};

pub(crate) type Properties<'a> = &'a [(&'a str, &'a str)];

const CONSUMER_DEFAULTS: Properties = &[
    // A killed replica's partitions move on after this.
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
    // New partitions are noticed this often.
    ("topic.metadata.refresh.interval.ms", "10000"),
    ("check.crcs", "true"),
    // A change in what is read waits for the fetch in flight.
    ("fetch.wait.max.ms", "100"),
    // The default stalls fetching for a second whenever the queue is full.
    ("fetch.queue.backoff.ms", "1"),
    ("fetch.error.backoff.ms", "100"),
    // These bound the client's memory. Fetches are smaller still where they unpack to much.
    ("fetch.max.bytes", "400000"),
    ("queued.min.messages", "8000"),
    ("queued.max.messages.kbytes", "4096"),
];

const CONSUMER_FIXED: Properties = &[
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("auto.offset.reset", "error"),
    // Every generation then begins with a new assignment, so a commit is fenced by the one that its work came from.
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "range"),
];

const PRODUCER_DEFAULTS: Properties = &[
    ("compression.type", "lz4"),
    // As Java's clients, so that a key lands where they would put it.
    ("partitioner", "murmur2_random"),
    // Commits flush, so this only keeps batches whole.
    ("linger.ms", "20"),
    ("batch.size", "900000"),
    ("message.max.bytes", "100000000"),
    ("queue.buffering.max.messages", "1000000"),
    // Back-to-back transactions are told to retry, and wait this long.
    ("retry.backoff.ms", "10"),
    // A transaction is open only briefly, and a killed replica's blocks readers until it times out
    // and the broker, which looks every ten seconds, aborts it.
    ("transaction.timeout.ms", "6000"),
];

const PRODUCER_FIXED: Properties =
    &[("enable.idempotence", "true"), ("acks", "all"), ("delivery.report.only.error", "true")];

const PER_JOB: [&str; 3] = ["group.id", "group.instance.id", "transactional.id"];

/// How to reach a cluster. It holds secrets, so it cannot be printed.
#[derive(Clone)]
pub struct Connection {
    pub brokers: String,
    properties: Vec<(String, String)>,
}

impl Connection {
    /// Reads the property files and checks the properties, without connecting.
    pub fn new(kafka: &Kafka) -> Result<Self, String> {
        let mut properties: Vec<_> =
            kafka.properties.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect();
        for (name, path) in &kafka.property_files {
            let secret = read_secret(path).map_err(|why| format!("kafka.property_files.{name}: {why}"))?;
            properties.push((name.clone(), secret));
        }
        let ours = || CONSUMER_FIXED.iter().chain(PRODUCER_FIXED).map(|(name, _)| *name).chain(PER_JOB);
        if let Some((name, _)) = properties.iter().find(|(name, _)| ours().any(|ours| ours == name)) {
            return Err(format!(
                "kafka.properties: weirstat sets `{name}` itself, as counting each record once depends on it"
            ));
        }
        let connection = Self { brokers: kafka.brokers.clone(), properties };
        connection.config(&[], &[]).create_native_config().map_err(|error| explain(&error))?;
        Ok(connection)
    }

    fn config(&self, defaults: Properties, fixed: Properties) -> ClientConfig {
        let common =
            [("bootstrap.servers", &*self.brokers), ("client.id", "weirstat"), ("reconnect.backoff.max.ms", "1000")];
        let users = self.properties.iter().map(|(name, value)| (&**name, &**value));
        let all = common.into_iter().chain(defaults.iter().copied()).chain(users).chain(fixed.iter().copied());
        // A topic that a broker makes on demand would have the wrong policy.
        let all = all.chain([("allow.auto.create.topics", "false")]);
        let mut config: ClientConfig = all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let verbose = tracing::enabled!(tracing::Level::DEBUG);
        config.set_log_level(if verbose { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Emerg });
        config
    }

    /// `own` are what this consumer needs, whatever the user has set.
    pub(crate) fn consumer(&self, group: &str, own: Properties) -> ClientConfig {
        let mut config = self.config(CONSUMER_DEFAULTS, &[CONSUMER_FIXED, own, &[("group.id", group)]].concat());
        // librdkafka unpacks a batch of LZ4 into at most so many bytes, and then copies them to make more room. It wants
        // this to be within `fetch.max.bytes`.
        config.set("message.max.bytes", largest_fetch(&config).clamp(1000, 16 << 20).to_string());
        config
    }

    pub(crate) fn producer(&self) -> ClientConfig {
        self.config(PRODUCER_DEFAULTS, PRODUCER_FIXED)
    }

    /// Its isolation makes it report where a partition really ends, open transactions and all.
    pub(crate) fn admin(&self) -> ClientConfig {
        let mut config = self.config(&[], &[("isolation.level", "read_uncommitted")]);
        // Nothing serves this client's log queue.
        config.set_log_level(RDKafkaLogLevel::Emerg);
        config
    }
}

pub(crate) fn largest_fetch(consumer: &ClientConfig) -> usize {
    consumer.get("fetch.max.bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(0)
}

/// rdkafka's own message for a bad property repeats its value, which may be a secret.
pub(crate) fn explain(error: &KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, why, name, value) if name.contains("password") || name.contains("secret") => {
            format!("kafka.properties.{name}: {}", if value.is_empty() { why.clone() } else { why.replace(value, "…") })
        }
        KafkaError::ClientConfig(_, why, name, _) => format!("kafka.properties.{name}: {why}"),
        KafkaError::ClientCreation(why) => format!("kafka.properties: {why}"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn librdkafka_was_built_with_every_codec_and_login() {
        let features = rdkafka::ClientConfig::new().create_native_config().unwrap().get("builtin.features").unwrap();
        for feature in ["gzip", "snappy", "lz4", "zstd", "ssl", "sasl_plain", "sasl_scram", "sasl_oauthbearer", "oidc"]
        {
            assert!(features.split(',').any(|built| built == feature), "{feature} is not in {features}");
        }
    }
}
