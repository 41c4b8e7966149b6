//! The `weirstat` command on a real Apache Kafka, which these tests start.

mod answers;
#[path = "../support/broker.rs"]
mod broker;
mod faults;
mod memory;
mod metrics;
mod records;
#[path = "../support/replica.rs"]
mod replica;
mod security;
mod site;
mod state;
#[path = "../support/mod.rs"]
mod support;
