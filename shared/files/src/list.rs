//! Loads a list from a file.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use weirstat_job::Job;
use weirstat_service::{List, Loading, Work};

use crate::Origin;

const BLOCK_BYTES: u64 = 64 << 10;
const MAX_LINE_BYTES: usize = 1 << 20;

/// Loads the job's list from `path`, and says how many entries it has.
pub fn load_list(job: &mut Job, path: &Path) -> Result<usize, String> {
    let Work::Pass { gate, .. } = &mut job.work else { return Ok(0) };
    let Some(list) = gate.list() else { return Ok(0) };
    let place = |why: String| format!("job `{}`: the list in {}: {why}", job.name, path.display());
    if Origin::Path(path.to_owned()).is_stream() {
        return Err(place("it must be a regular file, as it is read twice".to_owned()));
    }
    list.begin(job.memory.total);
    loop {
        read(list, path).map_err(|error| place(error.to_string()))?;
        if list.finish().map_err(place)? == Loading::Done {
            return Ok(list.size().0);
        }
    }
}

fn read(list: &mut dyn List, path: &Path) -> io::Result<()> {
    let (mut file, mut block, mut number) = (BufReader::new(Origin::Path(path.to_owned()).open()?), Vec::new(), 0u64);
    let fault = |number: u64, why| io::Error::other(format!("line {number} {why}"));
    loop {
        block.clear();
        (&mut file).take(BLOCK_BYTES).read_to_end(&mut block)?;
        (&mut file).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut block)?;
        if block.is_empty() {
            return Ok(());
        }
        let (text, mut start) = (str::from_utf8(&block).ok(), 0);
        // Most lists are keys and no more.
        let is_plain = block.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b'\n' | b'\r' | b'$'..=b'~'));
        let has_lone_return = memchr::memchr_iter(b'\r', &block).any(|at| block.get(at + 1) != Some(&b'\n'));
        for end in memchr::memchr_iter(b'\n', &block).chain((!block.ends_with(b"\n")).then_some(block.len())) {
            let span = std::mem::replace(&mut start, end + 1)..end;
            number += 1;
            if span.len() >= MAX_LINE_BYTES {
                return Err(fault(number, "is longer than 1 MiB"));
            }
            let line = text.map_or_else(|| str::from_utf8(&block[span.clone()]).ok(), |text| text.get(span.clone()));
            match line.filter(|line| is_plain || !line.contains('\0')) {
                None => return Err(fault(number, "is not UTF-8 text; save the file as UTF-8")),
                Some(line) if is_plain && !has_lone_return => {
                    if let key = line.trim_ascii_end()
                        && !key.is_empty()
                    {
                        list.set_written(key, true);
                    }
                }
                Some(line) => keys_in(line).for_each(|key| list.set_written(key, true)),
            }
        }
    }
}

fn keys_in(line: &str) -> impl Iterator<Item = &str> {
    line.split('\r').map(without_comment).filter(|key| !key.is_empty())
}

/// A comment begins with a `#` that starts the line or follows a space. Joined files may have a byte-order mark inside.
fn without_comment(line: &str) -> &str {
    let line = line.trim_start_matches('\u{FEFF}');
    let comment = line.match_indices('#').find(|(at, _)| *at == 0 || line[..*at].ends_with(char::is_whitespace));
    line[..comment.map_or(line.len(), |(at, _)| at)].trim()
}
