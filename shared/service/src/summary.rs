use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::{Event, Reject};

/// A job that keeps a synopsis for each window and group.
///
/// The laws, which the tests check for every service in the table: however events are split among synopses, and
/// in whatever order those are merged, saved and restored, the answers [`agree`](Self::agree).
pub trait Summary: Send + Sync + 'static {
    /// The default is the synopsis of no events. Its serialized form is stored state.
    type Synopsis: Clone + Default + Send + Serialize + DeserializeOwned + 'static;

    /// On an error, `synopsis` is untouched.
    fn update(&self, synopsis: &mut Self::Synopsis, event: &Event<'_>) -> Result<(), Reject>;

    fn merge(&self, synopsis: &mut Self::Synopsis, other: &Self::Synopsis);

    /// The `result` of an output.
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
}

/// The synopsis of some service. Only the summary that made it can read it.
pub struct Synopsis(Box<dyn Any + Send>);

impl Synopsis {
    #[inline]
    fn get<S: 'static>(&self) -> &S {
        self.0.downcast_ref().expect("a synopsis stays with its summary")
    }

    #[inline]
    fn get_mut<S: 'static>(&mut self) -> &mut S {
        self.0.downcast_mut().expect("a synopsis stays with its summary")
    }
}

/// [`Summary`] without its types, so that the engine is compiled once.
pub trait AnySummary: Send + Sync {
    fn empty(&self) -> Synopsis;
    fn copy(&self, synopsis: &Synopsis) -> Synopsis;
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
}

impl<S: Summary> AnySummary for S {
    fn empty(&self) -> Synopsis {
        Synopsis(Box::new(S::Synopsis::default()))
    }

    fn copy(&self, synopsis: &Synopsis) -> Synopsis {
        Synopsis(Box::new(synopsis.get::<S::Synopsis>().clone()))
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
        postcard::to_stdvec(synopsis.get::<S::Synopsis>()).expect("a synopsis can be serialized")
    }

    fn restore(&self, saved: &[u8]) -> Option<Synopsis> {
        Some(Synopsis(Box::new(postcard::from_bytes::<S::Synopsis>(saved).ok()?)))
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
}

fn equal_but_for_rounding(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Number(a), Json::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= 1e-12 * a.abs().max(b.abs()))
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
