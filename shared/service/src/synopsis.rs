use std::any::Any;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use crate::AnySummary;

pub(crate) trait Erased: Any + Send + Sync {
    fn copy(&self) -> Synopsis;
    fn save(&self) -> Vec<u8>;
}

impl<S: Clone + Send + Sync + Serialize + 'static> Erased for S {
    fn copy(&self) -> Synopsis {
        Synopsis::new(self.clone())
    }

    fn save(&self) -> Vec<u8> {
        let mut saved = Vec::with_capacity(48);
        postcard::to_extend(self, &mut saved).expect("a synopsis can be serialized");
        saved
    }
}

/// The synopsis of some service. Only the summary that made it can read it.
pub struct Synopsis(pub(crate) Box<dyn Erased>);

impl Clone for Synopsis {
    fn clone(&self) -> Self {
        self.0.copy()
    }
}

impl Synopsis {
    pub(crate) fn new(synopsis: impl Erased) -> Self {
        Self(Box::new(synopsis))
    }

    #[inline]
    pub fn prefetch(&self) {
        crate::prefetch(&*self.0);
    }

    #[inline]
    pub fn get<S: 'static>(&self) -> &S {
        (&*self.0 as &dyn Any).downcast_ref().expect("a synopsis stays with its summary")
    }

    #[inline]
    pub fn get_mut<S: 'static>(&mut self) -> &mut S {
        (&mut *self.0 as &mut dyn Any).downcast_mut().expect("a synopsis stays with its summary")
    }
}

/// A synopsis inside other state, which is restored without knowing the summary.
#[derive(Clone, Default)]
pub enum Nested {
    #[default]
    Empty,
    Saved(Box<[u8]>),
    Open(Synopsis),
}

impl Nested {
    #[inline]
    pub fn open(&mut self, summary: &dyn AnySummary) -> &mut Synopsis {
        if !matches!(self, Self::Open(_)) {
            *self = Self::Open(self.copy(summary));
        }
        let Self::Open(synopsis) = self else { unreachable!("it was just opened") };
        synopsis
    }

    pub fn copy(&self, summary: &dyn AnySummary) -> Synopsis {
        match self {
            Self::Empty => summary.empty(),
            Self::Saved(saved) => summary.restore(saved).expect("its checksum held, and its job has not changed"),
            Self::Open(synopsis) => synopsis.clone(),
        }
    }

    pub fn merge(&mut self, later: &Self, summary: &dyn AnySummary) {
        match (&*self, later) {
            (_, Self::Empty) => {}
            (Self::Empty, _) => *self = later.clone(),
            (_, Self::Open(later)) => summary.merge(self.open(summary), later),
            (_, Self::Saved(_)) => summary.merge(self.open(summary), &later.copy(summary)),
        }
    }

    /// As [`merge`](Self::merge), but it may spare a copy.
    #[inline]
    pub fn absorb(&mut self, later: Self, summary: &dyn AnySummary) {
        if matches!(self, Self::Empty) { *self = later } else { self.merge(&later, summary) }
    }

    /// In its smallest form.
    pub fn saved(self) -> Self {
        if let Self::Open(synopsis) = &self { Self::Saved(synopsis.0.save().into()) } else { self }
    }

    #[inline]
    pub fn bytes(&self, summary: &dyn AnySummary) -> usize {
        match self {
            Self::Empty => 0,
            Self::Saved(saved) => saved.len().next_multiple_of(16),
            Self::Open(synopsis) => summary.bytes(synopsis),
        }
    }
}

impl Serialize for Nested {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Empty => serializer.serialize_bytes(&[]),
            Self::Saved(saved) => serializer.serialize_bytes(saved),
            Self::Open(synopsis) => serializer.serialize_bytes(&synopsis.0.save()),
        }
    }
}

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = ByteBuf::deserialize(deserializer)?.into_vec();
        Ok(if saved.is_empty() { Self::Empty } else { Self::Saved(saved.into()) })
    }
}
