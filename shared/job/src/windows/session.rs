//! Windows that a silence ends.

use serde::{Deserialize, Serialize};
use weirstat_service::{AnySummary, Conduct, Emits, Event, Nested, Output, Reject, Sequence, Step, Time, Verdict};

pub struct Sessions {
    pub summary: Box<dyn AnySummary>,
    pub gap: Time,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    start: Time,
    end: Time,
    /// None once it has been published.
    events: u64,
    synopsis: Nested,
}

impl Sequence for Sessions {
    type Item = Nested;
    type State = Session;

    fn conduct(&self) -> Conduct {
        super::conduct(&*self.summary, Emits::Windows, true)
    }

    fn prepare(&self, event: &Event<'_>, _: &mut Vec<u8>) -> Result<Option<Nested>, Reject> {
        super::alone(&*self.summary, event)
    }

    fn step(&self, session: &mut Session, item: Nested, step: &Step<'_>, _: &mut Output) -> Verdict {
        if session.events == 0 {
            session.start = step.time;
        }
        (session.end, session.events) = (step.time + self.gap, session.events + 1);
        session.synopsis.absorb(item, &*self.summary);
        Verdict::Used
    }

    fn deadline(&self, session: &Session) -> Option<Time> {
        (session.events > 0).then_some(session.end - 1)
    }

    fn fire(&self, session: &mut Session, output: &mut Output) {
        let (window, events) = (super::span_json(&(session.start..session.end)), std::mem::take(&mut session.events));
        // Its time is its end, so that sessions come out in time order.
        let json = output.result(window, session.end, true, events);
        self.summary.write_answer(std::mem::take(&mut session.synopsis).open(&*self.summary), json);
    }

    fn expiry(&self, session: &Session) -> Option<Time> {
        Some(session.end - 1)
    }

    fn heap_bytes(&self, session: &Session) -> usize {
        session.synopsis.bytes(&*self.summary)
    }
}
