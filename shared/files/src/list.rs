//! Loads a list from a file.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use weirstat_job::Job;
use weirstat_service::{List, Loading, Work};

use crate::Origin;

const MAX_LINE_BYTES: u64 = 1 << 20;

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
    let (mut file, mut bytes) = (BufReader::with_capacity(1 << 16, Origin::Path(path.to_owned()).open()?), Vec::new());
    for number in 1u64.. {
        bytes.clear();
        let fault = |why| io::Error::other(format!("line {number} {why}"));
        match (&mut file).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            MAX_LINE_BYTES => return Err(fault("is longer than 1 MiB")),
            _ => {}
        }
        let line = str::from_utf8(&bytes).map_err(|_| fault("is not UTF-8 text; save the file as UTF-8"))?;
        // Most lines are a key and no more.
        let key = line.trim_ascii_end();
        if !key.is_empty() && key.bytes().fold(true, |is_plain, byte| is_plain & (b'$'..=b'~').contains(&byte)) {
            list.set_written(key, true);
            continue;
        }
        if line.contains('\0') {
            return Err(fault("is not UTF-8 text; save the file as UTF-8"));
        }
        for key in line.split('\r').map(without_comment).filter(|key| !key.is_empty()) {
            list.set_written(key, true);
        }
    }
    Ok(())
}

/// A comment begins with a `#` that starts the line or follows a space. Joined files may have a byte-order mark inside.
fn without_comment(line: &str) -> &str {
    let line = line.trim_start_matches('\u{FEFF}');
    let comment = line.match_indices('#').find(|(at, _)| *at == 0 || line[..*at].ends_with(char::is_whitespace));
    line[..comment.map_or(line.len(), |(at, _)| at)].trim()
}
