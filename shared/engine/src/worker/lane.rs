//! An input partition that a worker owns.

use weirstat_job::{Topic, Windows};
use weirstat_record::time::{HOUR, Time};

use super::Partition;
use crate::Progress;
use crate::stored::Position;

/// Event times this near the clock are live traffic.
pub const LIVE_WITHIN: Time = HOUR;

pub struct Lane {
    pub source: usize,
    pub index: u32,
    /// As read, and as committed.
    pub position: Position,
    pub committed: Option<Position>,
    pub progress: Progress,
    pub event_time: Option<Time>,
    /// Where the backlog that the job first found ends, and where `--exit-at-end` stops.
    pub live_from: i64,
    pub stop_at: i64,
    /// Whether the broker has said where it ends since it was last asked for.
    pub saw_end: bool,
    pub paused: bool,
}

impl Lane {
    pub fn partition(&self) -> Partition {
        Partition { topic: Topic::Source(self.source), index: self.index }
    }

    pub fn is_finished(&self) -> bool {
        self.position.offset >= self.stop_at
    }

    /// Moves past offsets that hold no record for us, such as transaction markers.
    pub fn skip_to(&mut self, offset: i64) {
        self.position.offset = self.position.offset.max(offset.min(self.stop_at));
    }

    /// Works out how far it has come in event time. `end` is where the partition was last known to end.
    pub fn reckon(&mut self, windows: &Windows, end: Option<i64>, has_live_traffic: bool, now: Time) {
        let has_unread = end.is_some_and(|end| end > self.position.offset);
        let silent = self.progress.is_silent(now);
        let heard = self.progress.reckon(now);
        // Among live traffic, records that arrive long after their time are late or wrongly dated. They revise their own
        // windows, and must not keep everyone else's open.
        let is_stale = has_live_traffic && heard.is_some_and(|time| time < now - LIVE_WITHIN);
        let idle = self.is_finished() || (((silent && self.saw_end) || is_stale) && !self.paused && !has_unread);
        if idle || heard.is_some() {
            self.event_time = if idle { Some(self.progress.while_idle(now)) } else { heard };
        }
        let pane = match self.event_time {
            _ if windows.is_whole_stream() => return,
            Some(time) => windows.pane(time),
            // It stood at the clock only for having nothing to read, and what it has now may be of any age.
            None if self.position.idle && has_unread => i64::MIN,
            None => return,
        };
        (self.position.pane, self.position.idle) = (pane, idle);
    }
}
