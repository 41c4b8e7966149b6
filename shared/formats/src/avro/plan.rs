//! What to do with each part of a record, to find just the job's fields.

use std::sync::Arc;

use weirstat_record::Step;
use weirstat_record::wants::{self, NOTHING, Want};

use super::walk::Walk;
use super::{Leaf, NO_SUCH_BRANCH, Node, ROOT, Schema, choose};
use crate::cursor::Decoded;
use crate::scalar::fill_json;
use crate::schema::Scratch;

pub struct Plan {
    pub name: String,
    schema: Arc<Schema>,
    actions: Vec<Action>,
}

#[repr(u8)]
enum Action {
    /// The commonest values to pass have actions of their own.
    SkipLong,
    SkipCounted,
    SkipFixed(u64),
    SkipBool,
    /// A union of null, whose branch is written as this byte, and counted bytes.
    SkipOptional(u8),
    Skip(usize),
    Take(Leaf, usize),
    /// Takes the value of a node as JSON, and stays where it is.
    TakeJson {
        node: usize,
        slot: usize,
    },
    Branch(Vec<Vec<Action>>),
    /// The actions for some items, and the node of the rest.
    Array(Vec<(usize, Vec<Action>)>, usize),
    Map(Vec<(String, Vec<Action>)>, usize),
    Refuse,
}

impl Plan {
    pub fn new(schema: &Arc<Schema>, wants: &[Want]) -> Self {
        let planner = Planner { nodes: &schema.nodes, wants };
        Self { name: schema.name.clone(), schema: Arc::clone(schema), actions: planner.actions(ROOT, wants::ROOT) }
    }

    #[inline]
    pub fn read(&self, bytes: &[u8], scratch: &mut Scratch) -> Decoded<()> {
        let is_all = self.read_first(bytes, scratch)? == bytes.len();
        is_all.then_some(()).ok_or(&"bytes are left at its end, so another schema wrote it")
    }

    /// Reads the record that `bytes` begin with, and gives its length.
    #[inline]
    pub fn read_first(&self, bytes: &[u8], scratch: &mut Scratch) -> Decoded<usize> {
        let mut walk = Walk::new(&self.schema, bytes);
        run(&self.actions, &mut walk, scratch).map(|()| bytes.len() - walk.cursor.0.len())
    }

    pub fn write_json(&self, bytes: &[u8], out: &mut Vec<u8>) -> Decoded<()> {
        Walk::new(&self.schema, bytes).write_json(ROOT, 0, out, out.len())
    }
}

struct Planner<'a> {
    nodes: &'a [Node],
    wants: &'a [Want],
}

impl Planner<'_> {
    /// It goes only as deep as the job's paths do, so a recursive schema is no matter.
    fn actions(&self, node: usize, at: usize) -> Vec<Action> {
        let want = &self.wants[at];
        let inner = match &self.nodes[node] {
            Node::Leaf(_) | Node::Array(_) if at == wants::ROOT => return vec![Action::Refuse],
            Node::Leaf(leaf) => {
                return want.slot.map_or_else(|| skip(leaf, node), |slot| vec![Action::Take(leaf.clone(), slot)]);
            }
            Node::Union(branches) => {
                let branch = |&branch: &usize| match self.nodes[branch] {
                    Node::Union(_) => vec![Action::Refuse],
                    _ => self.actions(branch, at),
                };
                let branches: Vec<_> = branches.iter().map(branch).collect();
                return vec![match branches.iter().map(Vec::as_slice).collect::<Vec<_>>()[..] {
                    [[], [Action::SkipCounted]] => Action::SkipOptional(0),
                    [[Action::SkipCounted], []] => Action::SkipOptional(2),
                    _ => Action::Branch(branches),
                }];
            }
            _ if at == NOTHING => return vec![Action::Skip(node)],
            Node::Record(fields) => {
                fields.iter().flat_map(|(name, node)| self.actions(*node, want.key(name))).collect()
            }
            Node::Array(item) => {
                let wanted = want.children.iter().filter_map(|(step, child)| match step {
                    Step::Index(index) => Some((*index, self.actions(*item, *child))),
                    Step::Key(_) => None,
                });
                vec![Action::Array(wanted.collect(), *item)]
            }
            Node::Map(value) => {
                let wanted = want.children.iter().filter_map(|(step, child)| match step {
                    Step::Key(key) => Some((key.clone(), self.actions(*value, *child))),
                    Step::Index(_) => None,
                });
                vec![Action::Map(wanted.collect(), *value)]
            }
        };
        want.slot.map(|slot| Action::TakeJson { node, slot }).into_iter().chain(inner).collect()
    }
}

fn skip(leaf: &Leaf, node: usize) -> Vec<Action> {
    vec![match leaf {
        Leaf::Null => return Vec::new(),
        Leaf::Long | Leaf::Instant(_) | Leaf::Local(_) | Leaf::TimeOfDay(_) | Leaf::Date => Action::SkipLong,
        Leaf::String | Leaf::Bytes(None) | Leaf::Decimal(None, _) | Leaf::BigDecimal => Action::SkipCounted,
        Leaf::Bytes(Some(size)) | Leaf::Decimal(Some(size), _) => Action::SkipFixed(*size),
        Leaf::Float => Action::SkipFixed(4),
        Leaf::Double => Action::SkipFixed(8),
        Leaf::Bool => Action::SkipBool,
        Leaf::Uuid | Leaf::Enum(_) => Action::Skip(node),
    }]
}

fn run(actions: &[Action], walk: &mut Walk<'_>, scratch: &mut Scratch) -> Decoded<()> {
    let mut cursor = walk.cursor;
    for action in actions {
        match action {
            Action::SkipLong => cursor.varint().map(drop)?,
            Action::SkipCounted => cursor.counted().map(drop)?,
            Action::SkipFixed(size) => cursor.take(*size).map(drop)?,
            Action::SkipBool => Leaf::Bool.read(&mut cursor).map(drop)?,
            Action::SkipOptional(null) => match cursor.array()? {
                [branch] if branch == *null => {}
                [0 | 2] => cursor.counted().map(drop)?,
                _ => return Err(NO_SUCH_BRANCH),
            },
            Action::Take(leaf, slot) => leaf.read(&mut cursor)?.fill(&mut scratch.row, *slot)?,
            other => {
                walk.cursor = cursor;
                run_nested(other, walk, scratch)?;
                cursor = walk.cursor;
            }
        }
    }
    walk.cursor = cursor;
    Ok(())
}

#[inline(never)]
fn run_nested(action: &Action, walk: &mut Walk<'_>, scratch: &mut Scratch) -> Decoded<()> {
    match action {
        Action::Skip(node) => walk.skip(*node, 0),
        Action::Branch(branches) => match &choose(branches, &mut walk.cursor)?[..] {
            [] => Ok(()),
            actions => run(actions, walk, scratch),
        },
        Action::TakeJson { node, slot } => {
            let mut ahead = *walk;
            fill_json(&mut scratch.row, *slot, &mut scratch.json, |out| ahead.write_json(*node, 0, out, 0))
        }
        Action::Array(wanted, item) => walk.items(|walk, position| match wanted.iter().find(|it| it.0 == position) {
            Some((_, actions)) => run(actions, walk, scratch),
            None => walk.skip(*item, 0),
        }),
        Action::Map(wanted, value) => walk.items(|walk, _| {
            let key = walk.cursor.counted()?;
            match wanted.iter().find(|it| it.0.as_bytes() == key) {
                Some((_, actions)) => run(actions, walk, scratch),
                None => walk.skip(*value, 0),
            }
        }),
        Action::Refuse => Err(&"it is a single value or an array, and a record must have fields"),
        other => run(std::slice::from_ref(other), walk, scratch),
    }
}
