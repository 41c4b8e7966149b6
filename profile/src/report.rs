//! What the tallies say, once all records are in.

use serde::Serialize;
use serde_json::{Map, Value as Json};
use weirstat_quantiles::Ranks;
use weirstat_record::time::{self, Time};
use weirstat_record::{Fields, Path, Step};
use weirstat_service::{Estimate, Expr, Figure};

use crate::tally::{GRAIN, Kind, NULL_WORDS, PRECISION, Tally};

const TOP: usize = 5;
const QUANTILES: [f64; 5] = [0.25, 0.5, 0.75, 0.9, 0.99];
/// Many ids and amounts would pass for times too, so a number is taken for one only under such a name.
const TIME_WORDS: [&str; 12] =
    ["t", "ts", "at", "when", "date", "datetime", "time", "timestamp", "epoch", "created", "updated", "modified"];

pub struct Report {
    pub records: u64,
    pub fields: Vec<Field>,
    /// Text that stands among numbers or times, and is taken for null in every field.
    pub null_values: Vec<&'static str>,
    /// Whether a limit left some fields out.
    pub is_cut_short: bool,
}

#[derive(Serialize)]
pub struct Field {
    /// As a job must spell it.
    #[serde(rename = "field")]
    pub name: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// How many values are of each type, if it is mixed.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub types: Map<String, Json>,
    /// The records in which it is not null.
    pub count: u64,
    /// The others, in which it is null or missing.
    pub nulls: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub null_values: Vec<&'static str>,
    /// Objects and arrays aside.
    pub distinct: Option<Estimate>,
    pub top: Vec<Item>,
    #[serde(flatten)]
    pub numbers: Option<Numbers>,
    pub time: Option<Times>,
    /// Whether a job can name it, and be sure of what it gets.
    #[serde(skip)]
    pub(crate) is_usable: bool,
}

#[derive(Serialize)]
pub struct Item {
    pub key: String,
    pub estimate: Figure,
    pub lower: Figure,
    pub upper: Figure,
}

#[derive(Serialize)]
pub struct Numbers {
    pub min: Figure,
    pub max: Figure,
    pub quantiles: Vec<Quantile>,
    /// Whether a job that wants a number would take every value.
    #[serde(skip)]
    pub(crate) are_all: bool,
}

#[derive(Serialize)]
pub struct Quantile {
    pub q: f64,
    pub estimate: Figure,
    pub lower: Figure,
    pub upper: Figure,
}

#[derive(Serialize)]
pub struct Times {
    pub first: String,
    pub last: String,
    #[serde(skip)]
    pub(crate) span: (Time, Time),
    #[serde(skip)]
    pub(crate) count: u64,
}

/// Allows for a few faulty values.
pub(crate) fn is_nearly_all(part: u64, whole: u64) -> bool {
    part > 0 && part * 10 >= whole * 9
}

impl Report {
    pub(crate) fn new(fields: &[(Path, &Tally)], records: u64, is_cut_short: bool) -> Self {
        let means_null = |word: &usize| {
            let is_out_of_place = |tally: &Tally| is_nearly_all(tally.numbers.max(tally.times), tally.values());
            fields.iter().any(|(_, tally)| tally.null_words[*word] > 0 && is_out_of_place(tally))
        };
        let null_values: Vec<_> = (0..NULL_WORDS.len()).filter(means_null).map(|word| NULL_WORDS[word]).collect();
        let fields = fields.iter().map(|(path, tally)| Field::new(path, (*tally).clone(), records, &null_values));
        Self { records, fields: fields.collect(), null_values, is_cut_short }
    }
}

impl Field {
    fn new(path: &Path, mut tally: Tally, records: u64, all_null_values: &[&str]) -> Self {
        let mut null_values = Vec::new();
        for (word, count) in NULL_WORDS.into_iter().zip(tally.null_words).filter(|(_, count)| *count > 0) {
            if all_null_values.contains(&word) {
                null_values.push(word);
            } else {
                tally.add_key(word, count);
                tally.kinds[Kind::Text as usize] += count;
            }
        }
        if tally.kinds[Kind::Number as usize] > 0 {
            tally.kinds[Kind::Number as usize] += std::mem::take(&mut tally.kinds[Kind::Integer as usize]);
        }
        let kinds: Vec<_> = Kind::NAMES.into_iter().zip(tally.kinds).filter(|(_, count)| *count > 0).collect();
        let (kind, types) = match kinds[..] {
            [] => ("null", Map::new()),
            [(only, _)] => (only, Map::new()),
            _ => ("mixed", kinds.iter().map(|&(name, count)| (name.to_owned(), count.into())).collect()),
        };
        let (spelling, count) = (spell(path), tally.values());
        Self {
            is_usable: spelling.is_some() && !tally.is_repeated,
            name: spelling.unwrap_or_else(|| path.to_string()),
            kind,
            types,
            count,
            nulls: records - count,
            null_values,
            distinct: (tally.top.total().to_f64() > 0.0).then(|| tally.distinct.estimate(*PRECISION)),
            top: top(&tally),
            numbers: numbers(&tally),
            time: times(path, &tally),
        }
    }
}

/// Leaves out values whose counts are mostly guesswork, as all are where none is frequent.
fn top(tally: &Tally) -> Vec<Item> {
    let known = tally.top.heaviest(0.0, TOP).into_iter().filter(|(_, lower, upper)| *lower + *lower > *upper);
    known
        .map(|(key, lower, upper)| Item {
            key: key.to_owned(),
            estimate: lower.into(),
            lower: lower.into(),
            upper: upper.into(),
        })
        .collect()
}

fn numbers(tally: &Tally) -> Option<Numbers> {
    let ranks = Ranks::new(tally.sketch.as_ref().filter(|_| 2 * tally.numbers > tally.values())?, *GRAIN);
    let quantile = |q| {
        let Estimate { estimate, lower, upper, .. } = ranks.quantile(q);
        Quantile { q, estimate, lower, upper }
    };
    let (min, max, quantiles) = (quantile(0.0).lower, quantile(1.0).upper, QUANTILES.map(quantile).into());
    Some(Numbers { min, max, quantiles, are_all: tally.numbers == tally.values() })
}

fn times(path: &Path, tally: &Tally) -> Option<Times> {
    let is_time = is_nearly_all(tally.times, tally.values()) && (2 * tally.numbers < tally.times || names_time(path));
    let (span, text) = (tally.span, |time| time::timestamp(time).to_string());
    is_time.then(|| Times { first: text(span.0), last: text(span.1), span, count: tally.times })
}

/// Whether a word of its last name, in `snake_case` or `camelCase`, is one for a time.
fn names_time(path: &Path) -> bool {
    let Some(Step::Key(name)) = path.0.last() else { return false };
    let parted: String = name.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c])).collect();
    let words = [name, &parted].into_iter().flat_map(|name| name.split(|c: char| !c.is_alphabetic()));
    words.into_iter().any(|word| TIME_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// The plainest spelling that an expression reads as this path. A name such as `null` or `and` needs quotes.
fn spell(path: &Path) -> Option<String> {
    let quoted = path.0.iter().map(|step| match step {
        Step::Key(name) => format!(".\"{}\"", name.replace('"', "\"\"")),
        Step::Index(index) => format!("[{index}]"),
    });
    [path.to_string(), quoted.collect::<String>()[1..].to_owned()].into_iter().find(|spelling| {
        let mut fields = Fields::default();
        Expr::compile(spelling, &mut fields).is_ok_and(|expr| expr.field().is_some()) && fields.paths()[0] == *path
    })
}
