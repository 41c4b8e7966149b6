use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    /// Counts from 0.
    Index(usize),
}

/// The place of a value in a record, such as `geometry.coordinates[2]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// The path with no quotes, as a CSV header would spell it.
    pub fn column_name(&self) -> String {
        self.spell(str::to_owned)
    }

    fn spell(&self, key: impl Fn(&str) -> String) -> String {
        let step = |(position, step): (usize, &Step)| match step {
            Step::Key(name) if position == 0 => key(name),
            Step::Key(name) => format!(".{}", key(name)),
            Step::Index(index) => format!("[{index}]"),
        };
        self.0.iter().enumerate().map(step).collect()
    }
}

/// The path as a job file must spell it.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(|name| {
            let plain = name.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '@')
                && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '@');
            if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
        }))
    }
}

/// The fields that a job reads. A field's position here is its slot in every [`crate::Record`].
#[derive(Clone, Debug, Default)]
pub struct Fields(Vec<Path>);

impl Fields {
    pub fn slot(&mut self, path: Path) -> usize {
        self.0.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.0.push(path);
            self.0.len() - 1
        })
    }

    pub fn paths(&self) -> &[Path] {
        &self.0
    }
}
