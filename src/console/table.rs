//! Outputs as tables, for a person to read.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use serde_json::value::RawValue;
use weirstat_job::Job;
use weirstat_record::excerpt;

const PAGE_ROWS: usize = 200;
const CELL_BYTES: usize = 160;

/// An object's members as they were written, so that long numbers keep their digits.
type Members<'a> = indexmap::IndexMap<String, &'a RawValue>;
type Row = Vec<(String, String)>;

/// Gathers each job's rows, to print them in aligned pages.
#[derive(Default)]
pub struct Tables {
    pages: indexmap::IndexMap<String, Vec<Row>>,
    /// Whether to leave out jobs that pass records through.
    results_only: bool,
}

impl Tables {
    pub fn results_only() -> Self {
        Self { results_only: true, ..Self::default() }
    }

    pub fn push(&mut self, job: &Job, output: &[u8], out: &mut impl Write) -> io::Result<()> {
        let Ok(output) = serde_json::from_slice::<Members<'_>>(output) else { return Ok(()) };
        let rows = match job.summary() {
            Some(_) => result_rows(&output, job.service.name),
            None if self.results_only => return Ok(()),
            None => vec![cells(&output)],
        };
        let page = self.pages.entry(job.name.clone()).or_default();
        page.extend(rows);
        if page.len() >= PAGE_ROWS { self.print(out) } else { Ok(()) }
    }

    pub fn print(&mut self, out: &mut impl Write) -> io::Result<()> {
        for (job, rows) in self.pages.drain(..) {
            let names: indexmap::IndexSet<_> = rows.iter().flatten().map(|(name, _)| name).collect();
            let cell = |row: &'_ Row, name: &String| {
                row.iter().find(|(known, _)| known == name).map_or(String::new(), |(_, text)| text.clone())
            };
            let mut table = Table::new();
            table
                .load_style(presets::NOTHING)
                .set_header(names.iter().map(|name| excerpt(name.as_bytes(), CELL_BYTES)));
            table.add_rows(rows.iter().map(|row| names.iter().map(|name| cell(row, name)).collect::<Vec<_>>()));
            for (column, name) in table.column_iter_mut().zip(&names) {
                if rows.iter().map(|row| cell(row, name)).all(|text| text.is_empty() || text.parse::<f64>().is_ok()) {
                    column.set_cell_alignment(CellAlignment::Right);
                }
            }
            writeln!(out, "\n{job}\n{}", table.trim_fmt())?;
        }
        Ok(())
    }
}

fn members(json: &RawValue) -> Members<'_> {
    serde_json::from_str(json.get()).unwrap_or_default()
}

fn text(json: &RawValue) -> String {
    let text = serde_json::from_str::<String>(json.get()).unwrap_or_else(|_| json.get().to_owned());
    excerpt(text.as_bytes(), CELL_BYTES)
}

/// An estimate takes one cell, with its bounds if they are apart.
fn estimate(figures: &Members<'_>) -> Option<String> {
    let [estimate, lower, upper] =
        ["estimate", "lower", "upper"].map(|name| figures.get(name).map(|figure| figure.get()));
    Some(if lower? == upper? { estimate?.to_owned() } else { format!("{} ({} to {})", estimate?, lower?, upper?) })
}

fn cells(object: &Members<'_>) -> Row {
    object.iter().map(|(name, json)| (name.clone(), estimate(&members(json)).unwrap_or_else(|| text(json)))).collect()
}

/// One row for a result, or one for each of its items or records.
fn result_rows(output: &Members<'_>, service: &str) -> Vec<Row> {
    let part = |name: &str| output.get(name).map(|json| members(json)).unwrap_or_default();
    let mut row: Row =
        part("window").get("start").map(|start| ("window".to_owned(), text(start))).into_iter().collect();
    row.extend(cells(&part("group")));
    row.extend(output.get("events").map(|events| ("events".to_owned(), text(events))));
    let (mut result, mut entries) = (part("result"), Vec::<&RawValue>::new());
    if let Some(list) =
        ["items", "records"].iter().find_map(|name| serde_json::from_str(result.get(*name)?.get()).ok().zip(Some(name)))
    {
        result.shift_remove(*list.1);
        entries = list.0;
    }
    row.extend(estimate(&result).map_or_else(|| cells(&result), |text| vec![(service.to_owned(), text)]));

    let is = |name: &str, value: &str| output.get(name).is_some_and(|json| json.get() == value);
    let mut notes: Vec<_> =
        ["partial", "supplement", "overflow"].into_iter().filter(|flag| is(flag, "true")).map(str::to_owned).collect();
    notes.extend(is("closed", "false").then(|| "open".to_owned()));
    notes.extend(
        output.get("revision").filter(|_| !is("revision", "1")).map(|number| format!("revision {}", number.get())),
    );
    let alerts = output.get("alerts").and_then(|alerts| serde_json::from_str::<Vec<&RawValue>>(alerts.get()).ok());
    notes.extend(alerts.into_iter().flatten().map(|alert| format!("ALERT {}", text(alert))));
    let note = (!notes.is_empty()).then(|| ("note".to_owned(), notes.join(", ")));

    let entry_cells = |entry: &RawValue| match (estimate(&members(entry)), members(entry).get("key")) {
        (Some(weight), Some(key)) => vec![("key".to_owned(), text(key)), ("estimate".to_owned(), weight)],
        _ => vec![("record".to_owned(), text(entry))],
    };
    let mut rows: Vec<_> = entries.into_iter().map(entry_cells).collect();
    rows.resize(rows.len().max(1), Row::new());
    rows[0].splice(0..0, row);
    rows[0].extend(note);
    rows
}
