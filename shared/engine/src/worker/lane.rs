//! An input partition that a worker owns.

use weirstat_job::{Job, Topic};
use weirstat_record::time::{HOUR, SECOND, Time};

use super::Partition;
use super::backlog::Backlog;
use crate::Progress;
use crate::stored::Position;
use crate::stored::order::{Pace, Reached};

/// Event times this near the clock are live traffic.
pub const LIVE_WITHIN: Time = HOUR;

/// A partition whose next record has waited longer than this is catching up.
const BEHIND_AFTER: Time = 2 * SECOND;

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
    pub backlog: Backlog,
    /// For a job that needs order: its mark, and the last that was sent.
    pub reached: Option<Reached>,
    pub told: Option<Reached>,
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
    pub fn reckon(&mut self, job: &Job, end: Option<i64>, has_live_traffic: bool, now: Time) {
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
        if job.conduct.is_some() {
            return self.reckon_in_order(job, idle, has_unread, heard, now);
        }
        let pane = match self.event_time {
            _ if job.grain.is_whole_stream() => return,
            Some(time) => job.grain.pane(time),
            // It stood at the clock only for having nothing to read, and what it has now may be of any age.
            None if self.position.idle && has_unread => i64::MIN,
            None => return,
        };
        (self.position.pane, self.position.idle) = (pane, idle);
    }

    /// Here the pane only says which lanes are to wait for which.
    fn reckon_in_order(&mut self, job: &Job, idle: bool, has_unread: bool, heard: Option<Time>, now: Time) {
        let has_first_backlog = self.position.offset < self.live_from.min(self.stop_at);
        let pace = match job.is_table(self.source) {
            true if has_first_backlog => Pace::Loading,
            true => Pace::Loaded,
            false if self.is_finished() => Pace::Stopped,
            false if idle => Pace::Idle,
            false if has_first_backlog || self.paused || self.backlog.waited(now) > BEHIND_AFTER => Pace::Behind,
            false if heard.is_none() && has_unread => Pace::Behind,
            false => Pace::Flowing,
        };
        let [progress, newest, promised] =
            [heard, self.progress.newest(now), self.progress.promised].map(|time| time.unwrap_or(Time::MIN));
        self.reached = Some(if job.is_table(self.source) {
            Reached { pace, ..Reached::UNKNOWN }
        } else {
            Reached { pace, progress, newest, promised }
        });
        self.position.idle = idle && pace != Pace::Loading;
        self.position.pane = match pace {
            Pace::Idle | Pace::Stopped | Pace::Loaded => i64::MAX,
            Pace::Loading => i64::MIN,
            _ if job.order() == Some(weirstat_service::Order::Arrival) => 0,
            _ => heard.map_or(i64::MIN, |time| job.grain.pane(time)),
        };
    }
}
