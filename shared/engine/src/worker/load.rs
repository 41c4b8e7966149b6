//! From an assignment to a session: checks that stored state is whole and is this job's, and restores it.

use std::collections::BTreeMap;
use std::ops::Range;

use tracing::{info, warn};
use weirstat_job::Topic;
use weirstat_job::input::{OnGap, Start};

use super::finish::Finish;
use super::lane::Lane;
use super::log::read_ranges;
use super::run::Session;
use super::{
    Interrupt, LEDGER, Log, Message, Partition, Reach, TopicInfo, Worker, refuse_message, refuse_state, topic_name,
};
use crate::stored::{Backlog, Entry, Manifest, Position};
use crate::{Medium, Merge, Outbox, Progress};

fn partitions_of(topic: Topic, count: u32) -> impl Iterator<Item = Partition> {
    (0..count).map(move |index| Partition { topic, index })
}

impl<L: Log> Worker<L> {
    async fn read_ledger(&mut self) -> Result<(), Interrupt> {
        let (id, name) = (self.log.describe(Topic::State).await?.id, topic_name(&self.job, Topic::State));
        if *self.state_id.get_or_insert(id) != id {
            return Err(refuse_state(&self.job, format_args!("`{name}` was deleted and made again while the job ran")));
        }
        let extent = self.log.extent(LEDGER, Reach::Written).await?;
        if extent.end < self.ledger.next {
            return Err(refuse_state(
                &self.job,
                format_args!("`{name}` has lost records from offset {} on", extent.end),
            ));
        }
        let (job, ledger) = (&self.job, &mut self.ledger);
        read_ranges(&mut self.log, [(LEDGER, ledger.next.max(extent.start)..extent.end)], |message| {
            ledger.take(message.value()).map_err(|why| refuse_message(job, message, why))?;
            ledger.next = message.offset() + 1;
            Ok(())
        })
        .await
    }

    /// Reads the ledger to its end, and gives the job's manifest, writing one if the job is new.
    pub(super) async fn read_manifest(&mut self) -> Result<Manifest, Interrupt> {
        self.read_ledger().await?;
        if self.ledger.manifest.is_none() {
            self.claim().await?;
        }
        let manifest = self.ledger.manifest.clone().ok_or(Interrupt::Changed)?;
        let changes = self.job.changes_since(&manifest.meaning).join(", and ");
        if !changes.is_empty() {
            let what = format!(
                "the job's stored state was made with other settings: {changes}. Change the job back, or rename it"
            );
            return Err(refuse_state(&self.job, what));
        }
        if manifest.shards > 0 && self.log.describe(Topic::Exchange).await?.id != manifest.exchange_id {
            let name = topic_name(&self.job, Topic::Exchange);
            return Err(refuse_state(
                &self.job,
                format_args!("`{name}` was deleted, with whatever was not yet merged"),
            ));
        }
        Ok(manifest)
    }

    async fn claim(&mut self) -> Result<(), Interrupt> {
        let exchange = match self.job.merges() {
            true => self.log.describe(Topic::Exchange).await?,
            false => TopicInfo { id: 0, partitions: 0 },
        };
        let (mut backlogs, mut inputs) = (Vec::new(), Vec::new());
        for (source, info) in self.describe_sources().await?.into_iter().enumerate() {
            let ends = self.ends(Topic::Source(source), info.partitions, Reach::Stable).await?;
            backlogs.push(Backlog {
                topic_id: info.id,
                skipped: self.job.sources[source].start == Start::Latest,
                ends,
            });
            inputs.extend(partitions_of(Topic::Source(source), info.partitions));
        }
        let has_run = !self.log.group_offsets(&inputs).await?.is_empty()
            || self.ends(Topic::Exchange, exchange.partitions, Reach::Written).await?.iter().any(|end| *end > 0);
        // Those signs could be the work of a replica that started just now, in which case its manifest is there.
        self.read_ledger().await?;
        if self.ledger.manifest.is_some() {
            return Ok(());
        }
        if has_run || !self.ledger.positions.is_empty() {
            let name = topic_name(&self.job, Topic::State);
            return Err(refuse_state(
                &self.job,
                format_args!("the job has run before, but its state is missing from `{name}`"),
            ));
        }
        let shards = exchange.partitions.min(self.log.describe(Topic::State).await?.partitions - 1);
        if shards == 0 && exchange.partitions > 0 {
            let name = topic_name(&self.job, Topic::State);
            return Err(refuse_state(&self.job, format_args!("`{name}` needs at least two partitions")));
        }
        let mut outbox = Outbox::default();
        Entry::Manifest(Manifest { meaning: self.job.meaning.clone(), shards, exchange_id: exchange.id, backlogs })
            .send(&mut outbox);
        self.log.commit(&[&outbox], &[]).await?;
        self.read_ledger().await
    }

    async fn describe_sources(&mut self) -> Result<Vec<TopicInfo>, Interrupt> {
        let mut sources = Vec::new();
        for source in 0..self.job.sources.len() {
            sources.push(self.log.describe(Topic::Source(source)).await?);
        }
        Ok(sources)
    }

    async fn ends(&mut self, topic: Topic, count: u32, reach: Reach) -> Result<Vec<i64>, Interrupt> {
        let mut ends = Vec::new();
        for partition in partitions_of(topic, count) {
            ends.push(self.log.extent(partition, reach).await?.end);
        }
        Ok(ends)
    }

    pub(super) async fn load(&mut self, assignment: &[Partition]) -> Result<Session, Interrupt> {
        let began = self.log.now();
        let group_offsets = self.log.group_offsets(assignment).await?;
        let manifest = self.read_manifest().await?;
        self.check_against(&group_offsets)?;
        self.load_list().await?;
        let sources = self.describe_sources().await?;
        self.fix_ends(&sources).await?;

        let (mut lanes, mut owned, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
        for &Partition { topic, index } in assignment {
            match topic {
                // The group may know of a new partition before this client does.
                Topic::Source(source) if index >= sources[source].partitions => {
                    return Err(Interrupt::Unavailable("the input has new partitions".to_owned()));
                }
                Topic::Source(source) => {
                    lanes.push(self.lane(source, index, sources[source], &manifest, &mut gaps).await?)
                }
                _ => owned.extend((index < manifest.shards).then_some(index)),
            }
        }
        let shards = self.restore(&owned).await?;
        gaps.iter().for_each(|gap| warn!("{gap}; going on, as `on_gap` is `continue`"));
        let now = self.log.now();
        info!(partitions = lanes.len(), shards = shards.len(), "running");
        let mut status = self.monitor.status();
        (status.ready, status.trouble, status.restores, status.last_restore) =
            (true, None, status.restores + 1, now - began);
        let mut session = Session::new(
            sources,
            lanes,
            manifest.shards,
            Merge::new(&self.job, shards, manifest.shards, Medium::Kafka, now),
            now,
        );
        session.folded.tally.gaps = gaps.len() as u64;
        Ok(session)
    }

    /// The group's offsets are committed with the ledger's, so they can be ahead only if part of the ledger is lost.
    fn check_against(&self, group_offsets: &BTreeMap<Partition, i64>) -> Result<(), Interrupt> {
        for (&Partition { topic, index }, &offset) in group_offsets {
            let stored = match topic {
                Topic::Source(source) => self.ledger.positions.get(&(source, index)).map(|position| position.offset),
                _ => self.ledger.heads.get(&index).map(|head| head.bookmark.offset),
            };
            if stored.unwrap_or(0) < offset {
                let (name, state) = (topic_name(&self.job, topic), topic_name(&self.job, Topic::State));
                let what =
                    format!("`{name}` partition {index} was read to offset {offset}, but `{state}` has lost that");
                return Err(refuse_state(&self.job, what));
            }
        }
        Ok(())
    }

    /// Fixes where `--exit-at-end` stops. An end only ever comes down, if its topic has been made again.
    async fn fix_ends(&mut self, sources: &[TopicInfo]) -> Result<(), Interrupt> {
        let mut ends = Vec::new();
        for (source, info) in sources.iter().enumerate().filter(|_| self.options.exit_at_end).collect::<Vec<_>>() {
            ends.push(self.ends(Topic::Source(source), info.partitions, Reach::Stable).await?);
        }
        match &mut self.finish {
            Some(finish) => {
                for (fixed, present) in finish.ends.iter_mut().zip(ends) {
                    *fixed = (0..)
                        .zip(present)
                        .map(|(index, end)| end.min(fixed.get(index).copied().unwrap_or(0)))
                        .collect();
                }
            }
            None => self.finish = self.options.exit_at_end.then(|| Finish::new(ends)),
        }
        Ok(())
    }

    async fn lane(
        &mut self,
        source: usize,
        index: u32,
        info: TopicInfo,
        manifest: &Manifest,
        gaps: &mut Vec<String>,
    ) -> Result<Lane, Interrupt> {
        let extent = self.log.extent(Partition { topic: Topic::Source(source), index }, Reach::Written).await?;
        let backlog = &manifest.backlogs[source];
        let live_from = backlog
            .ends
            .get(index as usize)
            .filter(|_| backlog.topic_id == info.id)
            .map_or(0, |end| extent.end.min(*end));
        let committed = self.ledger.positions.get(&(source, index)).copied();
        let start = |offset| Position { topic_id: info.id, offset, pane: i64::MIN, idle: false };
        let mut position =
            committed.unwrap_or(start(if backlog.skipped { live_from.max(extent.start) } else { extent.start }));
        if let Some(gap) = gap(&self.job.sources[source].topic, index, position, info, &extent) {
            if self.job.sources[source].on_gap == OnGap::Stop {
                let what = format!(
                    "{gap}. To go on without them, with results marked partial, set `on_gap: continue` in the input"
                );
                return Err(refuse_state(&self.job, what));
            }
            gaps.push(gap);
            // A log that was cut short keeps its beginning, which has been counted.
            let is_same_log = position.topic_id == info.id && position.offset > extent.end;
            position = start(if is_same_log { extent.end } else { extent.start });
        }
        let stop_at = self.finish.as_ref().map_or(i64::MAX, |finish| finish.ends[source][index as usize]);
        let progress = Progress::new(self.log.now());
        let mut lane = Lane {
            source,
            index,
            position,
            committed,
            progress,
            event_time: None,
            live_from,
            stop_at,
            saw_end: false,
            paused: false,
            backlog: Default::default(),
            reached: None,
            told: None,
        };
        lane.reckon(&self.job, Some(extent.end), false, self.log.now());
        Ok(lane)
    }
}

/// Names the input that is gone unread, if any is.
fn gap(topic: &str, index: u32, position: Position, info: TopicInfo, extent: &Range<i64>) -> Option<String> {
    let offset = position.offset;
    let how = if position.topic_id != info.id {
        format!("the topic was deleted and made again, so any records from offset {offset} on are gone unread")
    } else if offset < extent.start {
        format!("offsets {offset} to {} were deleted before they were read", extent.start - 1)
    } else if offset > extent.end {
        format!("it was read to offset {offset} and has since been cut short, so records may be gone unread")
    } else {
        return None;
    };
    Some(format!("there is a gap in `{topic}` partition {index}: {how}"))
}
