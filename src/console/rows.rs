//! The rows that stand for an output in a table.

use serde_json::value::RawValue;
use weirstat_record::excerpt;

pub const CELL_BYTES: usize = 160;
/// Of a fraction in a result. JSON has them all.
const SIGNIFICANT_DIGITS: usize = 6;
/// The lists of a result whose entries get a row each.
const LISTS: [&str; 6] = ["items", "buckets", "centers", "itemsets", "rules", "records"];

/// An object's members as they were written, so that long numbers keep their digits.
type Members<'a> = indexmap::IndexMap<String, &'a RawValue>;
type Cells = Vec<(String, String)>;

#[derive(Default)]
pub struct Row {
    pub cells: Cells,
    /// What its bar shows.
    pub figure: Option<f64>,
    pub note: String,
}

#[derive(Clone, Copy)]
pub struct Style<'a> {
    /// The heading of a result that is one estimate.
    pub figure: &'a str,
    /// Whether windows may differ in length.
    pub shows_end: bool,
}

fn members(json: &RawValue) -> Members<'_> {
    serde_json::from_str(json.get()).unwrap_or_default()
}

fn list(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}

fn text(json: &RawValue) -> String {
    let text = serde_json::from_str::<String>(json.get()).unwrap_or_else(|_| json.get().to_owned());
    excerpt(text.as_bytes(), CELL_BYTES)
}

/// A number, or an estimate of one.
fn number(json: &RawValue) -> Option<f64> {
    members(json).get("estimate").unwrap_or(&json).get().parse().ok()
}

/// A part of a result. An estimate takes one cell, with its bounds if they are apart.
fn figure(json: &RawValue) -> String {
    let parts = members(json);
    if let [Some(estimate), Some(lower), Some(upper)] = ["estimate", "lower", "upper"].map(|name| parts.get(name)) {
        let bounds = (lower.get() != upper.get()).then(|| format!(" ({} to {})", figure(lower), figure(upper)));
        return figure(estimate) + &bounds.unwrap_or_default();
    }
    match (json.get().parse::<f64>(), list(json)) {
        (Ok(float), _) if float.fract() != 0.0 => {
            // Whole digits and hundredths always stay, as they may be money.
            let digits = SIGNIFICANT_DIGITS.max((float.abs().log10() + 3.0) as usize) - 1;
            format!("{float:.digits$e}").parse::<f64>().map_or_else(|_| text(json), |short| format!("{short:?}"))
        }
        (_, Some(items)) => {
            excerpt(items.into_iter().map(figure).collect::<Vec<_>>().join(", ").as_bytes(), CELL_BYTES)
        }
        _ => text(json),
    }
}

fn cells(object: &Members<'_>, show: fn(&RawValue) -> String) -> Cells {
    object.iter().map(|(name, json)| (name.clone(), show(json))).collect()
}

pub fn of_record(record: &Members<'_>) -> Row {
    Row { cells: cells(record, text), ..Row::default() }
}

/// One row for a result, or one for each entry of its lists.
pub fn of_result(output: &Members<'_>, style: Style<'_>) -> Vec<Row> {
    let part = |name: &str| output.get(name).map(|json| members(json)).unwrap_or_default();
    let mut head = [window(&part("window"), style), cells(&part("group"), text)].concat();
    head.extend(output.get("events").map(|events| ("events".to_owned(), text(events))));

    let (mut result, mut rows) = (part("result"), Vec::new());
    if let Some(whole) =
        output.get("result").filter(|_| result.contains_key("lower") && result.contains_key("estimate"))
    {
        result = [(style.figure.to_owned(), *whole)].into();
    }
    for name in LISTS {
        if let Some(entries) = result.get(name).and_then(|json| list(json)) {
            result.shift_remove(name);
            rows.extend(entries.into_iter().map(|entry| of_entry(name, entry)));
        }
    }
    if let Some(quantiles) = result.get("quantiles").and_then(|json| list(json)) {
        result.shift_remove("quantiles");
        let percent = |entry| members(entry).get("q").and_then(|q| number(q)).map_or(0.0, |q| (q * 1e8).round() / 1e6);
        result.extend(quantiles.into_iter().map(|entry| (format!("p{}", percent(entry)), entry)));
    }
    result.retain(|name, json| !(["tree", "coefficients"].contains(&&**name) && json.get().starts_with(['{', '['])));
    if rows.is_empty() {
        let estimates = result.values().filter(|json| json.get().starts_with('{'));
        rows.push(Row { figure: estimates.chain(result.values()).find_map(|json| number(json)), ..Row::default() });
    }
    head.extend(cells(&result, figure));
    rows[0].note = note(output);
    rows.iter_mut().for_each(|row| keep_apart(&mut row.cells, &head));
    for at in 1..head.len() {
        let (earlier, later) = head.split_at_mut(at);
        keep_apart(&mut later[..1], earlier);
    }
    rows[0].cells.splice(0..0, head);
    rows
}

/// A group's column may have the name of another, which would hide it.
fn keep_apart(cells: &mut [(String, String)], others: &[(String, String)]) {
    for (name, _) in cells {
        while others.iter().any(|(other, _)| other == name) {
            name.push(' ');
        }
    }
}

fn window(window: &Members<'_>, style: Style<'_>) -> Cells {
    let cell = |heading: &str, name: &str| window.get(name).map(|json| (heading.to_owned(), text(json)));
    let positions = window.get("first").zip(window.get("last")).map(|(first, last)| format!("{first} to {last}"));
    let end = cell("until", "end").filter(|_| style.shows_end);
    [cell("window", "start"), end, cell("at", "at"), positions.map(|it| ("records".to_owned(), it))]
        .into_iter()
        .flatten()
        .collect()
}

fn of_entry(list: &str, entry: &RawValue) -> Row {
    if list == "records" {
        return Row { cells: vec![("record".to_owned(), text(entry))], ..Row::default() };
    }
    let mut parts = members(entry);
    let measure = ["estimate", "count", "weight"].iter().find_map(|name| number(parts.get(*name)?));
    if parts.shift_remove("lower").and(parts.shift_remove("upper")).is_some() {
        parts.shift_remove("confidence");
        parts.insert("estimate".to_owned(), entry);
    }
    let rule = parts.shift_remove("if").zip(parts.shift_remove("then"));
    let rule = rule.map(|(given, then)| ("items".to_owned(), format!("{} → {}", figure(given), figure(then))));
    Row { cells: rule.into_iter().chain(cells(&parts, figure)).collect(), figure: measure, note: String::new() }
}

fn note(output: &Members<'_>) -> String {
    let is = |name: &str, value: &str| output.get(name).is_some_and(|json| json.get() == value);
    let mut notes: Vec<_> =
        ["partial", "supplement", "overflow"].into_iter().filter(|flag| is(flag, "true")).map(str::to_owned).collect();
    notes.extend(is("closed", "false").then(|| "open".to_owned()));
    notes.extend(output.get("revision").filter(|_| !is("revision", "1")).map(|number| format!("revision {number}")));
    notes.extend(output.get("sampled").map(|share| format!("sampled {}", figure(share))));
    let alerts = output.get("alerts").and_then(|alerts| list(alerts));
    notes.extend(alerts.into_iter().flatten().map(|alert| format!("ALERT {}", text(alert))));
    notes.join(", ")
}
