use std::collections::VecDeque;

use weirstat_record::time::{SECOND, Time};

/// For how long a partition's next record has been waiting. Its own timestamp would not tell, as old records may be new
/// to the topic, or to the job.
#[derive(Default)]
pub struct Backlog {
    /// Where the partition was seen to end, and when.
    ends: VecDeque<(i64, Time)>,
}

impl Backlog {
    const MAX_ENDS: usize = 4096;

    pub fn update(&mut self, offset: i64, end: Option<i64>, now: Time) {
        let is_full = self.ends.len() == Self::MAX_ENDS;
        match (end, self.ends.back_mut()) {
            (Some(end), Some((last, at))) if is_full || now - *at < SECOND / 4 => *last = end.max(*last),
            (Some(end), last) if last.as_ref().is_none_or(|(last, _)| end > *last) => self.ends.push_back((end, now)),
            _ => {}
        }
        while self.ends.pop_front_if(|(end, _)| *end <= offset).is_some() {}
    }

    pub fn waited(&self, now: Time) -> Time {
        self.ends.front().map_or(0, |(_, at)| (now - at).max(0))
    }
}
