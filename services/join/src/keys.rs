//! Keys that are not spelt out: those that `match` implies, and those of tombstones.

use serde_json::Value as Json;
use weirstat_service::{Builder, Columns, Event, Key, Problem, Sql, Term, scalar_text};

/// Expressions, each of one input, that equalities tie together; and the places of those equalities.
#[derive(Default)]
struct Class {
    sides: Vec<Term>,
    equalities: Vec<usize>,
}

/// Each input's key, with a part for every chain of equalities that reaches all inputs; or none. Takes the equalities
/// that the key makes needless out of `terms`.
pub fn implied(terms: &mut Vec<Term>, names: &[&str], job: &mut Builder) -> Result<Vec<Key>, Problem> {
    let mut classes: Vec<Class> = Vec::new();
    for (place, term) in terms.iter().enumerate().filter(|(_, term)| term.members().count_ones() == 2) {
        let Some(sides) = term.sides(names) else { continue };
        if sides.iter().any(|side| side.members().count_ones() != 1) {
            continue;
        }
        let mut joined = Class { sides: Vec::new(), equalities: vec![place] };
        for side in sides {
            let has_side = |class: &Class| class.sides.iter().any(|known| known.source == side.source);
            if let Some(class) = classes.iter().position(has_side).map(|at| classes.remove(at)) {
                joined.sides.extend(class.sides);
                joined.equalities.extend(class.equalities);
            } else if !has_side(&joined) {
                joined.sides.push(side);
            }
        }
        classes.push(joined);
    }
    classes.retain(|class| (0..names.len()).all(|input| class.side(input).is_some()));
    if classes.is_empty() {
        return Ok(Vec::new());
    }

    let key = |input| {
        let parts: Vec<_> = classes.iter().filter_map(|class| class.side(input)).collect();
        let columns = Columns(parts.iter().map(|part| Sql(part.source.clone())).collect());
        job.for_input(input, |job| job.for_member(&parts, |job| job.key("match", &columns)))
    };
    let keys = (0..names.len()).map(key).collect();
    // Where an input has two sides in a class, only one is in its key, so the equalities must still be judged.
    let covered = classes.iter().filter(|class| class.sides.len() == names.len());
    let needless: Vec<_> = covered.flat_map(|class| &class.equalities).collect();
    let mut places = 0..;
    terms.retain(|_| places.next().is_some_and(|place| !needless.contains(&&place)));
    keys
}

impl Class {
    fn side(&self, input: usize) -> Option<&Term> {
        self.sides.iter().find(|side| side.members() == 1 << input)
    }
}

/// The key that a tombstone deletes. Its message key is an object with the key's fields, or else the key itself: as
/// plain text, or as JSON with a value for each part.
pub fn of_tombstone(key: &Key, text: &str, event: Option<&Event<'_>>) -> String {
    if let Some(named) = event.and_then(|event| key.of(&event.record).ok()?) {
        return named.to_owned();
    }
    let parts: Option<Vec<_>> = match serde_json::from_str(text) {
        Ok(Json::String(only)) => Some(vec![only]),
        Ok(Json::Array(parts)) if key.parts() > 1 => parts.into_iter().map(scalar_text).collect(),
        Ok(Json::Object(parts)) if key.parts() == 1 => parts.into_values().map(scalar_text).collect(),
        _ => None,
    };
    match parts.filter(|parts| parts.len() == key.parts()).as_deref() {
        Some([only]) => only.clone(),
        Some(parts) => Json::from(parts).to_string(),
        None => text.to_owned(),
    }
}
