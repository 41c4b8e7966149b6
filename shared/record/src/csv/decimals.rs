//! Numbers as spreadsheets write them: `1,5`, `1.234,5`, `1,234.5` and `(1.5)`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Table, cells};
use crate::json;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// How a column writes numbers, besides JSON's way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Numerals {
    /// It holds text, which is left as it is.
    #[default]
    Plain,
    Marked(DecimalMark),
    /// Only a `;` between cells speaks for commas. That settles `1,234`, but does not make `1.234` a thousand.
    LikelyComma,
    /// Nothing has shown which, so only a cell with one reading is a number.
    Unknown,
}

impl Numerals {
    /// A quick test that most text fails.
    #[inline(always)]
    pub(super) fn may_hold(self, cell: &str) -> bool {
        self != Self::Plain && matches!(cell.as_bytes().last(), Some(b'0'..=b'9' | b')' | b'-'))
    }

    /// Appends the cell as a JSON number, if it is a number in this column.
    #[inline(never)]
    pub(super) fn respell(self, cell: &str, out: &mut String) -> bool {
        let number = match self {
            Self::Plain => None,
            Self::Marked(mark) => Spelt::read(cell, mark),
            Self::LikelyComma if cell.contains(',') => Spelt::read(cell, DecimalMark::Comma),
            _ if !cell.contains(['.', ',']) && !is_doubtful(cell) => Spelt::read(cell, DecimalMark::Point),
            _ => only_reading(cell).and_then(|mark| Spelt::read(cell, mark)),
        };
        number.map(|number| number.write(out)).is_some()
    }
}

struct Spelt<'a> {
    is_negative: bool,
    /// With the marks between its groups of digits.
    whole: &'a str,
    /// With its exponent.
    fraction: Option<&'a str>,
}

impl<'a> Spelt<'a> {
    fn read(cell: &'a str, mark: DecimalMark) -> Option<Self> {
        let (mark, other) = if mark == DecimalMark::Comma { (',', '.') } else { ('.', ',') };
        let negated = cell.strip_prefix(['-', '−']).or(cell.strip_suffix('-'));
        let negated = negated.or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
        let cell = negated.unwrap_or(cell);
        let (whole, fraction) = cell.split_once(mark).map_or((cell, None), |(whole, rest)| (whole, Some(rest)));
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_whole = match whole.chars().find(|c| !c.is_ascii_digit()) {
            None => is_digits(whole) && (whole == "0" || !whole.starts_with('0')),
            Some(between) => {
                let mut groups = whole.split(between);
                [other, ' ', '\u{A0}', '\u{202F}', '\'', '’'].contains(&between)
                    && groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
                    && groups.all(|group| group.len() == 3 && is_digits(group))
                    && cell.parse::<std::net::Ipv4Addr>().is_err()
            }
        };
        let is_fraction = fraction.is_none_or(|fraction| {
            let (digits, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "0"));
            is_digits(digits) && is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
        });
        (is_whole && is_fraction).then_some(Self { is_negative: negated.is_some(), whole, fraction })
    }

    fn write(&self, out: &mut String) {
        out.extend(self.is_negative.then_some('-').into_iter().chain(self.whole.chars().filter(char::is_ascii_digit)));
        out.extend(self.fraction.into_iter().flat_map(|fraction| [".", fraction]));
    }
}

/// The mark that a cell shows, if it is a number by that mark alone. `1.234.567` may as well be a version.
fn only_reading(cell: &str) -> Option<DecimalMark> {
    match [DecimalMark::Point, DecimalMark::Comma].map(|mark| Spelt::read(cell, mark)) {
        [Some(_), None] => Some(DecimalMark::Point),
        [None, Some(Spelt { fraction: Some(_), .. })] => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// `555 123 456`, `(1)` and `18-` are numbers only among others that clearly are.
fn is_doubtful(cell: &str) -> bool {
    cell.contains(' ') || cell.ends_with([')', '-'])
}

/// Whether text such as `1,234` is one number with a decimal comma and another without.
pub(crate) fn is_ambiguous(text: &str) -> bool {
    text.contains(',') && [DecimalMark::Point, DecimalMark::Comma].iter().all(|mark| Spelt::read(text, *mark).is_some())
}

/// What some cells show.
#[derive(Clone, Copy, Default)]
struct Evidence {
    with_digits: usize,
    numbers: usize,
    points: usize,
    commas: usize,
    doubtful: usize,
}

impl Evidence {
    fn note(&mut self, cell: &str) {
        let (reads, is_json) = (|mark| Spelt::read(cell, mark).is_some(), json::is_number(cell));
        self.with_digits += usize::from(cell.bytes().any(|byte| byte.is_ascii_digit()));
        if !Numerals::Unknown.may_hold(cell) || (is_json && !cell.contains('.')) {
            return self.numbers += usize::from(is_json);
        }
        self.numbers += usize::from(is_json || reads(DecimalMark::Point) || reads(DecimalMark::Comma));
        self.doubtful += usize::from(is_doubtful(cell) && reads(DecimalMark::Point));
        match only_reading(cell) {
            Some(DecimalMark::Point) => self.points += 1,
            Some(DecimalMark::Comma) => self.commas += 1,
            None => {}
        }
    }

    fn is_text(&self) -> bool {
        2 * self.numbers < self.with_digits || (self.doubtful > 0 && self.points + self.commas == 0)
    }

    fn verdict(&self) -> Option<Numerals> {
        match (self.points, self.commas) {
            (0, 0) => None,
            (_, 0) => Some(Numerals::Marked(DecimalMark::Point)),
            (0, _) => Some(Numerals::Marked(DecimalMark::Comma)),
            _ => Some(Numerals::Unknown),
        }
    }
}

impl Table {
    /// Decides how each column writes numbers: by `set`, else by its cells in `rows`, else by the other columns',
    /// else by the separator.
    pub fn survey<'a>(&mut self, rows: impl Iterator<Item = &'a str>, set: Option<DecimalMark>) {
        let mut columns = vec![Evidence::default(); self.columns.len()];
        for row in rows {
            columns.iter_mut().zip(cells(row, self.separator)).for_each(|(column, cell)| column.note(&cell));
        }
        let mut all = Evidence::default();
        for column in columns.iter().filter(|column| !column.is_text()) {
            (all.points, all.commas) = (all.points + column.points, all.commas + column.commas);
        }
        let otherwise = if self.separator == b';' { Numerals::LikelyComma } else { Numerals::Unknown };
        let decide = |column: &Evidence| match column.is_text() {
            true => Numerals::Plain,
            false => set.map(Numerals::Marked).or(column.verdict()).or(all.verdict()).unwrap_or(otherwise),
        };
        self.numerals = columns.iter().map(decide).collect();
    }
}
