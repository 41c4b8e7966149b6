use std::collections::BTreeMap;

/// Decides when partitions that run ahead must wait for the slowest.
///
/// What a fold sends for panes beyond the slowest partition's stays in memory until that one catches up. While it is
/// little, skew costs nothing and nothing waits.
#[derive(Default)]
pub struct Pacer {
    /// Bytes sent for each such pane.
    ahead: BTreeMap<i64, usize>,
    holding: bool,
}

impl Pacer {
    pub fn sent(&mut self, pane: i64, bytes: usize) {
        *self.ahead.entry(pane).or_default() += bytes;
    }

    pub fn must_hold(&mut self, slowest: i64, allowance: usize) -> bool {
        self.ahead = self.ahead.split_off(&slowest.saturating_add(1));
        let limit = if self.holding { allowance / 2 } else { allowance };
        self.holding = self.ahead.values().sum::<usize>() > limit;
        self.holding
    }
}
