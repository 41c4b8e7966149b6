//! Walks a record that has none of the known [layouts](super::layouts), guessing its keys.
//!
//! Producers write keys in one order, so each member remembers the one that followed it last time.
//! A right guess replaces scanning, validating and looking up a key with one comparison of bytes that
//! were validated before. After a wrong one, the key's first letters give a second guess. So optional fields and mixed producers
//! slow only the members where they differ.

use std::ops::Range;

use hashbrown::HashTable;
use serde::de::IgnoredAny;
use xxhash_rust::xxh3::xxh3_64;

use super::layouts::Layouts;
use super::{MAX_DEPTH, tokens};
use crate::Fields;
use crate::record::{Kind, Slot};
use crate::wants::{self, NOTHING, ROOT, Want};

/// Keys that are data, such as ids, would fill the table for ever. When full it starts again.
const MAX_MEMBERS: usize = 2048;
const MAX_MEMBER_BYTES: usize = 256;
const INITIALS_BITS: u32 = 11;

/// The member that matches nothing. It stands for the record itself, and for keys too long to keep.
const UNKNOWN: usize = 0;

struct Member {
    /// The bytes from the `{` or the previous value up to this one, such as `,"user":`.
    lead: Box<[u8]>,
    /// The first and the last eight bytes of `lead`, which of them count, and where the last begin.
    head: u64,
    tail: u64,
    mask: u64,
    tail_at: usize,
    /// The want of the object around this member, and its own.
    scope: usize,
    want: usize,
    /// Guesses: the member after this one, and the first one inside its value.
    next: usize,
    first: usize,
}

impl Member {
    fn new(lead: &[u8], scope: usize, want: usize) -> Self {
        let tail_at = lead.len().saturating_sub(8);
        let word = |bytes: &[u8]| bytes.iter().take(8).rfold(0, |word, byte| word << 8 | u64::from(*byte));
        let (head, tail, mask) = (word(lead), word(&lead[tail_at..]), u64::MAX >> (64 - 8 * lead.len().min(8)));
        Self { lead: lead.into(), head, tail, mask, tail_at, scope, want, next: UNKNOWN, first: UNKNOWN }
    }

    #[inline(always)]
    fn begins(&self, rest: &[u8], scope: usize) -> bool {
        let word = |at: usize| Some(u64::from_le_bytes(*rest.get(at..)?.first_chunk()?));
        self.scope == scope
            && match (word(0), word(self.tail_at)) {
                (Some(head), Some(tail)) if self.tail_at <= 8 => (head ^ self.head | tail ^ self.tail) & self.mask == 0,
                _ => rest.starts_with(&self.lead),
            }
    }
}

/// A hash of the first eight bytes of a lead, or of those up to its colon.
#[inline(always)]
fn initials(rest: &[u8], scope: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let word = rest.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    let others = word ^ (ONES * u64::from(b':'));
    let colons = others.wrapping_sub(ONES) & !others & ONES << 7;
    let kept = word & (colons ^ colons.wrapping_sub(1));
    ((kept ^ scope as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - INITIALS_BITS)) as usize
}

/// Where in a record a value stands.
#[derive(Clone, Copy)]
struct Place {
    want: usize,
    member: usize,
    depth: usize,
    /// Whether it lies inside a value that the job takes whole.
    used: bool,
}

pub struct Scanner {
    wants: Vec<Want>,
    /// For each want, where its last value lies in the record at hand.
    spans: Vec<Range<usize>>,
    members: Vec<Member>,
    by_lead: HashTable<usize>,
    /// The last member that had each [`initials`].
    by_initials: Box<[u16; 1 << INITIALS_BITS]>,
    layouts: Layouts,
    slots: Vec<Slot>,
}

impl Scanner {
    pub fn new(fields: &Fields) -> Self {
        let wants = wants::tree(fields);
        Self {
            spans: vec![0..0; wants.len()],
            wants,
            members: vec![Member::new(b"?", usize::MAX, NOTHING)],
            by_lead: HashTable::new(),
            by_initials: Box::new([UNKNOWN as u16; _]),
            layouts: Layouts::default(),
            slots: vec![Slot::default(); fields.paths().len()],
        }
    }

    /// Gives the record as text, and its slots. `None` unless `bytes` are one valid object in UTF-8.
    #[inline]
    pub fn scan<'a>(&'a mut self, bytes: &'a [u8]) -> Option<(&'a str, &'a mut [Slot])> {
        if self.layouts.read(bytes, &mut self.slots) {
            return Some((self.layouts.text(bytes.len())?, &mut self.slots));
        }
        let text = simdutf8::basic::from_utf8(bytes).ok()?;
        self.walk(bytes)?;
        self.layouts.learn(bytes, &self.slots);
        Some((text, &mut self.slots))
    }

    #[inline(never)]
    fn walk(&mut self, bytes: &[u8]) -> Option<()> {
        if self.members.len() == MAX_MEMBERS {
            self.members.truncate(1);
            (self.members[UNKNOWN].first, self.members[UNKNOWN].next) = (UNKNOWN, UNKNOWN);
            self.by_lead.clear();
            self.by_initials.fill(UNKNOWN as u16);
        }
        self.slots.fill(Slot::default());
        self.spans.fill(0..0);
        let start = tokens::space(bytes, 0);
        if *bytes.get(start)? != b'{' {
            return None;
        }
        let end = self.object(bytes, start, Place { want: ROOT, member: UNKNOWN, depth: 0, used: false })?;
        (tokens::space(bytes, end) == bytes.len()).then_some(())
    }

    fn object(&mut self, bytes: &[u8], brace: usize, place: Place) -> Option<usize> {
        let (mut at, mut previous, mut guess) = (brace, place.member, self.members[place.member].first);
        loop {
            let guessed = &self.members[guess];
            let mut want = guessed.want;
            if guessed.begins(&bytes[at..], place.want) {
                at += guessed.lead.len();
            } else {
                let (first, initials) = (at == brace, initials(&bytes[at..], place.want));
                guess = self.by_initials[initials].into();
                let guessed = &self.members[guess];
                if guessed.begins(&bytes[at..], place.want) && first == (bytes[at] == b'{') {
                    (at, want) = (at + guessed.lead.len(), guessed.want);
                } else {
                    let next = tokens::space(bytes, at + usize::from(first));
                    let key = match *bytes.get(next)? {
                        b'}' => return Some(next + 1),
                        _ if first => next,
                        b',' => tokens::space(bytes, next + 1),
                        _ => return None,
                    };
                    (at, guess, want) = self.learn(bytes, at, key, place.want)?;
                    self.by_initials[initials] = guess as u16;
                }
                let previous = &mut self.members[previous];
                *(if first { &mut previous.first } else { &mut previous.next }) = guess;
            }
            at = self.value(bytes, at, Place { want, member: guess, ..place })?;
            (previous, guess) = (guess, self.members[guess].next);
        }
    }

    /// Reads a key that was not guessed. Gives the position of its value, its member and its want.
    #[inline(never)]
    fn learn(&mut self, bytes: &[u8], lead: usize, key: usize, scope: usize) -> Option<(usize, usize, usize)> {
        if *bytes.get(key)? != b'"' {
            return None;
        }
        let (key_end, _) = tokens::string(bytes, key)?;
        let colon = tokens::space(bytes, key_end);
        if *bytes.get(colon)? != b':' {
            return None;
        }
        let value = tokens::space(bytes, colon + 1);
        let lead = &bytes[lead..value];
        let members = &mut self.members;
        let hash = xxh3_64(lead);
        if let Some(&known) = self.by_lead.find(hash, |&id| members[id].scope == scope && *members[id].lead == *lead) {
            return Some((value, known, members[known].want));
        }
        let mut name = String::new();
        let named = scope != NOTHING
            && tokens::unescape(str::from_utf8(&bytes[key + 1..key_end - 1]).ok()?, &mut name).is_some();
        let want = if named { self.wants[scope].key(&name) } else { NOTHING };
        if members.len() == MAX_MEMBERS || lead.len() > MAX_MEMBER_BYTES {
            return Some((value, UNKNOWN, want));
        }
        members.push(Member::new(lead, scope, want));
        self.by_lead.insert_unique(hash, members.len() - 1, |&id| xxh3_64(&members[id].lead));
        Some((value, members.len() - 1, want))
    }

    #[inline(always)]
    fn value(&mut self, bytes: &[u8], mut at: usize, place: Place) -> Option<usize> {
        if *bytes.get(at)? <= b' ' {
            at = tokens::space(bytes, at);
        }
        // Of two members with one name, the last counts. But a member "a" takes nothing from a member "a.b".
        for &slot in &self.wants[place.want].below {
            if self.spans[place.want].contains(&(self.slots[slot].start as usize)) {
                self.slots[slot] = Slot::default();
            }
        }
        let (end, kind) = match *bytes.get(at)? {
            b'{' | b'[' => (self.nested(bytes, at, place)?, Kind::Json),
            _ => tokens::scalar(bytes, at)?,
        };
        if place.want != NOTHING {
            self.spans[place.want] = at..end;
            if let Some(slot) = self.wants[place.want].slot {
                self.slots[slot] = Slot::of_token(kind, at, end);
            }
        }
        Some(end)
    }

    #[inline(never)]
    fn nested(&mut self, bytes: &[u8], at: usize, outer: Place) -> Option<usize> {
        let used = outer.used || self.wants[outer.want].slot.is_some();
        let place = Place { depth: outer.depth + 1, used, ..outer };
        if place.depth > MAX_DEPTH {
            // serde_json skips any depth without recursion.
            let mut values = serde_json::Deserializer::from_slice(&bytes[at..]).into_iter::<IgnoredAny>();
            return (!used && values.next()?.is_ok()).then(|| at + values.byte_offset());
        }
        if bytes[at] == b'{' { self.object(bytes, at, place) } else { self.array(bytes, at, place) }
    }

    fn array(&mut self, bytes: &[u8], bracket: usize, place: Place) -> Option<usize> {
        let (mut at, mut index) = (tokens::space(bytes, bracket + 1), 0);
        if *bytes.get(at)? == b']' {
            return Some(at + 1);
        }
        loop {
            let want = self.wants[place.want].index(index);
            at = tokens::space(bytes, self.value(bytes, at, Place { want, ..place })?);
            match *bytes.get(at)? {
                b',' => (at, index) = (at + 1, index + 1),
                b']' => return Some(at + 1),
                _ => return None,
            }
        }
    }
}
