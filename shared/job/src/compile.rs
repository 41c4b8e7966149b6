//! From one job's settings to a [`Job`].

use std::path::Path;

use serde_json::{Map, Value as Json};
use weirstat_record::Step;
use weirstat_record::time::SECOND;
use weirstat_service::{Builder, Entry, Expr, ListSource, Problem, Sql, Work, parse_settings};

use crate::settings::Common;
use crate::standing::{record_shape, result_shape};
use crate::{Budget, Job, Size, Standing, Windows, input, meaning, reference};

/// What a job takes from the file around it.
pub struct Context<'a> {
    pub services: &'a [Entry],
    pub name_prefix: &'a str,
    pub folder: &'a Path,
}

/// Parts the settings that every job has from the service's own.
pub fn split(settings: &Map<String, Json>, service: Option<Entry>) -> Result<(Common, Json), Problem> {
    let common_names = reference::names(<Common as schemars::JsonSchema>::json_schema);
    let own_names = service.map(|service| reference::names(service.schema)).unwrap_or_default();
    let known = || own_names.iter().chain(&common_names);
    if let Some(word) = settings.keys().find(|key| !known().any(|name| name == *key)) {
        return Err(Problem::new("", Problem::unknown("setting", word, known().map(String::as_str))).under(word));
    }
    let (common, own): (Map<_, _>, Map<_, _>) =
        settings.clone().into_iter().partition(|(key, _)| common_names.contains(key));
    Ok((parse_settings(&common.into())?, own.into()))
}

pub fn compile(name: &str, settings: &Map<String, Json>, context: &Context<'_>) -> Result<Job, Problem> {
    if !is_name(name, &['-', '_'], 100) {
        return Err(Problem::new("", "a job's name is up to 100 letters, digits, `-` and `_`, as it names topics"));
    }
    let service = find_service(settings, context.services)?;
    let (common, own) = split(settings, Some(service))?;
    let declared = input::declared(&common)?;

    let mut builder = Builder::default();
    builder.has_where = common.condition.is_some() || declared.iter().any(|(_, input)| input.condition.is_some());
    builder.inputs = common.inputs.iter().map(|(name, input)| input::named(name, input)).collect();
    let mut work = (service.build)(&own, &mut builder)?;
    if !builder.inputs.is_empty() {
        return Err(Problem::new("inputs", format!("`{}` reads one `input`", service.name)));
    }
    refuse_misplaced(&common, &work)?;

    let windows = Windows::new(common.window.as_ref())?;
    let groups = groups(&common, &mut builder)?;
    let column = |(name, sql): (&String, &Sql)| {
        Ok((name.clone(), builder.expr("", &sql.0).map_err(|problem| problem.under(name).under("select"))?))
    };
    let select = common.select.iter().map(column).collect::<Result<_, Problem>>()?;
    let shape = match &work {
        Work::Summarize(summary) => Some(result_shape(&**summary, groups.iter().map(|(name, _)| name))),
        _ => (!common.select.is_empty()).then(|| record_shape(common.select.keys())),
    };
    let standing = Standing::new(&common, &windows, shape.as_ref())?;
    for when in common.alerts.values().filter(|_| shape.is_none()) {
        // The output is the input, so a field that never appears there is reported as any other.
        builder.optional("alerts", when.when.as_ref())?;
    }
    let (sources, inputs) = input::compile(&declared, common.condition.as_ref(), &mut builder, context.folder)?;

    let full_name = format!("{}.{name}", context.name_prefix);
    let job = Job {
        name: name.to_owned(),
        service,
        output: output(common.output.as_deref().unwrap_or(&full_name))?,
        full_name,
        sources,
        inputs,
        list: list(&mut work, context.folder)?,
        fields: builder.fields,
        groups,
        select,
        standing,
        emit: common.emit.map(|emit| emit.0).or(windows.is_whole_stream().then_some(5 * SECOND)),
        keep: common.keep.0,
        expire: common.expire.map(|expire| expire.0),
        labels: common.labels.into(),
        memory: Budget { total: common.memory.0 },
        threads: common.threads.map(|threads| threads.get().min(256)),
        shards: common.shards.map(|shards| shards.get().into()),
        meaning: Json::from(meaning::of(service, settings, matches!(work, Work::Summarize(_)))?).to_string(),
        windows,
        history: Vec::new(),
        work,
    };
    refuse_what_cannot_fit(&job)?;
    Ok(job)
}

pub fn is_name(name: &str, punctuation: &[char], longest: usize) -> bool {
    (1..=longest).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(&c))
}

pub fn check_topic(setting: &str, name: &str) -> Result<(), Problem> {
    if is_name(name, &['-', '_', '.'], 249) {
        return Ok(());
    }
    Err(Problem::new(setting, format!("`{name}` is not a topic's name, which has letters, digits, `.`, `-` and `_`")))
}

fn find_service(settings: &Map<String, Json>, services: &[Entry]) -> Result<Entry, Problem> {
    let names = || services.iter().map(|service| service.name);
    let Some(name) = settings.get("service") else {
        let misspelt = settings.keys().find(|key| !weirstat_expr::did_you_mean(key, ["service"]).is_empty());
        return Err(match misspelt {
            Some(key) => Problem::new("", Problem::unknown("setting", key, ["service"])).under(key),
            None => Problem::new(
                "",
                format!("`service` must be set, to one of: {}", names().collect::<Vec<_>>().join(", ")),
            ),
        });
    };
    let name = name.as_str().map_or_else(|| name.to_string(), str::to_owned);
    let found = services.iter().find(|service| service.name == name).copied();
    found.ok_or_else(|| Problem::new("service", Problem::unknown("service", &name, names())))
}

fn groups(common: &Common, builder: &mut Builder) -> Result<Vec<(String, Expr)>, Problem> {
    let mut groups: Vec<(String, Expr)> = Vec::new();
    for Sql(entry) in &common.group_by.0 {
        let (source, alias) =
            weirstat_expr::split_alias(entry).map_or((&**entry, None), |(sql, name)| (sql, Some(name)));
        let expr = builder.expr("group_by", source)?;
        let name = alias.unwrap_or_else(|| match expr.field().map(|slot| &builder.fields.paths()[slot].0[..]) {
            Some([Step::Key(name)]) => name.clone(),
            _ => source.trim().to_owned(),
        });
        if groups.iter().any(|(known, _)| *known == name) {
            return Err(Problem::new("group_by", format!("`{name}` is there twice; rename one with `as`")));
        }
        groups.push((name, expr));
    }
    Ok(groups)
}

fn output(name: &str) -> Result<Option<String>, Problem> {
    check_topic("output", name)?;
    Ok((name != "none").then(|| name.to_owned()))
}

fn list(work: &mut Work, folder: &Path) -> Result<Option<ListSource>, Problem> {
    let Work::Pass { gate, .. } = work else { return Ok(None) };
    Ok(match gate.list().map(|list| list.source().clone()) {
        Some(ListSource::File(path)) => Some(ListSource::File(folder.join(path))),
        Some(ListSource::Topic(name)) => check_topic("", &name).map(|()| Some(ListSource::Topic(name)))?,
        None => None,
    })
}

fn refuse_misplaced(common: &Common, work: &Work) -> Result<(), Problem> {
    let for_results = [
        ("window", common.window.is_some()),
        ("group_by", !common.group_by.0.is_empty()),
        ("emit", common.emit.is_some()),
        ("expire", common.expire.is_some()),
        ("having", common.having.is_some()),
        ("shards", common.shards.is_some()),
    ];
    match (work, for_results.iter().find(|(_, set)| *set)) {
        (Work::Pass { .. }, Some((name, _))) => {
            Err(Problem::new(name, "this job passes records through and has no results, so it does not apply"))
        }
        (Work::Summarize(_), _) if !common.select.is_empty() => {
            Err(Problem::new("select", "it is for jobs that emit records, and this one emits results"))
        }
        _ if common.expire.is_some() && common.window.is_some() => {
            Err(Problem::new("expire", "it is for jobs with no `window`; `keep` says how long closed windows stay"))
        }
        _ => Ok(()),
    }
}

/// A window's panes are all in memory while it is open, so a job that cannot hold one group's is hopeless.
fn refuse_what_cannot_fit(job: &Job) -> Result<(), Problem> {
    const BOOKKEEPING: usize = 600;
    let Some(summary) = job.summary() else { return Ok(()) };
    let (panes, each) = (job.windows.panes_per_window(), summary.full_bytes().saturating_add(BOOKKEEPING));
    let needed = panes.saturating_mul(each);
    if needed <= job.memory.state() && each <= job.memory.synopsis() {
        return Ok(());
    }
    let for_one = if each > job.memory.synopsis() { each.saturating_mul(10) } else { 0 };
    let (enough, each) =
        (Size((needed / 3).saturating_mul(5).max(for_one).min(1 << 60).next_multiple_of(1 << 20)), Size(each));
    Err(match panes {
        1 => {
            Problem::new("memory", format!("one synopsis can take {each}; raise `memory` to {enough}, or ask for less"))
        }
        _ => Problem::new(
            "window",
            format!(
                "one group needs {panes} panes of up to {each}; raise `memory` to {enough}, or `every`, or `error`"
            ),
        ),
    })
}
