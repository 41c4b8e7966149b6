//! A worker's loop while it owns partitions.

use weirstat_job::Topic;
use weirstat_record::time::{MILLISECOND, SECOND, Time, has_passed};

use weirstat_service::{FORESEEN, prefetch};

use super::lane::Lane;
use super::pacer::Pacer;
use super::shed::Shedder;
use super::{Interrupt, LEDGER, Log, Message, Partition, Stage, TopicInfo, Worker, refuse_message};
use crate::fold::Revision;
use crate::{Incoming, Merge, Outbox, Outcome};

/// How long a poll may wait. Results are late by up to twice this.
const POLL_WAIT: Time = 50 * MILLISECOND;
/// How often the fold commits: when it passes records on, when it keeps up, and when it is far behind, where fewer and
/// fuller synopses cost less.
const PASS_EVERY: Time = 100 * MILLISECOND;
const FOLD_EVERY: Time = 250 * MILLISECOND;
const BACKFILL_EVERY: Time = 2 * SECOND;
const BACKFILL_LAG: u64 = 200_000;
const LOOK_AHEAD: usize = 4;

/// What a worker holds for one assignment.
pub struct Session {
    pub sources: Vec<TopicInfo>,
    /// Sorted by partition.
    pub lanes: Vec<Lane>,
    pub shard_count: u32,
    pub merge: Merge,
    /// What the fold and the shards have written since their last commits. Either can commit without the other.
    pub folded: Outbox,
    pub merged: Outbox,
    pub pacer: Pacer,
    pub shedder: Shedder,
    pub folded_at: Time,
    pub merged_at: Time,
    pub trimmed_at: Time,
    reported_at: Time,
    is_behind: bool,
    /// Whether any partition has had records of the present.
    pub has_live_traffic: bool,
    /// The lanes that are being fetched.
    reading: Option<Vec<Partition>>,
}

impl Session {
    pub fn new(sources: Vec<TopicInfo>, mut lanes: Vec<Lane>, shard_count: u32, merge: Merge, now: Time) -> Self {
        lanes.sort_by_key(Lane::partition);
        let (folded, merged, pacer) = Default::default();
        let (folded_at, merged_at, trimmed_at, reported_at) = (now, now, 0, 0);
        Self {
            sources,
            lanes,
            shard_count,
            merge,
            folded,
            merged,
            pacer,
            shedder: Shedder::new(now),
            folded_at,
            merged_at,
            trimmed_at,
            reported_at,
            is_behind: false,
            has_live_traffic: false,
            reading: None,
        }
    }
}

impl<L: Log> Worker<L> {
    pub(super) async fn work(&mut self, mut session: Session) -> Result<(), Interrupt> {
        let outcome = self.work_until_interrupted(&mut session).await;
        if let Err(Interrupt::Revoked | Interrupt::Changed | Interrupt::Stopping) = outcome {
            // If this fails, nothing is lost: the next owner reads the same records again.
            if self.commit(&mut session, true, true).await.is_ok() {
                self.spare = session.merge.shards;
            }
        }
        outcome
    }

    async fn work_until_interrupted(&mut self, session: &mut Session) -> Result<(), Interrupt> {
        let mut batch = Vec::new();
        loop {
            self.choose_what_to_read(session)?;
            let is_busy = session.merge.has_output();
            let polled_at = self.log.now();
            let next_fold = session.folded_at + self.fold_period(session) - polled_at;
            self.log.poll(if is_busy { 0 } else { next_fold.clamp(MILLISECOND, POLL_WAIT) }, &mut batch).await?;
            let now = self.log.now();
            let waited = self.watch_backlog(session, now);
            // With nothing waiting to be read, the time was spent waiting for records.
            self.meter.spend(Stage::Read, if waited >= SECOND { now - polled_at } else { 0 }, 1);
            session.merge.tick(now, &mut session.merged);
            self.fold.borrowed = session.merge.spare_bytes() / self.options.threads;
            let mut since = now;

            let mut rest = &batch[..];
            while let Some(first) = rest.first() {
                let taken = match first.partition().topic {
                    Topic::Source(_) => self.fold_records(session, rest, now)?,
                    _ => self.take_other(session, first).map(|()| 1)?,
                };
                let stage =
                    if matches!(first.partition().topic, Topic::Source(_)) { Stage::Fold } else { Stage::Merge };
                self.meter.spend(stage, self.log.now() - since, session.shedder.thinning);
                rest = &rest[taken..];
                // With shards, a transaction of theirs could come before the fold's.
                if !self.job.merges() && session.folded.bytes() >= L::CHUNK_BYTES {
                    self.write_ahead(session).await?;
                } else if self.fold.is_full() || session.folded.is_full() {
                    self.commit(session, true, false).await?;
                }
                // Closed windows are published before more is merged, as only then can they be evicted.
                while session.merged.is_full()
                    || session.merge.shards.iter().any(|shard| shard.is_journal_full())
                    || (session.merge.is_crowded() && session.merge.has_output())
                {
                    self.commit(session, false, false).await?;
                }
                since = self.log.now();
            }
            batch.clear();

            let just_finished = session.lanes.iter().all(Lane::is_finished)
                && session.reading.as_ref().is_some_and(|it| !it.is_empty());
            let folds = just_finished || has_passed(self.fold_period(session), session.folded_at, now);
            self.commit(session, folds, false).await?;
            self.report(session, now);
            self.measure_load(session, now).await;
            if self.is_finished(session, now).await? {
                return Ok(());
            }
        }
    }

    /// Folds the leading records of `messages` that are of one partition, until the fold is full. Says how many.
    fn fold_records(&mut self, session: &mut Session, messages: &[L::Message], now: Time) -> Result<usize, Interrupt> {
        let partition = messages[0].partition();
        let Ok(place) = session.lanes.binary_search_by_key(&partition, Lane::partition) else { return Ok(1) };
        let (lane, outbox, mut taken) = (&mut session.lanes[place], &mut session.folded, 0usize);
        let needs_order = self.job.conduct.is_some();
        self.fold.factor = session.shedder.thinning.into();
        for message in messages.iter().take_while(|message| message.partition() == partition) {
            // Another thread has unpacked them, mostly on another core.
            messages.get(taken + 2 * LOOK_AHEAD).into_iter().for_each(Message::prefetch);
            messages.get(taken + LOOK_AHEAD).and_then(Message::value).into_iter().for_each(prefetch);
            if taken.is_multiple_of(FORESEEN) && self.fold.wants_foresight() {
                self.fold.foresee(messages[taken..].iter().filter_map(Message::value));
            }
            let offset = message.offset();
            taken += 1;
            if message.is_end() || offset >= lane.stop_at {
                lane.skip_to(offset);
                lane.saw_end = true;
            } else if offset >= lane.position.offset {
                if !session.shedder.keeps(lane.source, lane.index, offset) && Revision::of(message).is_none() {
                    outbox.tally.outcomes[Outcome::Shed as usize] += 1;
                    lane.position.offset = offset + 1;
                    continue;
                }
                let (value, live) = (message.value(), offset >= lane.live_from);
                let incoming = Incoming {
                    value,
                    envelope: message,
                    source: lane.source,
                    partition: lane.index,
                    offset,
                    live,
                    now,
                };
                if let Some(time) = self.fold.push(&incoming, outbox) {
                    if needs_order {
                        lane.progress.track_newest(time);
                    }
                    lane.progress.observe(time);
                }
                if let Some(why) = self.fold.stalled.take() {
                    return Err(Interrupt::Unavailable(why));
                }
                lane.position.offset = offset + 1;
                if self.fold.is_full() || outbox.is_full() {
                    break;
                }
            }
        }
        lane.progress.promised = lane.progress.promised.max(self.fold.promised.take());
        self.meter.records += taken as u64;
        Ok(taken)
    }

    /// Says for how long the oldest unread record has waited, and sheds if that is too long.
    fn watch_backlog(&mut self, session: &mut Session, now: Time) -> Time {
        let mut waited = 0;
        for lane in &mut session.lanes {
            lane.backlog.update(
                lane.position.offset,
                self.log.known_end(lane.partition()).map(|end| end.min(lane.stop_at)),
                now,
            );
            waited = waited.max(if lane.paused { 0 } else { lane.backlog.waited(now) });
        }
        if let Some(limit) = self.job.shed {
            session.shedder.review(waited, limit, !self.meter.mostly_reads(), now);
        }
        waited
    }

    async fn measure_load(&mut self, session: &Session, now: Time) {
        if !self.meter.is_due(now) {
            return;
        }
        let (mut written, mut partitions) = (0, 0);
        for (source, info) in session.sources.iter().enumerate() {
            // It is only a measure, and must not stop the job.
            let Ok(sum) = self.log.written(Topic::Source(source), info.partitions).await else { return };
            (written, partitions) = (written + sum, partitions + info.partitions);
        }
        self.meter.measure(written, session.lanes.len() as f64 / f64::from(partitions), now);
    }

    fn take_other(&mut self, session: &mut Session, message: &L::Message) -> Result<(), Interrupt> {
        let (partition, offset) = (message.partition(), message.offset());
        let mut taken = Ok(());
        if partition.topic == Topic::List {
            return self.follow_list(message);
        } else if partition == LEDGER && !message.is_end() && offset >= self.ledger.next {
            taken = self.ledger.take(message.value()).map(|()| self.ledger.next = offset + 1);
            self.count_memory_elsewhere(session);
        } else if partition.topic == Topic::Exchange
            && let Some(place) = session.merge.shards.iter().position(|shard| shard.index == partition.index)
            && offset >= session.merge.shards[place].bookmark.offset
        {
            match message.is_end() {
                true => session.merge.shards[place].bookmark.offset = offset,
                false => taken = session.merge.receive(place, offset, message.value(), &mut session.merged),
            }
        }
        taken.map_err(|why| refuse_message(&self.job, message, why))
    }

    fn count_memory_elsewhere(&self, session: &mut Session) {
        let is_own = |index: u32| session.merge.shards.iter().any(|shard| shard.index == index);
        let others = self.ledger.heads.iter().filter(|(index, _)| !is_own(**index));
        session.merge.bytes_elsewhere = others.map(|(_, head)| head.memory_bytes).sum();
    }

    /// Pauses the lanes that are too far ahead, and asks for the rest if they are not the ones being fetched.
    fn choose_what_to_read(&mut self, session: &mut Session) -> Result<(), Interrupt> {
        let all = session
            .sources
            .iter()
            .enumerate()
            .flat_map(|(source, info)| (0..info.partitions).map(move |index| (source, index)));
        let pane = |key| self.ledger.positions.get(&key).map_or(i64::MIN, |position| position.pane);
        let (count, slowest) = (all.clone().count(), all.map(pane).min().unwrap_or(i64::MIN));
        let holds = session.pacer.must_hold(slowest, self.job.memory.state() / 3 * session.lanes.len() / count.max(1));
        for lane in &mut session.lanes {
            // An idle lane must be heard when it wakes, as its records may be the oldest of all.
            lane.paused = holds && lane.position.pane > slowest && !lane.position.idle;
        }
        let wanted = || session.lanes.iter().filter(|lane| !lane.paused && !lane.is_finished());
        if session.reading.as_ref().is_some_and(|reading| wanted().map(Lane::partition).eq(reading.iter().copied())) {
            return Ok(());
        }
        let mut from: Vec<_> = wanted().map(|lane| (lane.partition(), lane.position.offset)).collect();
        session.reading = Some(from.iter().map(|(partition, _)| *partition).collect());
        from.extend(
            session
                .merge
                .shards
                .iter()
                .map(|it| (Partition { topic: Topic::Exchange, index: it.index }, it.bookmark.offset)),
        );
        from.extend(
            self.list.iter().flat_map(|cursor| cursor.next.iter().copied()).chain([(LEDGER, self.ledger.next)]),
        );
        self.count_memory_elsewhere(session);
        self.log.read(&from)
    }

    fn lag(&self, session: &Session, offset: impl Fn(&Lane) -> i64) -> u64 {
        let behind =
            |lane: &Lane| Some((self.log.known_end(lane.partition())?.min(lane.stop_at) - offset(lane)).max(0) as u64);
        session.lanes.iter().filter_map(behind).sum()
    }

    fn fold_period(&self, session: &Session) -> Time {
        match self.job.merges() {
            false => PASS_EVERY,
            true if session.is_behind => BACKFILL_EVERY,
            true => FOLD_EVERY,
        }
    }

    fn report(&mut self, session: &mut Session, now: Time) {
        session.is_behind = self.lag(session, |lane| lane.position.offset) > BACKFILL_LAG;
        if !has_passed(SECOND, session.reported_at, now) {
            return;
        }
        session.reported_at = now;
        self.monitor.survey(&mut self.fold, Some(&mut session.merge));
        let lag = self.lag(session, |lane| lane.committed.unwrap_or(lane.position).offset);
        let mut status = self.monitor.status();
        (status.load, status.thinning) = (self.meter.load, self.job.shed.map(|_| session.shedder.thinning));
        (status.lag, status.event_time) = (lag, session.lanes.iter().filter_map(|lane| lane.event_time).min());
    }
}
