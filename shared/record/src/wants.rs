//! A job's field paths as a tree, which a reader walks along with the record.

use crate::{Fields, Step};

/// The node of every value that no path leads into.
pub const NOTHING: usize = 0;
pub const ROOT: usize = 1;

#[derive(Default)]
pub struct Want {
    pub slot: Option<usize>,
    /// The slots of all paths that go on from here.
    pub below: Vec<usize>,
    pub children: Vec<(Step, usize)>,
}

impl Want {
    pub fn key(&self, name: &str) -> usize {
        self.child(|step| matches!(step, Step::Key(key) if key == name))
    }

    #[inline]
    pub fn index(&self, position: usize) -> usize {
        self.child(|step| matches!(step, Step::Index(index) if *index == position))
    }

    #[inline]
    fn child(&self, is_it: impl Fn(&Step) -> bool) -> usize {
        self.children.iter().find(|(step, _)| is_it(step)).map_or(NOTHING, |(_, child)| *child)
    }
}

pub fn tree(fields: &Fields) -> Vec<Want> {
    let mut wants = vec![Want::default(), Want::default()];
    for (slot, path) in fields.paths().iter().enumerate() {
        let mut node = ROOT;
        for step in &path.0 {
            wants[node].below.push(slot);
            let mut child = wants[node].child(|known| known == step);
            if child == NOTHING {
                child = wants.len();
                wants[node].children.push((step.clone(), child));
                wants.push(Want::default());
            }
            node = child;
        }
        wants[node].slot = Some(slot);
    }
    wants
}
