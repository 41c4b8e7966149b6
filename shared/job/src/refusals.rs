//! Settings that do not go together.

use weirstat_service::{Emits, Order, Problem, Weighing, Work};

use crate::settings::Common;
use crate::{Job, Size};

/// Why the job's events will have factors, and the setting that says so.
pub fn weighing(common: &Common) -> Result<Option<(Weighing, &'static str)>, Problem> {
    let has_changes = common.input.iter().chain(common.inputs.values()).any(|input| input.changes.is_some());
    let asked = [
        (common.window.as_ref().is_some_and(|window| window.half_life.is_some()), Weighing::Decay, "half_life"),
        (has_changes, Weighing::Retraction, "changes"),
        (common.shed.is_some(), Weighing::Shedding, "shed"),
    ];
    let mut asked = asked.into_iter().filter(|(set, ..)| *set).map(|(_, weighing, setting)| (weighing, setting));
    match (asked.next(), asked.next()) {
        (Some((_, one)), Some((_, other))) => {
            Err(Problem::new("", format!("`{one}` and `{other}` do not go together")))
        }
        (only, _) => Ok(only),
    }
}

pub fn refuse_weighing(common: &Common, work: &Work) -> Result<(), Problem> {
    let Some((weighing, setting)) = weighing(common)? else { return Ok(()) };
    if matches!(work, Work::Summarize(summary) if summary.allows(weighing) && !summary.needs_order()) {
        return Ok(());
    }
    let (place, why) = match weighing {
        Weighing::Decay => (
            "window.half_life",
            "cannot weigh its records; it is for count, sum, avg, stddev, heavy hitters, quantiles, histograms, samples and clusters",
        ),
        Weighing::Retraction => (
            if common.input.is_some() { "input.changes" } else { "inputs" },
            "cannot take a record back; it is for count, sum, avg, stddev, moments, quantiles and histograms, over windows of time or the whole stream",
        ),
        Weighing::Shedding => (
            "shed",
            "cannot give an honest answer from a sample; it is for count, sum, avg, heavy hitters, quantiles, histograms and samples, over windows of time or the whole stream",
        ),
    };
    Err(Problem::new(place, format!("`{setting}` does not apply, as this `{}` job {why}", common.service)))
}

/// `is_windowed` is whether the service took the job's `window`.
pub fn refuse_misplaced(common: &Common, job: &Job, is_windowed: bool) -> Result<(), Problem> {
    let (results, conduct, keeps_synopses) = (job.emits_results(), job.conduct.as_ref(), job.summary().is_some());
    let emits_windows = conduct.is_some_and(|conduct| conduct.emits == Emits::Windows);
    let no_results = "this job emits records and has no results, so it does not apply";
    let misplaced = [
        (
            "window",
            common.window.is_some() && !is_windowed,
            if results { "this service learns from the whole stream" } else { no_results },
        ),
        (
            "group_by",
            !job.groups.is_empty() && !keeps_synopses && conduct.is_none_or(|conduct| !conduct.grouped),
            if conduct.is_some_and(|conduct| conduct.keyed) {
                "this service tells records apart by their key"
            } else {
                no_results
            },
        ),
        ("having", common.having.is_some() && !results, no_results),
        ("emit", common.emit.is_some() && !results, no_results),
        (
            "emit",
            common.emit.is_some() && emits_windows,
            "windows that are filled in order are published once, when they end",
        ),
        (
            "select",
            !common.select.is_empty() && results,
            "it is for jobs that emit records, and this one emits results",
        ),
        (
            "expire",
            common.expire.is_some() && !keeps_synopses,
            "it is for jobs that keep a synopsis of the whole stream",
        ),
        (
            "expire",
            common.expire.is_some() && !job.windows.is_whole_stream(),
            "it is for jobs with no `window`; `keep` says how long closed windows stay",
        ),
        ("shards", common.shards.is_some() && !job.merges(), "this job passes records through and keeps no state"),
        (
            "shards",
            common.shards.is_some() && job.weighing == Some(Weighing::Decay),
            "a decaying window has one, as all its groups age together",
        ),
        (
            "lateness",
            common.lateness.is_some() && conduct.is_none_or(|conduct| conduct.order == Order::Arrival),
            "this job does not wait for order; a late record revises its window or is passed on",
        ),
        (
            "history",
            !job.history.is_empty() && (!keeps_synopses || job.weighing == Some(Weighing::Decay)),
            "it is for synopses of windows of time or of the whole stream, in a job that does not need order",
        ),
        ("history", !job.history.is_empty() && job.shed.is_some(), "it does not go with `shed`"),
        ("max_passes", job.max_passes.is_some() && !job.may_be_in_cycle(), crate::wiring::CYCLE_MEMBERS),
    ];
    misplaced
        .into_iter()
        .find(|(_, is_so, _)| *is_so)
        .map_or(Ok(()), |(setting, _, why)| Err(Problem::new(setting, why)))
}

/// A window's panes are all in memory while it is open, so a job that cannot hold one group's is hopeless.
pub fn refuse_what_cannot_fit(job: &Job) -> Result<(), Problem> {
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
