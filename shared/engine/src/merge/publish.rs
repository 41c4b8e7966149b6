//! Writes results.

use std::io::Write;
use std::sync::Arc;

use serde_bytes::Bytes;
use weirstat_job::{Job, Topic};
use weirstat_record::Value;
use weirstat_record::time::{self, Time};

use super::shard::Shard;
use super::state::summary;
use crate::cell::{Cell, Group};
use crate::standing::{Judge, fire};
use crate::stored::{Bookmark, Op};
use crate::{Outbox, Partial, headers};

/// All that a result says besides its cell.
struct About<'a> {
    window: i64,
    group: &'a Group,
    revision: u32,
    closed: bool,
    partial: bool,
    supplement: Option<u64>,
}

pub struct Publisher {
    job: Arc<Job>,
    judge: Judge,
    /// The last window written, as JSON and by its start.
    window: Option<(i64, String, Option<Time>)>,
    key: Vec<u8>,
    value: Vec<u8>,
    pub now: Time,
}

impl Publisher {
    pub fn new(job: &Arc<Job>, now: Time) -> Self {
        Self {
            job: Arc::clone(job),
            judge: Judge::new(&job.standing),
            window: None,
            key: Vec::new(),
            value: Vec::new(),
            now,
        }
    }

    /// Takes one step towards publishing all that a shard has due. False if there was none to take.
    pub fn step(&mut self, shard: &mut Shard, has_room: bool, outbox: &mut Outbox) -> bool {
        let at = shard.bookmark.uptime;
        if let Some(&window) = shard.state.ready.first() {
            match shard.state.started.get(&window).and_then(|started| started.due.first()).cloned() {
                Some(group) => self.revise(shard, window, &group, has_room, outbox),
                None => drop(shard.state.ready.remove(&window)),
            }
        } else if let Some(window) = shard.closable() {
            shard.state.blocks.forget_before(self.job.windows.panes(window).start, summary(&self.job));
            shard.perform(Op::Start { window, closed: true, all_due: true, at });
        } else if let Some(from) = shard.emitting {
            let next = shard.state.open.range(from..).next().copied();
            shard.emitting = next.map(|window| window + 1);
            if let Some(window) = next.filter(|window| !shard.state.started.contains_key(window)) {
                shard.perform(Op::Start { window, closed: false, all_due: true, at });
            }
            shard.state.ready.extend(next);
            if next.is_none() && shard.bookmark.drained != shard.bookmark.drain_wanted {
                (shard.bookmark.drained, shard.spoke) = (shard.bookmark.drain_wanted, true);
            }
        } else {
            return false;
        }
        true
    }

    fn revise(&mut self, shard: &mut Shard, window: i64, group: &Group, has_room: bool, outbox: &mut Outbox) {
        let last = shard.state.started[&window].revisions.get(group).copied().unwrap_or_default();
        let (closed, revision) = (!shard.state.open.contains(&window), last.number + 1);
        let shown = shard.state.view(window, group, has_room, |cell, partial| {
            self.write(
                &About { window, group, revision, closed, partial, supplement: None },
                cell,
                &shard.bookmark,
                outbox,
            )
        });
        let shown = shown == Some(true);
        if last.shown && !shown {
            self.retract(window, group, outbox);
        }
        let revision = if shown || last.shown { revision } else { last.number };
        shard.perform(Op::Published { window, group: Bytes::new(group.bytes()), revision, shown });
        shard.spoke = true;
    }

    /// Publishes what came for an evicted window, under a key of its own.
    pub fn supplement(&mut self, shard: &mut Shard, window: i64, partial: &Partial, outbox: &mut Outbox) {
        shard.bookmark.supplements += 1;
        let supplement = Some(shard.bookmark.supplements);
        let about = About { window, group: &partial.group, revision: 1, closed: true, partial: true, supplement };
        self.write(&about, &partial.cell, &shard.bookmark, outbox);
        shard.spoke = true;
    }

    /// Writes a tombstone.
    pub fn retract(&mut self, window: i64, group: &Group, outbox: &mut Outbox) {
        self.begin(window, group, None);
        if self.job.output.is_some() {
            outbox.push(Topic::Output, None, Some(&self.key), None);
        }
    }

    /// Writes the whole key, and the start that the value shares with it. Gives the window's start.
    fn begin(&mut self, window: i64, group: &Group, supplement: Option<u64>) -> Option<Time> {
        let (_, window_json, start) = match &mut self.window {
            Some(known) if known.0 == window => known,
            other => other.insert(match self.job.windows.bounds(window) {
                Some(times) => {
                    let (start, end) = (time::timestamp(times.start), time::timestamp(times.end));
                    (window, format!(r#"{{"start":"{start}","end":"{end}"}}"#), Some(times.start))
                }
                None => (window, "null".to_owned(), None),
            }),
        };
        let json = &mut self.value;
        json.clear();
        let _ = write!(json, r#"{{"job":"{}","window":{window_json},"group":{{"#, self.job.name);
        for (index, ((name, _), value)) in self.job.groups.iter().zip(group.values()).enumerate() {
            json.extend((index > 0).then_some(b','));
            Value::Text(name).write_json(json);
            json.push(b':');
            value.map_or(Value::Null, Value::Text).write_json(json);
        }
        json.push(b'}');
        self.key.clone_from(json);
        if group.is_overflow() {
            self.key.extend(br#","overflow":true"#);
        }
        if let Some(number) = supplement {
            let _ = write!(self.key, r#","supplement":{number}"#);
        }
        self.key.push(b'}');
        *start
    }

    /// False if `having` kept it back.
    fn write(&mut self, about: &About<'_>, cell: &Cell, bookmark: &Bookmark, outbox: &mut Outbox) -> bool {
        let About { window, group, revision, closed, supplement, .. } = *about;
        let start = self.begin(window, group, supplement);
        let after_gap = bookmark.gap_before.is_some_and(|gap| start.is_none_or(|start| start < gap));
        let partial = about.partial || after_gap || group.is_overflow();
        let (json, standing) = (&mut self.value, &self.job.standing);
        let _ = write!(json, r#","revision":{revision},"closed":{closed},"events":{},"result":"#, cell.events);
        summary(&self.job).write_answer(&cell.synopsis, json);
        let flags = [("partial", partial), ("supplement", supplement.is_some()), ("overflow", group.is_overflow())];
        for (flag, _) in flags.into_iter().filter(|(_, set)| *set) {
            let _ = write!(json, r#","{flag}":true"#);
        }
        json.push(b'}');

        let Some(raised) = self.judge.judge(standing, json) else {
            // What was left out might have made it qualify, so the alert on partial results must still fire.
            outbox.tally.partial_results += u64::from(partial);
            return false;
        };
        if !standing.alerts.is_empty() {
            let names: serde_json::Value = raised.iter().map(|&alert| standing.alerts[alert].name.as_str()).collect();
            json.pop();
            let _ = write!(json, r#","alerts":{names}}}"#);
        }
        if cell.live {
            fire(standing, &raised, || group.labels(), self.now, &mut outbox.tally);
        }
        if self.job.output.is_some() {
            outbox.push(Topic::Output, None, Some(&self.key), Some(json));
            start.into_iter().for_each(|start| outbox.number_header(headers::TIME, start));
        }
        outbox.tally.results += 1;
        outbox.tally.partial_results += u64::from(partial);
        true
    }
}
