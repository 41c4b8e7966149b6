//! From the text of a pattern to a [`Part`].
//!
//! ```text
//! either   = both ("|" both)*
//! both     = sequence ("&" sequence)*
//! sequence = (atom suffix* | "not" atom)+
//! atom     = NAME | "(" either ")"
//! suffix   = "+" | "?" | "*" | "{n}" | "{n,}" | "{n,m}" | "[5s]"
//! ```

use weirstat_service::{Span, Time};

use crate::part::{Ending, Part};

const MAX_LENGTH: usize = 1000;
const MAX_NESTING: usize = 16;
/// A set of steps is the bits of a `u64`.
const MAX_STEPS: usize = 64;
/// Time limits, of which one is `within`.
pub const MAX_LIMITS: usize = 8;

pub struct Parsed {
    pub part: Part,
    /// A step's number is its place here, and so is a limit's. A limit comes after those inside it.
    pub names: Vec<String>,
    pub limits: Vec<Time>,
}

pub fn parse(text: &str) -> Result<Parsed, String> {
    if text.chars().count() > MAX_LENGTH {
        return Err(format!("a pattern may be at most {MAX_LENGTH} characters long"));
    }
    let mut parser = Parser { text, rest: text.trim_start(), depth: 0, names: Vec::new(), limits: Vec::new() };
    let part = parser.either()?;
    match parser.rest.chars().next() {
        Some(other) => Err(parser.fault(parser.rest, &format!("unexpected `{}`", other.escape_debug()))),
        None if part.ending() == Ending::Complete => Err("it matches without any record; make a step required".into()),
        None => Ok(Parsed { part, names: parser.names, limits: parser.limits }),
    }
}

struct Parser<'a> {
    text: &'a str,
    /// It never starts with white space.
    rest: &'a str,
    depth: usize,
    names: Vec<String>,
    limits: Vec<Time>,
}

type Parse = Result<Part, String>;

impl<'a> Parser<'a> {
    /// `at` is the text from the fault onwards.
    fn fault(&self, at: &str, message: &str) -> String {
        format!("at column {}: {message}", self.text.chars().count() - at.chars().count() + 1)
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn word(&self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    fn separated(&mut self, separator: &str, one: fn(&mut Self) -> Parse, all: fn(Vec<Part>) -> Part) -> Parse {
        let mut parts = vec![one(self)?];
        while self.take(separator) {
            parts.push(one(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { all(parts) })
    }

    fn either(&mut self) -> Parse {
        self.separated("|", |parser| parser.separated("&", Self::sequence, Part::both), Part::Either)
    }

    fn sequence(&mut self) -> Parse {
        let mut parts: Vec<Part> = Vec::new();
        while parts.is_empty() || self.rest.starts_with('(') || !self.word().is_empty() {
            let at = self.rest;
            if !self.word().eq_ignore_ascii_case("not") {
                parts.push(self.suffixed()?);
                continue;
            }
            if parts.iter().all(|part| part.ending() == Ending::Complete) {
                return Err(self.fault(at, "`not` must follow a required step, as in `a not b` or `(a not b)[5s]`"));
            }
            self.take(self.word());
            let forbidden = self.suffixed()?.alternatives();
            let vague = || self.fault(at, "`not` takes one step, or alternatives such as `not (b | c)`");
            parts.push(Part::Not(forbidden.ok_or_else(vague)?));
        }
        Ok(Part::sequence(parts))
    }

    fn nest(&mut self, at: &str) -> Result<(), String> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.fault(at, &format!("a pattern may nest at most {MAX_NESTING} deep")));
        }
        Ok(())
    }

    fn atom(&mut self) -> Parse {
        let (at, name) = (self.rest, self.word());
        if self.take("(") {
            self.nest(at)?;
            let part = self.either()?;
            return if self.take(")") { Ok(part) } else { Err(self.fault(self.rest, "expected `)`")) };
        }
        if name.is_empty() || name.starts_with('-') || name.eq_ignore_ascii_case("not") {
            return Err(self.fault(at, "expected the name of a step, or `(`"));
        }
        self.take(name);
        let step = self.names.iter().position(|known| known == name).unwrap_or(self.names.len());
        if step == MAX_STEPS {
            return Err(self.fault(at, &format!("a pattern may name at most {MAX_STEPS} steps")));
        }
        self.names.extend((step == self.names.len()).then(|| name.to_owned()));
        Ok(Part::Step(step))
    }

    fn suffixed(&mut self) -> Parse {
        let depth = self.depth;
        let mut part = self.atom()?;
        loop {
            let at = self.rest;
            let sign = [("+", 1, None), ("*", 0, None), ("?", 0, Some(1))].into_iter().find(|sign| self.take(sign.0));
            part = if let Some((_, least, most)) = sign {
                Part::repeat(part, least, most)
            } else if let Some(counts) = self.enclosed("{", "}")? {
                let wrong = || self.fault(at, "expected a count such as {3}, {3,} or {3,5}, which allows at least one");
                let (least, most) = counts_of(counts).ok_or_else(wrong)?;
                Part::repeat(part, least, most)
            } else if let Some(length) = self.enclosed("[", "]")? {
                let Span(length) =
                    serde_json::Value::from(length).try_into().map_err(|why: String| self.fault(at, &why))?;
                self.limits.push(length);
                if self.limits.len() == MAX_LIMITS {
                    return Err(self.fault(at, &format!("at most {} parts may have a time limit", MAX_LIMITS - 1)));
                }
                Part::limit(self.limits.len() - 1, part, false)
            } else {
                self.depth = depth;
                return Ok(part);
            };
            self.nest(at)?;
        }
    }

    fn enclosed(&mut self, open: &str, close: &str) -> Result<Option<&'a str>, String> {
        let at = self.rest;
        let Some(inside) = at.strip_prefix(open) else { return Ok(None) };
        let (inside, rest) =
            inside.split_once(close).ok_or_else(|| self.fault(at, &format!("`{open}` is not closed")))?;
        self.rest = rest.trim_start();
        Ok(Some(inside.trim()))
    }
}

fn counts_of(text: &str) -> Option<(u32, Option<u32>)> {
    let (least, most) = text.split_once(',').unwrap_or((text, text));
    let least: u32 = least.trim().parse().ok()?;
    let most = if most.trim().is_empty() { None } else { Some(most.trim().parse().ok()?) };
    most.is_none_or(|most| most >= least.max(1)).then_some((least, most))
}
