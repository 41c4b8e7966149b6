//! Finds the rows that one record is in.

use std::ops::RangeInclusive;

use weirstat_service::Time;

use crate::plan::Plan;
use crate::route::{Level, Route};
use crate::runs::{Held, Runs};

pub const MAX_INPUTS: usize = 16;
pub const ALWAYS: RangeInclusive<Time> = Time::MIN..=Time::MAX;

/// A record or a null for each input.
pub type Row<'a> = [Option<&'a Held>; MAX_INPUTS];

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Rows that have a record of every stream.
    Matched,
    /// Rows that have a null for a stream.
    Unmatched,
    Both,
    /// Rows as they would be if the optional streams had no records.
    Alone,
    /// Beginnings of rows in which the pinned record is the only one that fits its level.
    Displaced,
}

pub struct Search<'a> {
    pub plan: &'a Plan,
    pub route: &'a Route,
    pub runs: &'a Runs,
    pub pinned: &'a Held,
    /// How far apart in time two members may be.
    pub within: Option<Time>,
    pub goal: Goal,
}

impl<'a> Search<'a> {
    #[inline]
    pub fn each(&self, mut found: impl FnMut(&Row<'a>)) {
        let needed = self.route.required | if self.goal == Goal::Matched { self.plan.optional } else { 0 };
        if needed & !(self.runs.present | 1 << self.route.pinned) != 0 {
            return;
        }
        let mut row = Row::default();
        row[self.route.pinned] = Some(self.pinned);
        let is_required = self.route.required >> self.route.pinned & 1 == 1;
        let times = if is_required { self.narrow(&ALWAYS, self.pinned) } else { ALWAYS };
        self.descend(&self.route.levels, &mut row, times, false, &mut found);
    }

    fn narrow(&self, times: &RangeInclusive<Time>, member: &Held) -> RangeInclusive<Time> {
        let Some(within) = self.within else { return ALWAYS };
        member.time.saturating_sub(within).max(*times.start())..=member.time.saturating_add(within).min(*times.end())
    }

    /// Puts a record in the row, and says whether it fits there.
    fn fits(&self, level: &Level, row: &mut Row<'a>, held: &'a Held) -> bool {
        row[level.input] = Some(held);
        let values = |member: Option<usize>| Some(&row[member?]?.values);
        level.conditions.iter().all(|&at| self.plan.conditions[at].holds(None, values))
    }

    /// `times` is where the levels so far allow a further member to be.
    fn descend(
        &self,
        levels: &[Level],
        row: &mut Row<'a>,
        times: RangeInclusive<Time>,
        has_null: bool,
        found: &mut dyn FnMut(&Row<'a>),
    ) {
        let Some((level, deeper)) = levels.split_first() else {
            return if has_null || self.goal != Goal::Unmatched {
                found(row)
            };
        };
        let (input, is_table) = (level.input, self.plan.is_table(level.input));
        let mut candidates = self.runs.between(
            input,
            match level.optional {
                _ if is_table => ALWAYS,
                // Whether it is null depends on the levels before it, and not on a pinned record further on.
                true => times.clone(),
                false => self.narrow(&times, self.pinned),
            },
        );
        if input == self.route.pinned {
            if !times.contains(&self.pinned.time) || !self.fits(level, row, self.pinned) {
            } else if self.goal != Goal::Displaced {
                self.descend(deeper, row, self.narrow(&times, self.pinned), has_null, found);
            } else if !candidates.any(|held| self.fits(level, row, held)) {
                found(row);
            }
            return row[input] = Some(self.pinned);
        }

        let is_optional_stream = level.optional && !is_table;
        let is_last_chance = || !has_null && deeper.iter().all(|level| self.plan.is_table(level.input));
        let mut matched = false;
        if is_optional_stream && self.goal == Goal::Unmatched && is_last_chance() {
            matched = candidates.any(|held| self.fits(level, row, held));
        } else if !is_optional_stream || self.goal != Goal::Alone {
            for held in candidates {
                if self.fits(level, row, held) {
                    matched = true;
                    let times = if is_table { times.clone() } else { self.narrow(&times, held) };
                    self.descend(deeper, row, times, has_null, found);
                }
            }
        }
        row[input] = None;
        if level.optional && !matched && (is_table || self.goal != Goal::Matched) {
            self.descend(deeper, row, times, has_null || !is_table, found);
        }
    }
}
