//! Which windows a time falls in.
//!
//! Time is cut into numbered panes, and a window is a run of them. So a record updates one synopsis however many
//! windows it is in, and a window is made by merging, never by subtracting.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use jiff::{ToSpan, civil};
use weirstat_record::time::{self, DAY, Time, TimeZone};
use weirstat_service::{Problem, Span};

use crate::units::Zone;

const MAX_PANES: i64 = 100_000;
const EPOCH: civil::Date = civil::date(1970, 1, 1);

#[derive(Clone, Debug)]
pub struct Windows {
    /// `None` for the whole stream, which is pane 0 and window 0.
    pane_length: Option<Time>,
    /// With a zone, panes are that zone's days.
    pub(crate) zone: Option<TimeZone>,
    /// Panes from one window's start to the next's, and in each window.
    stride: i64,
    span: i64,
}

impl Windows {
    pub const WHOLE_STREAM: Self = Self { pane_length: None, zone: None, stride: 1, span: 1 };

    pub(crate) fn tumbling(length: Time, zone: Option<TimeZone>) -> Self {
        Self { pane_length: Some(length), zone, stride: 1, span: 1 }
    }

    /// Tumbling windows that lie within both one of these panes and one of `other`'s.
    pub(crate) fn common_grain(&self, other: &Self) -> Self {
        let length = greatest_common_divisor(self.pane_length.unwrap_or(0), other.pane_length.unwrap_or(0));
        Self::tumbling(length, self.zone.clone())
    }

    pub(crate) fn new(size: Time, every: Time, zone: Option<TimeZone>) -> Result<Self, Problem> {
        let pane = greatest_common_divisor(size, every);
        if every > size {
            return Err(Problem::new("window.every", "it may not exceed `size`, or records would fall in no window"));
        }
        if zone.is_some() && pane % DAY != 0 {
            return Err(Problem::new("window.time_zone", "it needs `size` and `every` to be whole days, such as 1d"));
        }
        if size / pane > MAX_PANES {
            let message = format!("each window would have {} panes, and the limit is {MAX_PANES}", size / pane);
            return Err(Problem::new("window.every", message + "; use a longer step that divides `size`"));
        }

        Ok(Self { pane_length: Some(pane), zone, stride: every / pane, span: size / pane })
    }

    pub fn is_whole_stream(&self) -> bool {
        self.pane_length.is_none()
    }

    /// How far apart windows start.
    pub fn step(&self) -> Option<Time> {
        self.pane_length.map(|length| length * self.stride)
    }

    pub fn panes_per_window(&self) -> usize {
        self.span as usize
    }

    pub fn windows_per_pane(&self) -> usize {
        (self.span as usize).div_ceil(self.stride as usize)
    }

    pub fn pane(&self, time: Time) -> i64 {
        match (self.pane_length, &self.zone) {
            (None, _) => 0,
            (Some(length), None) => time.div_euclid(length),
            (Some(length), Some(zone)) => {
                let days = (zone.to_datetime(time::timestamp(time)).date() - EPOCH).get_days();
                let pane = i64::from(days).div_euclid(length / DAY);
                // Where clocks go back across midnight, an hour of yesterday's date comes after today began.
                pane + i64::from(time >= self.times(pane).end)
            }
        }
    }

    pub fn times(&self, pane: i64) -> Range<Time> {
        let Some(length) = self.pane_length else { return Time::MIN..Time::MAX };
        let start = |pane: i64| match &self.zone {
            None => pane.saturating_mul(length),
            Some(zone) => {
                let midnight = EPOCH.saturating_add((pane * (length / DAY)).days()).to_zoned_datetime(zone.clone());
                midnight.map_or(Time::MAX, |midnight| midnight.timestamp().as_nanosecond() as Time)
            }
        };
        start(pane)..start(pane + 1)
    }

    pub fn covering(&self, pane: i64) -> RangeInclusive<i64> {
        (pane - self.span).div_euclid(self.stride) + 1..=pane.div_euclid(self.stride)
    }

    pub fn panes(&self, window: i64) -> Range<i64> {
        window * self.stride..window * self.stride + self.span
    }

    /// The pane that holds one of `finer`'s. The extremes stand for "none yet" and "all", and stay as they are.
    pub fn pane_over(&self, finer: &Self, pane: i64) -> i64 {
        if self.pane_length == finer.pane_length || pane == i64::MIN || pane == i64::MAX {
            pane
        } else {
            self.pane(finer.times(pane).start)
        }
    }

    /// `None` for the whole stream.
    pub fn bounds(&self, window: i64) -> Option<Range<Time>> {
        let panes = self.panes(window);
        self.pane_length.map(|_| self.times(panes.start).start..self.times(panes.end).start)
    }
}

impl fmt::Display for Windows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(length) = self.pane_length else { return f.write_str("the whole stream") };
        write!(f, "{}", Span(length * self.span))?;
        if self.stride != self.span {
            write!(f, " every {}", Span(length * self.stride))?;
        }
        self.zone.clone().map_or(Ok(()), |zone| write!(f, " in {}", String::from(Zone(zone))))
    }
}

pub(super) fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// The `window` of a result.
pub fn span_json(times: &Range<Time>) -> String {
    format!(r#"{{"start":"{}","end":"{}"}}"#, time::timestamp(times.start), time::timestamp(times.end))
}
