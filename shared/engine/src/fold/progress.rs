use weirstat_record::time::{HOUR, SECOND, Time};

const MAX_SAMPLE: usize = 64;

/// How far one partition has come in event time.
///
/// It is the median of the times read lately, so a stray one moves nothing. It may go back, as when an old file is
/// sent to a live topic. That reopens no window, and lets those not yet closed wait for their records.
#[derive(Default)]
pub struct Progress {
    /// An even sample of the times since the last reckoning: one in `2^thinning`.
    sample: Vec<Time>,
    thinning: u32,
    since_reckoning: u64,
    /// The last three, for when there have been fewer than that since.
    latest: [Option<Time>; 3],
    reached: Option<Time>,
    heard_at: Time,
    /// Its last punctuation's time, and the newest time that the next one bore out.
    pub promised: Option<Time>,
    peak: Option<Time>,
}

impl Progress {
    /// A partition that is read to its end and silent for this long is idle.
    pub const SILENCE: Time = 3 * SECOND;
    /// An idle partition keeps this far behind the clock, for records on their way.
    pub const GRACE: Time = SECOND;

    pub fn new(now: Time) -> Self {
        Self { heard_at: now, ..Self::default() }
    }

    #[inline]
    pub fn observe(&mut self, time: Time) {
        self.latest = [self.latest[1], self.latest[2], Some(time)];
        if self.since_reckoning.trailing_zeros() >= self.thinning {
            if self.sample.len() == MAX_SAMPLE {
                self.sample = self.sample.iter().copied().step_by(2).collect();
                self.thinning += 1;
            }
            self.sample.push(time);
        }
        self.since_reckoning += 1;
    }

    /// For [`newest`](Self::newest), before `time` is observed. A stray is over an hour ahead of all around it.
    #[inline]
    pub fn track_newest(&mut self, time: Time) {
        if self.latest[2].is_some_and(|last| last <= self.peak.unwrap_or(time).max(time) + HOUR) {
            self.peak = self.peak.max(self.latest[2]);
        }
    }

    /// Its newest time that is no stray. One ahead of the clock counts only if most are.
    pub fn newest(&self, now: Time) -> Option<Time> {
        Some(self.peak.max(self.latest[2])?.min(self.while_idle(now) + Self::GRACE))
    }

    /// Takes in what has been observed. `None` until there has been a record.
    pub fn reckon(&mut self, now: Time) -> Option<Time> {
        if self.since_reckoning > 0 {
            let few = self.sample.len() < self.latest.len();
            self.reached = median(if few { self.latest.into_iter().flatten().collect() } else { self.sample.clone() });
            self.sample.clear();
            (self.thinning, self.since_reckoning, self.heard_at) = (0, 0, now);
        }
        self.reached.max(self.promised)
    }

    pub fn is_silent(&self, now: Time) -> bool {
        self.since_reckoning == 0 && now - self.heard_at >= Self::SILENCE
    }

    /// Where an idle partition stands: at the clock, or at its last records if their producer's clock is ahead.
    pub fn while_idle(&self, now: Time) -> Time {
        median(self.latest.into_iter().flatten().collect()).unwrap_or(Time::MIN).max(now - Self::GRACE)
    }
}

fn median(mut times: Vec<Time>) -> Option<Time> {
    times.sort_unstable();
    times.get(times.len().checked_sub(1)? / 2).copied()
}
