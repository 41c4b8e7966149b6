//! Joins against nested loops over all records.

use serde_json::{Value as Json, json};

use super::{Record, TIMED, rows, run, shuffled, sorted, stream};

pub const NAMES: [&str; 3] = ["a", "b", "c"];

type Row<'a> = [Option<&'a Record>; 3];
/// A term of `match`, the inputs that it names, and what it says of their values.
type Term = (&'static str, [usize; 2], fn(i64, i64) -> bool);

const A_UNDER_B: Term = ("a.v < b.v", [0, 1], |a, b| a < b);
const B_LIKE_C: Term = ("b.v % 2 = c.v % 2", [1, 2], |b, c| b % 2 == c % 2);
const A_NEAR_C: Term = ("abs(a.v - c.v) <= 3", [0, 2], |a, c| (a - c).abs() <= 3);
const B_LARGE: Term = ("b.v > 2", [1, 1], |b, _| b > 2);

/// Each input has the records of the kind that is its name.
#[derive(Clone, Copy)]
pub struct Join {
    /// For each input.
    pub optional: &'static [bool],
    pub keyed: bool,
    pub within: Option<i64>,
    pub terms: &'static [Term],
}

/// Every choice of optional inputs that is allowed, under several conditions.
pub fn timed_joins() -> Vec<Join> {
    let of_two: [&[bool]; 4] = [&[false, false], &[false, true], &[true, false], &[true, true]];
    let of_three: [&[bool]; 5] =
        [&[false; 3], &[false, false, true], &[false, true, true], &[true, false, true], &[true, false, false]];
    let join = |optional, keyed, within, terms| Join { optional, keyed, within: Some(within), terms };
    let pairs = of_two.map(|optional| {
        [
            join(optional, true, 0, &[]),
            join(optional, true, 9, &[A_UNDER_B, B_LARGE]),
            join(optional, false, 4, &[A_UNDER_B]),
        ]
    });
    let triples = of_three.map(|optional| {
        [
            join(optional, true, 10, &[]),
            join(optional, true, 20, &[A_UNDER_B, B_LIKE_C]),
            join(optional, false, 6, &[A_UNDER_B, B_LIKE_C, A_NEAR_C]),
        ]
    });
    [pairs.concat(), triples.concat()].concat()
}

impl Join {
    pub fn settings(&self) -> String {
        let input = |(name, optional)| format!("{name}: {{topic: {name}, {TIMED}, optional: {optional}}}");
        let inputs: Vec<_> = NAMES.iter().zip(self.optional).map(input).collect();
        let condition = self.terms.iter().fold("true".to_owned(), |all, term| format!("{all} and {}", term.0));
        let within = self.within.map(|within| format!(", within: {within}s")).unwrap_or_default();
        let key = if self.keyed { ", key: key" } else { "" };
        format!("service: join, inputs: {{{}}}, match: '{condition}'{key}{within}", inputs.join(", "))
    }

    fn fits(&self, row: &Row<'_>, known: &[usize], input: usize) -> bool {
        let new = row[input].unwrap();
        let is_near = |old: &Record| {
            self.within.is_none_or(|within| (old.ts - new.ts).abs() <= within)
                && (!self.keyed || new.key.is_some() && old.key == new.key)
        };
        // As in SQL, a term about the first input alone is part of the condition of the first join.
        let is_due = |members: &[usize; 2]| {
            members.iter().all(|member| *member == input || known.contains(member))
                && (members.contains(&input) || known.len() == 1)
        };
        let holds = |(_, [one, other], holds): &Term| row[*one].zip(row[*other]).is_some_and(|(x, y)| holds(x.v, y.v));
        known.iter().filter_map(|&old| row[old]).all(is_near)
            && self.terms.iter().filter(|term| is_due(&term.1)).all(holds)
    }

    /// Joins the inputs in this order, as SQL would.
    fn left_deep<'a>(&self, order: &[usize], records: &'a [Record]) -> Vec<Row<'a>> {
        let mut rows = vec![Row::default()];
        for (level, &input) in order.iter().enumerate() {
            let extend = |row: Row<'a>| {
                let own = records.iter().filter(|record| record.kind.to_string() == NAMES[input]);
                let longer =
                    own.map(|record| std::array::from_fn(|at| if at == input { Some(record) } else { row[at] }));
                let fitting: Vec<_> =
                    longer.filter(|row| level == 0 || self.fits(row, &order[..level], input)).collect();
                if fitting.is_empty() && self.optional[input] { vec![row] } else { fitting }
            };
            rows = rows.into_iter().flat_map(extend).collect();
        }
        rows
    }

    pub fn expected(&self, records: &[Record]) -> Vec<String> {
        let mut order: Vec<_> = (0..self.optional.len()).collect();
        order.sort_by_key(|&input| self.optional[input]);
        let mut rows = self.left_deep(&order, records);
        if self.optional == [true, true] {
            rows.extend(self.left_deep(&[1, 0], records).into_iter().filter(|row| row[0].is_none()));
        }
        let member = |row: &Row<'_>, input: usize| (NAMES[input], json!(row[input].map(|record| record.n)));
        sorted(rows.iter().map(|row| (0..order.len()).map(|input| member(row, input)).collect()))
    }
}

fn on_files(settings: &str, inputs: usize, records: &[Record]) -> Vec<String> {
    let file = |name: &str| shuffled(records.iter().filter(|record| record.kind.to_string() == name));
    let files: Vec<_> = NAMES[..inputs].iter().map(|name| (format!("{name}.jsonl"), file(name))).collect();
    rows(&run(settings, &files.iter().map(|(name, content)| (&**name, &**content)).collect::<Vec<_>>()))
}

#[track_caller]
fn assert_agrees(settings: &str, join: Join, records: &[Record]) {
    let expected = join.expected(records);
    assert!(!expected.is_empty(), "{settings}");
    assert_eq!(on_files(settings, join.optional.len(), records), expected, "{settings}");
}

#[test]
fn joins_in_time_give_the_rows_of_sql() {
    for (seed, join) in (0..).zip(timed_joins()) {
        assert_agrees(&join.settings(), join, &stream(seed, 400, 3));
    }
}

#[test]
fn whole_joins_give_the_rows_of_sql() {
    for (seed, join) in (0..).zip(timed_joins()).filter(|(_, join)| !join.terms.is_empty()) {
        let join = Join { within: None, ..join };
        assert_agrees(&join.settings(), join, &stream(seed, 80, 8));
    }
}

#[test]
fn equalities_that_reach_every_input_are_a_key() {
    for optional in [&[false; 3], &[false, false, true]] {
        let join = Join { optional, keyed: true, within: Some(15), terms: &[A_UNDER_B] };
        let settings =
            Join { keyed: false, ..join }.settings().replace("'true", "'b.key = a.key and c.key + 0 = b.key");
        assert_agrees(&settings, join, &stream(7, 400, 3));
    }
}

#[test]
fn tuple_windows_miss_no_pair() {
    // With no two at one time, the order of the records is not in doubt.
    let records: Vec<_> =
        stream(3, 600, 3).into_iter().map(|record| Record { ts: record.n as i64, ..record }).collect();
    let counts = [7, 3, 12];
    let input = |record: &Record| record.kind as usize - 'a' as usize;
    let is_held = |old: &Record, now: u64| {
        records[old.n as usize..=now as usize].iter().filter(|record| record.kind == old.kind).count()
            <= counts[input(old)]
    };
    for optional in [&[false, false][..], &[false, true], &[true, true], &[false; 3]] {
        let join = Join { optional, keyed: true, within: None, terms: &[A_UNDER_B] };
        let inner = Join { optional: &[false; 3][..optional.len()], ..join };
        let mut matches = inner.left_deep(&[0, 1, 2][..optional.len()], &records);
        matches.retain(|row| {
            row.iter().flatten().all(|old| row.iter().flatten().all(|new| new.n < old.n || is_held(old, new.n)))
        });
        let is_alone = |record: &&Record| {
            input(record) < 2
                && optional[1 - input(record)]
                && !matches.iter().any(|row| row[input(record)].is_some_and(|member| member.n == record.n))
        };
        let alone = records.iter().filter(is_alone).map(|it| std::array::from_fn(|at| (at == input(it)).then_some(it)));
        let numbers = |row: Row<'_>| -> Json {
            NAMES
                .iter()
                .zip(row)
                .take(optional.len())
                .map(|(name, member)| (*name, json!(member.map(|it| it.n))))
                .collect()
        };
        let expected = sorted(matches.iter().copied().chain(alone).map(numbers));
        let settings = (join.settings() + ", within: {records: 7}")
            .replace("topic: b,", "topic: b, within: {records: 3},")
            .replace("topic: c,", "topic: c, within: {records: 12},");
        assert!(matches.len() > 20);
        assert_eq!(on_files(&settings, optional.len(), &records), expected, "{settings}");
    }
}
