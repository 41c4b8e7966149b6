//! What time it is for a job that needs order, going by what its input partitions have said.

use std::collections::VecDeque;

use weirstat_job::Job;
use weirstat_record::time::{SECOND, Time};
use weirstat_service::Order;

use crate::Progress;
use crate::stored::order::{Pace, Reached};

/// However event time leaps, as when an old file is sent a partition at a time, records wait `lateness` by the clock
/// too, up to this long.
const MAX_DELAY: Time = 5 * SECOND;

#[derive(Clone, Copy)]
pub struct Horizon {
    /// Time has flowed this far. While a partition has a backlog it stands still, so that records wait as long as
    /// memory allows.
    pub flow: Time,
    /// Every partition that is being read is past this.
    pub safe: Time,
    /// Every partition is past this by its own records, so no state before it is needed.
    pub settled: Time,
    pub newest: Time,
    pub is_loading: bool,
}

pub struct Clock {
    /// By source and partition, each with the job's running time when it last changed.
    marks: Vec<Vec<(Reached, Time)>>,
    /// The lowest recent readings, rising, each with the running time when it last held.
    recent: VecDeque<(Time, Time)>,
    /// The running time when records last came, and the first of their ranks.
    pub heard: (Time, Time),
    is_silent: bool,
    pub horizon: Horizon,
}

impl Clock {
    pub fn new() -> Self {
        Self::from_marks(Vec::new())
    }

    pub fn from_marks(marks: Vec<Vec<Reached>>) -> Self {
        let marks = marks.into_iter().map(|marks| marks.into_iter().map(|mark| (mark, Time::MAX)).collect()).collect();
        let horizon =
            Horizon { flow: Time::MIN, safe: Time::MIN, settled: Time::MIN, newest: Time::MIN, is_loading: true };
        Self { marks, recent: VecDeque::new(), heard: (0, Time::MIN), is_silent: false, horizon }
    }

    pub fn marks(&self) -> Vec<Vec<Reached>> {
        self.marks.iter().map(|marks| marks.iter().map(|(mark, _)| *mark).collect()).collect()
    }

    /// Records that break a silence may be the first of many as old, on partitions that still count as idle.
    pub fn hear(&mut self, first: Time, uptime: Time) {
        self.heard = (uptime, first);
        if self.is_silent {
            self.hold(first.saturating_sub(1), uptime);
        }
    }

    fn hold(&mut self, reading: Time, uptime: Time) {
        while self.recent.pop_back_if(|(higher, _)| *higher >= reading).is_some() {}
        self.recent.push_back((reading, uptime));
    }

    pub fn mark(&mut self, partitions: &[u32], marks: &[(usize, u32, Reached)], uptime: Time) {
        self.marks.resize(partitions.len(), Vec::new());
        for (known, &count) in self.marks.iter_mut().zip(partitions) {
            known.resize(known.len().max(count as usize), (Reached::UNKNOWN, uptime));
        }
        for &(source, partition, mut mark) in marks {
            if let Some((known, since)) = self.marks.get_mut(source).and_then(|known| known.get_mut(partition as usize))
            {
                // A new owner has not seen what the last one did.
                mark.newest = if mark.newest == Time::MIN { known.newest } else { mark.newest };
                mark.promised = mark.promised.max(known.promised);
                (*since, *known) = (if *known == mark { *since } else { uptime }, mark);
            }
        }
    }

    pub fn truncate(&mut self, partitions: &[u32]) {
        self.marks.iter_mut().zip(partitions).for_each(|(marks, &count)| marks.truncate(count as usize));
    }

    /// `keep` is for how long an idle partition holds state back from expiring.
    pub fn reckon(&mut self, job: &Job, keep: Time, uptime: Time) {
        self.marks.iter_mut().flatten().for_each(|(_, since)| *since = uptime.min(*since));
        let is_loading = self.marks.is_empty()
            || self.marks.iter().enumerate().any(|(source, marks)| {
                marks
                    .iter()
                    .any(|(mark, _)| mark.pace == Pace::Loading || (*mark == Reached::UNKNOWN && job.is_table(source)))
            });
        let streams = || self.marks.iter().flatten().filter(|(mark, _)| mark.pace != Pace::Loaded);
        let at = |paces: &[Pace]| {
            streams().filter(|(mark, _)| paces.contains(&mark.pace)).map(|(mark, _)| mark.progress).min()
        };
        let newest = streams().map(|(mark, _)| mark.newest).max().unwrap_or(Time::MIN);
        let silence = uptime - streams().map(|(_, since)| *since).max().unwrap_or(uptime);
        let (is_held, flowing) = (is_loading || at(&[Pace::Behind, Pace::Stopped]).is_some(), at(&[Pace::Flowing]));
        let reading = match flowing {
            _ if is_held => Time::MIN,
            Some(progress) => progress,
            None if newest == Time::MIN => Time::MIN,
            None => newest + Progress::SILENCE + silence,
        };
        let safe =
            at(&[Pace::Behind, Pace::Flowing]).map_or(Time::MAX, |progress| progress.saturating_sub(job.lateness));
        let promised = streams().map(|(mark, _)| mark.promised).min().unwrap_or(Time::MIN);
        let passed_by_source = self.marks.iter().filter_map(|marks| {
            let marks = || marks.iter().filter(|(mark, _)| mark.pace != Pace::Loaded);
            let counted = marks().filter(|(mark, since)| mark.pace != Pace::Idle || uptime - since < keep);
            let passed =
                counted.map(|(mark, _)| if mark.pace == Pace::Idle { mark.newest } else { mark.progress }).min();
            passed.or(marks().map(|(mark, _)| mark.newest).max())
        });
        let passed = passed_by_source.min().unwrap_or(Time::MIN).saturating_sub(job.lateness).max(promised);
        self.is_silent = !is_held && flowing.is_none();
        // Stored marks are old news: a partition that was idle may have filled while no one read it.
        if self.recent.is_empty() {
            self.hold(Time::MIN, uptime);
        }
        self.hold(reading, uptime);
        let delay = job.lateness.min(MAX_DELAY);
        while self.recent.pop_front_if(|(_, since)| uptime - *since > delay).is_some() {}
        // The lateness that has not been waited for by the clock is still owed in event time.
        let waited = self.recent.front().map_or(reading, |(lowest, _)| *lowest).saturating_sub(job.lateness - delay);
        let flow = waited.min(reading.saturating_sub(job.lateness)).max(promised);
        let has_given_up = self.is_silent && silence >= keep && job.order() != Some(Order::Loose);
        self.horizon = Horizon { flow, safe, settled: if has_given_up { flow } else { passed }, newest, is_loading };
    }
}
