use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::{Event, Reject, Synopsis};

/// Whether JSON ends with an [answer](Summary::answer) that a limit has cut short.
pub fn is_cut_short(json: &[u8]) -> bool {
    json.ends_with(br#","partial":true}"#)
}

/// Why a job's events have a [factor](Event::factor) other than 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weighing {
    /// A `half_life`. Factors are from 2^-1000 to 2^32, and synopses are [scaled](Summary::scale).
    Decay,
    /// `changes`. A factor of -1 takes back an event, which may be in a synopsis that is yet to be merged.
    Retraction,
    /// `shed`. An event that was kept with a chance of one in n has the factor n.
    Shedding,
}

/// What is asked of a synopsis afterwards, besides what its job asks.
#[derive(Clone, Copy, Default)]
pub struct Question<'a> {
    pub key: Option<&'a str>,
    pub quantiles: Option<&'a [f64]>,
    /// Which of its [records](Summary::records) count.
    pub keeps: Option<&'a dyn Fn(&str) -> bool>,
}

/// A job that keeps a synopsis for each window and group.
///
/// The laws, which the tests check for every service in the table: however events are split among synopses, and
/// in whatever order those are merged, saved and restored, the answers [`agree`](Self::agree).
pub trait Summary: Send + Sync + 'static {
    /// The default is the synopsis of no events. Its serialized form is stored state.
    type Synopsis: Clone + Default + Send + Sync + Serialize + DeserializeOwned + 'static;

    /// On an error, `synopsis` is untouched.
    fn update(&self, synopsis: &mut Self::Synopsis, event: &Event<'_>) -> Result<(), Reject>;

    fn merge(&self, synopsis: &mut Self::Synopsis, other: &Self::Synopsis);

    /// The `result` of an output. One that a limit has cut short ends with the member `"partial": true`.
    fn answer(&self, synopsis: &Self::Synopsis) -> impl Serialize;

    /// Asked after every update, so it must be quick.
    fn heap_bytes(&self, synopsis: &Self::Synopsis) -> usize;

    /// What a synopsis of many events comes to, with keys and records of ordinary length.
    fn full_bytes(&self) -> usize;

    /// For `weirstat check`: how wrong an answer can be.
    fn accuracy(&self) -> String;

    /// Whether two answers that differ may still both be right for the same events.
    fn agree(&self, _one: &Json, _other: &Json) -> bool {
        false
    }

    /// Whether it gives honest answers under this weighing. If not, the job is refused.
    fn allows(&self, _weighing: Weighing) -> bool {
        false
    }

    /// For [`Weighing::Decay`]: multiplies the factor of every event so far by this one, from 0 to 1.
    fn scale(&self, _synopsis: &mut Self::Synopsis, _factor: f64) {}

    /// For [`Weighing::Shedding`]: the answer with bounds that allow for factors of up to `largest`, which is over 1.
    fn answer_sampled(&self, synopsis: &Self::Synopsis, _largest: f64) -> Json {
        serde_json::json!(self.answer(synopsis))
    }

    /// Whether events must come in time order, and the `other` of a merge hold later ones. The laws then hold only so.
    fn needs_order(&self) -> bool {
        false
    }

    /// The answer to a question, or `None` if it cannot be asked of this service.
    fn ask(&self, _synopsis: &Self::Synopsis, _question: &Question<'_>) -> Option<Json> {
        None
    }

    /// The records that a sample holds, as JSON. `None` for other services.
    fn records<'a>(&self, _synopsis: &'a Self::Synopsis) -> Option<Vec<&'a str>> {
        None
    }

    /// The synopsis in a form that other tools read, if there is one.
    fn export(&self, _synopsis: &Self::Synopsis) -> Option<Vec<u8>> {
        None
    }
}

/// [`Summary`] without its types, so that the engine is compiled once.
pub trait AnySummary: Send + Sync {
    fn empty(&self) -> Synopsis;
    /// Gives the bytes by which the synopsis grew.
    fn update(&self, synopsis: &mut Synopsis, event: &Event<'_>) -> Result<isize, Reject>;
    fn merge(&self, synopsis: &mut Synopsis, other: &Synopsis);
    fn write_answer(&self, synopsis: &Synopsis, json: &mut Vec<u8>);
    fn bytes(&self, synopsis: &Synopsis) -> usize;
    fn save(&self, synopsis: &Synopsis) -> Vec<u8>;
    fn restore(&self, saved: &[u8]) -> Option<Synopsis>;
    fn full_bytes(&self) -> usize;
    fn accuracy(&self) -> String;
    fn agree(&self, one: &Json, other: &Json) -> bool;
    fn allows(&self, weighing: Weighing) -> bool;
    fn scale(&self, synopsis: &mut Synopsis, factor: f64);
    fn answer_sampled(&self, synopsis: &Synopsis, largest: f64) -> Json;
    fn needs_order(&self) -> bool;
    fn ask(&self, synopsis: &Synopsis, question: &Question<'_>) -> Option<Json>;
    fn records<'a>(&self, synopsis: &'a Synopsis) -> Option<Vec<&'a str>>;
    fn export(&self, synopsis: &Synopsis) -> Option<Vec<u8>>;
}

impl<S: Summary> AnySummary for S {
    fn empty(&self) -> Synopsis {
        Synopsis::new(S::Synopsis::default())
    }

    fn update(&self, synopsis: &mut Synopsis, event: &Event<'_>) -> Result<isize, Reject> {
        let synopsis = synopsis.get_mut();
        let before = self.heap_bytes(synopsis);
        Summary::update(self, synopsis, event)?;
        Ok(self.heap_bytes(synopsis) as isize - before as isize)
    }

    fn merge(&self, synopsis: &mut Synopsis, other: &Synopsis) {
        Summary::merge(self, synopsis.get_mut(), other.get());
    }

    fn write_answer(&self, synopsis: &Synopsis, json: &mut Vec<u8>) {
        serde_json::to_writer(json, &self.answer(synopsis.get())).expect("an answer is JSON");
    }

    fn bytes(&self, synopsis: &Synopsis) -> usize {
        size_of::<S::Synopsis>() + self.heap_bytes(synopsis.get())
    }

    fn save(&self, synopsis: &Synopsis) -> Vec<u8> {
        synopsis.0.save()
    }

    fn restore(&self, saved: &[u8]) -> Option<Synopsis> {
        postcard::from_bytes::<S::Synopsis>(saved).ok().map(Synopsis::new)
    }

    fn full_bytes(&self) -> usize {
        size_of::<S::Synopsis>() + Summary::full_bytes(self)
    }

    fn accuracy(&self) -> String {
        Summary::accuracy(self)
    }

    fn agree(&self, one: &Json, other: &Json) -> bool {
        equal_but_for_rounding(one, other) || Summary::agree(self, one, other)
    }

    fn allows(&self, weighing: Weighing) -> bool {
        Summary::allows(self, weighing)
    }

    fn scale(&self, synopsis: &mut Synopsis, factor: f64) {
        Summary::scale(self, synopsis.get_mut(), factor);
    }

    fn answer_sampled(&self, synopsis: &Synopsis, largest: f64) -> Json {
        Summary::answer_sampled(self, synopsis.get(), largest)
    }

    fn needs_order(&self) -> bool {
        Summary::needs_order(self)
    }

    fn ask(&self, synopsis: &Synopsis, question: &Question<'_>) -> Option<Json> {
        Summary::ask(self, synopsis.get(), question)
    }

    fn records<'a>(&self, synopsis: &'a Synopsis) -> Option<Vec<&'a str>> {
        Summary::records(self, synopsis.get())
    }

    fn export(&self, synopsis: &Synopsis) -> Option<Vec<u8>> {
        Summary::export(self, synopsis.get())
    }
}

fn equal_but_for_rounding(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Number(a), Json::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| crate::Figure::is_about(a, b))
        }
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal_but_for_rounding(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| equal_but_for_rounding(a, b))
        }
        _ => one == other,
    }
}
