//! Forward decay (Cormode, Shkapenyuk, Srivastava and Xu, 2009): an event weighs more the later it is than a landmark,
//! and all are scaled down together when an answer is wanted. So order does not matter, and synopses still merge.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use weirstat_service::{AnySummary, Event, Nested, Reject, Summary, Time, Weighing};

/// How many half-lives past its landmark an event may be before the landmark moves.
const MAX_GROWTH: f64 = 32.0;
/// No one step shrinks a weight by more half-lives than this, so that a long-silent group keeps its average.
const MAX_DECAY: f64 = 300.0;

pub struct Decaying {
    pub summary: Box<dyn AnySummary>,
    pub half_life: Time,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fading {
    /// An event of this time weighs 1.
    landmark: Option<Time>,
    /// The time as of which it answers: its newest event's, unless the engine knows of a newer.
    pub at: Option<Time>,
    inner: Nested,
}

impl Decaying {
    fn half_lives(&self, from: Time, to: Time) -> f64 {
        to.saturating_sub(from) as f64 / self.half_life as f64
    }

    fn move_landmark(&self, fading: &mut Fading, to: Option<Time>) {
        if let Some((from, to)) = std::mem::replace(&mut fading.landmark, to).zip(to).filter(|(from, to)| from != to) {
            let factor = (-self.half_lives(from, to)).max(-MAX_DECAY).exp2();
            self.summary.scale(fading.inner.open(&*self.summary), factor);
        }
    }
}

impl Summary for Decaying {
    type Synopsis = Fading;

    fn update(&self, fading: &mut Fading, event: &Event<'_>) -> Result<(), Reject> {
        let landmark = fading.landmark.unwrap_or(event.time);
        let growth = self.half_lives(landmark, event.time);
        if growth > MAX_GROWTH {
            // Apart at first, as a record that is rejected must move nothing.
            let mut newer = Fading::default();
            Summary::update(self, &mut newer, event)?;
            Summary::merge(self, fading, &newer);
            return Ok(());
        }
        let weighed = Event { factor: growth.max(-MAX_DECAY).exp2(), ..*event };
        self.summary.update(fading.inner.open(&*self.summary), &weighed)?;
        (fading.landmark, fading.at) = (Some(landmark), fading.at.max(Some(event.time)));
        Ok(())
    }

    fn merge(&self, fading: &mut Fading, other: &Fading) {
        let (mut other, landmark) = (other.clone(), fading.landmark.max(other.landmark));
        self.move_landmark(fading, landmark);
        self.move_landmark(&mut other, landmark);
        fading.inner.merge(&other.inner, &*self.summary);
        fading.at = fading.at.max(other.at);
    }

    fn answer(&self, fading: &Fading) -> impl Serialize {
        let (mut aged, mut json) = (fading.clone(), Vec::new());
        self.move_landmark(&mut aged, fading.at);
        self.summary.write_answer(aged.inner.open(&*self.summary), &mut json);
        serde_json::from_slice::<Box<RawValue>>(&json).expect("an answer is JSON")
    }

    fn heap_bytes(&self, fading: &Fading) -> usize {
        fading.inner.bytes(&*self.summary)
    }

    fn full_bytes(&self) -> usize {
        self.summary.full_bytes()
    }

    fn accuracy(&self) -> String {
        self.summary.accuracy()
    }

    fn agree(&self, one: &Json, other: &Json) -> bool {
        self.summary.agree(one, other)
    }

    fn allows(&self, weighing: Weighing) -> bool {
        self.summary.allows(weighing)
    }
}
