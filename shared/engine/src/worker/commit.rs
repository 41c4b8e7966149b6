//! Builds a worker's transactions.
//!
//! The fold's part is its partials, then its marks, its rejects or passed records, and its positions. A shard's part is
//! its results, its journal and its head. Each part sends its offsets, changed or not, as they are what the broker
//! fences a transaction by.

use weirstat_job::Topic;
use weirstat_record::time::{SECOND, Time, has_passed};
use weirstat_service::FORESEEN;

use super::lane::LIVE_WITHIN;
use super::run::Session;
use super::{Interrupt, Log, Partition, Reach, Stage, Worker};
use crate::Outbox;
use crate::merge::{PANE_BYTES, Shard};
use crate::stored::{Entry, Exchanged, Head, Journal, Mark, Shipper};

/// How often shards that have published nothing store their changes. Until then the exchange holds them.
const CHECKPOINT_EVERY: Time = 2 * SECOND;
const TRIM_EVERY: Time = 30 * SECOND;

fn exchange(shard: &Shard) -> Partition {
    Partition { topic: Topic::Exchange, index: shard.index }
}

impl<L: Log> Worker<L> {
    /// Commits whichever of the fold (if `folds`) and the shards have something to commit. After an error the session
    /// is ahead of what is stored, and must be dropped.
    pub(super) async fn commit(
        &mut self,
        session: &mut Session,
        folds: bool,
        checkpoints: bool,
    ) -> Result<(), Interrupt> {
        let (now, mut offsets) = (self.log.now(), Vec::new());
        let folds = folds && self.prepare_fold(session, now);
        if folds {
            offsets.extend(session.lanes.iter().map(|lane| (lane.partition(), lane.position.offset)));
        }

        let folded_by = self.log.now();
        self.meter.spend(Stage::Commit, folded_by - now, 1);
        session.merge.publish(&mut session.merged);
        let merged_by = self.log.now();
        self.meter.spend(Stage::Merge, merged_by - folded_by, 1);
        let checkpoints = checkpoints || has_passed(CHECKPOINT_EVERY, session.merged_at, now);
        session.merged_at = if checkpoints { now } else { session.merged_at };
        for shard in &mut session.merge.shards {
            if shard.spoke || shard.is_journal_full() || (checkpoints && shard.changed) {
                self.prepare_shard(shard, &mut session.merged).await?;
                offsets.push((exchange(shard), shard.bookmark.offset));
            }
        }

        if !offsets.is_empty() {
            let outboxes = [&session.merged, &session.folded];
            self.transact(&outboxes[..1 + usize::from(folds)], &offsets).await?;
            let mut status = self.monitor.status();
            status.tally.add(session.merged.settle(), now);
            if folds {
                status.tally.add(session.folded.settle(), now);
                session.lanes.iter_mut().for_each(|lane| lane.committed = Some(lane.position));
            }
        }
        self.meter.spend(Stage::Commit, self.log.now() - merged_by, 1);
        if has_passed(TRIM_EVERY, session.trimmed_at, now) {
            session.trimmed_at = now;
            session.merge.shards.iter().for_each(|shard| self.log.trim(exchange(shard), shard.needs_from()));
        }
        Ok(())
    }

    /// Lets Kafka take the records passed so far while more are read.
    pub(super) async fn write_ahead(&mut self, session: &mut Session) -> Result<(), Interrupt> {
        let began = self.log.now();
        self.log.write_ahead(&session.folded).await.inspect_err(|_| self.monitor.status().failed_commits += 1)?;
        session.folded.clear_messages();
        self.meter.spend(Stage::Commit, self.log.now() - began, 1);
        Ok(())
    }

    async fn transact(&mut self, outboxes: &[&Outbox], offsets: &[(Partition, i64)]) -> Result<(), Interrupt> {
        let outcome = self.log.commit(outboxes, offsets).await;
        self.fold.adapt(outcome.is_ok());
        let mut status = self.monitor.status();
        *(if outcome.is_ok() { &mut status.commits } else { &mut status.failed_commits }) += 1;
        outcome
    }

    /// False if nothing has changed.
    fn prepare_fold(&mut self, session: &mut Session, now: Time) -> bool {
        session.folded_at = now;
        let (job, outbox, shards) = (&self.job, &mut session.folded, 0..session.shard_count);
        let mut shippers: Vec<_> = shards.clone().map(|shard| Shipper::new(job, shard)).collect();
        let partitions = || session.sources.iter().map(|source| source.partitions).collect();
        if outbox.tally.gaps > 0 {
            Exchanged::Gap { before: now, partitions: partitions() }.send(shards.clone(), outbox);
        }
        let (mut last_pane, full) = (None, job.summary().map_or(0, |summary| summary.full_bytes()));
        let mut partials = self.fold.take().into_iter();
        while let Some(partial) = partials.next() {
            if partials.len().is_multiple_of(FORESEEN) {
                partials.as_slice().iter().take(FORESEEN).for_each(|next| next.cell.synopsis.prefetch());
            }
            let bookkeeping = if last_pane.replace(partial.pane) == Some(partial.pane) { 0 } else { PANE_BYTES };
            let bytes = job.summary().map_or(0, |summary| partial.cell.bytes(&partial.group, summary));
            session.shedder.panes.extend(job.shed.map(|_| partial.pane));
            if !job.grain.is_whole_stream() {
                session.pacer.sent(partial.pane, bookkeeping);
                session.pacer.sent_partial(partial.pane, &partial.group, bytes, full);
            }
            shippers[partial.group.shard(shards.end) as usize].push(&partial, outbox);
        }
        shippers.iter_mut().for_each(|shipper| shipper.flush(outbox));
        self.fold.ship(shards.end, outbox, |rank, bytes| session.pacer.sent(job.grain.pane(rank), bytes));
        let mut reached = Vec::new();

        let (mut marks, live_from) = (Vec::new(), job.grain.pane(now - LIVE_WITHIN));
        session.has_live_traffic |= self.ledger.positions.values().any(|it| !it.idle && it.pane >= live_from);
        for lane in &mut session.lanes {
            let before = lane.position.pane;
            lane.reckon(job, self.log.known_end(lane.partition()), session.has_live_traffic, now);
            if job.shed.is_some() && lane.committed.is_none_or(|committed| committed.offset != lane.position.offset) {
                session.shedder.panes.extend(
                    [before, lane.position.pane]
                        .into_iter()
                        .filter(|pane| *pane > i64::MIN || job.grain.is_whole_stream()),
                );
            }
            if let Some(mark) = lane.reached {
                reached.extend((lane.told.replace(mark) != Some(mark)).then_some((lane.source, lane.index, mark)));
            } else if lane.committed.map_or(i64::MIN, |committed| committed.pane) != lane.position.pane {
                marks.push(Mark { source: lane.source, partition: lane.index, pane: lane.position.pane });
            }
            if lane.committed != Some(lane.position) {
                Entry::Position(lane.source, lane.index, lane.position).send(outbox);
            }
        }
        if let Some((panes, factor)) = session.shedder.commit() {
            let panes = if job.grain.is_whole_stream() { vec![0] } else { panes };
            Exchanged::Thinned { panes, factor }.send(shards.clone(), outbox);
        }
        if !reached.is_empty() {
            Exchanged::Reached { partitions: partitions(), marks: reached }.send(shards.clone(), outbox);
        }
        if !marks.is_empty() {
            Exchanged::Progress { partitions: partitions(), marks }.send(shards, outbox);
        }
        !outbox.is_empty()
    }

    async fn prepare_shard(&mut self, shard: &mut Shard, outbox: &mut Outbox) -> Result<(), Interrupt> {
        let (memory_bytes, fence) = (shard.bytes(), [(exchange(shard), shard.head.bookmark.offset)]);
        let mut owned = shard.journal.take().expect("a worker's shards keep journals");
        let journal = &mut owned;
        if journal.is_long(memory_bytes, shard.sequencer.as_ref().map_or(0, |sequencer| sequencer.to_replay)) {
            let partition = Partition { topic: Topic::State, index: Journal::partition(shard.index) };
            journal.begin_epoch(self.log.extent(partition, Reach::Written).await?.end);
            // A large state takes several transactions, which count for nothing until the head refers to them.
            for record in shard.snapshot() {
                record(journal);
                if journal.is_full() {
                    let mut part = Outbox::default();
                    journal.write(&mut part);
                    self.transact(&[&part], &fence).await?;
                }
            }
            journal.end_snapshot();
            if let Some(sequencer) = &mut shard.sequencer {
                (sequencer.base, sequencer.to_replay) = (shard.bookmark.offset, 0);
            }
        }
        journal.write(outbox);
        journal.delete_obsolete(outbox);
        shard.head = Head { bookmark: shard.bookmark.clone(), chunks: journal.chunks, memory_bytes };
        Entry::Head(shard.index, shard.head.clone()).send(outbox);
        (shard.journal, shard.changed, shard.spoke) = (Some(owned), false, false);
        Ok(())
    }
}
