//! A profile as tables, for a person to read.

use std::io::{self, Write};
use std::ops::Range;

use comfy_table::{CellAlignment, Table, presets};
use weirstat_profile::{Field, Report};
use weirstat_record::excerpt;
use weirstat_service::Figure;

use crate::console::bar;

const CELL_BYTES: usize = 48;

pub fn print(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let overview = report.fields.iter().map(|field| overview(field, report.records));
    table(&["field", "type", "nulls", "distinct", ""].map(String::from), 2..4, overview.collect(), out)?;

    let plain = || report.fields.iter().filter(|field| field.time.is_none());
    let (mut header, mut rows) = (Vec::new(), Vec::new());
    for (field, numbers) in plain().filter_map(|field| Some((field, field.numbers.as_ref()?))) {
        let percents = numbers.quantiles.iter().map(|quantile| format!("p{}", (quantile.q * 100.0).round()));
        header = ["quantiles".into(), "min".into()].into_iter().chain(percents).chain(["max".into()]).collect();
        let inner = numbers
            .quantiles
            .iter()
            .map(|it| if it.lower == it.upper { exact(it.estimate) } else { about(it.estimate) });
        rows.push(
            [text(&field.name), exact(numbers.min)].into_iter().chain(inner).chain([exact(numbers.max)]).collect(),
        );
    }
    table(&header, 1..header.len(), rows, out)?;

    let header = ["top values", "", "records", "share", ""].map(String::from);
    table(&header, 2..4, plain().flat_map(|field| top(field, report.records)).collect(), out)
}

fn table(header: &[String], numeric: Range<usize>, rows: Vec<Vec<String>>, out: &mut impl Write) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    let columns = table.column_iter_mut().take(numeric.end).skip(numeric.start);
    columns.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    writeln!(out, "\n{}", table.trim_fmt())
}

fn overview(field: &Field, records: u64) -> Vec<String> {
    let nulls = if field.nulls == 0 {
        "0".to_owned()
    } else {
        format!("{} ({})", field.nulls, percent(field.nulls as f64, records))
    };
    let distinct = field.distinct.map(|it| format!("{}{}", mark(it.lower, it.upper), exact(it.estimate)));
    let types: Vec<_> = field.types.iter().map(|(name, count)| format!("{count} {name}")).collect();
    let (kind, note) = match &field.time {
        Some(times) => ("time", format!("{} to {}", times.first, times.last)),
        None => (field.kind, types.join(", ")),
    };
    vec![text(&field.name), kind.to_owned(), nulls, distinct.unwrap_or_default(), note]
}

/// Values that come once each, and the most common of many numbers, say little.
fn top(field: &Field, records: u64) -> Vec<Vec<String>> {
    let largest = field.top.first().map_or(0.0, |item| item.estimate.to_f64());
    let is_telling = largest > 1.0 && (field.numbers.is_none() || largest >= 0.05 * records as f64);
    let rows = field.top.iter().filter(|_| is_telling).enumerate().map(|(at, item)| {
        let (name, count) = (if at == 0 { text(&field.name) } else { String::new() }, item.estimate.to_f64());
        let figure = format!("{}{count}", mark(item.lower, item.upper));
        vec![name, text(&item.key), figure, percent(count, records), bar(count, largest)]
    });
    rows.collect()
}

fn text(text: &str) -> String {
    if text.is_empty() { "\"\"".to_owned() } else { excerpt(text.as_bytes(), text.floor_char_boundary(CELL_BYTES)) }
}

fn mark(lower: Figure, upper: Figure) -> &'static str {
    if lower == upper { "" } else { "~" }
}

fn exact(figure: Figure) -> String {
    figure.0.map(|number| number.to_json()).unwrap_or_default()
}

/// With no more digits than an error of 1% leaves.
fn about(figure: Figure) -> String {
    format!("~{}", exact(format!("{:.2e}", figure.to_f64()).parse().map_or(figure, |short: f64| short.into())))
}

fn percent(count: f64, records: u64) -> String {
    format!("{:.1}%", 100.0 * count / records as f64)
}
