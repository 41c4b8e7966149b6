//! A job file to start from.

use weirstat_record::time::{DAY, HOUR, SECOND, Time};

use crate::report::is_nearly_all;
use crate::{Field, Report};

const WINDOWS: [(&str, Time); 5] = [("1m", 60 * SECOND), ("1h", HOUR), ("1d", DAY), ("7d", 7 * DAY), ("30d", 30 * DAY)];
/// The window is the shortest of which the records fill no more than this many.
const MAX_WINDOWS: i64 = 400;
/// A field with more values than this is one to count, not to group by.
const MAX_GROUPS: f64 = 20.0;
const QUANTILE_JOBS: usize = 2;

/// Where the records came from.
#[derive(Default)]
pub struct Source {
    /// For a file, a name to give it.
    pub topic: String,
    pub is_kafka: bool,
    pub brokers: Option<String>,
    /// Further settings of the input, such as its `format`.
    pub settings: Vec<(&'static str, String)>,
}

/// Jobs that count the records, and ask what its fields suggest. `now` rules out fields that hold future times.
pub fn job_file(report: &Report, source: &Source, now: Time) -> String {
    let usable = || report.fields.iter().filter(|field| field.is_usable);
    let times = usable().filter_map(|field| Some((field, field.time.as_ref()?)));
    let past = times.filter(|(_, times)| times.span.1 <= now + HOUR && is_nearly_all(times.count, report.records));
    let time = past.min_by_key(|(_, times)| report.records - times.count);
    let window = match time {
        Some((_, times)) => WINDOWS.iter().find(|(_, size)| times.span.1 / size - times.span.0 / size < MAX_WINDOWS),
        None => WINDOWS.first().filter(|_| source.is_kafka),
    };

    let mut input = vec![format!("topic: {}", scalar(&source.topic))];
    for (name, value) in &source.settings {
        // The login in a registry's URL is a secret, and a job file gets shared.
        let without_login = value.split_once("://").zip(value.rsplit_once('@'));
        let value = without_login.map_or(value.clone(), |((scheme, _), (_, host))| format!("{scheme}://{host}"));
        input.push(format!("{name}: {}", scalar(&value)));
    }
    input.extend(time.map(|(field, _)| format!("time: {}", scalar(&field.name))));
    let null_values: Vec<_> = report.null_values.iter().map(|word| scalar(word)).collect();
    input.extend((!null_values.is_empty()).then(|| format!("null_values: [{}]", null_values.join(", "))));

    let mut yaml: String =
        source.brokers.iter().map(|brokers| format!("kafka: {{ brokers: {} }}\n", scalar(brokers))).collect();
    for (at, (name, service, settings)) in
        jobs(usable().filter(|field| field.time.is_none()).collect()).iter().enumerate()
    {
        // Later jobs refer to the first one's input and window, so that each is edited in one place.
        let shared = |name: &str, map: String| match at {
            0 => format!("{name}: &{name} {{ {map} }}"),
            _ => format!("{name}: *{name}"),
        };
        let mut lines = vec![format!("service: {service}"), shared("input", input.join(", "))];
        lines.extend(window.map(|(size, _)| shared("window", format!("size: {size}"))));
        lines.extend_from_slice(settings);
        let heading = if at == 0 { "jobs:\n" } else { "" };
        yaml = format!("{yaml}{heading}  {name}:\n    {}\n", lines.join("\n    "));
    }
    yaml
}

/// Each by its name, service and own settings.
fn jobs(fields: Vec<&Field>) -> Vec<(String, &'static str, Vec<String>)> {
    let distinct = |field: &Field| field.distinct.map_or(0.0, |distinct| distinct.estimate.to_f64());
    let is_varied = |field: &&&Field| distinct(field) > MAX_GROUPS;
    // One whose values hardly ever repeat numbers its records, and says nothing about them.
    let repeats = |field: &&&Field| distinct(field) < 0.9 * field.count as f64;
    let texts = || fields.iter().filter(|field| field.kind == "text" && field.numbers.is_none());
    let keys = || texts().chain(fields.iter().filter(|field| field.kind == "integer"));
    let most_varied = texts().filter(repeats).filter(is_varied).max_by(|a, b| distinct(a).total_cmp(&distinct(b)));
    let counted = most_varied.or(texts().find(repeats)).or(keys().next());
    let skew = |field: &&&Field| field.top.first().map_or(0, |item| item.estimate.to_f64() as u64);
    let ranked = texts().filter(is_varied).filter(|field| skew(field) > 1).max_by_key(skew).or(counted);
    let group = texts().filter(repeats).find(|field| (2.0..=MAX_GROUPS).contains(&distinct(field)));
    let mut measures: Vec<_> = fields.iter().filter(|it| it.numbers.as_ref().is_some_and(|it| it.are_all)).collect();
    measures.sort_by_key(|field| {
        (field.name.to_lowercase().ends_with("id"), field.nulls > field.count, !is_varied(field), !has_long_tail(field))
    });

    let mut count = vec!["aggregates: { n: count(*) }".to_owned()];
    count.extend(group.map(|field| format!("group_by: [{}]", scalar(&field.name))));
    let mut jobs = vec![("records".to_owned(), "window", count)];
    let asked = [
        ("distinct", "distinct", Vec::from_iter(counted), &[][..]),
        ("top", "heavy-hitters", Vec::from_iter(ranked), &["top: 10", "error: 0.001"]),
        (
            "quantiles",
            "quantiles",
            measures.into_iter().take(QUANTILE_JOBS).collect(),
            &["quantiles: [0.5, 0.9, 0.99]"],
        ),
    ];
    for (word, service, fields, settings) in asked {
        for field in fields {
            let name = [word].into_iter().chain(words(&field.name).take(4)).collect::<Vec<_>>().join("-");
            let name = if jobs.iter().any(|job| job.0 == name) { format!("{name}-2") } else { name };
            let field = format!("field: {}", scalar(&field.name));
            jobs.push((name, service, [field].into_iter().chain(settings.iter().map(|&line| line.into())).collect()));
        }
    }
    jobs
}

/// As sizes and durations have, whose quantiles say most.
fn has_long_tail(field: &Field) -> bool {
    let at = |q| Some(field.numbers.as_ref()?.quantiles.iter().find(|it| it.q == q)?.estimate.to_f64().abs());
    at(0.99) > at(0.5).map(|median| 3.0 * median)
}

/// The parts of `text` that may be in the name of a job or a topic.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| (1..=20).contains(&word.len()))
}

/// Any text as YAML that gives it back, inside brackets too.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_alphabetic())
        && text.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        && !["null", "true", "false", "nan", "inf", "infinity"].contains(&&*text.to_lowercase());
    let needs_escape =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if is_word {
        text.to_owned()
    } else if !text.contains(needs_escape) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        let escape = |c| if needs_escape(c) || "\"\\".contains(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_stays_out_of_the_job_file() {
        let settings = vec![("registry", "https://key:se@cret@127.0.0.1:8081".to_owned())];
        let yaml = job_file(&crate::Profile::default().report(), &Source { settings, ..Source::default() }, 0);
        assert!(yaml.contains("registry: 'https://127.0.0.1:8081'"), "{yaml}");
    }
}
