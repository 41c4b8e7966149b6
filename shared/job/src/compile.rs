//! From one job's settings to a [`Job`].

use std::path::Path;

use serde_json::{Map, Value as Json};
use weirstat_record::Step;
use weirstat_record::time::SECOND;
use weirstat_service::{Builder, Emits, Entry, Expr, ListSource, Problem, Sql, Weighing, Work, parse_settings};

use crate::settings::Common;
use crate::standing::{answer_shape, record_shape, result_shape};
use crate::windows::{self, Windowed};
use crate::{Budget, Job, Select, Standing, Windows, history, input, meaning, reference, refusals};

/// What a job takes from the file around it.
pub struct Context<'a> {
    pub services: &'a [Entry],
    pub name_prefix: &'a str,
    pub folder: &'a Path,
}

/// Parts the settings that every job has from the service's own.
pub fn split(settings: &Map<String, Json>, service: Option<Entry>) -> Result<(Common, Json), Problem> {
    static COMMON: std::sync::LazyLock<Vec<String>> =
        std::sync::LazyLock::new(|| reference::names(<Common as schemars::JsonSchema>::json_schema));
    let common_names = &*COMMON;
    let own_names = service.map(|service| reference::names(service.schema)).unwrap_or_default();
    let known = || own_names.iter().chain(common_names);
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
    builder.narrows = common.condition.is_some()
        || !common.select.is_empty()
        || declared.iter().any(|(_, input)| input.condition.is_some());
    builder.inputs = common.inputs.iter().map(|(name, input)| input::named(name, input)).collect();
    builder.weighing = refusals::weighing(&common)?.map(|(weighing, _)| weighing);
    let mut clocks = declared.iter().map(|(_, input)| input.clock());
    builder.clock = clocks.next().filter(|first| clocks.all(|other| other.reads_like(first)));
    let work = (service.build)(&own, &mut builder)?;
    if !builder.inputs.is_empty() {
        return Err(Problem::new("inputs", format!("`{}` reads one `input`", service.name)));
    }
    let is_windowed = matches!(work, Work::Summarize(_));
    let Windowed { mut work, windows, description, shape: window_shape } = match work {
        Work::Summarize(summary) => windows::Settings::apply(common.window.as_ref(), summary)?,
        work => Windowed {
            work,
            windows: Windows::WHOLE_STREAM,
            description: Windows::WHOLE_STREAM.to_string(),
            shape: Json::Null,
        },
    };
    refusals::refuse_weighing(&common, &work)?;
    let conduct = if let Work::Sequence(sequence) = &work { Some(sequence.conduct()) } else { None };
    let (groups, history) = (groups(&common, &mut builder)?, history::levels(&common.history, &windows)?);
    let emits_records = conduct.as_ref().is_some_and(|it| matches!(it.emits, Emits::Records | Emits::Passed { .. }));
    let select = Select::new(&common.select, conduct.as_ref().filter(|_| emits_records), &mut builder)?;
    let result = |answer: &Json| Some(result_shape(&window_shape, answer, groups.iter().map(|(name, _)| name)));
    let shape = match (&work, &conduct) {
        (Work::Summarize(summary), _) if common.shed.is_some() => {
            result(&summary.answer_sampled(&summary.empty(), 2.0))
        }
        (Work::Summarize(summary), _) => result(&answer_shape(&**summary)),
        (_, Some(conduct)) if !emits_records => result(&conduct.shape),
        _ if !select.is_empty() => Some(record_shape(common.select.keys())),
        (_, Some(conduct)) if conduct.emits == Emits::Records => Some(conduct.shape.clone()),
        _ => None,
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
        change_slots: change_slots(&mut builder),
        fields: builder.fields,
        required_somewhere: builder.required_somewhere,
        groups,
        select,
        standing,
        emit: common.emit.map(|emit| emit.0).or(windows.is_whole_stream().then_some(5 * SECOND)),
        lateness: common.lateness.map_or(5 * SECOND, |lateness| lateness.0),
        weighing: builder.weighing,
        shed: common.shed.as_ref().map(|shed| shed.lag.0),
        max_passes: common.max_passes.map(|passes| passes.get().into()),
        keep: common.keep.0,
        expire: common.expire.map(|expire| expire.0),
        labels: common.labels.into(),
        memory: Budget { total: common.memory.0 },
        threads: common.threads.map(|threads| threads.get().min(256)),
        shards: common.shards.map(|shards| shards.get().into()),
        meaning: Json::from(meaning::of(service, settings, !matches!(work, Work::Pass { .. }))?).to_string(),
        grain: match history.first() {
            Some(finest) => windows.common_grain(&finest.buckets),
            None if conduct.is_some() => Windows::tumbling(SECOND, None),
            None => windows.clone(),
        },
        windows,
        window_description: description,
        history,
        conduct,
        work,
    };
    refusals::refuse_misplaced(&common, &job, is_windowed)?;
    refusals::refuse_what_cannot_fit(&job)?;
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
        let name = alias.unwrap_or_else(|| expr.column_name(&builder.fields));
        if groups.iter().any(|(known, _)| *known == name) {
            return Err(Problem::new("group_by", format!("`{name}` is there twice; rename one with `as`")));
        }
        groups.push((name, expr));
    }
    Ok(groups)
}

fn change_slots(builder: &mut Builder) -> Option<[usize; 4]> {
    let slot = |name: &str| builder.fields.slot(weirstat_record::Path(vec![Step::Key(name.to_owned())]));
    (builder.weighing == Some(Weighing::Retraction)).then(|| ["op", "before", "after", "payload"].map(slot))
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
