//! Which records fit which steps.

use std::collections::BTreeMap;

use weirstat_service::{Across, Builder, Capture, Captured, Event, Expr, Problem, Reject, Sql, Term, bits};

use crate::part::Part;

/// A term that names other steps than the one that it defines.
struct Check {
    term: Across,
    /// The step that it defines, whose record bare fields mean.
    owner: usize,
    /// Whether the owner's name means its previous record, and not the one being judged.
    looks_back: bool,
    /// Steps that may come in any order. It is judged at the last of them.
    waits_for: u64,
}

#[derive(Default)]
struct Definition {
    input: Option<usize>,
    /// The terms that the record alone decides.
    own: Vec<Expr>,
    /// Places in `Steps::checks`.
    checks: Vec<usize>,
}

#[derive(Default)]
pub struct Steps {
    definitions: Vec<Definition>,
    checks: Vec<Check>,
    capture: [Capture; 1],
    inputs: Vec<String>,
    /// The steps whose last record some check reads.
    pub remembered: u64,
}

/// A record as a check sees it.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub input: usize,
    pub values: &'a Captured,
}

/// What a pattern says about its steps.
pub struct Outline<'a> {
    pub part: &'a Part,
    pub names: &'a [&'a str],
    pub predecessors: &'a [u64],
}

impl Steps {
    pub fn new(
        outline: &Outline<'_>,
        define: &BTreeMap<String, Sql>,
        inputs: Vec<String>,
        job: &mut Builder,
    ) -> Result<Self, Problem> {
        let names = outline.names;
        if let Some(unused) = define.keys().find(|name| !names.contains(&name.as_str())) {
            let message = format!("`pattern` has no such step; it has: {}", names.join(", "));
            return Err(Problem::new("", message).under(unused).under("define"));
        }
        let mut steps = Self { inputs, ..Self::default() };
        steps.definitions.resize_with(names.len(), Definition::default);
        for (step, name) in names.iter().enumerate() {
            steps.definitions[step].input = steps.inputs.iter().position(|input| input == name);
            match define.get(*name) {
                Some(condition) => {
                    let defined = steps.define(step, condition, outline, job);
                    defined.map_err(|message| Problem::new("", message).under(name).under("define"))?;
                }
                None if steps.definitions[step].input.is_some() => {}
                None => {
                    return Err(Problem::new("pattern", format!("the step `{name}` needs a condition in `define`")));
                }
            }
        }
        Ok(steps)
    }

    fn define(&mut self, step: usize, condition: &Sql, outline: &Outline<'_>, job: &mut Builder) -> Result<(), String> {
        let (names, itself) = (outline.names, 1 << step);
        for term in Term::all_of(condition, names)? {
            if term.calls("input") {
                self.definitions[step].input = None;
            }
            let (named, has_bare_field) = (term.members(), term.bare_field().is_some());
            if named == 0 || named == itself && !has_bare_field {
                let own = job.for_member(&[&term], |job| job.expr("", &term.source));
                self.definitions[step].own.push(own.map_err(|problem| problem.message)?);
                continue;
            }
            if let Some(later) = bits(named & !itself & !outline.predecessors[step]).next() {
                return Err(format!(
                    "`{}` is never matched before this step, so it cannot be named here",
                    names[later]
                ));
            }
            let looks_back = has_bare_field && named & itself & outline.predecessors[step] != 0;
            let beside = named & !itself & outline.part.beside(step);
            let waits_for = if beside == 0 { 0 } else { beside | itself };
            bits(waits_for | itself).for_each(|judged| self.definitions[judged].checks.push(self.checks.len()));
            self.remembered |= named | waits_for;
            self.checks.push(Check {
                term: Across::new(&term, job, &mut self.capture)?,
                owner: step,
                looks_back,
                waits_for,
            });
        }
        Ok(())
    }

    /// The steps that a record fits as far as it alone can say, and the values that checks may need of it.
    #[inline]
    pub fn read(&self, event: &Event<'_>) -> Result<Option<(u64, Captured)>, Reject> {
        let mut fits = 0;
        'steps: for (step, definition) in self.definitions.iter().enumerate() {
            if definition.input.is_some_and(|input| input != event.input) {
                continue;
            }
            for term in &definition.own {
                if !term.holds(&event.record)? {
                    continue 'steps;
                }
            }
            fits |= 1 << step;
        }
        Ok((fits != 0).then(|| (fits, self.capture[0].of(&event.record))))
    }

    /// Whether `record` agrees, as `step`, with the `last` record that each step has taken.
    #[inline]
    pub fn agrees<'a>(&self, step: usize, record: Seen<'a>, last: impl Fn(usize) -> Option<Seen<'a>>) -> bool {
        self.definitions[step].checks.iter().map(|&at| &self.checks[at]).all(|check| {
            let of = |member: usize| if member == step { Some(record) } else { last(member) };
            if bits(check.waits_for).any(|member| of(member).is_none()) {
                return true;
            }
            let input = of(check.owner).and_then(|own| self.inputs.get(own.input)).map(String::as_str);
            check.term.holds(input, |member| {
                let seen = match member {
                    Some(member) if member == check.owner && check.looks_back => last(member),
                    member => of(member.unwrap_or(check.owner)),
                };
                Some(seen?.values)
            })
        })
    }
}
