//! Goes through any value by its type alone: to pass it, or to write it as JSON.

use weirstat_record::json::MAX_DEPTH;

use super::{Node, Schema, choose};
use crate::cursor::{Cursor, Decoded, TOO_DEEP};
use crate::scalar::{Scalar, within_json_limit};

#[derive(Clone, Copy)]
pub struct Walk<'a> {
    nodes: &'a [Node],
    pub cursor: Cursor<'a>,
    /// How many more items and fields there may be. Nulls take no bytes, so the length alone does not bound them.
    fuel: usize,
}

impl<'a> Walk<'a> {
    #[inline]
    pub fn new(schema: &'a Schema, bytes: &'a [u8]) -> Self {
        Self { nodes: &schema.nodes, cursor: Cursor(bytes), fuel: (1 << 16) + 4 * bytes.len() }
    }

    #[inline]
    fn burn(&mut self, values: u64) -> Decoded<()> {
        let left = usize::try_from(values).ok().and_then(|values| self.fuel.checked_sub(values));
        left.map(|left| self.fuel = left).ok_or(&"it claims far more values than it has bytes")
    }

    /// Visits each item of an array or a map, with its position. They come in blocks, and an empty one is the last.
    #[inline]
    pub fn items(&mut self, mut visit: impl FnMut(&mut Self, usize) -> Decoded<()>) -> Decoded<()> {
        let mut position = 0;
        loop {
            let count = self.cursor.zigzag()?;
            if count == 0 {
                return Ok(());
            } else if count < 0 {
                // The block's size in bytes.
                self.cursor.varint()?;
            }
            self.burn(count.unsigned_abs())?;
            for _ in 0..count.unsigned_abs() {
                visit(self, position)?;
                position += 1;
            }
        }
    }

    #[inline(always)]
    pub fn skip(&mut self, node: usize, depth: usize) -> Decoded<()> {
        match &self.nodes[node] {
            Node::Leaf(leaf) => leaf.read(&mut self.cursor).map(drop),
            nested => self.skip_nested(nested, depth + 1),
        }
    }

    fn skip_nested(&mut self, node: &Node, depth: usize) -> Decoded<()> {
        // A union is a level here, and none in JSON.
        if depth > 2 * MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        match node {
            Node::Leaf(leaf) => leaf.read(&mut self.cursor).map(drop),
            Node::Record(fields) => {
                self.burn(fields.len() as u64)?;
                fields.iter().try_for_each(|(_, node)| self.skip(*node, depth))
            }
            Node::Union(branches) => choose(branches, &mut self.cursor).and_then(|node| self.skip(*node, depth)),
            Node::Array(item) => self.items(|walk, _| walk.skip(*item, depth)),
            Node::Map(value) => self.items(|walk, _| walk.cursor.counted().and_then(|_| walk.skip(*value, depth))),
        }
    }

    /// Appends a value as JSON, which began at `start` in `out`.
    pub fn write_json(&mut self, node: usize, depth: usize, out: &mut Vec<u8>, start: usize) -> Decoded<()> {
        if depth > 2 * MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        within_json_limit(out, start)?;
        let member = |walk: &mut Self, position: usize, key: Option<Scalar<'_>>, node: usize, out: &mut Vec<u8>| {
            out.extend((position > 0).then_some(b','));
            if let Some(key) = key {
                key.write_json(out);
                out.push(b':');
            }
            walk.write_json(node, depth + 1, out, start)
        };
        match &self.nodes[node] {
            Node::Leaf(leaf) => leaf.read(&mut self.cursor)?.write_json(out),
            Node::Union(branches) => {
                let branch = *choose(branches, &mut self.cursor)?;
                self.write_json(branch, depth + 1, out, start)?;
            }
            Node::Record(fields) => {
                self.burn(fields.len() as u64)?;
                out.push(b'{');
                for (position, (name, node)) in fields.iter().enumerate() {
                    member(self, position, Some(Scalar::Name(name)), *node, out)?;
                }
                out.push(b'}');
            }
            Node::Array(item) => {
                out.push(b'[');
                self.items(|walk, position| member(walk, position, None, *item, out))?;
                out.push(b']');
            }
            Node::Map(value) => {
                out.push(b'{');
                self.items(|walk, position| {
                    let key = Scalar::Text(walk.cursor.counted()?);
                    member(walk, position, Some(key), *value, out)
                })?;
                out.push(b'}');
            }
        }
        Ok(())
    }
}
