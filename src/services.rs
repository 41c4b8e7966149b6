use weirstat_service::Entry;

/// Those in the table in `Cargo.toml`. A line there also enrols a service in the reference, the simulator and the
/// tests of the laws.
pub const SERVICES: &[Entry] = include!(concat!(env!("OUT_DIR"), "/services.rs"));
