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
    for path in fields.paths() {
        add_flat_names(&mut wants, &path.0);
    }
    wants
}

/// Lets `a.b` also find a member named "a.b", as it does a CSV column.
fn add_flat_names(wants: &mut [Want], steps: &[Step]) {
    let down = |node: usize, step: &Step| wants[node].child(|known| known == step);
    let (mut nodes, mut leaf) = (Vec::new(), ROOT);
    for step in steps {
        nodes.push(leaf);
        leaf = down(leaf, step);
    }
    let mut name = String::new();
    for (step, node) in steps.iter().zip(nodes).rev() {
        let Step::Key(key) = step else { return };
        name = if name.is_empty() { key.clone() } else { format!("{key}.{name}") };
        if wants[node].key(&name) == NOTHING {
            wants[node].children.push((Step::Key(name.clone()), leaf));
        }
    }
}
