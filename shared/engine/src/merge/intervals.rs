use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A set of whole numbers, as the first and last of each run.
#[derive(Default)]
pub struct Intervals(BTreeMap<i64, i64>);

impl Intervals {
    pub fn insert(&mut self, range: &RangeInclusive<i64>) {
        let (mut first, mut last) = (*range.start(), *range.end());
        while let Some((&start, &end)) = self.0.range(..=last + 1).next_back().filter(|(_, end)| **end >= first - 1) {
            self.0.remove(&start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.0.insert(first, last);
    }

    fn last_run_to(&self, number: i64) -> Option<RangeInclusive<i64>> {
        self.0.range(..=number).next_back().map(|(&first, &last)| first..=last)
    }

    pub fn contains(&self, number: i64) -> bool {
        self.overlaps(&(number..=number))
    }

    pub fn overlaps(&self, range: &RangeInclusive<i64>) -> bool {
        self.last_run_to(*range.end()).is_some_and(|run| run.end() >= range.start())
    }

    pub fn covers(&self, range: &RangeInclusive<i64>) -> bool {
        self.last_run_to(*range.start()).is_some_and(|run| run.end() >= range.end())
    }

    pub fn runs(&self) -> impl ExactSizeIterator<Item = RangeInclusive<i64>> {
        self.0.iter().map(|(&first, &last)| first..=last)
    }
}
