//! Lossy counting of itemsets (Manku and Motwani, 2002): baskets wait in a batch, which is mined into a table. An
//! itemset is dropped when at most `error` of the baskets can have it, so no bounds are further apart than that.
//! Floors add up when tables are merged, as do the baskets that they are a share of.

use bumpalo::Bump;
use serde::{Deserialize, Serialize};
use weirstat_service::EXACT_UP_TO;

use crate::basket::Item;
use crate::interner::Interner;
use crate::miner::mine;
use crate::table::{Node, Table};

const MAX_BATCH_BYTES: usize = 4 << 20;
/// Shared equally among the sizes.
const MAX_ITEMSETS: usize = 360_000;
/// A level with no more possible itemsets than this is counted exactly.
const FEW_ITEMSETS: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct Shape {
    pub error: f64,
    pub max_size: usize,
}

impl Shape {
    /// The different baskets in a batch. An itemset must be in 16 of them to enter the table, which few are by chance.
    #[inline]
    pub fn batch(self) -> usize {
        ((16.0 / self.error) as usize).clamp(4096, MAX_BATCH_BYTES / 64)
    }

    pub fn usual_bytes(self) -> usize {
        self.batch() * 100 + ((20.0 / self.error) as usize).min(MAX_ITEMSETS) * size_of::<Node>()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    total: u64,
    items: Interner<u8>,
    /// How many of the bytes of `items` are the table's, and not the batch's.
    settled_bytes: usize,
    table: Table,
    batch: Interner<u32>,
    /// How often each basket of the batch came.
    copies: Vec<u64>,
}

impl Counts {
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn text(&self, item: u32) -> &str {
        str::from_utf8(self.items.get(item)).unwrap_or_default()
    }

    #[inline]
    pub fn update(&mut self, basket: &[Item<'_>], arena: &Bump, shape: Shape) {
        let items = arena.alloc_slice_fill_iter(basket.iter().map(|item| self.items.number(item.text.as_bytes())));
        self.total += 1;
        self.hold(items, 1);
        self.mine_if_full(shape);
    }

    pub fn merge(&mut self, other: &Self, shape: Shape) {
        let numbers: Vec<_> = other.items.iter().map(|text| self.items.number(text)).collect();
        self.total += other.total;
        if !other.table.levels.is_empty() {
            let mut theirs = other.table.clone();
            theirs.renumber(|item| numbers[item as usize]);
            let (floors, most) = (vec![0; shape.max_size], MAX_ITEMSETS / shape.max_size);
            self.table = mine([&self.table, &theirs], &[], self.items.len(), &floors, most);
        }
        let mut renumbered = Vec::new();
        for (basket, copies) in other.batch.iter().zip(&other.copies) {
            renumbered.clear();
            renumbered.extend(basket.iter().map(|&item| numbers[item as usize]));
            self.hold(&renumbered, *copies);
        }
        self.mine_if_full(shape);
    }

    /// The table with the batch in it.
    pub fn mined(&self, floors: &[u64], most: usize) -> Table {
        let baskets: Vec<_> = self.batch.iter().zip(self.copies.iter().copied()).collect();
        mine([&self.table, &Table::default()], &baskets, self.items.len(), floors, most)
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.items.heap_bytes()
            + self.table.heap_bytes()
            + self.batch.heap_bytes()
            + self.copies.capacity() * size_of::<u64>()
    }

    #[inline]
    fn hold(&mut self, basket: &[u32], copies: u64) {
        match self.copies.get_mut(self.batch.number(basket) as usize) {
            Some(held) => *held += copies,
            None => self.copies.push(copies),
        }
    }

    #[inline]
    fn mine_if_full(&mut self, shape: Shape) {
        let bytes = self.batch.used_bytes() + self.items.used_bytes() - self.settled_bytes;
        if self.batch.len() >= shape.batch() || bytes >= MAX_BATCH_BYTES {
            self.mine_batch(shape);
        }
    }

    #[cold]
    fn mine_batch(&mut self, shape: Shape) {
        let mut table = self.mined(&self.next_floors(shape), MAX_ITEMSETS / shape.max_size);
        let (mut items, mut numbers) = (Interner::default(), vec![None; self.items.len()]);
        table.renumber(|item| *numbers[item as usize].get_or_insert_with(|| items.number(self.items.get(item))));
        *self = Self { total: self.total, settled_bytes: items.used_bytes(), items, table, ..Self::default() };
    }

    fn next_floors(&self, shape: Shape) -> Vec<u64> {
        let allowance = |baskets: u64| (shape.error * baskets as f64) as u64;
        let (items, step) = (self.items.len(), allowance(self.copies.iter().sum()));
        let mut possible = 1usize;
        let floor = |level: usize| {
            possible = possible.saturating_mul(items.saturating_sub(level)) / (level + 1);
            if items <= EXACT_UP_TO && possible <= FEW_ITEMSETS {
                return 0;
            }
            // A floor that a limit has raised must go on rising, or every subset of every basket would enter.
            allowance(self.total).max(self.table.floor(level) + step)
        };
        (0..shape.max_size).map(floor).collect()
    }
}
