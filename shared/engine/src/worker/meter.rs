//! Where a worker's time goes, and how many workers its input needs (after Kalavri and others' DS2, 2018).

use weirstat_record::time::{SECOND, Time, has_passed};

const PERIOD: Time = 5 * SECOND;

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Read,
    Fold,
    Merge,
    Commit,
}

impl Stage {
    pub const ALL: [(Self, &str); 4] =
        [(Self::Read, "read"), (Self::Fold, "fold"), (Self::Merge, "merge"), (Self::Commit, "commit")];
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// By [`Stage`]: all the time spent in it, and lately the records that it would do in a second with no waiting.
    pub busy: [Time; 4],
    pub true_rates: [Option<f64>; 4],
    /// Records a second, of the whole job.
    pub input_rate: Option<f64>,
    pub workers_needed: Option<f64>,
}

#[derive(Default)]
pub struct Meter {
    pub load: Load,
    /// In this period: the records read, and each stage's time, as it was and as it would have been without shedding.
    pub records: u64,
    busy: [Time; 4],
    unshed: [Time; 4],
    /// When the period began, and how much had been written to the inputs then.
    began: Option<(Time, i64)>,
    asked_at: Time,
}

impl Meter {
    pub fn spend(&mut self, stage: Stage, time: Time, thinning: u32) {
        let (time, at) = (time.clamp(0, 60 * SECOND), stage as usize);
        self.load.busy[at] += time;
        self.busy[at] += time;
        self.unshed[at] += if matches!(stage, Stage::Fold) { time * Time::from(thinning) } else { time };
    }

    pub fn mostly_reads(&self) -> bool {
        self.busy[Stage::Read as usize] > 3 * (self.busy.iter().sum::<Time>() / 4)
    }

    /// True once a period.
    pub fn is_due(&mut self, now: Time) -> bool {
        let is_due = has_passed(PERIOD, self.asked_at, now);
        self.asked_at = if is_due { now } else { self.asked_at };
        is_due
    }

    /// Ends a period. `share` is this worker's of the input partitions.
    pub fn measure(&mut self, written: i64, share: f64, now: Time) {
        let seconds = |time: Time| time as f64 / SECOND as f64;
        let (records, unshed) = (std::mem::take(&mut self.records) as f64, std::mem::take(&mut self.unshed));
        let busy = seconds(std::mem::take(&mut self.busy).iter().sum());
        let Some((began, before)) = self.began.replace((now, written)).filter(|(began, _)| *began < now) else {
            return;
        };
        let (arrived, period) = ((written - before).max(0) as f64, seconds(now - began));
        // A worker that is given little spends its time on upkeep, which says nothing of what a record costs.
        let is_telling = records > 0.0 && (records >= arrived * share / 2.0 || busy > period / 2.0);
        self.load.true_rates = unshed.map(|time| (is_telling && time > 0).then(|| records / seconds(time)));
        self.load.input_rate = Some(arrived / period);
        self.load.workers_needed =
            Some(if is_telling { arrived / period * seconds(unshed.iter().sum()) / records } else { 0.0 });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needed(records: u64, busy: [Time; 4], arrived: i64, share: f64) -> f64 {
        let mut meter = Meter::default();
        meter.measure(0, share, 0);
        meter.records = records;
        Stage::ALL.into_iter().zip(busy).for_each(|((stage, _), time)| meter.spend(stage, time, 1));
        meter.measure(arrived, share, 10 * SECOND);
        meter.load.workers_needed.unwrap().ceil()
    }

    #[test]
    fn a_worker_that_does_25_000_a_second_and_is_fed_90_000_asks_for_four() {
        assert_eq!(needed(250_000, [SECOND, 7 * SECOND, SECOND, SECOND], 900_000, 1.0), 4.0);
        // So does each of six, which then have time to spare.
        assert_eq!(needed(150_000, [0, 6 * SECOND, 0, 0], 900_000, 1.0 / 6.0), 4.0);
    }

    #[test]
    fn a_worker_with_almost_no_records_does_not_take_its_upkeep_for_their_cost() {
        assert_eq!(needed(3, [0, 0, 0, SECOND / 5], 900_000, 0.5), 0.0);
    }
}
