//! Which fields of each message hold what the job wants.

use std::sync::Arc;

use weirstat_record::Step;
use weirstat_record::wants::{self, NOTHING, Want};

use super::json::Writer;
use super::wire::{self, Special, Wire};
use super::{Field, Message, Schema, Shape};
use crate::cursor::{Cursor, Decoded};
use crate::scalar::{Scalar, fill_json};
use crate::schema::Scratch;

pub struct Plan {
    pub name: String,
    schema: Arc<Schema>,
    message: usize,
    root: Reading,
    lists: usize,
}

/// What to do with one message.
#[derive(Default)]
struct Reading {
    /// For each low field number, the place of its action, or `UNWANTED`.
    by_number: Vec<u8>,
    actions: Vec<(Field, Action)>,
    /// Fields that a slot takes whole or by default, once all of the message has been seen.
    at_end: Vec<(Field, usize)>,
}

const UNWANTED: u8 = u8::MAX;
const LOW_NUMBERS: usize = 128;

#[repr(u8)]
enum Action {
    Take(Take),
    /// The place of its count, and what to take of some items.
    List(usize, Vec<(usize, Take)>),
    /// The fields of an entry, and what to take of some values.
    Map(Box<[Field; 2]>, Vec<(String, Take)>),
}

/// What to do with one value.
#[repr(u8)]
enum Take {
    Scalar(usize),
    Special(Special, usize),
    /// A message: the slot that takes it whole, if one does, and how to read its fields.
    Message(usize, Option<usize>, Box<Reading>),
}

struct Planner<'a> {
    messages: &'a [Message],
    wants: &'a [Want],
    lists: usize,
}

impl Planner<'_> {
    /// It goes only as deep as the job's paths do, so a recursive schema is no matter.
    fn reading(&mut self, message: usize, at: usize) -> Reading {
        let (message, mut reading) = (&self.messages[message], Reading::default());
        for field in &message.fields {
            let child = if message.is_transparent { at } else { self.wants[at].key(&field.name) };
            if child != NOTHING {
                reading.at_end.extend(self.wants[child].slot.map(|slot| (field.clone(), slot)));
                reading.actions.extend(self.action(field, child).map(|action| (field.clone(), action)));
            }
        }
        let place = |number| reading.actions.iter().position(|(field, _)| field.number as usize == number);
        reading.by_number = (0..LOW_NUMBERS).map(|number| place(number).map_or(UNWANTED, |at| at as u8)).collect();
        reading
    }

    fn action(&mut self, field: &Field, at: usize) -> Option<Action> {
        let children = self.wants[at].children.iter();
        match (&field.shape, field.message().map(|message| &self.messages[message].fields[..])) {
            (Shape::Single(_), _) => self.take(field, at).map(Action::Take),
            (Shape::Map, Some([key, value])) => {
                let wanted = children.filter_map(|(step, child)| match step {
                    Step::Key(key) => Some((key.clone(), self.take(value, *child)?)),
                    Step::Index(_) => None,
                });
                Some(Action::Map(Box::new([key.clone(), value.clone()]), wanted.collect()))
            }
            _ => {
                let wanted = children.filter_map(|(step, child)| match step {
                    Step::Index(index) => Some((*index, self.take(field, *child)?)),
                    Step::Key(_) => None,
                });
                let wanted = wanted.collect();
                self.lists += 1;
                Some(Action::List(self.lists - 1, wanted))
            }
        }
    }

    fn take(&mut self, field: &Field, at: usize) -> Option<Take> {
        let want = &self.wants[at];
        let Some(message) = field.message() else { return want.slot.map(Take::Scalar) };
        match (self.messages[message].special, want.slot) {
            (Some(special), Some(slot)) if want.children.is_empty() => Some(Take::Special(special, slot)),
            _ => {
                let whole = want.slot.filter(|_| !self.messages[message].is_transparent);
                Some(Take::Message(message, whole, Box::new(self.reading(message, at))))
            }
        }
    }
}

impl Plan {
    pub fn new(schema: &Arc<Schema>, message: usize, wants: &[Want]) -> Self {
        let mut planner = Planner { messages: &schema.messages, wants, lists: 0 };
        let (root, name) = (planner.reading(message, wants::ROOT), schema.messages[message].name.clone());
        Self { name, schema: Arc::clone(schema), message, root, lists: planner.lists }
    }

    #[inline]
    pub fn read(&self, bytes: &[u8], scratch: &mut Scratch) -> Decoded<()> {
        scratch.counts.clear();
        scratch.counts.resize(self.lists, 0);
        self.walk(&self.root, bytes, scratch)
    }

    pub fn write_json(&self, bytes: &[u8], out: &mut Vec<u8>) -> Decoded<()> {
        Writer::new(&self.schema.messages, out).message(self.message, bytes, 0)
    }

    fn walk(&self, reading: &Reading, bytes: &[u8], scratch: &mut Scratch) -> Decoded<()> {
        let mut cursor = Cursor(bytes);
        while !cursor.0.is_empty() {
            let (number, wire) = wire::next(&mut cursor)?;
            let found = match reading.by_number.get(number as usize) {
                Some(&at) => reading.actions.get(usize::from(at)).filter(|_| at != UNWANTED),
                None => reading.actions.iter().find(|(field, _)| u64::from(field.number) == number),
            };
            match found {
                None => {}
                Some((field, Action::Take(take))) => self.take(take, field, wire, scratch)?,
                Some((field, action)) => self.take_item(action, field, wire, scratch)?,
            }
        }
        for (field, slot) in &reading.at_end {
            if !scratch.row.has(*slot) {
                self.finish(field, *slot, bytes, scratch)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&self, take: &Take, field: &Field, wire: Wire<'_>, scratch: &mut Scratch) -> Decoded<()> {
        match take {
            Take::Scalar(slot) => field.scalar(wire)?.fill(&mut scratch.row, *slot),
            Take::Special(special, slot) => special.scalar(field.check(wire)?.bytes)?.fill(&mut scratch.row, *slot),
            Take::Message(message, whole, reading) => {
                let bytes = field.check(wire)?.bytes;
                whole.map_or(Ok(()), |slot| self.take_whole(*message, slot, bytes, scratch))?;
                self.walk(reading, bytes, scratch)
            }
        }
    }

    #[inline(never)]
    fn take_whole(&self, message: usize, slot: usize, bytes: &[u8], scratch: &mut Scratch) -> Decoded<()> {
        let (messages, Scratch { row, json, .. }) = (&self.schema.messages, scratch);
        match messages[message].special {
            Some(special) => special.scalar(bytes)?.fill(row, slot),
            None => fill_json(row, slot, json, |out| Writer::new(messages, out).message(message, bytes, 0)),
        }
    }

    #[inline(never)]
    fn take_item(&self, action: &Action, field: &Field, wire: Wire<'_>, scratch: &mut Scratch) -> Decoded<()> {
        match action {
            Action::Take(take) => self.take(take, field, wire, scratch),
            Action::List(count, wanted) => field.items(wire, |item| {
                scratch.counts[*count] += 1;
                let take = wanted.iter().find(|(index, _)| index + 1 == scratch.counts[*count]);
                take.map_or(Ok(()), |(_, take)| self.take(take, field, item, scratch))
            }),
            Action::Map(fields, wanted) => {
                let (key, value) = wire::entry(&fields[0], &fields[1], wire)?;
                let take = wanted.iter().find(|(name, _)| match key {
                    Scalar::Text(key) => key == name.as_bytes(),
                    _ => key.to_string() == *name,
                });
                take.map_or(Ok(()), |(_, take)| self.take(take, &fields[1], value, scratch))
            }
        }
    }

    /// Fills a slot that no single value has: with a default, or with a whole list or map.
    #[inline(never)]
    fn finish(&self, field: &Field, slot: usize, message: &[u8], scratch: &mut Scratch) -> Decoded<()> {
        let Scratch { row, json, .. } = scratch;
        match field.shape {
            Shape::Single(_) => field.default().map_or(Ok(Scalar::Null), |wire| field.scalar(wire))?.fill(row, slot),
            _ => fill_json(row, slot, json, |out| Writer::new(&self.schema.messages, out).field(field, message, 0)),
        }
    }
}
