//! Every stage that an attempt at a pattern can reach, worked out beforehand.

use indexmap::IndexSet;
use weirstat_service::{Time, bits};

use crate::part::{Ending, Move, Part};

const MAX_STAGES: usize = 4096;
/// A set of a stage's moves is the bits of a `u64`.
const MAX_MOVES: usize = 64;

pub struct Stage {
    pub moves: Vec<Move<u32>>,
    pub forbids: u64,
    /// Each open limit, inner ones first, with the stage that its passing leads to. With none, the thread ends.
    pub lapses: Vec<(usize, Option<u32>)>,
    pub is_match: bool,
    /// The steps that can change a thread here, now or after time has passed.
    pub listens: u64,
}

/// Stages are numbered in the order of their discovery, from the start at 0. The numbers are stored state.
pub struct Automaton {
    stages: Vec<Stage>,
    pub limits: Vec<Time>,
    /// The steps that some stage forbids.
    pub forbidden: u64,
}

impl Automaton {
    pub fn new(pattern: &Part, limits: Vec<Time>) -> Result<Self, String> {
        let (mut parts, mut stages) = (IndexSet::from([pattern.clone()]), Vec::new());
        while let Some(part) = parts.get_index(stages.len()).cloned() {
            let ending = part.ending();
            if ending == Ending::Guards {
                return Err("it can end with `not`, so it needs a time limit; set `within`".to_owned());
            }
            let is_match = ending == Ending::Complete;
            // A match ends as early as it can.
            let part = if is_match { Part::sequence([]) } else { part };
            let mut number = |part: Part| parts.insert_full(part).0 as u32;
            let moves: Vec<_> = part.moves().into_iter().map(|step| step.map(&mut number)).collect();
            let lapses = bits(part.open_limits()).map(|limit| (limit, part.lapsed(limit).map(&mut number))).collect();
            if parts.len() > MAX_STAGES || moves.len() > MAX_MOVES {
                return Err(format!(
                    "it is too intricate: a pattern may have {MAX_STAGES} stages with {MAX_MOVES} ways on from each; \
                     lower its counts, or put fewer steps in any order"
                ));
            }
            let forbids = part.forbids();
            let listens = moves.iter().fold(forbids, |steps, next| steps | 1 << next.step);
            stages.push(Stage { moves, forbids, lapses, is_match, listens });
        }
        // Each lapse closes a limit, so there are no more in a row than limits.
        for at in limits.iter().flat_map(|_| 0..parts.len()) {
            let later = stages[at].lapses.iter().filter_map(|(_, to)| Some(stages[(*to)? as usize].listens));
            stages[at].listens |= later.fold(0, |steps, more| steps | more);
        }
        Ok(Self { forbidden: stages.iter().fold(0, |steps, stage| steps | stage.forbids), stages, limits })
    }

    #[inline]
    pub fn stage(&self, number: u32) -> &Stage {
        &self.stages[number as usize]
    }

    /// The first steps for which an earlier record is as good as a later one, unless a condition tells them apart: no
    /// absence is at stake, and they begin no limit but those in `shared`.
    pub fn patient_starts(&self, shared: u8) -> u64 {
        let hasty = self.stages[0].moves.iter().filter(|next| next.opens & !shared != 0);
        let hasty = hasty.fold(0, |steps, next| steps | 1 << next.step);
        if self.forbidden != 0 { 0 } else { self.stages[0].listens & !hasty }
    }

    /// For each of so many steps, those that can have been taken when a record is judged as it.
    pub fn predecessors(&self, steps: usize) -> Vec<u64> {
        let (mut taken, mut before) = (vec![0u64; self.stages.len()], vec![0; steps]);
        let mut waiting: Vec<_> = (0..self.stages.len()).rev().collect();
        while let Some(at) = waiting.pop() {
            let (stage, so_far) = (&self.stages[at], taken[at]);
            bits(stage.listens).for_each(|step| before[step] |= so_far);
            let moves = stage.moves.iter().map(|next| (next.to, so_far | 1 << next.step));
            for (to, steps) in moves.chain(stage.lapses.iter().filter_map(|(_, to)| Some(((*to)?, so_far)))) {
                if steps & !taken[to as usize] != 0 {
                    taken[to as usize] |= steps;
                    waiting.push(to as usize);
                }
            }
        }
        before
    }
}
