//! Opens files, one after another.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weirstat_job::Job;
use weirstat_job::input::Format;

use crate::Error;
use crate::blocks::{Block, Blocks};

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

    fn format(&self) -> Format {
        let name = self.name().to_lowercase();
        let is_table = [".csv", ".tsv"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending));
        if is_table { Format::Csv } else { Format::Json }
    }

    pub(crate) fn open(self) -> io::Result<Box<dyn Read + Send>> {
        let bytes: Box<dyn Read + Send> = match self {
            Self::Path(path) => match extension(&path).as_str() {
                "gz" => Box::new(flate2::read::MultiGzDecoder::new(File::open(path)?)),
                kind @ ("zst" | "zip" | "bz2" | "xz" | "xlsx" | "xls" | "parquet" | "avro") => {
                    return Err(io::Error::other(format!(
                        ".{kind} files cannot be read; use JSON lines or CSV, gzipped or not"
                    )));
                }
                _ => Box::new(File::open(path)?),
            },
            Self::Stream(stream, _) => stream,
        };
        Ok(Box::new(encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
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
    /// The names that a CSV header is expected to hold.
    wanted: Vec<String>,
    waiting: VecDeque<(u32, Origin)>,
    open: Option<Blocks>,
}

impl Chain {
    pub fn new(readers: Vec<Reader>, jobs: &[Arc<Job>]) -> Self {
        let format = readers.iter().find_map(|&(job, source)| jobs[job].sources[source].format);
        let wanted =
            readers.iter().flat_map(|(job, _)| jobs[*job].fields.paths()).map(|path| path.column_name()).collect();
        Self { readers, format, wanted, waiting: VecDeque::new(), open: None }
    }

    pub fn push(&mut self, feed: u32, origin: Origin) {
        self.waiting.push_back((feed, origin));
    }

    pub fn next(&mut self, spare: Vec<u8>) -> Result<Option<Block>, Error> {
        let mut spare = Some(spare);
        loop {
            if let Some(blocks) = &mut self.open
                && let Some(block) = blocks.next(spare.take().unwrap_or_default())?
            {
                return Ok(Some(block));
            }
            let Some((feed, origin)) = self.waiting.pop_front() else { return Ok(None) };
            let is_csv = self.format.unwrap_or_else(|| origin.format()) == Format::Csv;
            self.open = Some(Blocks::open(feed, origin, is_csv.then_some(&self.wanted))?);
        }
    }
}
