//! Writes an answer's results, in the shape that jobs publish.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use base64::Engine;
use serde_json::{Map, Value as Json};
use weirstat_engine::{Cell, Group};
use weirstat_job::{Job, span_json};
use weirstat_record::time;
use weirstat_service::AnySummary;

use crate::Fault;
use crate::columns::RecordSorter;
use crate::history::Window;
use crate::limits::Limits;
use crate::question::Question;

pub struct Results<'a> {
    job: &'a Job,
    summary: &'a dyn AnySummary,
    question: &'a Question,
    limits: &'a Limits,
    sorter: Option<RecordSorter<'a>>,
    json: Vec<u8>,
    count: usize,
    record_visits: usize,
}

/// What a result says besides its cell.
#[derive(Clone, Copy)]
struct About<'a> {
    window: Window,
    group: &'a Group,
    /// The columns of its group that come from records.
    subgroup: &'a Group,
    keeps: Option<&'a dyn Fn(&str) -> bool>,
    partial: bool,
}

impl<'a> Results<'a> {
    pub fn new(job: &'a Job, summary: &'a dyn AnySummary, question: &'a Question, limits: &'a Limits) -> Self {
        let sorter = question.columns.of_records();
        // Pages that are never written take no memory, whereas growing would leave copies behind.
        let mut json = Vec::with_capacity(limits.answer_bytes.min(64 << 20) + (1 << 20));
        json.push(b'[');
        Self { job, summary, question, limits, sorter, json, count: 0, record_visits: 0 }
    }

    /// Adds the result of a cell, or one for each group that the question makes of its records.
    pub fn push(&mut self, window: Window, group: &Group, cell: &Cell, partial: bool) -> Result<(), Fault> {
        let whole = Group::new(&[]);
        let about = About { window, group, subgroup: &whole, keeps: None, partial };
        let Some(sorter) = &mut self.sorter else { return self.write(about, cell) };
        let records = self.summary.records(&cell.synopsis).unwrap_or_default();
        let sorted: HashMap<_, _> = records.iter().filter_map(|record| Some((*record, sorter.sort(record)?))).collect();
        let mut subgroups: BTreeSet<_> = sorted.values().collect();
        // That no record qualifies is an answer too.
        subgroups.extend(self.question.columns.names.iter().all(|(_, of_records)| !of_records).then_some(&whole));
        self.record_visits += subgroups.len() * records.len();
        self.limits.allow_record_visits(self.record_visits)?;
        subgroups.into_iter().try_for_each(|subgroup| {
            self.write(About { subgroup, keeps: Some(&|record| sorted.get(record) == Some(subgroup)), ..about }, cell)
        })
    }

    fn write(&mut self, about: About<'_>, cell: &Cell) -> Result<(), Fault> {
        let About { window: (start, end), group, subgroup, keeps, partial } = about;
        let (mut of_group, mut of_records) = (group.values(), subgroup.values());
        let columns = self.question.columns.names.iter().filter_map(|(name, is_of_records)| {
            Some((name.clone(), if *is_of_records { of_records.next() } else { of_group.next() }?.into()))
        });
        let (columns, json) = (Json::from(Map::from_iter(columns)), &mut self.json);
        let (name, closed, events) = (&self.job.name, end <= time::now(), cell.events);
        let window = span_json(&(start..end));
        json.extend((self.count > 0).then_some(b','));
        let _ = write!(json, r#"{{"job":"{name}","window":{window},"group":{columns},"#);
        let _ = write!(json, r#""revision":1,"closed":{closed},"events":{events},"result":"#);

        let (key, quantiles) = (self.question.key.as_deref(), self.question.quantiles.as_deref());
        if key.is_some() || quantiles.is_some() || keeps.is_some() {
            let answer = self.summary.ask(&cell.synopsis, &weirstat_service::Question { key, quantiles, keeps });
            let refusal = || Fault::BadQuestion(format!("this cannot be asked of a `{}` job", self.job.service.name));
            let _ = write!(json, "{}", answer.ok_or_else(refusal)?);
        } else {
            self.summary.write_answer(&cell.synopsis, json);
        }
        if partial || weirstat_service::is_cut_short(json) {
            json.extend(br#","partial":true"#);
        }
        if group.is_overflow() {
            json.extend(br#","overflow":true"#);
        }
        if self.question.wants_sketch {
            let sketch = self.summary.export(&cell.synopsis).unwrap_or_else(|| self.summary.save(&cell.synopsis));
            let _ = write!(json, r#","sketch":"{}""#, base64::engine::general_purpose::STANDARD.encode(sketch));
        }
        json.push(b'}');
        self.count += 1;
        self.limits.allow_answer(self.count, json.len()).and(self.limits.allow_time())
    }

    pub fn finish(mut self) -> Result<Vec<u8>, Fault> {
        self.sorter.map_or(Ok(()), RecordSorter::verdict)?;
        self.json.push(b']');
        Ok(self.json)
    }
}
