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
const PADDING: usize = 2 * BLOCK;
const BLOCK: usize = 64;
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
    /// Quotes follow it, so that one comparison also tells whether the scalar is a string.
    lead: u8x16,
    /// A bit for each byte of `lead` that counts, and the same with a string's opening quote.
    mask: u16,
    string_mask: u32,
    length: u8,
    then: Then,
    slot: u16,
    next: u16,
    /// The step to try in its place.
    other: u16,
}

impl Step {
    const LONGEST_LEAD: usize = 15;

    fn new(lead: &[u8], then: Then, slot: u16) -> Self {
        let (mut padded, length) = ([b'"'; 16], lead.len() as u8);
        padded[..lead.len()].copy_from_slice(lead);
        // Bits that stand for no byte never match.
        let (mask, string_mask) = ((1 << length) - 1, if then == Then::Scalar { (2 << length) - 1 } else { u32::MAX });
        Self { lead: padded.into(), mask, string_mask, length, then, slot, next: NONE, other: NONE }
    }
}

/// The record at hand.
#[repr(C, align(64))]
struct Padded {
    /// Zeros follow it. They end any token, so that no step need look for the record's end.
    bytes: [u8; MAX_BYTES + PADDING],
    /// A bit for each byte that ends a string's plain text. Found all at once, they keep no step waiting on the last.
    stops: [u8; (MAX_BYTES + PADDING) / 8],
}

#[inline(always)]
fn stops_in(block: &[u8; BLOCK]) -> u64 {
    let quarter = |at: usize| u64::from(tokens::stops_string(block.as_chunks().0[at].into()).to_bitmask());
    // Joined in the other order, the compiler sends them through a vector register, which is slower.
    (0..4).rfold(0, |bits, at| bits << 16 | quarter(at))
}

impl Padded {
    /// Stops are found in the record itself, as reading the copy would wait for it to be written.
    #[inline(always)]
    fn fill(&mut self, record: &[u8]) {
        let ((blocks, tail), stops) = (record.as_chunks(), self.stops.as_chunks_mut().0);
        for ((block, copy), stops) in blocks.iter().zip(self.bytes.as_chunks_mut().0).zip(&mut *stops) {
            (*copy, *stops) = (*block, stops_in(block).to_le_bytes());
        }
        self.bytes[record.len()..][..BLOCK].fill(0);
        let last_stops = match record.last_chunk::<BLOCK>() {
            Some(last) => {
                self.bytes[record.len() - BLOCK..][..BLOCK].copy_from_slice(last);
                // The top bit is for the first zero.
                (stops_in(last) >> 1 | 1 << 63) >> (BLOCK - 1 - tail.len())
            }
            None => {
                self.bytes[..tail.len()].copy_from_slice(tail);
                stops_in(&self.bytes.as_chunks().0[0])
            }
        };
        stops[blocks.len()] = last_stops.to_le_bytes();
    }

    /// Where the plain text that begins at `at` ends, if that is at a quote.
    #[inline(always)]
    fn closing_quote(&self, mut at: usize) -> Option<usize> {
        loop {
            match u64::from_le_bytes(*self.stops.get(at / 8..)?.first_chunk()?) >> (at % 8) {
                0 => at = at / 8 * 8 + 64,
                bits => {
                    return Some(at + bits.trailing_zeros() as usize).filter(|&at| self.bytes.get(at) == Some(&b'"'));
                }
            }
        }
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
        slots.iter_mut().for_each(|slot| slot.kind = Kind::Missing);
        let is_known = follow(&self.steps, padded, slots) == Some(bytes.len());
        self.credit = (self.credit + i32::from(is_known)).min(MOST_CREDIT);
        is_known
    }

    /// The record that it has just read, which has this length, if that is UTF-8. Whole blocks are checked fastest.
    #[inline]
    pub fn text(&self, length: usize) -> Option<&str> {
        simdutf8::basic::from_utf8(&self.padded.as_ref()?.bytes[..length.next_multiple_of(BLOCK)]).ok()?.get(..length)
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
        let (bytes, start) = (&padded.bytes, at + usize::from(step.length % 16));
        let differs = !u8x16::from_array(*bytes[at..].first_chunk()?).simd_eq(step.lead).to_bitmask();
        if differs & step.string_mask == 0
            && let Some(quote) = padded.closing_quote(start + 1)
        {
            if let Some(slot) = slots.get_mut(usize::from(step.slot)) {
                *slot = Slot::new(Kind::Text, start + 1, quote);
            }
            (at, step) = (quote + 1, steps.get(usize::from(step.next))?);
            continue;
        }
        let end = match step.then {
            _ if differs as u16 & step.mask != 0 => None,
            Then::Scalar => {
                let token = tokens::scalar(bytes, start);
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
        let (before, last) = lead.split_at((lead.len() - 1) / Step::LONGEST_LEAD * Step::LONGEST_LEAD);
        steps.extend(before.chunks(Step::LONGEST_LEAD).map(|part| Step::new(part, Then::More, NONE)));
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
