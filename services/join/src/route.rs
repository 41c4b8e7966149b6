//! The order in which a record probes the other inputs, and where on the way each condition is judged.

use std::cmp::Reverse;

use weirstat_service::bits;

pub struct Level {
    pub input: usize,
    /// Whether it is null where nothing matches.
    pub optional: bool,
    /// The conditions whose members are all known from here on.
    pub conditions: Vec<usize>,
}

/// An inner join of the required inputs, and then a left join with each optional one.
pub struct Route {
    /// The input whose one record every row must have.
    pub pinned: usize,
    /// Like the other sets, a bit for each input.
    pub required: u64,
    /// The pinned input has a level only if it is optional.
    pub levels: Vec<Level>,
}

impl Route {
    /// `conditions` has the members of each. One that names optional inputs belongs to the last of those.
    pub fn new(pinned: usize, required: u64, optional: &[usize], conditions: &[u64]) -> Self {
        let owner = |members: u64| optional.iter().copied().rfind(|input| members >> input & 1 == 1);
        let (mut known, mut levels) = (1u64 << pinned, Vec::<Level>::new());
        let completed_by = |input: usize, known: u64| -> Vec<usize> {
            let is_completed = |members: u64| members & !known == 1 << input;
            let is_binding = |members: u64| owner(members).is_none_or(|owner| owner == pinned);
            (0..conditions.len()).filter(|&at| is_completed(conditions[at]) && is_binding(conditions[at])).collect()
        };
        // The input that most conditions narrow goes first, so that no product is formed that a condition could avoid.
        while let Some(input) = bits(required & !known).min_by_key(|&input| Reverse(completed_by(input, known).len())) {
            levels.push(Level { input, optional: false, conditions: completed_by(input, known) });
            known |= 1 << input;
        }
        // An optional pinned record's conditions are here again, to judge its rivals by.
        for &input in optional {
            let own = (0..conditions.len()).filter(|at| owner(conditions[*at]) == Some(input));
            levels.push(Level { input, optional: true, conditions: own.collect() });
        }
        Self { pinned, required, levels }
    }
}
