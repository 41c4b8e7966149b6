//! What a join's settings come to, whatever limits it.

use serde_json::Value as Json;
use weirstat_service::{
    Across, Builder, Capture, Captured, Columns, Conduct, Emits, Event, Expr, Key, NamedInput, Order, Output, Problem,
    Reject, Sql, Term, Time, bits,
};

use crate::keys;
use crate::route::Route;
use crate::runs::Held;
use crate::search::{MAX_INPUTS, Row};

pub struct Input {
    name: String,
    /// What comes before its record in a row.
    label: String,
    key: Option<Key>,
    /// The terms of `match` that name it alone.
    conditions: Vec<Expr>,
    capture: Capture,
    /// Finds the rows that a record of it is in.
    pub probe: Route,
    /// If it is an optional stream: finds the rows in which a record of it would take the place of a null.
    pub challenge: Option<Route>,
}

/// Its sets have a bit for each input.
pub struct Plan {
    pub inputs: Vec<Input>,
    pub conditions: Vec<Across>,
    /// The inputs that are not tables.
    pub streams: u64,
    /// The streams that may be null in a row.
    pub optional: u64,
    /// The streams whose records give such rows.
    pub anchors: u64,
}

impl Plan {
    pub fn new(
        inputs: &[NamedInput],
        key: Option<&Columns>,
        condition: Option<&Sql>,
        job: &mut Builder,
    ) -> Result<Self, Problem> {
        if !(2..=MAX_INPUTS).contains(&inputs.len()) {
            let message =
                format!("a join has from 2 to {MAX_INPUTS} `inputs`, such as {{a: {{topic: x}}, b: {{topic: y}}}}");
            return Err(Problem::new(if inputs.is_empty() { "" } else { "inputs" }, message));
        }
        let those =
            |is: fn(&NamedInput) -> bool| (0..inputs.len()).filter(|&at| is(&inputs[at])).map(|at| 1 << at).sum();
        let (streams, required): (u64, u64) = (those(|input| !input.table), those(|input| !input.optional));
        let is_full_outer = (streams, required, inputs.len()) == (0b11, 0, 2);
        if streams & required == 0 && !is_full_outer {
            let message = "one must be neither `optional` nor a `table`, unless they are just two optional streams";
            return Err(Problem::new("inputs", message));
        }

        let names: Vec<_> = inputs.iter().map(|input| &*input.name).collect();
        let mut terms = terms(condition, &names).map_err(|message| Problem::new("match", message))?;
        let mut keys = job.keys(inputs, key)?;
        if keys.is_empty() {
            keys = keys::implied(&mut terms, &names, job)?;
        }
        if keys.is_empty() && inputs.iter().any(|input| input.table) {
            let message = "a table needs a `key` that all inputs share; to look up by different keys, chain two joins";
            return Err(Problem::new("", message));
        }
        if keys.is_empty() && condition.is_none() {
            return Err(Problem::new("", "set `key` or `match`; `match: true` pairs every record with every other"));
        }

        let (across, own): (Vec<_>, Vec<_>) = terms.iter().partition(|term| term.members().count_ones() > 1);
        let mut captures = vec![Capture::default(); inputs.len()];
        let conditions: Result<_, _> = across.iter().map(|term| Across::new(term, job, &mut captures)).collect();
        let conditions = conditions.map_err(|message| Problem::new("match", message))?;
        let members: Vec<_> = across.iter().map(|term| term.members()).collect();
        let optional: Vec<_> = bits(streams & !required).chain(bits(those(|input| input.table) & !required)).collect();

        let (mut keys, mut compiled) = (keys.into_iter(), Vec::new());
        for (index, (input, capture)) in inputs.iter().zip(captures).enumerate() {
            let own = own.iter().filter(|term| term.members() & !(1 << index) == 0);
            let compile = |term: &&Term| {
                job.for_input(index, |job| job.for_member(&[term], |job| job.expr("match", &term.source)))
            };
            // A full outer join is a left join from each side.
            let route = |left: usize| match is_full_outer {
                true => Route::new(index, 1 << left, &[1 - left], &members),
                false => Route::new(index, required, &optional, &members),
            };
            compiled.push(Input {
                name: input.name.clone(),
                label: format!("{}{}:", if index == 0 { '{' } else { ',' }, Json::from(&*input.name)),
                key: keys.next(),
                conditions: own.map(compile).collect::<Result<_, _>>()?,
                capture,
                probe: route(index),
                challenge: (input.optional && !input.table).then(|| route(index ^ 1)),
            });
        }
        let optional = streams & !required;
        let anchors = if is_full_outer { streams } else { streams & required };
        Ok(Self { inputs: compiled, conditions, streams, optional, anchors: if optional == 0 { 0 } else { anchors } })
    }

    pub fn is_table(&self, input: usize) -> bool {
        self.streams >> input & 1 == 0
    }

    pub fn is_anchor(&self, input: usize) -> bool {
        self.anchors >> input & 1 == 1
    }

    /// Whether a record of this input is a row even if it matches nothing.
    pub fn stands_alone(&self, input: usize) -> bool {
        self.inputs[input].probe.required == 1 << input
    }

    /// A record's key unless that is null, and its values unless it can match nothing.
    #[inline]
    pub fn read<'a>(&'a self, event: &Event<'a>) -> Result<(Option<&'a str>, Option<Captured>), Reject> {
        let (input, record) = (&self.inputs[event.input], &event.record);
        let Some(key) = input.key.as_ref().map_or(Ok(Some("")), |key| key.of(record))? else { return Ok((None, None)) };
        for condition in &input.conditions {
            if !condition.holds(record)? {
                return Ok((Some(key), None));
            }
        }
        Ok((Some(key), Some(input.capture.of(record))))
    }

    pub fn removed_key(&self, text: &str, event: Option<&Event<'_>>, input: usize) -> Option<String> {
        Some(keys::of_tombstone(self.inputs[input].key.as_ref().filter(|_| self.is_table(input))?, text, event))
    }

    pub fn emit(&self, row: &Row<'_>, output: &mut Output) {
        let newest = bits(self.streams).filter_map(|input| Some(row[input]?.event_time)).max();
        let json = output.record(newest.expect("a row has a record of a stream"));
        for (input, member) in self.inputs.iter().zip(row) {
            json.extend_from_slice(input.label.as_bytes());
            json.extend_from_slice(member.map_or("null", |member| &member.json).as_bytes());
        }
        json.push(b'}');
    }

    /// For a record that can match nothing.
    pub fn emit_alone(&self, input: usize, json: &str, time: Time, output: &mut Output) {
        if self.stands_alone(input) {
            let (held, mut row) = (Held::new(time, time, json, Captured::default()), Row::default());
            row[input] = Some(&held);
            self.emit(&row, output);
        }
    }

    pub fn is_keyed(&self) -> bool {
        self.inputs[0].key.is_some()
    }

    /// `reach` ends the description of the method.
    pub fn conduct(&self, order: Order, reach: &str) -> Conduct {
        let method = match (self.is_keyed(), self.streams.count_ones(), self.inputs.len()) {
            (false, ..) => "nested loops, as no key or equality reaches every input",
            (_, 1, _) => "a hash look-up",
            (_, _, 2) => "a symmetric hash join",
            _ => "an M-join that skips keys which an input lacks (AM-join)",
        };
        let names = || self.inputs.iter().map(|input| input.name.clone());
        Conduct {
            order,
            emits: Emits::Records,
            grouped: false,
            keyed: self.is_keyed(),
            reads_records: true,
            needs_time: false,
            shape: names().map(|name| (name, Json::Null)).collect(),
            members: names().zip((0..).map(Some)).collect(),
            accuracy: format!("exact, by {method}, {reach}"),
        }
    }
}

fn terms(condition: Option<&Sql>, names: &[&str]) -> Result<Vec<Term>, String> {
    let terms = condition.map_or(Ok(Vec::new()), |condition| Term::all_of(condition, names))?;
    if let Some(field) = terms.iter().find_map(Term::bare_field) {
        return Err(format!("`{field}` must start with the name of an input, which is one of: {}", names.join(", ")));
    }
    let is_vague = |term: &Term, function| term.members().count_ones() != 1 && term.calls(function);
    match ["input", "kafka_key", "kafka_header"].into_iter().find(|name| terms.iter().any(|term| is_vague(term, name)))
    {
        Some(function) => {
            Err(format!("{function}() could be of any member here; use it in an input's `key` or `where`"))
        }
        None => Ok(terms),
    }
}
