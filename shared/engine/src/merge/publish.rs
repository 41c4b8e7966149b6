//! Decides which of a shard's results to publish next.

use std::sync::Arc;

use serde_bytes::Bytes;
use weirstat_job::{Fading, Job, span_json};
use weirstat_record::time::{self, Time};

use super::shard::Shard;
use super::state::summary;
use crate::cell::{Cell, Group};
use crate::result::{About, ResultWriter};
use crate::stored::{Bookmark, Op};
use crate::{Outbox, Partial};

pub struct Publisher {
    job: Arc<Job>,
    pub writer: ResultWriter,
    /// The last window written, as JSON and by its start.
    window: Option<(i64, String, Option<Time>)>,
}

/// The answer as of `newest` if the job's window decays, and with wider bounds if its records were thinned.
pub fn write_answer(job: &Job, cell: &Cell, newest: Option<Time>, thinning: u32, json: &mut Vec<u8>) {
    if newest.is_some() {
        let mut aged = cell.synopsis.clone();
        aged.get_mut::<Fading>().at = newest;
        summary(job).write_answer(&aged, json);
    } else if thinning > 1 {
        serde_json::to_writer(json, &summary(job).answer_sampled(&cell.synopsis, thinning.into()))
            .expect("an answer is JSON");
    } else {
        summary(job).write_answer(&cell.synopsis, json);
    }
}

fn about<'a>(
    known: &'a mut Option<(i64, String, Option<Time>)>,
    job: &Job,
    window: i64,
    group: &'a Group,
) -> About<'a> {
    known.take_if(|known| known.0 != window);
    let (_, json, start) = known.get_or_insert_with(|| {
        let times = job.windows.bounds(window);
        (window, times.as_ref().map_or("null".to_owned(), span_json), times.map(|times| times.start))
    });
    About::new(json, *start, group)
}

/// Whether input that is lost may have belonged to a window that starts then.
pub fn follows_gap(bookmark: &Bookmark, start: Option<Time>) -> bool {
    bookmark.gap_before.is_some_and(|gap| start.is_none_or(|start| start < gap))
}

impl Publisher {
    pub fn new(job: &Arc<Job>, now: Time) -> Self {
        Self { job: Arc::clone(job), writer: ResultWriter::new(job, now), window: None }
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
            if let Some(window) =
                next.filter(|window| shard.state.has_aged || !shard.state.started.contains_key(window))
            {
                shard.perform(Op::Start { window, closed: false, all_due: true, at });
            }
            shard.state.ready.extend(next);
        } else {
            return false;
        }
        true
    }

    fn revise(&mut self, shard: &mut Shard, window: i64, group: &Group, has_room: bool, outbox: &mut Outbox) {
        let last = shard.state.started[&window].revisions.get(group).copied().unwrap_or_default();
        let (newest, thinning) = (shard.state.newest, shard.state.thinning(window));
        let decayed = newest.map(|at| format!(r#"{{"at":"{}"}}"#, time::timestamp(at)));
        let about = about(&mut self.window, &self.job, window, group);
        let about = About {
            window: decayed.as_deref().unwrap_or(about.window),
            time: newest.or(about.time),
            revision: last.number + 1,
            closed: !shard.state.open.contains(&window),
            partial: follows_gap(&shard.bookmark, about.time),
            thinning,
            ..about
        };
        let shown = shard.state.view(window, group, has_room, |cell, partial| {
            let about = About { events: cell.events, live: cell.live, partial: partial || about.partial, ..about };
            self.writer.write(&about, |json| write_answer(&self.job, cell, newest, thinning, json), outbox)
        });
        let shown = shown == Some(true);
        if last.shown && !shown {
            self.writer.retract(&about, outbox);
        }
        let revision = if shown || last.shown { about.revision } else { last.number };
        shard.perform(Op::Published { window, group: Bytes::new(group.bytes()), revision, shown });
        shard.spoke = true;
    }

    /// Publishes what came for an evicted window, under a key of its own.
    pub fn supplement(
        &mut self,
        shard: &mut Shard,
        window: i64,
        Partial { group, cell, pane }: &Partial,
        outbox: &mut Outbox,
    ) {
        shard.bookmark.supplements += 1;
        let (supplement, thinning) =
            (Some(shard.bookmark.supplements), shard.state.thinned.get(pane).copied().unwrap_or(1));
        let about = about(&mut self.window, &self.job, window, group);
        let about = About { events: cell.events, live: cell.live, partial: true, supplement, thinning, ..about };
        self.writer.write(&about, |json| write_answer(&self.job, cell, None, thinning, json), outbox);
        shard.spoke = true;
    }

    /// Writes the tombstone of a group of the whole stream.
    pub fn retract(&mut self, group: &Group, revision: u32, outbox: &mut Outbox) {
        self.writer.retract(&About { revision, ..About::new("null", None, group) }, outbox);
    }
}
