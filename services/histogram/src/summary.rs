//! What the kinds of histogram share: reading a record, shed input, and the result.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use weirstat_service::{Estimate, Event, Expr, Figure, Reject, Sum, Summary, Weighing, Weight};

use crate::haar::Coefficient;

/// A way to count values, with the laws of a [`Summary`].
pub trait Method: Send + Sync + 'static {
    type Counts: Clone + Default + Send + Sync + Serialize + DeserializeOwned + 'static;

    fn update(&self, counts: &mut Self::Counts, value: Sum, weight: Sum, event: &Event<'_>);
    fn merge(&self, counts: &mut Self::Counts, other: &Self::Counts);
    fn scale(&self, counts: &mut Self::Counts, factor: f64);
    /// Every count passes through `widen`, which allows for shed input.
    fn answer(&self, counts: &Self::Counts, widen: &dyn Fn(Estimate) -> Estimate) -> Answer;
    fn heap_bytes(&self, counts: &Self::Counts) -> usize;
    fn full_bytes(&self) -> usize;
    fn accuracy(&self) -> String;

    fn agree(&self, _one: &Json, _other: &Json) -> bool {
        false
    }
}

#[derive(Default, Serialize)]
pub struct Answer {
    pub buckets: Vec<Bucket>,
    #[serde(flatten)]
    pub outside: Option<Outside>,
    #[serde(flatten)]
    pub wavelet: Option<Wavelet>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub bounds: Map<String, Json>,
}

#[derive(Serialize)]
pub struct Outside {
    pub below: Figure,
    pub above: Figure,
}

#[derive(Serialize)]
pub struct Wavelet {
    pub coefficients: Vec<Coefficient>,
    pub l2_error: Figure,
}

#[derive(Serialize)]
pub struct Bucket {
    from: Figure,
    to: Figure,
    count: Figure,
    lower: Figure,
    upper: Figure,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
}

impl Bucket {
    pub fn new(from: impl Into<Figure>, to: impl Into<Figure>, count: Estimate) -> Self {
        let Estimate { estimate: count, lower, upper, confidence } = count;
        let confidence = (confidence < 1.0).then_some(confidence);
        Self { from: from.into(), to: to.into(), count, lower, upper, confidence }
    }
}

pub struct Histogram<M> {
    pub field: Expr,
    pub weight: Weight,
    pub method: M,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counted<C> {
    counts: C,
    /// The largest `weight` of a record, by which shed ones are judged.
    heaviest: f64,
}

impl<M: Method> Summary for Histogram<M> {
    type Synopsis = Counted<M::Counts>;

    #[inline]
    fn update(&self, counted: &mut Self::Synopsis, event: &Event<'_>) -> Result<(), Reject> {
        if let (Some(value), Some(weight)) = (self.field.number(&event.record)?, self.weight.positive(event)?) {
            self.method.update(&mut counted.counts, value.into(), weight, event);
            counted.heaviest = counted.heaviest.max(weight.to_f64() / event.factor);
        }
        Ok(())
    }

    fn merge(&self, counted: &mut Self::Synopsis, other: &Self::Synopsis) {
        self.method.merge(&mut counted.counts, &other.counts);
        counted.heaviest = counted.heaviest.max(other.heaviest);
    }

    fn answer(&self, counted: &Self::Synopsis) -> impl Serialize {
        self.method.answer(&counted.counts, &|count| count)
    }

    #[inline]
    fn heap_bytes(&self, counted: &Self::Synopsis) -> usize {
        self.method.heap_bytes(&counted.counts)
    }

    fn full_bytes(&self) -> usize {
        self.method.full_bytes()
    }

    fn accuracy(&self) -> String {
        self.method.accuracy()
    }

    fn agree(&self, one: &Json, other: &Json) -> bool {
        self.method.agree(one, other)
    }

    fn allows(&self, _: Weighing) -> bool {
        true
    }

    fn scale(&self, counted: &mut Self::Synopsis, factor: f64) {
        self.method.scale(&mut counted.counts, factor);
    }

    fn answer_sampled(&self, counted: &Self::Synopsis, largest: f64) -> Json {
        let heaviest = if counted.heaviest > 0.0 { counted.heaviest } else { 1.0 };
        json!(self.method.answer(&counted.counts, &|count| count.sampled(largest, heaviest)))
    }
}
