//! What serde_json alone costs: pick some top-level fields out of each line, and do nothing with them.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::json;
use serde_json::value::RawValue;

#[derive(clap::Args)]
pub struct Options {
    path: PathBuf,
    #[arg(long, value_delimiter = ',', required = true)]
    fields: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let file = File::open(&options.path).with_context(|| format!("cannot open {}", options.path.display()))?;
    let mut lines = BufReader::with_capacity(1 << 18, file);
    let mut line = String::new();
    let (mut records, mut bytes) = (0_u64, 0);
    while lines.read_line(&mut line)? > 0 {
        let mut json = serde_json::Deserializer::from_str(&line);
        bytes += Fields(&options.fields).deserialize(&mut json)?;
        json.end()?;
        records += 1;
        line.clear();
    }
    println!("{}", json!({ "records": records, "bytes": bytes }));
    Ok(())
}

/// Gives the total length of the named fields' values.
struct Fields<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Fields<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<usize, D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = usize;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut object: M) -> Result<usize, M::Error> {
        let mut bytes = 0;
        while let Some(name) = object.next_key::<&str>()? {
            if self.0.iter().any(|field| field == name) {
                bytes += object.next_value::<&RawValue>()?.get().len();
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        Ok(bytes)
    }
}
