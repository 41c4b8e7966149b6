//! Questions and requests about a cluster's topics.

use std::ops::Range;
use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::Client;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, TopicPartitionList};
use weirstat_engine::{Interrupt, TopicInfo};
use weirstat_job::Job;

use crate::config::{Connection, explain};
use crate::context::{Context, failure};
use crate::{Fetcher, Policy, native};

pub const TIMEOUT: Duration = Duration::from_secs(4);

/// One for a process, shared by its workers.
pub struct Cluster {
    pub connection: Connection,
    pub(crate) admin: AdminClient<Context>,
}

pub fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(4 * TIMEOUT)).operation_timeout(Some(3 * TIMEOUT))
}

pub fn extent(client: &Client<impl ClientContext>, topic: &str, index: u32) -> Result<Range<i64>, Interrupt> {
    let marks = client.fetch_watermarks(topic, index as i32, TIMEOUT);
    marks
        .map(|(low, high)| low..high)
        .map_err(|error| failure(format_args!("find the end of `{topic}` partition {index}"), &error))
}

impl Cluster {
    /// Does not wait for a connection.
    pub fn new(connection: Connection) -> Result<Self, String> {
        let admin = connection.admin().create_with_context(Context::default()).map_err(|error| explain(&error))?;
        Ok(Self { connection, admin })
    }

    /// `None` if there is no such topic.
    pub fn describe(&self, topic: &str) -> Result<Option<TopicInfo>, Interrupt> {
        match native::describe(self.admin.inner(), topic, TIMEOUT) {
            Ok(info) => Ok(Some(info)),
            Err(Code::UnknownTopicOrPartition) => Ok(None),
            Err(Code::OperationTimedOut | Code::BrokerTransportFailure | Code::AllBrokersDown) => {
                Err(self.unreachable())
            }
            Err(code) => Err(failure(format_args!("describe topic `{topic}`"), &KafkaError::AdminOp(code))),
        }
    }

    /// How many members a job's consumer group has.
    pub fn members(&self, job: &Job) -> Result<usize, Interrupt> {
        let listed = self.admin.inner().fetch_group_list(Some(&job.full_name), TIMEOUT);
        let listed = listed.map_err(|error| failure(format_args!("describe group `{}`", job.full_name), &error))?;
        Ok(listed.groups().iter().map(|group| group.members().len()).sum())
    }

    /// Finds out why no broker answers, by listening to a new client try. The admin client does not say.
    fn unreachable(&self) -> Interrupt {
        let listen = |mut fetcher: Fetcher| {
            (0..40).find_map(|_| {
                std::thread::sleep(Duration::from_millis(25));
                let _ = fetcher.serve();
                rdkafka::consumer::Consumer::context(fetcher.consumer()).reports().connection.take()
            })
        };
        let brokers = &self.connection.brokers;
        Interrupt::Unavailable(match Fetcher::new(&self.connection, "weirstat", Vec::new()).ok().and_then(listen) {
            Some((Code::Authentication, why)) => {
                format!("Kafka at {brokers} refused the login ({why}); check the `sasl` properties")
            }
            Some((_, why)) => {
                format!("cannot reach Kafka at {brokers} ({why}); check `kafka.brokers` and `security.protocol`")
            }
            None => {
                format!(
                    "cannot reach Kafka at {brokers}: it does not answer; check `security.protocol`, and the address that it advertises"
                )
            }
        })
    }

    /// Makes the topic, with the cluster's own replication, unless it is there.
    pub fn ensure(&self, name: &str, partitions: u32, policy: Policy) -> Result<TopicInfo, Interrupt> {
        if let Some(info) = self.describe(name)? {
            return Ok(info);
        }
        let create = |settings: &[(&str, &str)]| {
            let topic = NewTopic {
                config: settings.to_vec(),
                ..NewTopic::new(name, partitions as i32, TopicReplication::Fixed(-1))
            };
            match block_on(self.admin.create_topics([&topic], &options()))?.pop() {
                Some(Err((_, code))) if code != Code::TopicAlreadyExists => Err(KafkaError::AdminOp(code)),
                _ => Ok(()),
            }
        };
        let mut created = Ok(());
        for settings in policy.attempts() {
            created = create(&settings);
            if !matches!(
                created,
                Err(KafkaError::AdminOp(Code::PolicyViolation | Code::InvalidConfig | Code::InvalidRequest))
            ) {
                break;
            }
        }
        created.map_err(|error| failure(format_args!("create topic `{name}`"), &error))?;
        self.wait_for(name, true)?
            .ok_or_else(|| Interrupt::Unavailable(format!("topic `{name}` is still being created")))
    }

    /// Gives brokers a few seconds to learn that a topic has come or gone.
    pub(crate) fn wait_for(&self, name: &str, exists: bool) -> Result<Option<TopicInfo>, Interrupt> {
        for _ in 0..200 {
            if self.describe(name)?.is_some() == exists {
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        self.describe(name)
    }

    /// A topic's settings, each as its name and value.
    pub(crate) fn settings(&self, name: &str) -> Result<Vec<(String, String)>, Interrupt> {
        let fail = |error| failure(format_args!("read the settings of topic `{name}`"), &error);
        let described =
            block_on(self.admin.describe_configs([&ResourceSpecifier::Topic(name)], &options())).map_err(fail)?;
        let resources =
            described.into_iter().collect::<Result<Vec<_>, _>>().map_err(|code| fail(KafkaError::AdminOp(code)))?;
        Ok(resources
            .into_iter()
            .flat_map(|it| it.entries)
            .filter_map(|entry| Some((entry.name, entry.value?)))
            .collect())
    }

    /// The future resolves to why the records were not deleted, if they were not.
    pub(crate) fn trim(&self, before: &TopicPartitionList) -> impl Future<Output = Option<KafkaError>> + use<> {
        let deleted = self.admin.delete_records(before, &options());
        async { deleted.await.and_then(|list| list.elements().iter().try_for_each(|element| element.error())).err() }
    }
}
