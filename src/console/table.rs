//! Outputs as tables, for a person to read.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use indexmap::{IndexMap, IndexSet};
use weirstat_job::{Job, Topic};
use weirstat_record::excerpt;
use weirstat_service::Work;

use super::bar;
use super::rows::{self, CELL_BYTES, Row, Style};

const PAGE_ROWS: usize = 200;
const BRIEF_ROWS: usize = 6;

#[derive(Default)]
struct Page {
    rows: Vec<Row>,
    left_out: usize,
}

/// Gathers each job's rows, to print them in aligned pages.
#[derive(Default)]
pub struct Tables {
    pages: IndexMap<String, Page>,
    is_brief: bool,
}

impl Tables {
    /// With only a few rows of each job at a time, and none of those that pass records through.
    pub fn brief() -> Self {
        Self { is_brief: true, ..Self::default() }
    }

    pub fn push(&mut self, job: &Job, topic: Topic, output: &[u8], out: &mut impl Write) -> io::Result<()> {
        if self.is_brief && matches!(job.work, Work::Pass { .. }) {
            return Ok(());
        }
        let Ok(output) = serde_json::from_slice(output) else { return Ok(()) };
        match topic {
            Topic::Predictions => self.add(&format!("{} predictions", job.name), vec![rows::of_record(&output)], out),
            _ if job.emits_results() => {
                let style = Style { figure: job.service.name, shows_end: job.windows.step().is_none() };
                self.add(&job.name, rows::of_result(&output, style), out)
            }
            _ => self.add(&job.name, vec![rows::of_record(&output)], out),
        }
    }

    /// Takes one result of a question.
    pub fn push_answer(&mut self, job: &str, result: &str, out: &mut impl Write) -> io::Result<()> {
        let style = Style { figure: "estimate", shows_end: true };
        self.add(job, rows::of_result(&serde_json::from_str(result)?, style), out)
    }

    fn add(&mut self, title: &str, rows: Vec<Row>, out: &mut impl Write) -> io::Result<()> {
        let page = self.pages.entry(title.to_owned()).or_default();
        page.rows.extend(rows);
        if self.is_brief {
            page.left_out += page.rows.len().saturating_sub(BRIEF_ROWS);
            page.rows.truncate(BRIEF_ROWS);
        }
        if page.rows.len() >= PAGE_ROWS { self.print(out) } else { Ok(()) }
    }

    pub fn print(&mut self, out: &mut impl Write) -> io::Result<()> {
        for (title, Page { rows, left_out }) in self.pages.drain(..) {
            writeln!(out, "\n{title}\n{}", lay_out(&rows).trim_fmt())?;
            if left_out > 0 {
                writeln!(out, " and {left_out} more")?;
            }
        }
        Ok(())
    }
}

fn lay_out(rows: &[Row]) -> Table {
    let names: IndexSet<_> = rows.iter().flat_map(|row| &row.cells).map(|(name, _)| name).collect();
    let cell = |row: &Row, name: &String| {
        row.cells.iter().find(|(known, _)| known == name).map_or(String::new(), |(_, text)| text.clone())
    };
    // A bar says nothing without another to compare it with.
    let figures: Vec<_> = rows.iter().filter_map(|row| row.figure).collect();
    let largest = figures.iter().copied().reduce(f64::max).filter(|largest| figures.len() > 1 && *largest > 0.0);
    let has_notes = rows.iter().any(|row| !row.note.is_empty());
    let line = |cells: Vec<String>, bar: String, note: &str| {
        cells.into_iter().chain(largest.map(|_| bar)).chain(has_notes.then(|| note.to_owned())).collect::<Vec<_>>()
    };

    let mut table = Table::new();
    let header = names.iter().map(|name| excerpt(name.as_bytes(), CELL_BYTES)).collect();
    table.load_style(presets::NOTHING).set_header(line(header, String::new(), "note"));
    table.add_rows(rows.iter().map(|row| {
        let bar = row.figure.zip(largest).map(|(figure, largest)| bar(figure, largest));
        line(names.iter().map(|name| cell(row, name)).collect(), bar.unwrap_or_default(), &row.note)
    }));
    for (column, name) in table.column_iter_mut().zip(&names) {
        if rows.iter().map(|row| cell(row, name)).all(|text| text.is_empty() || text.parse::<f64>().is_ok()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table of these results of one window, with runs of spaces cut to one.
    fn table(results: &[&str]) -> Vec<String> {
        let (mut tables, mut out) = (Tables::default(), Vec::new());
        for result in results {
            tables.push_answer("j", &format!(r#"{{"window":null,"group":{{}},"result":{result}}}"#), &mut out).unwrap();
        }
        tables.print(&mut out).unwrap();
        let tidy = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        String::from_utf8(out).unwrap().lines().skip(2).map(tidy).collect()
    }

    const FULL: &str = "████████████████";
    const HALF: &str = "████████";

    #[test]
    fn the_main_figure_has_a_bar_when_there_is_another() {
        let results = [r#"{"estimate":8,"lower":7,"upper":9}"#, r#"{"estimate":4,"lower":4,"upper":4}"#];
        assert_eq!(table(&results), ["estimate".to_owned(), format!("8 (7 to 9) {FULL}"), format!("4 {HALF}")]);
        assert_eq!(table(&results[..1]), ["estimate", "8 (7 to 9)"]);
        let moments = [(1, 2), (9, 1)]
            .map(|(f1, f2)| format!(r#"{{"f1":{f1},"f2":{{"estimate":{f2},"lower":{f2},"upper":{f2}}}}}"#));
        assert_eq!(table(&[&moments[0], &moments[1]])[1..], [format!("1 2 {FULL}"), format!("9 1 {HALF}")]);
    }

    #[test]
    fn lists_become_rows_and_keys_stay_text() {
        let items = r#"{"total":3,"items":[{"key":"a\u001b[2J","estimate":2,"lower":2,"upper":2},{"key":"b","estimate":1,"lower":1,"upper":1}]}"#;
        assert_eq!(
            table(&[items]),
            ["total key estimate".to_owned(), format!("3 a\\u{{1b}}[2J 2 {FULL}"), format!("b 1 {HALF}")]
        );
        let buckets = r#"{"buckets":[{"from":0,"to":0.33333333333,"count":1},{"from":1,"to":2,"count":2}],"below":0}"#;
        assert_eq!(table(&[buckets])[1..], [format!("0 0 0.333333 1 {HALF}"), format!("1 2 2 {FULL}")]);
        let centers = r#"{"centers":[{"at":[1.123456789,2],"weight":4}],"cost":5}"#;
        assert_eq!(table(&[centers]), ["cost at weight", "5 1.12346, 2 4"]);
        let itemsets = r#"{"total":4,"itemsets":[{"items":["a","b"],"estimate":2,"lower":2,"upper":2}],
                           "rules":[{"if":["a"],"then":["b"],"support":0.5,"confidence":1,"lift":2}]}"#;
        assert_eq!(table(&[itemsets]), ["total items estimate support confidence lift", "4 a, b 2", "a → b 0.5 1 2"]);
    }

    #[test]
    fn quantiles_are_columns_and_a_tree_is_left_out() {
        let quantiles = r#"{"count":9,"quantiles":[{"q":0.5,"estimate":5,"lower":5,"upper":5},{"q":0.999,"estimate":9,"lower":8,"upper":9}]}"#;
        assert_eq!(table(&[quantiles]), ["count p50 p99.9", "9 5 9 (8 to 9)"]);
        assert_eq!(table(&[r#"{"accuracy":0.5,"tree":{"feature":"x"}}"#]), ["accuracy", "0.5"]);
    }
}
