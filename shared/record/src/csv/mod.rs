//! Finds a job's fields in the rows of a CSV file, in place.

mod decimals;

use bumpalo::Bump;
use wide::u8x16;

use crate::record::{Kind, Slot, Whole, as_text, within_limit};
use crate::{Envelope, Fields, Reason, Record, Reject, Value, json};
pub(crate) use decimals::is_ambiguous;
pub use decimals::{DecimalMark, Numerals};

/// What a file's header and the job's settings say about its rows.
#[derive(Clone, Debug)]
pub struct Table {
    pub separator: u8,
    /// Whether the header has spaces after its separators, in which case those around cells mean nothing.
    pub is_padded: bool,
    pub columns: Vec<String>,
    /// Of each column.
    pub numerals: Vec<Numerals>,
    pub null_values: Vec<String>,
}

impl Table {
    pub fn new(separator: u8, columns: Vec<String>) -> Self {
        let numerals = vec![Numerals::Plain; columns.len()];
        Self { separator, is_padded: false, columns, numerals, null_values: Vec::new() }
    }

    #[inline(always)]
    fn slot(&self, row: &str, mut start: usize, mut end: usize, numerals: Numerals, own: &mut String) -> Slot {
        let mut cell = &row[start..end];
        if self.is_padded {
            start = end - cell.trim_ascii_start().len();
            cell = cell.trim_ascii();
            end = start + cell.len();
        }
        let quotes = usize::from(cell.len() >= 2 && cell.starts_with('"') && cell.ends_with('"'));
        cell = &cell[quotes..cell.len() - quotes];
        let own_start = own.len();
        let kind = if cell.is_empty() || self.null_values.iter().any(|null| null == cell) {
            Kind::Null
        } else if numerals != Numerals::Marked(DecimalMark::Comma) && json::is_number(cell) {
            Kind::Number
        } else if numerals.may_hold(cell) && numerals.respell(cell, own) {
            return Slot::new(Kind::Respelt, own_start, own.len());
        } else if numerals == Numerals::Marked(DecimalMark::Comma) && json::is_number(cell) {
            Kind::Number
        } else if quotes == 1 && cell.contains('"') {
            undouble_quotes(cell, own);
            return Slot::new(Kind::Escaped, own_start, own.len());
        } else {
            Kind::Text
        };
        Slot::new(kind, start + quotes, end - quotes)
    }
}

#[inline(never)]
fn undouble_quotes(cell: &str, out: &mut String) {
    for (index, part) in cell.split("\"\"").enumerate() {
        out.extend([if index == 0 { "" } else { "\"" }, part]);
    }
}

/// A table, and where the cells of the row that was last read end.
pub(crate) struct Cells {
    table: Table,
    /// What stands before each column's value in JSON, such as `,"name":`.
    leads: Vec<Vec<u8>>,
    ends: Vec<usize>,
}

impl Cells {
    fn new(table: Table) -> Self {
        let lead = |(index, column): (usize, &String)| {
            format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::Value::from(&**column)).into_bytes()
        };
        Self { leads: table.columns.iter().enumerate().map(lead).collect(), table, ends: Vec::new() }
    }

    pub(crate) fn write_json(&self, row: &str, out: &mut Vec<u8>) {
        let needs_escapes = row.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\'));
        let (mut own, mut start) = (String::new(), 0);
        for ((lead, &end), &numerals) in self.leads.iter().zip(&self.ends).zip(&self.table.numerals) {
            out.extend_from_slice(lead);
            let slot = self.table.slot(row, start, end, numerals, &mut own);
            let span = slot.start as usize..slot.end as usize;
            match slot.kind {
                Kind::Number => out.extend_from_slice(&row.as_bytes()[span]),
                Kind::Respelt => out.extend_from_slice(&own.as_bytes()[span]),
                Kind::Text if !needs_escapes => {
                    out.push(b'"');
                    out.extend_from_slice(&row.as_bytes()[span]);
                    out.push(b'"');
                }
                Kind::Text => Value::Text(&row[span]).write_json(out),
                Kind::Escaped => Value::Text(&own[span]).write_json(out),
                _ => out.extend_from_slice(b"null"),
            }
            start = end + 1;
        }
        out.push(b'}');
    }
}

/// The cells of a row, unquoted and trimmed.
pub fn cells(row: &str, separator: u8) -> Vec<String> {
    let (mut ends, mut start) = (Vec::new(), 0);
    cell_ends(row.as_bytes(), separator, &mut ends);
    let name = |end: usize| {
        let cell = row[std::mem::replace(&mut start, end + 1)..end].trim();
        let quoted = cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
        quoted.map_or_else(|| cell.to_owned(), |inner| inner.trim().replace("\"\"", "\""))
    };
    ends.into_iter().map(name).collect()
}

/// The position after the quote that closes the one at `open`.
fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr::memchr(b'"', &bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// The line feed that ends the first row of `bytes`, or `None` if more bytes are needed to tell.
///
/// A quoted cell may hold line breaks. One whose closing quote is not at the end of a cell is a stray
/// quote instead, and must not swallow the rows after it.
#[inline]
pub fn row_end(bytes: &[u8], separator: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'\n', b'"', &bytes[at..])?;
        if bytes[at] == b'\n' {
            return Some(at);
        }
        if at == 0 || bytes[at - 1] == separator {
            let after = closing_quote(bytes, at)?;
            if [separator, b'\n', b'\r'].contains(bytes.get(after)?) {
                at = after;
                continue;
            }
        }
        at += 1;
    }
}

/// Lists where each cell of a row ends. False if a quote is out of place.
#[inline]
fn cell_ends(row: &[u8], separator: u8, ends: &mut Vec<usize>) -> bool {
    ends.clear();
    if memchr::memchr(b'"', row).is_none() {
        let (chunks, tail) = row.as_chunks::<16>();
        for (index, chunk) in chunks.iter().enumerate() {
            let mut found = u8x16::from_array(*chunk).simd_eq(u8x16::splat(separator)).to_bitmask();
            while found != 0 {
                ends.push(index * 16 + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
        ends.extend((row.len() - tail.len()..row.len()).filter(|&at| row[at] == separator));
        ends.push(row.len());
        return true;
    }
    let mut start = 0;
    while start <= row.len() {
        let end = if row.get(start) == Some(&b'"') {
            match closing_quote(row, start) {
                Some(end) if row.get(end).is_none_or(|&next| next == separator) => end,
                _ => return false,
            }
        } else {
            memchr::memchr(separator, &row[start..]).map_or(row.len(), |length| start + length)
        };
        ends.push(end);
        start = end + 1;
    }
    true
}

pub struct Reader {
    cells: Cells,
    /// The column of each field, if the file has it.
    columns: Vec<Option<(usize, Numerals)>>,
    slots: Vec<Slot>,
    unescaped: String,
    arena: Bump,
}

impl Reader {
    pub fn new(fields: &Fields, table: Table) -> Self {
        let column = |name: String| table.columns.iter().position(|column| *column == name);
        let columns = fields.paths().iter().map(|path| column(path.column_name()).map(|at| (at, table.numerals[at])));
        let columns: Vec<_> = columns.collect();
        let slots = vec![Slot::default(); columns.len()];
        Self { cells: Cells::new(table), columns, slots, unescaped: String::new(), arena: Bump::new() }
    }

    #[inline]
    pub fn read<'a>(&'a mut self, row: &'a [u8], envelope: &'a dyn Envelope) -> Result<Record<'a>, Reject> {
        // A message on a topic may keep its line ending.
        let row = if let [row @ .., b'\n'] = row { row.strip_suffix(b"\r").unwrap_or(row) } else { row };
        let text = as_text(within_limit(row)?)?;
        let Cells { table, ends, .. } = &mut self.cells;
        if !cell_ends(row, table.separator, ends) {
            return Err(Reason::Malformed.because("a quoted cell is not closed, or text follows its closing quote"));
        }
        let (cells, columns) = (ends.len(), table.columns.len());
        // Empty cells past the header's last are a spreadsheet's padding.
        if cells != columns && (cells < columns || row.len() - ends[columns - 1] > cells - columns) {
            return Err(Reason::Malformed.because(format_args!("the row has {cells} cells and the header {columns}")));
        }
        self.unescaped.clear();
        for (slot, column) in self.slots.iter_mut().zip(&self.columns) {
            if let Some((column, numerals)) = *column {
                let start = column.checked_sub(1).map_or(0, |before| ends[before] + 1);
                *slot = table.slot(text, start, ends[column], numerals, &mut self.unescaped);
            }
        }
        self.arena.reset();
        let (unescaped, slots, whole, arena) = (&self.unescaped, &self.slots, Whole::Csv(&self.cells), &self.arena);
        Ok(Record { text, unescaped, slots, whole, arena, envelope, clock: None, input: None })
    }
}
