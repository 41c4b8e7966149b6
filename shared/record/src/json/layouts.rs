//! Reads a record that differs from an earlier one only in its scalars.
//!
//! A layout is the bytes between a valid record's scalars, and the slot that each scalar went to. A record with those
//! same bytes around valid scalars is valid too, and fills the same slots. Layouts that begin alike share their steps.

use wide::u8x16;

use super::tokens;
use crate::record::{Kind, Slot};

/// A longer record has no layout.
const MAX_BYTES: usize = 8 << 10;
const MAX_STEPS: usize = 4096;
/// Room for a step to look past the record's end.
const PADDING: usize = 128;
/// Once there is no room for more layouts, a miss costs this many hits. When they have cost too much, layouts are
/// forgotten, and not tried again for some records.
const MISS: i32 = 3;
const MOST_CREDIT: i32 = 1000;
const REST: u32 = 100_000;
const NONE: u16 = u16::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Then {
    Scalar,
    /// The lead is longer than one step's.
    More,
    End,
}

#[derive(Clone, Copy)]
struct Step {
    lead: u8x16,
    /// A bit for each byte of `lead` that counts.
    mask: u16,
    length: u8,
    then: Then,
    slot: u16,
    next: u16,
    /// The step to try in its place.
    other: u16,
}

impl Step {
    fn new(lead: &[u8], then: Then, slot: u16) -> Self {
        let (mut padded, length) = ([0; 16], lead.len() as u8);
        padded[..lead.len()].copy_from_slice(lead);
        let mask = ((1u32 << length) - 1) as u16;
        Self { lead: padded.into(), mask, length, then, slot, next: NONE, other: NONE }
    }
}

/// The record at hand.
struct Padded {
    /// Zeros follow it. They end any token, so that no step need look for the record's end.
    bytes: [u8; MAX_BYTES + PADDING],
    /// A bit for each byte that ends a string's plain text. Found all at once, they keep no step waiting on the last.
    stops: [u8; (MAX_BYTES + PADDING) / 8],
}

impl Padded {
    #[inline(always)]
    fn fill(&mut self, record: &[u8]) {
        self.bytes[..record.len()].copy_from_slice(record);
        self.bytes[record.len()..][..32].fill(0);
        let chunks = &self.bytes.as_chunks::<32>().0[..=record.len() / 32];
        for (chunk, stops) in chunks.iter().zip(self.stops.as_chunks_mut().0) {
            let half = |at: usize| tokens::stops_string(chunk.as_chunks().0[at].into()).to_bitmask();
            *stops = (half(0) | half(1) << 16).to_le_bytes();
        }
    }

    /// The first stop from `at` on, if it is near.
    #[inline(always)]
    fn stop(&self, at: usize) -> Option<usize> {
        let bits = u64::from_le_bytes(*self.stops[at / 8..].first_chunk()?) >> (at % 8);
        (bits != 0).then(|| at + bits.trailing_zeros() as usize)
    }
}

#[derive(Default)]
pub struct Layouts {
    steps: Vec<Step>,
    padded: Option<Box<Padded>>,
    credit: i32,
    resting: u32,
}

impl Layouts {
    /// False if it knows no layout for the record, which may yet be valid.
    #[inline]
    pub fn read(&mut self, bytes: &[u8], slots: &mut [Slot]) -> bool {
        let Some(padded) = self.padded.as_mut().filter(|_| bytes.len() < MAX_BYTES) else { return false };
        padded.fill(bytes);
        slots.fill(Slot::default());
        let is_known = follow(&self.steps, padded, slots) == Some(bytes.len());
        self.credit = (self.credit + i32::from(is_known)).min(MOST_CREDIT);
        is_known
    }

    /// For a valid record that it could not read, and the slots that this filled.
    #[inline]
    pub fn learn(&mut self, bytes: &[u8], slots: &[Slot]) {
        if self.resting > 0 {
            self.resting -= 1;
        } else if bytes.len() < MAX_BYTES && (self.steps.len() >= MAX_STEPS || self.add(bytes, slots).is_none()) {
            self.credit -= MISS;
            if self.credit < -MOST_CREDIT {
                *self = Self { resting: REST, ..Self::default() };
            }
        }
    }

    /// `None` if nothing was added.
    #[inline(never)]
    fn add(&mut self, bytes: &[u8], slots: &[Slot]) -> Option<()> {
        let layout = layout_of(bytes, slots)?;
        let (mut at, mut shared) = (0, 0);
        while let Some(&known) = self.steps.get(at) {
            let step = layout.get(shared)?;
            if (known.lead, known.length, known.then) == (step.lead, step.length, step.then) {
                // The slots differ where a member is repeated further on.
                (at, shared) = (usize::from((known.slot == step.slot).then_some(known.next)?), shared + 1);
            } else {
                if known.other == NONE {
                    self.steps[at].other = self.steps.len() as u16;
                }
                at = usize::from(self.steps[at].other);
            }
        }
        for step in layout.get(shared..).filter(|rest| !rest.is_empty())? {
            self.steps
                .push(Step { next: if step.then == Then::End { NONE } else { self.steps.len() as u16 + 1 }, ..*step });
        }
        self.padded.get_or_insert_with(|| Box::new(Padded { bytes: [0; _], stops: [0; _] }));
        Some(())
    }
}

/// Gives where the layout ends.
#[inline(never)]
fn follow(steps: &[Step], padded: &Padded, slots: &mut [Slot]) -> Option<usize> {
    let (mut at, mut step) = (0, steps.first()?);
    loop {
        // This never holds, and spares the checks of bounds.
        if at >= MAX_BYTES {
            return None;
        }
        let (bytes, start) = (&padded.bytes, at + usize::from(step.length % 32));
        let lead = u8x16::from_array(*bytes[at..].first_chunk()?);
        let end = match step.then {
            _ if !lead.simd_eq(step.lead).to_bitmask() as u16 & step.mask != 0 => None,
            Then::Scalar => {
                let token = if bytes[start] == b'"'
                    && let Some(stop) = padded.stop(start + 1)
                    && bytes.get(stop) == Some(&b'"')
                {
                    Some((stop + 1, Kind::Text))
                } else {
                    tokens::scalar(bytes, start)
                };
                if let (Some((end, kind)), Some(slot)) = (token, slots.get_mut(usize::from(step.slot))) {
                    *slot = Slot::of_token(kind, start, end);
                }
                token.map(|(end, _)| end)
            }
            Then::More => Some(start),
            Then::End => return Some(start),
        };
        (at, step) = match end {
            Some(end) => (end, steps.get(usize::from(step.next))?),
            None => (at, steps.get(usize::from(step.other))?),
        };
    }
}

/// `None` if the job takes an array or an object whole.
fn layout_of(bytes: &[u8], slots: &[Slot]) -> Option<Vec<Step>> {
    if slots.len() >= usize::from(NONE) || slots.iter().any(|slot| slot.kind == Kind::Json) {
        return None;
    }
    let (mut steps, mut lead_from, mut at) = (Vec::new(), 0, 0);
    let mut push = |lead: &[u8], then, slot| {
        let (before, last) = lead.split_at((lead.len() - 1) / 16 * 16);
        steps.extend(before.chunks(16).map(|part| Step::new(part, Then::More, NONE)));
        steps.push(Step::new(last, then, slot));
    };
    while at < bytes.len() {
        match tokens::scalar(bytes, at) {
            None => at += 1,
            Some((end, _)) if bytes[tokens::space(bytes, end)] == b':' => at = end,
            Some((end, kind)) => {
                let own = Slot::of_token(kind, at, end);
                let slot = slots.iter().position(|slot| (slot.kind, slot.start) == (own.kind, own.start));
                push(&bytes[lead_from..at], Then::Scalar, slot.map_or(NONE, |slot| slot as u16));
                (lead_from, at) = (end, end);
            }
        }
    }
    push(&bytes[lead_from..], Then::End, NONE);
    Some(steps)
}
