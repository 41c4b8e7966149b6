//! Writes the HLL images of Apache DataSketches, in serial version 1 and with a byte for each register.

/// The most that those libraries take.
const MAX_LG_K: u8 = 21;
const FAMILY_HLL: u8 = 7;
const HLL_8: u8 = 2 << 2;
const ADDRESS_BITS: u32 = 26;

const EMPTY: u8 = 4;
const COMPACT: u8 = 8;
/// Tells a reader to estimate from the registers, as no running estimate was kept.
const OUT_OF_ORDER: u8 = 16;

#[derive(Clone, Copy)]
enum Mode {
    List,
    Set,
    Registers,
}

fn header(mode: Mode, lg_k: u8, lg_table: u8, flags: u8, list_length: u8) -> Vec<u8> {
    let preamble_words = [2, 3, 10][mode as usize];
    vec![preamble_words, 1, FAMILY_HLL, lg_k, lg_table, flags | COMPACT, list_length, HLL_8 | mode as u8]
}

/// From the low bits of each key's hash and its rank. Few keys are written as they are, as "coupons".
pub fn from_keys(lg_k: u8, keys: impl Iterator<Item = (u32, u8)> + Clone) -> Vec<u8> {
    let coupon = |(address, rank)| u32::from(rank) << ADDRESS_BITS | address & ((1 << ADDRESS_BITS) - 1);
    let (lg_k, mut coupons) = (lg_k.min(MAX_LG_K), keys.clone().map(coupon).collect::<Vec<_>>());
    coupons.sort_unstable();
    coupons.dedup();
    let count = coupons.len();
    // A reader's table of coupons is at most three quarters full, and at most an eighth as long as the registers.
    let mut image = match (5..=lg_k - 3).find(|lg_table| 4 * count <= 3 << lg_table) {
        _ if count < 8 => header(Mode::List, lg_k, 3, if count == 0 { EMPTY } else { 0 }, count as u8),
        Some(lg_table) => [header(Mode::Set, lg_k, lg_table, 0, 0), (count as u32).to_le_bytes().into()].concat(),
        None => return from_registers(lg_k, keys),
    };
    image.extend(coupons.into_iter().flat_map(u32::to_le_bytes));
    image
}

/// From registers and their ranks. Finer ones than a reader takes are folded together.
pub fn from_registers(lg_k: u8, registers: impl Iterator<Item = (u32, u8)>) -> Vec<u8> {
    let lg_k = lg_k.min(MAX_LG_K);
    let mut ranks = vec![0u8; 1 << lg_k];
    for (register, rank) in registers {
        let held = &mut ranks[register as usize & ((1 << lg_k) - 1)];
        *held = rank.max(*held);
    }
    // The sum of 2^-rank is kept in two parts, so that the small terms are not rounded away.
    let (mut sums, mut empty) = ([0.0f64; 2], 0u32);
    for &rank in &ranks {
        sums[usize::from(rank >= 32)] += 0.5f64.powi(rank.into());
        empty += u32::from(rank == 0);
    }
    let (mut image, running_estimate, exceptions) = (header(Mode::Registers, lg_k, 0, OUT_OF_ORDER, 0), 0.0, 0u32);
    image.extend([running_estimate, sums[0], sums[1]].into_iter().flat_map(f64::to_le_bytes));
    image.extend([empty, exceptions].into_iter().flat_map(u32::to_le_bytes));
    image.extend(ranks);
    image
}
