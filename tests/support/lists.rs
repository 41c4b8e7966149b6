//! Loads a filter's list without a file, so that it can be of any length.
#![allow(dead_code, reason = "no test program uses all of it")]

use weirstat_job::Job;
use weirstat_record::{NoEnvelope, json};
use weirstat_service::{Event, Gate, List, Loading, Work};

use crate::support::try_job;

pub struct Filter {
    gate: Box<dyn Gate>,
    reader: json::Reader,
    memory: usize,
}

impl Filter {
    pub fn new(settings: &str) -> Self {
        let Job { work, fields, memory, .. } =
            try_job(&format!("service: filter, input: {{topic: t}}, field: key, {settings}")).unwrap();
        let Work::Pass { gate, .. } = work else { unreachable!() };
        Self { gate, reader: json::Reader::new(&fields, &[]), memory: memory.total }
    }

    pub fn list(&mut self) -> &mut dyn List {
        self.gate.list().unwrap()
    }

    pub fn load(&mut self, entries: impl Fn(&mut dyn List)) -> Result<(), String> {
        let (memory, list) = (self.memory, self.list());
        list.begin(memory);
        entries(list);
        while list.finish()? == Loading::Again {
            entries(list);
        }
        Ok(())
    }

    pub fn load_addresses(&mut self, count: u64) -> Result<(), String> {
        self.load(|list| {
            let mut key = String::new();
            (0..count).for_each(|number| list.set(address(number, &mut key), true));
        })
    }

    pub fn passes(&mut self, key: &str) -> bool {
        let text = format!(r#"{{"key":"{key}"}}"#);
        let record = self.reader.read(text.as_bytes(), &NoEnvelope).unwrap();
        self.gate
            .passes(&Event { record, input: 0, time: 0, sequence: 0, partition: 0, offset: 0, factor: 1.0 })
            .unwrap()
    }

    /// The share of these addresses that pass.
    pub fn share_passing(&mut self, numbers: impl Iterator<Item = u64> + Clone) -> f64 {
        let mut key = String::new();
        numbers.clone().filter(|number| self.passes(address(*number, &mut key))).count() as f64 / numbers.count() as f64
    }
}

fn address(number: u64, key: &mut String) -> &str {
    key.clear();
    key.extend([number.format_into(&mut core::fmt::NumBuffer::new()), "@example.com"]);
    key
}
