//! `--exit-at-end`: knowing when the whole job, and not just this worker, is done.

use weirstat_job::Topic;
use weirstat_record::time::{SECOND, Time, has_passed};

use super::lane::Lane;
use super::run::Session;
use super::{Interrupt, Log, Partition, Reach, Worker};
use crate::Outbox;
use crate::stored::Exchanged;

const PATIENCE: Time = 3 * SECOND;

pub struct Finish {
    /// Where each partition of each source ended when the run began.
    pub ends: Vec<Vec<i64>>,
    /// Where each exchange partition ended before the last drain was sent.
    drain_after: Vec<i64>,
    drains: u32,
    /// Since when its own lanes have been finished and others' have not.
    waiting_since: Option<Time>,
}

impl Finish {
    pub fn new(ends: Vec<Vec<i64>>) -> Self {
        Self { ends, drain_after: Vec::new(), drains: 0, waiting_since: None }
    }
}

impl<L: Log> Worker<L> {
    pub(super) async fn is_finished(&mut self, session: &mut Session, now: Time) -> Result<bool, Interrupt> {
        let (Some(finish), ledger) = (&mut self.finish, &self.ledger) else { return Ok(false) };
        let folded = finish.ends.iter().enumerate().all(|(source, ends)| {
            let reached = |index: u32, end: i64| {
                let position =
                    ledger.positions.get(&(source, index)).filter(|it| it.topic_id == session.sources[source].id);
                // Its last mark must say that nothing more is coming, or windows would stay open.
                position.is_some_and(|it| {
                    it.offset > end || (it.offset == end && (it.idle || self.job.grain.is_whole_stream()))
                })
            };
            (0..).zip(ends).all(|(index, end)| reached(index, *end))
        });
        // On a live topic each worker saw other ends, and may be waiting for records that another stopped short of.
        let is_waiting = !folded && session.lanes.iter().all(Lane::is_finished);
        finish.waiting_since = finish.waiting_since.or(Some(now)).filter(|_| is_waiting);
        if finish.waiting_since.take_if(|since| has_passed(PATIENCE, *since, now)).is_some() {
            for lane in &mut session.lanes {
                lane.stop_at = self.log.extent(lane.partition(), Reach::Stable).await?.end;
            }
        }
        let drained = (0..)
            .zip(&finish.drain_after)
            .all(|(shard, after)| ledger.heads.get(&shard).is_some_and(|head| head.bookmark.drained >= Some(*after)));
        let is_settled = |lane: &Lane| lane.is_finished() && lane.committed == Some(lane.position);
        if !folded || !drained || !session.lanes.iter().all(is_settled) {
            return Ok(false);
        }
        // While draining, one shard may yet pass its overflow to another, so several take a second round.
        if finish.drains == session.shard_count.min(2) {
            return Ok(true);
        }
        let mut ends = Vec::new();
        for index in 0..session.shard_count {
            ends.push(self.log.extent(Partition { topic: Topic::Exchange, index }, Reach::Written).await?.end);
        }
        let mut outbox = Outbox::default();
        Exchanged::Drain.send(0..session.shard_count, &mut outbox);
        self.log.commit(&[&outbox], &[]).await?;
        (finish.drain_after, finish.drains) = (ends, finish.drains + 1);
        Ok(false)
    }
}
