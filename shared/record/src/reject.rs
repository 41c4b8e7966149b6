use std::fmt;

/// Why a record was rejected. The names are metric labels, so they are few and stay as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Malformed,
    TooLarge,
    BadTime,
    FutureTime,
    BadValue,
    Late,
    NoRoom,
    TooManyPasses,
    /// No fault of the record, and never counted: something needed to read it is down, so the job waits.
    Unavailable,
}

impl Reason {
    pub const ALL: [Self; 8] = [
        Self::Malformed,
        Self::TooLarge,
        Self::BadTime,
        Self::FutureTime,
        Self::BadValue,
        Self::Late,
        Self::NoRoom,
        Self::TooManyPasses,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::BadTime => "bad_time",
            Self::FutureTime => "future_time",
            Self::BadValue => "bad_value",
            Self::Late => "late",
            Self::NoRoom => "no_room",
            Self::TooManyPasses => "too_many_passes",
            Self::Unavailable => "unavailable",
        }
    }

    #[cold]
    pub fn because(self, detail: impl fmt::Display) -> Reject {
        Reject(Box::new((self, detail.to_string())))
    }
}

/// A fault of one record, which the job survives. Boxed, to keep the hot path's results small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject(Box<(Reason, String)>);

impl Reject {
    pub fn reason(&self) -> Reason {
        self.0.0
    }

    pub fn detail(&self) -> &str {
        &self.0.1
    }

    /// Names the field or expression at fault.
    #[cold]
    pub fn at(self, place: &str) -> Self {
        self.reason().because(format_args!("{place}: {}", self.detail()))
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason().name(), self.detail())
    }
}

/// The start of `bytes` as one line that is safe to print.
pub fn excerpt(bytes: &[u8], limit: usize) -> String {
    let mut line = String::new();
    for c in String::from_utf8_lossy(&bytes[..bytes.len().min(limit)]).chars() {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    if bytes.len() > limit {
        line.push('…');
    }
    line
}
