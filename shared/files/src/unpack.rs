//! Opens a file or a pipe: unpacks it, whatever its name, and turns text into UTF-8.

use std::fs::File;
use std::io::{self, Cursor, Read};

use crate::Origin;
use crate::progress::Progress;

pub type Bytes = Box<dyn Read + Send>;

/// Bytes whose first few have been looked at.
pub struct Opened {
    pub magic: Vec<u8>,
    pub bytes: Bytes,
}

impl Opened {
    fn new(mut bytes: Bytes) -> io::Result<Self> {
        let mut magic = Vec::new();
        // A pipe's first line must not wait for more.
        while magic.len() < 4 && magic.last() != Some(&b'\n') && (&mut bytes).take(1).read_to_end(&mut magic)? > 0 {}
        Ok(Self { bytes: Box::new(Cursor::new(magic.clone()).chain(bytes)), magic })
    }

    pub fn text(self) -> Bytes {
        Box::new(encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.bytes))
    }
}

/// Text whose lines end in a carriage return alone, as Excel's "CSV (Macintosh)" does, with line feeds for those.
pub struct LoneReturns<R>(pub R);

impl<R: Read> Read for LoneReturns<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        buffer[..count].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(count)
    }
}

impl Origin {
    /// In lower case, and not that of its packing.
    pub(crate) fn extension(&self) -> String {
        let name = self.name().to_lowercase();
        let name = [".gz", ".gzip", ".zst", ".zstd"].iter().fold(&*name, |name, ending| name.trim_end_matches(ending));
        std::path::Path::new(name).extension().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(crate) fn unpack(self, progress: Option<&Progress>) -> io::Result<Opened> {
        let refuse = |what: &str| {
            io::Error::other(format!("{what} cannot be read; use JSON lines or CSV, or Avro, plain or as .gz or .zst"))
        };
        if let kind @ ("zip" | "bz2" | "xz" | "7z" | "tar" | "tgz" | "xlsx" | "xls" | "ods" | "parquet" | "orc") =
            &*self.extension()
        {
            return Err(refuse(&format!(".{kind} files")));
        }
        let opened = Opened::new(match (self, progress) {
            (Self::Path(path), _) if path.is_dir() => {
                return Err(io::Error::other(format!(
                    "it is a folder; name its files, as in {}",
                    path.join("*").display()
                )));
            }
            (Self::Path(path), Some(progress)) => progress.count(File::open(path)?),
            (Self::Path(path), None) => Box::new(File::open(path)?),
            (Self::Stream(stream, _), _) => stream,
        })?;
        match opened.magic[..] {
            [0x1F, 0x8B, ..] => Opened::new(Box::new(flate2::read::MultiGzDecoder::new(opened.bytes))),
            [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => {
                Opened::new(Box::new(zstd::Decoder::new(opened.bytes)?))
            }
            [b'P', b'K', 3, 4] | [0xD0, 0xCF, 0x11, 0xE0] => Err(refuse("a workbook or a zip archive")),
            _ => Ok(opened),
        }
    }

    /// Its text.
    pub(crate) fn open(self) -> io::Result<Bytes> {
        self.unpack(None).map(Opened::text)
    }
}
