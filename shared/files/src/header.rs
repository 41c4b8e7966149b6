//! Makes sense of how a file begins.

use std::cmp::Reverse;

use weirstat_record::csv::{self, DecimalMark, Table};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down a header is looked for.
pub const MAX_TITLE_LINES: usize = 50;

/// How many rows show how numbers are written.
const SURVEYED_ROWS: usize = 1000;

/// What the jobs say of a CSV file.
pub struct Expected {
    /// The names that its header should hold.
    pub names: Vec<String>,
    pub separator: Option<u8>,
    pub decimal_mark: Option<DecimalMark>,
}

pub struct Header {
    pub table: Table,
    /// The row as it was written, and where the next begins.
    pub row: Vec<u8>,
    pub end: usize,
    pub has_wanted: bool,
}

impl Header {
    /// For a file that needs none. If it has one all the same, that is passed as a repeat.
    pub fn given(table: Table) -> Self {
        let row = table.columns.iter().map(String::as_bytes).collect::<Vec<_>>().join(&table.separator);
        Self { table, row, end: 0, has_wanted: true }
    }

    pub fn survey(&mut self, mut rest: &[u8], expected: &Expected) {
        let separator = Some(self.table.separator);
        let rows = std::iter::from_fn(|| {
            let (row, length) = (!rest.is_empty()).then(|| next_row(rest, separator))?;
            rest = &rest[length..];
            Some(row)
        });
        let rows = rows.filter(|row| !repeats(&self.row, row)).filter_map(|row| str::from_utf8(row).ok());
        self.table.survey(rows.take(SURVEYED_ROWS), expected.decimal_mark);
    }
}

/// A file that was joined on brings its byte-order mark along.
#[inline]
pub fn repeats(header: &[u8], row: &[u8]) -> bool {
    header == row || (row.len() == header.len() + 3 && row.strip_prefix("\u{FEFF}".as_bytes()) == Some(header))
}

/// The separator that Excel's first line names, as in `sep=;`, and that line's length.
fn declared_separator(start: &[u8]) -> Option<(u8, usize)> {
    let (line, length) = next_row(start, None);
    match line.strip_prefix(b"\"").unwrap_or(line).split_first_chunk::<5>()? {
        ([name @ .., separator], _) if name.eq_ignore_ascii_case(b"sep=") && separator.is_ascii() => {
            Some((*separator, length))
        }
        _ => None,
    }
}

struct Row<'a> {
    bytes: &'a [u8],
    end: usize,
    cells: Vec<String>,
    /// Up to its last cell that is not empty.
    width: usize,
    follows_blank: bool,
}

fn first_rows(start: &[u8], mut end: usize, separator: u8) -> Vec<Row<'_>> {
    let (mut rows, mut follows_blank) = (Vec::new(), false);
    while end < start.len() && rows.len() < MAX_TITLE_LINES {
        let (bytes, length) = next_row(&start[end..], Some(separator));
        let cells = csv::cells(&String::from_utf8_lossy(bytes), separator);
        let width = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        end += length;
        let is_blank = is_blank(bytes, Some(separator));
        rows.extend((!is_blank).then_some(Row { bytes, end, cells, width, follows_blank }));
        follows_blank = is_blank;
    }
    rows
}

/// Picks the line and the separator that give most of the `wanted` names. Lines above it are dropped, so they must look
/// like titles and not like rows: be narrower, or set apart by an empty line.
pub fn find(start: &[u8], expected: &Expected) -> Option<Header> {
    let (mut best, wanted, declared) = (None, &expected.names, declared_separator(start));
    let known = expected.separator.or(declared.map(|(separator, _)| separator));
    for &separator in if known.is_some() { known.as_slice() } else { &SEPARATORS } {
        let rows = first_rows(start, declared.map_or(0, |(_, length)| length), separator);
        let is_table = 2 * rows.iter().filter(|row| row.width > 1).count() >= rows.len();
        for (index, row) in rows.iter().enumerate() {
            let found =
                wanted.iter().filter(|name| row.cells.iter().any(|cell| cell.eq_ignore_ascii_case(name))).count();
            let may_be_header = match rows[..index].iter().map(|above| above.width).max() {
                None => true,
                Some(widest) if found > 0 => widest < row.width || row.follows_blank,
                Some(widest) => widest == 1 && row.width > 1 && is_table,
            };
            let score = (found, row.width > 1, Reverse(row.end), row.width);
            if may_be_header && best.as_ref().is_none_or(|(best, _)| score > *best) {
                let is_padded = row.bytes.windows(2).any(|pair| pair == [separator, b' ']);
                let table = Table { is_padded, ..Table::new(separator, row.cells.clone()) };
                best = Some((score, Header { table, row: row.bytes.to_vec(), end: row.end, has_wanted: found > 0 }));
            }
        }
    }
    best.map(|(_, header)| header)
}

/// What makes a table unreadable, or its meaning uncertain.
pub fn fault(header: &Header, wanted: &[String]) -> Option<String> {
    let columns = &header.table.columns;
    if header.row.contains(&b'\r') && !header.row.contains(&b'\n') {
        return Some("its lines end in a carriage return alone; save it with LF or CRLF line endings".to_owned());
    }
    let twice = wanted.iter().find(|name| columns.iter().filter(|column| column == name).count() > 1)?;
    Some(format!("its header has two columns named `{twice}`"))
}

/// The first row without its line ending, and its length with it. With a separator, quoted cells may span lines.
#[inline]
pub fn next_row(bytes: &[u8], separator: Option<u8>) -> (&[u8], usize) {
    let end = separator.and_then(|separator| csv::row_end(bytes, separator)).or_else(|| memchr::memchr(b'\n', bytes));
    row_before(bytes, end)
}

/// The same, given where its line break is.
#[inline]
pub fn row_before(bytes: &[u8], end: Option<usize>) -> (&[u8], usize) {
    let row = &bytes[..end.unwrap_or(bytes.len())];
    (row.strip_suffix(b"\r").unwrap_or(row), end.map_or(bytes.len(), |end| end + 1))
}

#[inline]
pub fn is_blank(row: &[u8], separator: Option<u8>) -> bool {
    row.iter()
        .all(|&byte| byte.is_ascii_whitespace() || separator.is_some_and(|separator| byte == separator || byte == b'"'))
}
