//! Reads records in any format.
//!
//! Avro and Protobuf are walked in place, by a plan made once for each writer's schema and the job's fields.

mod avro;
mod cursor;
mod decoder;
mod frame;
mod protobuf;
mod registry;
mod scalar;
mod schema;

use std::sync::Arc;

use weirstat_record::csv;

pub use cursor::Cursor;
pub use decoder::Decoder;
pub use frame::SchemaId;
pub use registry::{Catalog, Definition, Language, Registry};
pub use schema::{Measurer, Schema};

/// The one field of a record that is text.
pub const TEXT_FIELD: &str = "line";

/// How the records of one file or topic are written.
#[derive(Clone)]
pub enum Layout {
    Json,
    Csv(csv::Table),
    Text,
    /// By one schema, with a registry's framing or without.
    Schema(Arc<Schema>),
    /// By one schema, and never framed.
    Bare(Arc<Schema>),
    /// By the schema that each record names.
    Registry(Arc<Catalog>),
}
