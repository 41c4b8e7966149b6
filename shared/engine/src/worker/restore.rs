//! Reads a worker's shards back from the state topic.

use std::collections::BTreeMap;

use weirstat_job::Topic;
use weirstat_record::Envelope;

use super::log::read_ranges;
use super::{Interrupt, Log, Message, Partition, Reach, Worker, refuse_message, refuse_state, topic_name};
use crate::merge::Shard;
use crate::stored::{Journal, Replay};

impl<L: Log> Worker<L> {
    pub(super) async fn restore(&mut self, owned: &[u32]) -> Result<Vec<Shard>, Interrupt> {
        let (job, heads) = (&self.job, &self.ledger.heads);
        let head = |index: u32| heads.get(&index).cloned().unwrap_or_default();
        self.spare.retain(|shard| owned.contains(&shard.index) && shard.head == head(shard.index));
        let (mut restoring, mut ranges) = (BTreeMap::new(), Vec::new());
        for &index in owned {
            let head = head(index);
            let exchange = self.log.extent(Partition { topic: Topic::Exchange, index }, Reach::Written).await?;
            if !(exchange.start..=exchange.end).contains(&head.bookmark.offset) {
                let (name, offset) = (topic_name(job, Topic::Exchange), head.bookmark.offset);
                return Err(refuse_state(
                    job,
                    format_args!("`{name}` partition {index} has lost records from offset {offset} on"),
                ));
            }
            if self.spare.iter().all(|shard| shard.index != index) {
                let partition = Partition { topic: Topic::State, index: Journal::partition(index) };
                let extent = self.log.extent(partition, Reach::Written).await?;
                ranges.push((partition, head.chunks.epoch.max(extent.start)..extent.end));
                restoring.insert(
                    partition,
                    (Replay::new(Journal::new(index, head.chunks, L::CHUNK_BYTES)), Shard::new(index, job, head)),
                );
            }
        }
        read_ranges(&mut self.log, ranges, |message| {
            let (replay, shard) = restoring.get_mut(&message.partition()).expect("only these are read");
            replay
                .take(message.key(), message.value(), |op| shard.apply(op))
                .map_err(|why| refuse_message(job, message, why))
        })
        .await?;
        for (Partition { index, .. }, (replay, mut shard)) in restoring {
            let (name, chunks) = (topic_name(job, Topic::State), shard.head.chunks.count);
            let refuse = |why| {
                refuse_state(job, format_args!("the state in `{name}` partition {index}, of {chunks} chunks, {why}"))
            };
            shard.journal = Some(replay.finish().map_err(refuse)?);
            if let Some(sequencer) = &mut shard.sequencer {
                let (partition, name) =
                    (Partition { topic: Topic::Exchange, index: shard.index }, topic_name(job, Topic::Exchange));
                let (unread, bookmark) = (sequencer.base..shard.bookmark.offset, &shard.bookmark);
                if self.log.extent(partition, Reach::Written).await?.start > unread.start {
                    return Err(refuse_state(
                        job,
                        format_args!(
                            "`{name}` partition {} has lost records from offset {} on",
                            shard.index, unread.start
                        ),
                    ));
                }
                read_ranges(&mut self.log, [(partition, unread)], |message| {
                    sequencer
                        .replay(message.offset(), Some(message.value()), bookmark)
                        .map_err(|why| refuse_message(job, message, why))
                })
                .await?;
                sequencer.replay(i64::MAX, None, bookmark).map_err(refuse)?;
            }
            self.spare.push(shard);
        }
        self.spare.sort_by_key(|shard| shard.index);
        Ok(std::mem::take(&mut self.spare))
    }
}
