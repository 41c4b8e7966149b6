//! The kinds of window. Any service's synopsis fits any of them, as they only ever update and merge it.

mod count;
mod decay;
mod in_order;
mod panes;
mod queue;
mod session;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use weirstat_service::{AnySummary, Conduct, Emits, Event, Nested, Order, Problem, Reject, Span, Work};

use crate::standing::answer_shape;
use crate::units::Zone;
pub use decay::Fading;
pub use panes::{Windows, span_json};

/// Set one of `size`, `records`, `gap` and `half_life`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "window")]
pub(crate) struct Settings {
    /// The length of a window in event time. Windows are half-open and aligned to 1970.
    size: Option<Span>,
    /// How far apart windows start: a duration with `size`, a number with `records`. By default they tumble; less makes
    /// them slide.
    #[schemars(with = "Option<crate::units::Scalar>")]
    every: Option<Every>,
    /// Makes days run from midnight to midnight in this zone. `size` and `every` must then be whole days.
    time_zone: Option<Zone>,
    /// The length of a window in records of its group, in time order.
    records: Option<NonZeroUsize>,
    /// A window is a group's session, which a silence of this long ends.
    gap: Option<Span>,
    /// There is one window, in which a record's weight halves in this time.
    pub half_life: Option<Span>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(untagged, try_from = "Json")]
enum Every {
    Records(NonZeroUsize),
    Time(Span),
}

impl TryFrom<Json> for Every {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        NonZeroUsize::deserialize(&json).map(Self::Records).or_else(|_| json.try_into().map(Self::Time))
    }
}

/// A summary in its windows.
pub(crate) struct Windowed {
    pub work: Work,
    /// The windows that the engine keeps itself. Every other kind is the whole stream to it.
    pub windows: Windows,
    pub description: String,
    /// An example of a result's `window`.
    pub shape: Json,
}

impl Settings {
    pub fn fill_in_defaults(&mut self) {
        self.every = self.every.or(self.size.map(Every::Time)).or(self.records.map(Every::Records));
    }

    pub fn apply(settings: Option<&Self>, summary: Box<dyn AnySummary>) -> Result<Windowed, Problem> {
        let Some(mut window) = settings.cloned() else { return Ok(timed(Windows::WHOLE_STREAM, summary)) };
        window.fill_in_defaults();
        let other =
            |work, description, shape| Ok(Windowed { work, windows: Windows::WHOLE_STREAM, description, shape });
        match (window.size, window.records, window.gap, window.half_life, window.every) {
            (Some(size), None, None, None, Some(Every::Time(every))) => {
                Ok(timed(Windows::new(size.0, every.0, window.time_zone.map(|zone| zone.0))?, summary))
            }
            (Some(_), None, None, None, _) => {
                Err(Problem::new("window.every", "with `size` it is a length of time, such as 10s"))
            }
            (None, ..) if window.time_zone.is_some() => Err(Problem::new("window.time_zone", "it goes with `size`")),
            (None, Some(records), None, None, Some(Every::Records(every))) if every <= records => {
                let counted = count::Counted::new(summary, records.get() as u64, every.get() as u64);
                let description = format!("{records} records every {every}");
                other(Work::Sequence(Box::new(counted)), description, json!({ "first": null, "last": null }))
            }
            (None, Some(_), None, None, _) => {
                Err(Problem::new("window.every", "with `records` it is a number, from 1 to `records`"))
            }
            (None, None, Some(gap), None, None) => {
                let sessions = Work::Sequence(Box::new(session::Sessions { summary, gap: gap.0 }));
                other(
                    sessions,
                    format!("sessions that end after {gap} of silence"),
                    json!({ "start": null, "end": null }),
                )
            }
            (None, None, None, Some(half_life), None) => {
                let decaying = Work::Summarize(Box::new(decay::Decaying { summary, half_life: half_life.0 }));
                other(decaying, format!("the whole stream, with a half-life of {half_life}"), json!({ "at": null }))
            }
            (None, None, Some(_), None, _) | (None, None, None, Some(_), _) => {
                Err(Problem::new("window.every", "it goes with `size` or `records`"))
            }
            _ => Err(Problem::new("window", "set one of `size`, `records`, `gap` and `half_life`")),
        }
    }
}

fn timed(windows: Windows, summary: Box<dyn AnySummary>) -> Windowed {
    let (description, shape) = (windows.to_string(), json!({ "start": null, "end": null }));
    if !summary.needs_order() {
        return Windowed { work: Work::Summarize(summary), windows, description, shape };
    }
    let work = Work::Sequence(Box::new(in_order::InOrder { summary, windows }));
    Windowed { work, windows: Windows::WHOLE_STREAM, description, shape }
}

/// The conduct of windows that are filled in order.
fn conduct(summary: &dyn AnySummary, emits: Emits, needs_time: bool) -> Conduct {
    let (shape, accuracy) = (answer_shape(summary), summary.accuracy());
    Conduct {
        order: Order::Strict,
        emits,
        grouped: true,
        keyed: true,
        reads_records: false,
        needs_time,
        shape,
        members: Vec::new(),
        accuracy,
    }
}

/// The synopsis of one event, which is how that waits for its turn.
fn alone(summary: &dyn AnySummary, event: &Event<'_>) -> Result<Option<Nested>, Reject> {
    let mut synopsis = summary.empty();
    summary.update(&mut synopsis, event)?;
    Ok(Some(Nested::Open(synopsis)))
}
