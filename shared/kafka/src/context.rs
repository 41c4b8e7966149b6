//! What librdkafka reports through callbacks, kept for the worker to act on in its own time.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Message, TopicPartitionList};
use weirstat_engine::Interrupt;

pub enum Rebalance {
    /// With what the broker will fence this assignment's commits by, unless it is lost already.
    Assigned(Vec<(String, u32)>, Option<ConsumerGroupMetadata>),
    Revoked,
}

#[derive(Default)]
pub struct Reports {
    pub rebalances: VecDeque<Rebalance>,
    /// The last trouble with a connection, in librdkafka's words.
    pub connection: Option<(Code, String)>,
    /// The first message that could not be delivered, by its topic and size.
    pub undelivered: Option<(KafkaError, String, usize)>,
    pub closing: bool,
}

#[derive(Default)]
pub struct Context(Mutex<Reports>);

impl Context {
    pub fn reports(&self) -> MutexGuard<'_, Reports> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", "{facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!(target: "librdkafka", "{error}: {reason}");
        if let Some(code @ (Code::BrokerTransportFailure | Code::Resolve | Code::SSL | Code::Authentication)) =
            error.rdkafka_error_code()
        {
            // Without its timings the message stays the same, and so is logged once.
            let reason = reason.split(" (after ").next().unwrap_or(reason);
            self.reports().connection = Some((code, reason.to_owned()));
        }
    }
}

impl ConsumerContext for Context {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let rebalance = if kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let fence = consumer.group_metadata().filter(|_| !consumer.assignment_lost());
            // The worker says what to read once it has restored. Meanwhile the group must not wait for it.
            let _ = consumer.assign(&TopicPartitionList::new());
            Rebalance::Assigned(
                partitions.elements().iter().map(|it| (it.topic().to_owned(), it.partition() as u32)).collect(),
                fence,
            )
        } else {
            if self.reports().closing {
                let _ = consumer.unassign();
            }
            Rebalance::Revoked
        };
        self.reports().rebalances.push_back(rebalance);
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            self.reports()
                .undelivered
                .get_or_insert_with(|| (error.clone(), message.topic().to_owned(), message.payload_len()));
        }
    }
}

/// Says what failed and why, and whether trying again could help.
pub fn failure(doing: impl std::fmt::Display, error: &KafkaError) -> Interrupt {
    let (code, why) = match error {
        KafkaError::Transaction(error) => (Some(error.code()), error.string()),
        KafkaError::AdminOp(code) => (Some(*code), code.to_string()),
        other => (
            other.rdkafka_error_code(),
            other.rdkafka_error_code().map_or_else(|| other.to_string(), |code| code.to_string()),
        ),
    };
    let advice = match code {
        Some(
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::ClusterAuthorizationFailed,
        ) => "An ACL is missing; `weirstat check` lists those that the job needs",
        Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => "Raise the topic's `max.message.bytes`",
        Some(Code::InvalidRecord) => "A compacted topic takes only records that have a key",
        Some(Code::InvalidTransactionTimeout | Code::InvalidSessionTimeout) => {
            "Set one that the broker allows in `kafka.properties`"
        }
        Some(Code::PolicyViolation | Code::InvalidConfig | Code::InvalidReplicationFactor) => {
            "Create the topic by hand, as `weirstat check` describes it"
        }
        _ => return Interrupt::Unavailable(format!("cannot {doing}: {why}")),
    };
    Interrupt::Refused(format!("cannot {doing}: {why}. {advice}"))
}
