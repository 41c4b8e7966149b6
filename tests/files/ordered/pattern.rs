//! Patterns against two plain versions: one that starts from scratch at every record, and one that tries every subset.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use serde_json::{Value as Json, json};

use super::{Record, TIMED, numbers, rows, run, seeded, shuffled, sorted, stream};
use crate::support::Ran;

/// Each step is defined as the records of that kind, and `chosen` ones by `condition` too.
fn find(pattern: &str, (chosen, condition): (&str, &str), more: &str, records: &[Record]) -> Ran {
    let names = ('a'..='d').filter(|name| pattern.contains(*name));
    let condition =
        |name| format!("{name}: \"kind = '{name}' and {}\"", if chosen.contains(name) { condition } else { "true" });
    let define = names.map(condition).collect::<Vec<_>>().join(", ");
    let settings = format!(
        "service: pattern, input: {{topic: t, {TIMED}}}, key: key, pattern: '{pattern}', define: {{{define}}}, {more}"
    );
    run(&settings, &[("t.jsonl", &shuffled(records))])
}

fn by_key(records: &[Record]) -> impl Iterator<Item = Vec<&Record>> {
    let keys: BTreeSet<_> = records.iter().filter_map(|record| record.key).collect();
    keys.into_iter().map(|key| records.iter().filter(|record| record.key == Some(key)).collect())
}

/// Steps in a row: for each its kind, whether it repeats, and the kind that must not follow it.
struct Chain {
    pattern: &'static str,
    steps: &'static [(char, bool, Option<char>)],
    rising: &'static str,
    within: i64,
}

enum Outcome<'a> {
    Failed,
    Running,
    /// With its time, and its last record or else a later number.
    Matched((i64, u64), Vec<&'a Record>),
}

impl Chain {
    /// What becomes of the attempt that begins with the first of `records`, when all times before `now` have passed.
    fn attempt<'a>(&self, records: &[&'a Record], used: &BTreeSet<u64>, now: i64) -> Outcome<'a> {
        let (mut step, mut taken, end) = (0, vec![records[0]], records[0].ts + self.within);
        for record in records[1..].iter().take_while(|record| record.ts <= end) {
            let last_a = taken.iter().rfind(|taken| taken.kind == 'a').unwrap().v;
            let is = |kind: char| record.kind == kind && (!self.rising.contains(kind) || record.v > last_a);
            let (kind, repeats, forbidden) = self.steps[step];
            let is_next = self.steps.get(step + 1).is_some_and(|next| is(next.0));
            if !used.contains(&record.n) && (is_next || repeats && is(kind)) {
                step += usize::from(is_next);
                taken.push(record);
                if step + 1 == self.steps.len() && self.steps[step].2.is_none() {
                    return Outcome::Matched((record.ts, record.n), taken);
                }
            } else if forbidden.is_some_and(is) {
                return Outcome::Failed;
            }
        }
        match (end < now, step + 1 == self.steps.len()) {
            (false, _) => Outcome::Running,
            (true, true) => Outcome::Matched((end, u64::MAX), taken),
            (true, false) => Outcome::Failed,
        }
    }

    fn matches<'a>(&self, records: &[&'a Record], overlap: bool) -> Vec<Vec<&'a Record>> {
        let (mut starts, mut used, mut matches) = (Vec::new(), BTreeSet::new(), Vec::new());
        for seen in 1..=records.len() {
            starts.extend((records[seen - 1].kind == 'a').then_some(seen - 1));
            for now in
                records[seen - 1].ts..=records.get(seen).map_or(records[seen - 1].ts + self.within + 1, |next| next.ts)
            {
                loop {
                    let outcome = |start: usize| self.attempt(&records[start..seen], &used, now);
                    starts.retain(|&start| {
                        !used.contains(&records[start].n) && !matches!(outcome(start), Outcome::Failed)
                    });
                    let finished = starts.iter().filter_map(|&start| match outcome(start) {
                        Outcome::Matched(when, taken) => Some((when, start, taken)),
                        _ => None,
                    });
                    let Some((_, winner, taken)) = finished.min_by_key(|(when, ..)| *when) else { break };
                    starts.retain(|start| *start != winner);
                    used.extend(taken.iter().map(|record| record.n).filter(|_| !overlap));
                    matches.push(taken);
                }
            }
        }
        matches
    }

    fn output(&self, taken: &[&Record]) -> Json {
        let member = |&(kind, repeats, _): &(char, bool, _)| {
            let numbers: Vec<_> = taken.iter().filter(|record| record.kind == kind).map(|record| record.n).collect();
            (kind.to_string(), if repeats { json!(numbers) } else { json!(numbers[0]) })
        };
        self.steps.iter().map(member).collect()
    }
}

#[test]
fn the_earliest_attempt_to_finish_wins_and_the_others_go_on_without_its_records() {
    const A: (char, bool, Option<char>) = ('a', false, None);
    const B: (char, bool, Option<char>) = ('b', false, None);
    const C: (char, bool, Option<char>) = ('c', false, None);
    let chains: [(_, &[_]); 7] = [
        ("a b", &[A, B]),
        ("a b c", &[A, B, C]),
        ("a b+ c", &[A, ('b', true, None), C]),
        ("a+ b c", &[('a', true, None), B, C]),
        ("a not d b c", &[('a', false, Some('d')), B, C]),
        ("a not b", &[('a', false, Some('b'))]),
        ("a b not d", &[A, ('b', false, Some('d'))]),
    ];
    for (seed, (pattern, steps)) in (0..).zip(chains) {
        for (rising, within, overlap) in [("", 12, false), ("", 12, true), ("bd", 25, false), ("c", 40, false)] {
            let (chain, records) = (Chain { pattern, steps, rising, within }, stream(seed, 1000, 2));
            let matches = by_key(&records).flat_map(|records| chain.matches(&records, overlap));
            let expected = sorted(matches.map(|taken| chain.output(&taken)));
            let found = rows(&find(
                chain.pattern,
                (rising, "v > a.v"),
                &format!("within: {within}s, overlap: {overlap}"),
                &records,
            ));
            assert!(!expected.is_empty() || within > 25, "{pattern}");
            assert_eq!(found, expected, "{pattern}, rising {rising}, within {within}, overlap {overlap}");
        }
    }
}

/// Subsets of a key's records, as bits.
type Subsets = BTreeSet<u32>;

enum Tree {
    Step(char),
    Pair(Box<Tree>, &'static str, Box<Tree>),
    Repeat(Box<Tree>, &'static str, u32, u32),
    Limit(Box<Tree>, i64),
}

fn first(subset: u32) -> usize {
    subset.trailing_zeros() as usize
}

fn last(subset: u32) -> usize {
    subset.ilog2() as usize
}

fn product(left: &Subsets, right: &Subsets, in_order: bool) -> Subsets {
    let fit = |one: u32, other: u32| one & other == 0 && (!in_order || one == 0 || last(one) < first(other));
    left.iter()
        .flat_map(|&one| right.iter().filter(move |&&other| fit(one, other)).map(move |other| one | other))
        .collect()
}

impl Tree {
    fn random(rng: &mut Xoshiro256PlusPlus, depth: u32) -> Self {
        let (choice, length) = (rng.random_range(0..if depth == 0 { 1 } else { 12 }), rng.random_range(1..5));
        let mut inner = || Box::new(Self::random(rng, depth - 1));
        match choice {
            0 => Self::Step(rng.random_range('a'..='d')),
            1..=5 => Self::Pair(inner(), [" ", " ", " ", " & ", " | "][choice - 1], inner()),
            6 | 7 => Self::Limit(inner(), length),
            _ => {
                let (sign, least, most) = [("+", 1, 9), ("?", 0, 1), ("*", 0, 9), ("{2,3}", 2, 3)][choice - 8];
                Self::Repeat(inner(), sign, least, most)
            }
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Step(kind) => kind.to_string(),
            Self::Pair(left, sign, right) => format!("({}{sign}{})", left.text(), right.text()),
            Self::Repeat(inner, sign, ..) => format!("{}{sign}", inner.text()),
            Self::Limit(inner, length) => format!("{}[{length}s]", inner.text()),
        }
    }

    fn matches(&self, records: &[&Record]) -> Subsets {
        match self {
            Self::Step(kind) => (0..records.len()).filter(|&at| records[at].kind == *kind).map(|at| 1 << at).collect(),
            Self::Pair(left, " | ", right) => &left.matches(records) | &right.matches(records),
            Self::Pair(left, sign, right) => product(&left.matches(records), &right.matches(records), *sign == " "),
            Self::Repeat(inner, _, least, most) => {
                let once = inner.matches(records);
                let powers = std::iter::successors(Some(Subsets::from([0])), |fewer| Some(product(fewer, &once, true)));
                powers.take(*most as usize + 1).skip(*least as usize).flatten().collect()
            }
            Self::Limit(inner, length) => {
                let is_short =
                    |&subset: &u32| subset == 0 || records[last(subset)].ts - records[first(subset)].ts <= *length;
                inner.matches(records).into_iter().filter(is_short).collect()
            }
        }
    }
}

/// Random patterns that need a record, with their seeds.
fn trees(count: u64) -> impl Iterator<Item = (u64, Tree)> {
    let part = |seed, depth| Box::new(Tree::random(&mut seeded(seed), depth));
    let seeds = 0..crate::support::setting("WEIRSTAT_PATTERNS").unwrap_or(count);
    seeds
        .map(move |seed| (seed, Tree::Pair(part(seed, 3), " ", part(!seed, 2))))
        .filter(|(_, tree)| !tree.matches(&[]).contains(&0))
}

/// A condition that names a step keeps every attempt awake, even one that always holds.
#[test]
fn attempts_that_sleep_find_the_same_matches() {
    for (seed, tree) in trees(80).filter(|(_, tree)| tree.text().contains('a')) {
        let (pattern, records) = (tree.text(), stream(seed, 400, 1));
        let found = |chosen| {
            rows(&find(&pattern, (chosen, "v = coalesce(v, a.v)"), "within: 20s, max_attempts: 100000", &records))
        };
        assert_eq!(found(""), found("a"), "{pattern}");
    }
}

#[test]
fn each_attempt_finds_a_true_match_as_early_as_there_is_one() {
    let mut matches = 0;
    for (seed, tree) in trees(100) {
        let keyed = |record: Record| Record { key: Some(record.n as u8 / 10), ..record };
        let records: Vec<_> = stream(seed, 250, 1).into_iter().map(keyed).collect();
        let ran = find(&tree.text(), ("", ""), "overlap: true", &records);
        let taken = |output: &Json| -> Vec<u64> {
            let text = numbers(output).to_string();
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
        };
        let found: Vec<_> = ran.outputs().iter().map(taken).collect();
        for (key, records) in (0..).zip(by_key(&records)) {
            let own = found.iter().filter(|taken| taken[0] / 10 == key);
            let mut own: Vec<u32> = own.map(|taken| taken.iter().map(|n| 1 << (n % 10)).sum()).collect();
            own.sort_by_key(|subset| first(*subset));
            let all = tree.matches(&records);
            let earliest =
                |start| Some((start, all.iter().filter(|it| first(**it) == start).map(|it| last(*it)).min()?));
            let spans: Vec<_> = own.iter().map(|&subset| (first(subset), last(subset))).collect();
            assert_eq!(spans, (0..10).filter_map(earliest).collect::<Vec<_>>(), "{} on {records:?}", tree.text());
            assert!(own.iter().all(|subset| all.contains(subset)), "{} on {records:?}", tree.text());
            matches += own.len();
        }
    }
    assert!(matches > 1000, "{matches}");
}
