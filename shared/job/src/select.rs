//! `select`: the fields of the records that a job emits.

use indexmap::IndexMap;
use weirstat_record::{Fields, Path, Record, Reject, Step, Value};
use weirstat_service::{Builder, Conduct, Emits, Expr, Problem, Sql};

use crate::standing::unknown_step;

#[derive(Default)]
pub struct Select {
    /// Each as the JSON that comes before its value.
    columns: Vec<(Vec<u8>, Expr)>,
    /// What it reads of a record that a service has made. Of one that is passed on, it reads the job's own fields.
    pub fields: Fields,
}

impl Select {
    pub(crate) fn new(
        settings: &IndexMap<String, Sql>,
        conduct: Option<&Conduct>,
        builder: &mut Builder,
    ) -> Result<Self, Problem> {
        let mut select = Self::default();
        for (name, sql) in settings {
            let expr = match conduct {
                None => builder.expr("", &sql.0),
                Some(conduct) => select.of_output(sql, conduct, builder).map_err(|why| Problem::new("", why)),
            };
            let mut lead = vec![if select.columns.is_empty() { b'{' } else { b',' }];
            Value::Text(name).write_json(&mut lead);
            lead.push(b':');
            select.columns.push((lead, expr.map_err(|problem| problem.under(name).under("select"))?));
        }
        Ok(select)
    }

    /// Also tells `builder` which fields of the inputs that is, so that a misspelt one is noticed.
    fn of_output(&mut self, sql: &Sql, conduct: &Conduct, builder: &mut Builder) -> Result<Expr, String> {
        builder.check_clock(&sql.0)?;
        let expr = Expr::compile(&sql.0, &mut self.fields)?;
        if let Some(why) = self.fields.paths().iter().find_map(|path| unknown_step(&conduct.shape, path, true)) {
            return Err(why);
        }
        expect_in_inputs(expr.required().iter().map(|&slot| &self.fields.paths()[slot]), conduct, builder);
        Ok(expr)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn write<'a>(&self, record: &Record<'_>, json: &'a mut Vec<u8>) -> Result<&'a [u8], Reject> {
        self.write_or(record, json, Err)
    }

    /// `on_error` gives the value of an expression that fails, or the error.
    pub fn write_or<'a>(
        &self,
        record: &Record<'_>,
        json: &'a mut Vec<u8>,
        mut on_error: impl FnMut(Reject) -> Result<Value<'static>, Reject>,
    ) -> Result<&'a [u8], Reject> {
        json.clear();
        for (lead, expr) in &self.columns {
            json.extend_from_slice(lead);
            match expr.value(record) {
                Ok(value) => value,
                Err(reject) => on_error(reject)?,
            }
            .write_json(json);
        }
        json.push(b'}');
        Ok(json)
    }
}

/// Requires of the inputs the fields that these paths into an emitted record lead to.
pub(crate) fn expect_in_inputs<'a>(paths: impl Iterator<Item = &'a Path>, conduct: &Conduct, builder: &mut Builder) {
    for path in paths {
        let (input, steps) = match &path.0[..] {
            all if matches!(conduct.emits, Emits::Passed { .. }) => (None, all),
            [Step::Key(name), Step::Index(_), rest @ ..] | [Step::Key(name), rest @ ..] if !rest.is_empty() => {
                let Some((_, input)) = conduct.members.iter().find(|(member, _)| member == name) else { continue };
                (*input, rest)
            }
            _ => continue,
        };
        let require = |builder: &mut Builder| builder.field(Path(steps.to_vec()), true);
        if matches!(steps[0], Step::Key(_)) {
            match input {
                Some(input) => builder.for_input(input, require),
                None => builder.for_any_input(require),
            };
        }
    }
}
