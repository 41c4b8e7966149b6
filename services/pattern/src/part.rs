//! A pattern, or what is left of one, and its partial derivatives (Antimirov, 1996): what is left after one more record.

/// Sets of steps and of limits have a bit for each.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part {
    Step(usize),
    Not(u64),
    Sequence(Vec<Part>),
    Both(Vec<Part>),
    Either(Vec<Part>),
    Repeat {
        part: Box<Part>,
        least: u32,
        most: Option<u32>,
    },
    /// It is open once its part has taken a record.
    Limit {
        limit: usize,
        part: Box<Part>,
        open: bool,
    },
}

const NOTHING: Part = Part::Sequence(Vec::new());

/// What stands between a part and its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    NeedsRecords,
    /// An absence that must last until a time limit inside it.
    Waits,
    /// An absence that must last until the next step, or a time limit around it.
    Guards,
    Complete,
}

/// A way to take a record as a step.
#[derive(Clone, PartialEq)]
pub struct Move<To> {
    pub step: usize,
    pub to: To,
    /// The limits that begin with the record.
    pub opens: u8,
    /// The steps that the record must not also be, as a part beside this one forbids them.
    pub unless: u64,
    /// Whether taking the record gives something up, so that passing it over is worth following too.
    pub forks: bool,
}

impl<To> Move<To> {
    pub fn map<New>(self, map: impl FnOnce(To) -> New) -> Move<New> {
        Move { step: self.step, to: map(self.to), opens: self.opens, unless: self.unless, forks: self.forks }
    }
}

impl Part {
    pub fn sequence(parts: impl IntoIterator<Item = Self>) -> Self {
        let flat = parts.into_iter().flat_map(|part| if let Self::Sequence(inner) = part { inner } else { vec![part] });
        let mut flat: Vec<_> = flat.collect();
        if flat.len() == 1 { flat.remove(0) } else { Self::Sequence(flat) }
    }

    pub fn both(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| *part != NOTHING);
        if parts.len() > 1 { Self::Both(parts) } else { Self::sequence(parts) }
    }

    pub fn repeat(part: Self, least: u32, most: Option<u32>) -> Self {
        if most == Some(0) { NOTHING } else { Self::Repeat { part: Box::new(part), least, most } }
    }

    pub fn limit(limit: usize, part: Self, open: bool) -> Self {
        if part == NOTHING { part } else { Self::Limit { limit, part: Box::new(part), open } }
    }

    fn inner(&self) -> &[Self] {
        match self {
            Self::Step(_) | Self::Not(_) => &[],
            Self::Sequence(parts) | Self::Both(parts) | Self::Either(parts) => parts,
            Self::Repeat { part, .. } | Self::Limit { part, .. } => std::slice::from_ref(part),
        }
    }

    fn union(parts: &[Self], set: impl Fn(&Self) -> u64) -> u64 {
        parts.iter().fold(0, |union, part| union | set(part))
    }

    /// Its steps, if it is just a choice among some.
    pub fn alternatives(&self) -> Option<u64> {
        match self {
            Self::Step(step) => Some(1 << step),
            Self::Either(parts) => parts.iter().try_fold(0, |steps, part| Some(steps | part.alternatives()?)),
            _ => None,
        }
    }

    /// The steps that can be in a match.
    pub fn steps(&self) -> u64 {
        if let Self::Step(step) = self { 1 << step } else { Self::union(self.inner(), Self::steps) }
    }

    /// The steps that can be in a match more than once.
    pub fn repeated(&self) -> u64 {
        let twice = match self {
            Self::Repeat { most, .. } if *most != Some(1) => self.steps(),
            Self::Sequence(parts) | Self::Both(parts) => {
                parts
                    .iter()
                    .map(Self::steps)
                    .fold((0, 0), |(once, twice), steps| (once | steps, twice | once & steps))
                    .1
            }
            _ => 0,
        };
        twice | Self::union(self.inner(), Self::repeated)
    }

    /// The steps that an `&` lets come before or after `step`.
    pub fn beside(&self, step: usize) -> u64 {
        let has_step = |part: &Self| part.steps() >> step & 1 == 1;
        let others = match self {
            Self::Both(parts) if has_step(self) => {
                Self::union(parts, |part| if has_step(part) { 0 } else { part.steps() })
            }
            _ => 0,
        };
        others | Self::union(self.inner(), |part| part.beside(step))
    }

    pub fn open_limits(&self) -> u64 {
        let own = if let Self::Limit { limit, open: true, .. } = self { 1 << limit } else { 0 };
        own | Self::union(self.inner(), Self::open_limits)
    }

    pub fn ending(&self) -> Ending {
        let inner = self.inner().iter().map(Self::ending);
        match self {
            Self::Step(_) => Some(Ending::NeedsRecords),
            Self::Not(_) => Some(Ending::Guards),
            Self::Repeat { least: 0, .. } => None,
            Self::Either(_) => inner.max(),
            Self::Limit { .. } => {
                inner.map(|ending| if ending == Ending::Guards { Ending::Waits } else { ending }).min()
            }
            _ => inner.min(),
        }
        .unwrap_or(Ending::Complete)
    }

    /// The steps that must not come now.
    pub fn forbids(&self) -> u64 {
        match self {
            Self::Not(steps) => *steps,
            Self::Sequence(parts) => {
                let needy = parts.iter().position(|part| part.ending() == Ending::NeedsRecords);
                Self::union(&parts[..needy.map_or(parts.len(), |at| at + 1)], Self::forbids)
            }
            _ => Self::union(self.inner(), Self::forbids),
        }
    }

    /// Every way to take a record, the greediest first.
    pub fn moves(&self) -> Vec<Move<Self>> {
        let mut moves = Vec::new();
        for (at, part) in self.inner().iter().enumerate() {
            moves.extend(part.moves().into_iter().map(|inner| self.moved_within(at, inner)));
            if matches!(self, Self::Sequence(_)) && part.ending() < Ending::Guards {
                break;
            }
        }
        if let Self::Step(step) = *self {
            moves.push(Move { step, to: NOTHING, opens: 0, unless: 0, forks: false });
        }
        moves
    }

    /// What a move of its inner part at `at` means for it.
    fn moved_within(&self, at: usize, inner: Move<Self>) -> Move<Self> {
        match self {
            Self::Sequence(parts) => inner.map(|rest| Self::sequence([&[rest], &parts[at + 1..]].concat())),
            Self::Both(parts) => {
                let (before, after) = (&parts[..at], &parts[at + 1..]);
                let unless = inner.unless | Self::union(before, Self::forbids) | Self::union(after, Self::forbids);
                Move { unless, ..inner }.map(|rest| Self::both([before, &[rest], after].concat()))
            }
            Self::Repeat { part, least, most } => {
                let forks = match inner.to.ending() {
                    // Whatever it could have taken instead, it still can.
                    Ending::Complete if most.is_none() => inner.opens != 0,
                    Ending::Complete => inner.forks,
                    _ => inner.forks || *least == 0,
                };
                let again = Self::repeat((**part).clone(), least.saturating_sub(1), most.map(|most| most - 1));
                Move { forks, ..inner }.map(|rest| Self::sequence([rest, again]))
            }
            Self::Limit { limit, open, .. } => {
                let opens = u8::from(!open && inner.to != NOTHING) << limit;
                Move { opens: inner.opens | opens, forks: inner.forks || opens != 0, ..inner }
                    .map(|rest| Self::limit(*limit, rest, true))
            }
            _ => Move { forks: true, ..inner },
        }
    }

    /// What is left when an open limit has passed, unless its part was not done by then.
    pub fn lapsed(&self, passed: usize) -> Option<Self> {
        let inner = || self.inner().iter().map(|part| part.lapsed(passed)).collect::<Option<Vec<_>>>();
        match self {
            Self::Limit { limit, part, open: true } if *limit == passed => {
                (part.ending() >= Ending::Guards).then_some(NOTHING)
            }
            Self::Limit { limit, part, open: true } => Some(Self::limit(*limit, part.lapsed(passed)?, true)),
            Self::Sequence(_) => inner().map(Self::sequence),
            Self::Both(_) => inner().map(Self::both),
            _ => Some(self.clone()),
        }
    }
}
