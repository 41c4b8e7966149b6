//! The `weirstat` command on a real Apache Kafka, which these tests start.

mod answers;
mod binary_formats;
#[path = "../support/broker.rs"]
mod broker;
mod faults;
mod memory;
mod metrics;
mod ordered;
mod overload;
mod profile;
mod questions;
mod records;
mod reload;
#[path = "../support/replica.rs"]
mod replica;
mod security;
mod site;
mod state;
#[path = "../support/mod.rs"]
mod support;
