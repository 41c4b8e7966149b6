//! Which inputs join which, and on what. The joins must make a tree of the inputs.

use weirstat_expr::{canonical, conjuncts, split_equality};
use weirstat_record::Step;
use weirstat_service::{Builder, Expr, NamedInput, Problem, Term};

/// One end of a join of two inputs.
pub struct Link {
    /// The input at the other end.
    pub to: usize,
    /// All that the two must have equal, as this end computes it.
    pub key: Vec<Expr>,
}

/// Each input's links.
pub struct Plan(pub Vec<Vec<Link>>);

impl Plan {
    /// All inputs on one key, given as each computes it.
    pub fn chain(keys: Vec<Vec<Expr>>) -> Result<Self, Problem> {
        if keys[0].is_empty() {
            return Err(Problem::new("field", "name at least one field"));
        }
        if keys.iter().any(|key| key.len() != keys[0].len()) {
            return Err(Problem::new("inputs", crate::UNLIKE_FIELDS));
        }
        let links = |(input, key): (usize, &Vec<Expr>)| {
            let neighbours = (0..keys.len()).filter(|other| other.abs_diff(input) == 1);
            neighbours.map(|to| Link { to, key: key.clone() }).collect()
        };
        Ok(Self(keys.iter().enumerate().map(links).collect()))
    }

    pub fn matching(condition: &str, inputs: &[NamedInput], job: &mut Builder) -> Result<Self, Problem> {
        let problem = |message: String| Problem::new("match", message);
        let mut plan = Self(inputs.iter().map(|_| Vec::new()).collect());
        let (mut joined, mut equal) = (Classes::default(), Classes::default());
        for term in conjuncts(condition).map_err(problem)? {
            let unfit = || {
                problem(format!(
                    "`{term}` is not an equality of two inputs, such as a.x = b.x; a condition on one goes in its `where`"
                ))
            };
            let [left, right] = split_equality(&term).ok_or_else(unfit)?;
            if [&left, &right].iter().any(|side| Term::new(side, &[]).is_ok_and(|side| side.bare_field().is_none())) {
                return Err(unfit());
            }
            let (one, other) =
                (of_one_input("match", &left, inputs, job)?, of_one_input("match", &right, inputs, job)?);
            if one.0 == other.0 {
                return Err(unfit());
            }
            // `a.x = c.x` adds nothing to `a.x = b.x and b.x = c.x`.
            if !equal.unite(canonical(&left), canonical(&right)) {
                continue;
            }
            if !joined.unite(one.0, other.0) && plan.0[one.0].iter().all(|link| link.to != other.0) {
                return Err(problem(format!(
                    "`{term}` closes a cycle of inputs, for which a sketch has no bounds; leave it out, or use `join`"
                )));
            }
            plan.link(one.0, other.0, one.1);
            plan.link(other.0, one.0, other.1);
        }
        match (1..inputs.len()).find(|&input| joined.unite(0, input)) {
            Some(apart) => Err(problem(format!("nothing joins `{}` to `{}`", inputs[apart].name, inputs[0].name))),
            None => Ok(plan),
        }
    }

    fn link(&mut self, from: usize, to: usize, part: Expr) {
        match self.0[from].iter_mut().find(|link| link.to == to) {
            Some(link) => link.key.push(part),
            None => self.0[from].push(Link { to, key: vec![part] }),
        }
    }
}

/// Things that are known to go together, each with the number of its class.
#[derive(Default)]
struct Classes<T>(Vec<(T, usize)>);

impl<T: PartialEq> Classes<T> {
    /// Says whether they were apart.
    fn unite(&mut self, one: T, other: T) -> bool {
        let [kept, gone] = [one, other].map(|thing| {
            self.0.iter().find(|(known, _)| *known == thing).map(|(_, class)| *class).unwrap_or_else(|| {
                self.0.push((thing, self.0.len()));
                self.0.len() - 1
            })
        });
        self.0.iter_mut().filter(|(_, class)| *class == gone).for_each(|(_, class)| *class = kept);
        kept != gone
    }
}

/// Compiles an expression such as `lower(a.name)` to run on the records of the input that it names.
pub fn of_one_input(
    setting: &str,
    source: &str,
    inputs: &[NamedInput],
    job: &mut Builder,
) -> Result<(usize, Expr), Problem> {
    let problem = |message: String| Problem::new(setting, message);
    let names: Vec<_> = inputs.iter().map(|input| input.name.as_str()).collect();
    let term = Term::new(source, &names).map_err(problem)?;
    if let Some(path) = term.bare_field() {
        return Err(problem(match &path.0[..] {
            [Step::Key(name), Step::Key(_), ..] => Problem::unknown("input", name, names),
            _ => format!("say which input `{path}` is of, as in `{}.{path}`", names[0]),
        }));
    }
    if term.members().count_ones() != 1 {
        return Err(problem(format!("`{source}` must name the fields of just one input")));
    }
    let input = term.members().trailing_zeros() as usize;
    Ok((input, job.for_input(input, |job| job.for_member(&[&term], |job| job.expr(setting, source)))?))
}
