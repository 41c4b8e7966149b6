//! Opens files, one after another.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use weirstat_formats::{Layout, TEXT_FIELD};
use weirstat_job::Job;
use weirstat_job::input::Format;

use crate::Error;
use crate::blocks::{Block, Blocks, Cut};
use crate::container::{self, Container};
use crate::header::Expected;
use crate::progress::Progress;
use crate::records::{Delimited, OneByOne, buffered};

const JSON_ENDINGS: [&str; 3] = ["json", "jsonl", "ndjson"];

pub enum Origin {
    Path(PathBuf),
    /// A stream of JSON lines, unless the job says otherwise, and its name for messages.
    Stream(Box<dyn Read + Send>, String),
}

impl Origin {
    pub fn is_stream(&self) -> bool {
        match self {
            Self::Path(path) => path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()),
            Self::Stream(..) => true,
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stream(_, name) => name.clone(),
        }
    }
}

/// An `--input`. Its place among them is the partition that its records are said to come from.
pub struct Feed {
    /// With none, it is for every input that no job writes and no other feed names.
    pub topic: Option<String>,
    pub origin: Origin,
}

/// A job, and one of its sources.
pub type Reader = (usize, usize);

/// The feeds that the same readers share, to be read one after another.
pub struct Chain {
    pub readers: Vec<Reader>,
    format: Option<Format>,
    /// How its topic would be written.
    layout: Layout,
    expected: Expected,
    waiting: VecDeque<(u32, Origin)>,
    /// With its name.
    open: Option<(Box<dyn Cut>, String)>,
    progress: Option<Arc<Progress>>,
}

impl Chain {
    pub fn new(readers: Vec<Reader>, jobs: &[Arc<Job>]) -> Self {
        let sources = || readers.iter().map(|&(job, source)| &jobs[job].sources[source]);
        let paths = readers.iter().flat_map(|(job, _)| jobs[*job].fields.paths());
        let expected = Expected {
            names: paths.map(|path| path.column_name()).collect(),
            separator: sources().find_map(|source| source.separator),
            decimal_mark: sources().find_map(|source| source.decimal_mark),
        };
        let layout = sources().map(|source| source.layout.clone()).find(|layout| !matches!(layout, Layout::Json));
        let (format, layout) = (sources().find_map(|source| source.format), layout.unwrap_or(Layout::Json));
        let (waiting, progress) = (VecDeque::new(), Progress::shared());
        Self { readers, format, layout, expected, waiting, open: None, progress }
    }

    pub fn push(&mut self, feed: u32, origin: Origin) {
        self.progress.take_if(|_| origin.is_stream());
        if let (Origin::Path(path), Some(progress)) = (&origin, &self.progress) {
            progress.expect(path.metadata().map_or(0, |file| file.len()));
        }
        self.waiting.push_back((feed, origin));
    }

    fn paths(&self) -> impl Iterator<Item = (u32, &PathBuf)> {
        self.waiting
            .iter()
            .filter_map(|(feed, origin)| if let Origin::Path(path) = origin { Some((*feed, path)) } else { None })
    }

    /// The size of the files that it has not begun.
    pub fn bytes(&self) -> u64 {
        self.paths().filter_map(|(_, path)| path.metadata().ok()).map(|file| file.len()).sum()
    }

    /// Whether the names of those files say that they are JSON lines, and not compressed.
    pub fn is_plain_json(&self) -> bool {
        let ends_so = |path: &PathBuf| {
            path.extension().is_some_and(|ending| JSON_ENDINGS.iter().any(|json| ending.eq_ignore_ascii_case(json)))
        };
        self.paths().all(|(_, path)| ends_so(path))
    }

    /// Another reading of those files.
    pub fn again(&self, jobs: &[Arc<Job>]) -> Self {
        let mut again = Self::new(self.readers.clone(), jobs);
        self.paths().for_each(|(feed, path)| again.push(feed, Origin::Path(path.clone())));
        again
    }

    pub fn next(&mut self, spare: Vec<u8>) -> Result<Option<Block>, Error> {
        let unreadable = |name: &str, why: io::Error| Error::Input(format!("cannot read {name}: {why}"));
        let mut spare = Some(spare);
        self.progress.iter().for_each(|progress| progress.show_if_slow());
        loop {
            if let Some((file, name)) = &mut self.open
                && let Some(block) = file.cut(spare.take().unwrap_or_default()).map_err(|why| unreadable(name, why))?
            {
                return Ok(Some(block));
            }
            let Some((feed, origin)) = self.waiting.pop_front() else {
                (self.open, self.progress) = (None, None);
                return Ok(None);
            };
            let name = origin.name();
            self.open = Some((self.begin(feed, origin).map_err(|why| unreadable(&name, why))?, name));
        }
    }

    fn begin(&self, feed: u32, origin: Origin) -> io::Result<Box<dyn Cut>> {
        let (extension, is_live) = (origin.extension(), origin.is_stream());
        let opened = origin.unpack(self.progress.as_deref())?;
        if opened.magic == container::MAGIC {
            let records = Container::open(buffered(opened.bytes))?;
            return Ok(Box::new(OneByOne { feed, layout: Layout::Bare(Arc::clone(&records.schema)), records }));
        }
        Ok(match (self.format_of(&extension, &opened.magic), self.layout.clone()) {
            (Format::Json, _) => Blocks::json(feed, opened.text())?,
            (Format::Text, _) => Box::new(Blocks::text(feed, opened.text())),
            (Format::Csv, Layout::Csv(table)) => Box::new(Blocks::headless(feed, opened.text(), table)),
            (Format::Csv, _) => Box::new(Blocks::csv(feed, opened.text(), &self.expected, is_live)?),
            (Format::Protobuf, layout @ (Layout::Schema(_) | Layout::Registry(_))) => {
                Box::new(OneByOne { feed, layout, records: Delimited { file: buffered(opened.bytes), count: 0 } })
            }
            (Format::Protobuf, _) => {
                return Err(io::Error::other("Protobuf needs a .proto file; set the input's `schema`"));
            }
            (Format::Avro, _) => {
                return Err(io::Error::other("it is not an Avro container file, which begins with `Obj`"));
            }
        })
    }

    /// The job for a binary topic can be tried on a sample in JSON or CSV, so there a file's name comes first.
    fn format_of(&self, extension: &str, magic: &[u8]) -> Format {
        let is_json = magic.trim_ascii_start().starts_with(b"{\"");
        let wants_lines = !self.expected.names.is_empty() && self.expected.names.iter().all(|name| name == TEXT_FIELD);
        match (self.format, extension, &self.layout) {
            (Some(format @ (Format::Json | Format::Csv | Format::Text)), ..) => format,
            _ if JSON_ENDINGS.contains(&extension) => Format::Json,
            (_, "csv" | "tsv", _) | (_, _, Layout::Csv(_)) => Format::Csv,
            (Some(format), ..) => format,
            (_, "avro", _) => Format::Avro,
            (_, "pb" | "binpb" | "protobuf", _) => Format::Protobuf,
            _ if is_json => Format::Json,
            (_, _, Layout::Schema(schema)) if !schema.is_avro() => Format::Protobuf,
            (_, "txt" | "log", _) if wants_lines => Format::Text,
            _ if self.expected.separator.is_some() || self.expected.decimal_mark.is_some() => Format::Csv,
            _ => Format::Json,
        }
    }
}
