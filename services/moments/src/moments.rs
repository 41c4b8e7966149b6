//! The moments of one input, or the size of a join of two on a field.

use serde::Serialize;
use weirstat_service::{Estimate, Event, Figure, Key, Reject, Share, Summary, Weighing, Weight};

use crate::ams::{Shape, Sketch};

pub struct Moments {
    pub sides: Vec<(Key, Weight)>,
    pub shape: Shape,
    pub error: Share,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    Moments { f1: Figure, f2: Estimate },
    Join { join_size: Estimate },
}

impl Summary for Moments {
    /// With one input the second stays empty.
    type Synopsis = [Sketch; 2];

    #[inline]
    fn update(&self, sketches: &mut [Sketch; 2], event: &Event<'_>) -> Result<(), Reject> {
        let (key, weight) = &self.sides[event.input];
        if let (Some(key), Some(weight)) = (key.of(&event.record)?, weight.signed(event)?) {
            sketches[event.input].update(key, weight, self.shape);
        }
        Ok(())
    }

    fn merge(&self, sketches: &mut [Sketch; 2], others: &[Sketch; 2]) {
        sketches.iter_mut().zip(others).for_each(|(sketch, other)| sketch.merge(other, self.shape));
    }

    fn answer(&self, [first, second]: &[Sketch; 2]) -> impl Serialize {
        match self.sides.len() {
            1 => Answer::Moments { f1: first.total().into(), f2: first.second_moment(self.shape) },
            _ => Answer::Join { join_size: first.join_size(second, self.shape) },
        }
    }

    #[inline]
    fn heap_bytes(&self, [first, second]: &[Sketch; 2]) -> usize {
        first.heap_bytes() + second.heap_bytes()
    }

    fn full_bytes(&self) -> usize {
        self.sides.len() * self.shape.bytes()
    }

    fn accuracy(&self) -> String {
        let (exact, error) = (self.shape.exact_keys(), self.error.percent());
        let of = if self.sides.len() == 1 { "" } else { " of the root of the product of the inputs' second moments" };
        format!("exact up to {exact} keys, then within {error}{of} at 95% confidence")
    }

    fn allows(&self, weighing: Weighing) -> bool {
        weighing == Weighing::Retraction
    }
}
