//! Debezium's change events: an update takes back `before` and adds `after`.

use weirstat_record::time::Time;
use weirstat_record::{Reason, Record, Reject, Value};

use super::{Fold, Incoming, event_of};
use crate::Outcome;

fn not_a_change() -> Reject {
    Reason::Malformed.because(
        "it has no `op`, so it is not a Debezium change event; `changes` needs them as they are, not flattened",
    )
}

fn no_old_row() -> Reject {
    Reason::BadValue
        .because("`before` lacks the old row, so that cannot be taken back; in PostgreSQL, set REPLICA IDENTITY FULL")
}

/// By default PostgreSQL logs only the primary key of a deleted row. A row of two columns may well look so.
#[cold]
fn is_key_alone(row: &str) -> bool {
    let columns: serde_json::Map<_, _> = serde_json::from_str(row).unwrap_or_default();
    columns.len() != 2 && columns.values().filter(|value| !value.is_null()).count() <= 1
}

impl Fold {
    /// Each image of the row is used or refused by itself. One that cannot be taken back could not be added either.
    #[inline(never)]
    pub(super) fn offer_change(
        &mut self,
        index: usize,
        record: &Record<'_>,
        incoming: &Incoming<'_>,
        seen: &mut Option<Time>,
    ) -> Result<Outcome, Reject> {
        let (job, input) = (&*self.job, &self.job.inputs[index]);
        let [op, before, after, payload] = job.change_slots.expect("the job reads changes");
        let mut change = *record;
        let mut change_time = self.readers[index].adopt(job, input, &mut change, incoming);
        match (change.get(op), change.get(payload)) {
            (Value::Null, Value::Json(event)) => {
                (change, change_time) = self.payload_readers[index].read(job, input, event.as_bytes(), incoming)?
            }
            (Value::Null, Value::Null) if change.has(payload) => return Ok(Outcome::Tombstone),
            _ => {}
        }
        let [op, before, after] = [op, before, after].map(|slot| change.get(slot));
        let images = match (op, before, after) {
            (Value::Null, ..) => return Err(not_a_change()),
            (Value::Text("c" | "r"), _, Value::Json(after)) => [None, Some(after)],
            (Value::Text("u"), Value::Json(before), Value::Json(after)) => [Some(before), Some(after)],
            (Value::Text("d"), Value::Json(before), _) => [Some(before), None],
            (Value::Text("m" | "n"), ..) => return Ok(Outcome::Filtered),
            (Value::Text("u" | "d"), Value::Null, _) => return Err(no_old_row()),
            (Value::Text("t"), ..) => {
                return Err(Reason::BadValue.because("a truncate does not say which rows to take back"));
            }
            _ => return Err(Reason::Malformed.because(format_args!("`op` is {}, or its row is missing", op.quoted()))),
        };
        let (rows, mut outcome, mut counted) = (&mut self.row_readers[index], Ok(Outcome::Filtered), None);
        for (image, factor) in images.into_iter().zip([-1.0, 1.0]).filter_map(|(image, factor)| Some((image?, factor)))
        {
            let mut apply = || {
                // The time may be a field of the event, such as `source.ts_ms`, as well as of the row.
                let (record, time) = rows.read(job, input, image.as_bytes(), incoming)?;
                let is_blank =
                    !input.required.is_empty() && input.required.iter().all(|&slot| record.get(slot) == Value::Null);
                if factor < 0.0 && is_blank && is_key_alone(image) {
                    return Err(no_old_row());
                }
                let time = time.or_else(|reject| change_time.clone().map_err(|_| reject));
                *seen = time.clone().ok().flatten().or(*seen);
                for condition in &input.conditions {
                    if !condition.holds(&record)? {
                        return Ok(Outcome::Filtered);
                    }
                }
                let cell =
                    self.cells.update(job, &event_of(record, index, time?, factor, incoming, job), incoming.live)?;
                if counted.replace(cell) == Some(cell) {
                    self.cells.count_once(cell);
                }
                Ok(Outcome::Used)
            };
            outcome = match (apply(), outcome) {
                (Ok(Outcome::Filtered), Ok(earlier)) => Ok(earlier),
                (Err(why), _) if why == no_old_row() => return Err(why),
                (latest, _) => latest,
            };
        }
        outcome
    }
}
