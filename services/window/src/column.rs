//! What is kept of one argument's values. Nulls are skipped, as in SQL.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weirstat_service::{Estimate, Event, Expr, Figure, Reject, Sum, Value, Weighing};

use crate::weighted::{Powers, Total};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Count,
    Sum,
    Min,
    Max,
    Avg,
    Stddev,
    First,
    Last,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `count(*)`, which has nothing to read.
    Rows,
    Count,
    Numbers,
    Spread,
    Ends,
}

impl Function {
    pub const NAMES: [(&str, Self); 8] = [
        ("count", Self::Count),
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("avg", Self::Avg),
        ("stddev", Self::Stddev),
        ("first", Self::First),
        ("last", Self::Last),
    ];

    pub fn kind(self) -> Kind {
        match self {
            Self::Count => Kind::Count,
            Self::Sum | Self::Min | Self::Max | Self::Avg => Kind::Numbers,
            Self::Stddev => Kind::Spread,
            Self::First | Self::Last => Kind::Ends,
        }
    }

    pub fn allows(self, weighing: Weighing) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::Avg) || (self == Self::Stddev && weighing != Weighing::Shedding)
    }
}

/// Values beyond this are summed apart, divided by it, so that no order of adding overflows on the way.
const HUGE: f64 = f64::from_bits((1023 + 900) << 52);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Numbers {
    count: u64,
    sum: Sum,
    huge_sum: Sum,
    min: Sum,
    max: Sum,
}

impl Numbers {
    #[inline]
    fn update(&mut self, number: Sum) {
        if number.to_f64().abs() > HUGE {
            self.huge_sum += (number.to_f64() / HUGE).into();
        } else {
            self.sum += number;
        }
        // Most numbers lie well within those before them.
        if self.min.to_f64() < number.to_f64() && number.to_f64() < self.max.to_f64() {
            self.count += 1;
        } else {
            std::hint::cold_path();
            self.widen(1, number, number);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.huge_sum += other.huge_sum;
        if other.count > 0 {
            self.widen(other.count, other.min, other.max);
        }
    }

    fn sum(&self) -> Sum {
        self.sum + (self.huge_sum.to_f64() * HUGE).into()
    }

    #[inline]
    fn widen(&mut self, count: u64, min: Sum, max: Sum) {
        if self.count == 0 || min < self.min {
            self.min = min;
        }
        if self.count == 0 || max > self.max {
            self.max = max;
        }
        self.count += count;
    }
}

/// The mean and the sum of squared distances from it, merged by Chan, Golub and LeVeque's rule. The mean has twice
/// a float's digits, or values that are close together and far from zero would lose their spread.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spread {
    count: u64,
    mean: Sum,
    squares: Sum,
}

impl Spread {
    fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let distance = (other.mean + -self.mean).to_f64();
            let step = distance * (other.count as f64 / (self.count + other.count) as f64);
            self.squares += other.squares + (distance * step * self.count as f64).into();
            self.mean += step.into();
            self.count += other.count;
        }
    }
}

/// A value and its place in time. Among equal times the value decides, so that partitioning does not.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timed {
    at: (i64, i64),
    json: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Column {
    Count(u64),
    Numbers(Numbers),
    Spread(Spread),
    /// The first and the last.
    Ends(Option<[Timed; 2]>),
    Total(Total),
    Powers(Powers),
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    Figure(Figure),
    Value(Option<Box<RawValue>>),
}

impl Column {
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::Rows | Kind::Count => Self::Count(0),
            Kind::Numbers => Self::Numbers(Numbers::default()),
            Kind::Spread => Self::Spread(Spread::default()),
            Kind::Ends => Self::Ends(None),
        }
    }

    /// For events that have factors.
    pub fn weighted(kind: Kind) -> Self {
        if kind == Kind::Spread { Self::Powers(Powers::default()) } else { Self::Total(Total::default()) }
    }

    /// `shed` may be set and unset under stored state, so whole records can meet weighted ones.
    fn total(&self) -> Total {
        match *self {
            Self::Total(total) => total,
            Self::Count(count) => Total::of_whole_records(count, (count as f64).into(), [1.0; 2]),
            Self::Numbers(numbers) => {
                Total::of_whole_records(numbers.count, numbers.sum(), [numbers.min, numbers.max].map(Sum::to_f64))
            }
            _ => unreachable!("one job's synopses have the same columns"),
        }
    }

    pub fn update_weighted(&mut self, number: Sum, factor: f64) {
        match self {
            Self::Total(total) => total.update(number, factor),
            Self::Powers(powers) => powers.update(number, factor),
            _ => {
                *self = Self::Total(self.total());
                self.update_weighted(number, factor);
            }
        }
    }

    pub fn scale(&mut self, factor: f64) {
        match self {
            Self::Total(total) => total.scale(factor),
            Self::Powers(powers) => powers.scale(factor),
            _ => unreachable!("a job that decays has weighted columns"),
        }
    }

    /// For a function that [allows](Function::allows) shedding.
    pub fn sampled(&self, function: Function, largest: f64) -> Estimate {
        match function {
            Function::Count => self.total().sampled_count(largest),
            Function::Sum => self.total().sampled_sum(largest),
            _ => self.total().sampled_avg(largest),
        }
    }

    /// `number` is what was read of `argument`, which is not null.
    #[inline(always)]
    pub fn update(&mut self, number: Sum, argument: &Expr, event: &Event<'_>) -> Result<(), Reject> {
        match self {
            Self::Count(count) => *count += 1,
            Self::Numbers(numbers) => numbers.update(number),
            other => other.update_rarer(number, argument, event)?,
        }
        Ok(())
    }

    /// Apart, these cost the common kinds no jump through a table.
    #[inline(never)]
    fn update_rarer(&mut self, number: Sum, argument: &Expr, event: &Event<'_>) -> Result<(), Reject> {
        match self {
            Self::Spread(spread) => spread.merge(&Spread { count: 1, mean: number, squares: Sum::ZERO }),
            Self::Ends(ends) => offer(ends, argument.value(&event.record)?, event),
            _ => self.update_weighted(number, 1.0),
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Count(count), Self::Count(other)) => *count += other,
            (Self::Numbers(numbers), Self::Numbers(other)) => numbers.merge(other),
            (Self::Spread(spread), Self::Spread(other)) => spread.merge(other),
            (Self::Ends(ends), Self::Ends(others)) => others.iter().flatten().for_each(|other| widen(ends, other)),
            (Self::Powers(powers), Self::Powers(other)) => powers.merge(other),
            (column, other) => {
                let mut total = column.total();
                total.merge(&other.total());
                *column = Self::Total(total);
            }
        }
    }

    /// Null where SQL gives it, and for a figure beyond the range of a float.
    pub fn answer(&self, function: Function) -> Answer {
        Answer::Figure(match self {
            Self::Count(count) => (*count as f64).into(),
            Self::Numbers(Numbers { count: 0, .. }) | Self::Spread(Spread { count: 0 | 1, .. }) => Figure(None),
            Self::Numbers(numbers @ Numbers { count, sum, huge_sum, min, max }) => match function {
                Function::Min => (*min).into(),
                Function::Max => (*max).into(),
                Function::Avg => (sum.to_f64() / *count as f64 + huge_sum.to_f64() / *count as f64 * HUGE).into(),
                _ => numbers.sum().into(),
            },
            Self::Spread(spread) => (spread.squares.to_f64() / (spread.count - 1) as f64).sqrt().into(),
            Self::Total(total) => match function {
                Function::Count => total.count(),
                Function::Sum => total.sum(),
                _ => total.avg(),
            },
            Self::Powers(powers) => powers.stddev(),
            Self::Ends(ends) => {
                let end = ends.as_ref().map(|ends| &ends[usize::from(function == Function::Last)]);
                return Answer::Value(end.and_then(|end| serde_json::from_slice(&end.json).ok()));
            }
        })
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Ends(Some([first, last])) => first.json.capacity() + last.json.capacity(),
            _ => 0,
        }
    }
}

fn offer(ends: &mut Option<[Timed; 2]>, value: Value<'_>, event: &Event<'_>) {
    let at = (event.time, event.sequence);
    if ends.as_ref().is_none_or(|[first, last]| at <= first.at || at >= last.at) {
        let mut json = Vec::new();
        value.write_json(&mut json);
        widen(ends, &Timed { at, json });
    }
}

fn widen(ends: &mut Option<[Timed; 2]>, candidate: &Timed) {
    let end = match ends.get_or_insert_with(|| [candidate.clone(), candidate.clone()]) {
        [first, _] if candidate < first => first,
        [_, last] if candidate > last => last,
        _ => return,
    };
    end.at = candidate.at;
    end.json.clone_from(&candidate.json);
}
