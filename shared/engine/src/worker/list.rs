//! Loads a job's list from its topic, and follows it.

use tracing::info;
use weirstat_job::Topic;
use weirstat_service::{List, Loading};

use super::log::read_ranges;
use super::{Interrupt, Log, Message, Partition, Reach, TopicInfo, Worker, topic_name};

/// How far the list's topic has been read.
pub struct ListCursor {
    info: TopicInfo,
    pub next: Vec<(Partition, i64)>,
}

fn take(list: &mut dyn List, message: &impl Message) {
    // An entry with no key, or one that is not text, can match no record.
    if let Some(key) = message.key().and_then(|key| str::from_utf8(key).ok()) {
        list.set_written(key, message.value().is_some());
    }
}

impl<L: Log> Worker<L> {
    pub(super) async fn load_list(&mut self) -> Result<(), Interrupt> {
        let Some(list) = self.job.topic(Topic::List).and(self.fold.list()) else { return Ok(()) };
        let info = self.log.describe(Topic::List).await?;
        let mut ranges = Vec::new();
        for partition in (0..info.partitions).map(|index| Partition { topic: Topic::List, index }) {
            ranges.push((partition, self.log.extent(partition, Reach::Stable).await?));
        }
        let can_follow = |cursor: &ListCursor| {
            cursor.info == info
                && cursor
                    .next
                    .iter()
                    .zip(&ranges)
                    .all(|((_, next), (_, range))| (range.start..=range.end).contains(next))
        };
        if self.list.take_if(|cursor| list.is_worn() || !can_follow(cursor)).is_none() && self.list.is_some() {
            return Ok(());
        }
        let name = topic_name(&self.job, Topic::List);
        list.begin(self.job.memory.total / self.options.threads);
        let mut loading = Loading::Again;
        while loading == Loading::Again {
            let take = |message: &L::Message| {
                take(list, message);
                Ok(())
            };
            read_ranges(&mut self.log, ranges.iter().cloned(), take).await?;
            loading = list.finish().map_err(|why| Interrupt::Refused(format!("the list in topic `{name}`: {why}")))?;
        }
        info!(entries = list.size().0, "loaded the list in `{name}`");
        self.list = Some(ListCursor {
            info,
            next: ranges.into_iter().map(|(partition, range)| (partition, range.end)).collect(),
        });
        Ok(())
    }

    pub(super) fn follow_list(&mut self, message: &L::Message) -> Result<(), Interrupt> {
        let (Some(cursor), Some(list)) = (&mut self.list, self.fold.list()) else { return Ok(()) };
        let next = &mut cursor.next[message.partition().index as usize].1;
        if !message.is_end() && message.offset() >= *next {
            take(list, message);
        }
        *next = (message.offset() + i64::from(!message.is_end())).max(*next);
        if list.is_worn() { Err(Interrupt::Changed) } else { Ok(()) }
    }
}
