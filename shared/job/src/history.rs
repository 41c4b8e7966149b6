//! `history`: for how long synopses are kept at each granularity.

use indexmap::IndexMap;
use weirstat_record::time::{DAY, Time};
use weirstat_service::{Problem, Span};

use crate::Windows;

const MAX_LEVELS: usize = 8;
const MAX_BUCKETS: i64 = 100_000;

#[derive(Clone, Debug)]
pub struct Level {
    /// Its buckets are these panes. Each lies within one of the next level's.
    pub buckets: Windows,
    pub keep: Time,
}

/// Each level's length and how long it is kept, finest first.
pub(crate) fn spans(settings: &IndexMap<String, Span>) -> Result<Vec<(Span, Span)>, Problem> {
    let level = |(name, keep): (&String, &Span)| match Span::try_from(serde_json::json!(name)) {
        Ok(length) => Ok((length, *keep)),
        Err(why) => Err(Problem::new("", why).under(name).under("history")),
    };
    let mut levels = settings.iter().map(level).collect::<Result<Vec<_>, _>>()?;
    levels.sort_by_key(|(length, _)| length.0);
    Ok(levels)
}

/// Days are those of the job's `windows`.
pub(crate) fn levels(settings: &IndexMap<String, Span>, windows: &Windows) -> Result<Vec<Level>, Problem> {
    let (levels, refuse) = (spans(settings)?, |why: String| Err(Problem::new("history", why)));
    if levels.len() > MAX_LEVELS {
        return refuse(format!("it may have at most {MAX_LEVELS} levels"));
    }
    for &(length, keep) in &levels {
        if !(1..=MAX_BUCKETS).contains(&(keep.0 / length.0)) {
            return refuse(format!(
                "`{length}: {keep}` must keep from 1 to {MAX_BUCKETS} buckets; write the granularity first, as in 1h: 7d"
            ));
        } else if windows.zone.is_some() && length.0 % DAY != 0 {
            return refuse(format!("{length} is not whole days, which the window's `time_zone` needs"));
        }
    }
    for &[(fine, fine_keep), (coarse, coarse_keep)] in levels.array_windows() {
        if coarse == fine || coarse.0 % fine.0 != 0 {
            return refuse(format!("{coarse} is not two or more times {fine}, so one cannot be merged into the other"));
        } else if coarse_keep.0 <= fine_keep.0 {
            return refuse(format!("{coarse} must be kept for longer than {fine} is"));
        }
    }
    let level = |(length, keep): (Span, Span)| Level {
        buckets: Windows::tumbling(length.0, windows.zone.clone()),
        keep: keep.0,
    };
    Ok(levels.into_iter().map(level).collect())
}
