use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::{Event, Reject, Time};

/// A job that takes each key's records in time order, and keeps a state for the key.
///
/// State is restored from a snapshot and the steps since, so every method must be a pure function of its arguments:
/// no clock, no randomness but from the state, and nothing that depends on a hash map's order or a vector's capacity.
///
/// There are two kinds of time. The flow of time brings [deadlines](Self::deadline) about, and goes on when a topic is
/// silent. Only records move the time by which state [expires](Self::expiry). So a record may yet come for a time that
/// has flowed past, and [`Order`] says what becomes of it.
pub trait Sequence: Send + Sync + 'static {
    /// What a step needs to know of a record. Its serialized form is stored state.
    type Item: Serialize + DeserializeOwned;
    /// Its serialized form is stored state.
    type State: Default + Send + Serialize + DeserializeOwned + 'static;

    fn conduct(&self) -> Conduct;

    /// Does all that needs no state, as only here can a bad value be rejected. Appends the record's key to `key`,
    /// unless the job [is grouped](Conduct::grouped). `None` skips the record.
    fn prepare(&self, event: &Event<'_>, key: &mut Vec<u8>) -> Result<Option<Self::Item>, Reject>;

    /// For a tombstone in a look-up table, whose message key is given as text and, if it is a JSON object, as an event.
    fn prepare_removal(
        &self,
        _text: &str,
        _event: Option<&Event<'_>>,
        _input: usize,
        _key: &mut Vec<u8>,
    ) -> Option<Self::Item> {
        None
    }

    fn step(&self, state: &mut Self::State, item: Self::Item, step: &Step<'_>, output: &mut Output) -> Verdict;

    /// The state has something to say once time has flowed past this. Asked after every change, so it must be quick.
    fn deadline(&self, _state: &Self::State) -> Option<Time> {
        None
    }

    /// Says it. The next deadline must be later.
    fn fire(&self, _state: &mut Self::State, _output: &mut Output) {}

    /// Some of the state can matter only to records at or before this time. Asked after every change.
    fn expiry(&self, _state: &Self::State) -> Option<Time> {
        None
    }

    /// Forgets that much, and says whether nothing is left. The next expiry must be later. Earlier deadlines have fired.
    fn expire(&self, _state: &mut Self::State) -> bool {
        true
    }

    /// Makes a state that has expired equal to the default, for another key.
    fn clear(&self, state: &mut Self::State) {
        *state = Self::State::default();
    }

    /// At the end of a file, after all deadlines.
    fn finish(&self, _state: &mut Self::State, _output: &mut Output) {}

    /// For [`Emits::Reports`]: the `result` of all records so far.
    fn report(&self, _state: &Self::State, _json: &mut Vec<u8>) {}

    /// Asked after every change, so it must be quick.
    fn heap_bytes(&self, state: &Self::State) -> usize;
}

/// How the engine is to treat a [`Sequence`].
#[derive(Clone, Debug)]
pub struct Conduct {
    pub order: Order,
    pub emits: Emits,
    /// Whether the key is the job's `group_by`. If not, the job may have none.
    pub grouped: bool,
    /// Whether there can be more than one key.
    pub keyed: bool,
    /// Whether steps read [`Step::record`].
    pub reads_records: bool,
    /// Whether records must have a time. If not, those of a file that has none keep its order.
    pub needs_time: bool,
    /// An emitted record or a `result`, with nulls for its leaves, by which `select` and conditions are checked.
    pub shape: Json,
    /// The members of an emitted record that are input records, each with its input if it has just one.
    pub members: Vec<(String, Option<usize>)>,
    /// For `weirstat check`: the method, and how wrong it can be.
    pub accuracy: String,
}

impl Conduct {
    /// Whether a record that waits for its turn is needed whole.
    pub fn holds_records(&self) -> bool {
        self.reads_records || matches!(self.emits, Emits::Passed { .. })
    }
}

/// Records wait, and are taken in time order. This is about those that come after their turn. The records of an input
/// with `table: true` are taken before all that wait, and are never late.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// One is late if its key has taken a later one or fired a deadline at or after it, or state that it may need has
    /// expired.
    Strict,
    /// One is late only if state that it may need has expired, or if its step says so.
    Loose,
    /// None is late. State keeps itself within [`Step::room`], and no record is turned away for want of memory.
    Forgiving,
    /// Nothing waits, but for tables to load.
    Arrival,
    /// On files only: records are sorted by key instead, and [`Step::time`] is the same for all of a key's.
    ByKey,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Emits {
    /// New records, by [`Output::record`].
    Records,
    /// The records that came, by their [`Verdict`], and whether the blocked ones are kept.
    Passed { keep_blocked: bool },
    /// Results of windows, by [`Output::result`].
    Windows,
    /// A result for each group over the whole stream, by [`Sequence::report`], and whether there are predictions too.
    Reports { predictions: bool },
}

/// A record's turn.
pub struct Step<'a> {
    pub time: Time,
    pub input: usize,
    /// The whole record, as one line of JSON.
    pub record: &'a str,
    /// The key's share of the job's memory, in bytes. It falls as other keys come.
    pub room: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Used,
    Blocked,
    /// The state is as it was.
    Late,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Emitted {
    /// With its event time.
    Record(Time),
    Prediction,
    Result {
        window: String,
        time: Time,
        closed: bool,
        events: u64,
    },
}

/// What steps and deadlines have to say. Each method gives the buffer to append that output's JSON to.
#[derive(Default)]
pub struct Output {
    json: Vec<u8>,
    starts: Vec<(Emitted, usize)>,
    /// Counts what a limit made the service give up, such as an attempt at a pattern. It raises an alert.
    pub dropped: u64,
}

impl Output {
    #[inline]
    fn begin(&mut self, emitted: Emitted) -> &mut Vec<u8> {
        self.starts.push((emitted, self.json.len()));
        &mut self.json
    }

    #[inline]
    pub fn record(&mut self, time: Time) -> &mut Vec<u8> {
        self.begin(Emitted::Record(time))
    }

    pub fn prediction(&mut self) -> &mut Vec<u8> {
        self.begin(Emitted::Prediction)
    }

    /// `window` is JSON.
    pub fn result(&mut self, window: String, time: Time, closed: bool, events: u64) -> &mut Vec<u8> {
        self.begin(Emitted::Result { window, time, closed, events })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Emitted, &[u8])> {
        let ends = self.starts.iter().skip(1).map(|(_, start)| *start).chain([self.json.len()]);
        self.starts.iter().zip(ends).map(|((emitted, start), end)| (emitted, &self.json[*start..end]))
    }

    #[inline]
    pub fn clear(&mut self) {
        self.json.clear();
        self.starts.clear();
        self.dropped = 0;
    }
}

/// The state of one key of some service. Only the sequence that made it can read it.
pub struct Memo(pub(crate) Box<dyn Any + Send>);

impl Memo {
    #[inline]
    pub fn prefetch(&self) {
        crate::prefetch(&*self.0);
    }

    #[inline]
    pub(crate) fn get<S: 'static>(&self) -> &S {
        self.0.downcast_ref().expect("a state stays with its sequence")
    }

    #[inline]
    pub(crate) fn get_mut<S: 'static>(&mut self) -> &mut S {
        self.0.downcast_mut().expect("a state stays with its sequence")
    }
}

/// [`Sequence`] without its types, so that the engine is compiled once.
pub trait AnySequence: Send + Sync {
    fn conduct(&self) -> Conduct;
    /// It may take over the memory of a state that has expired.
    fn empty(&self, spent: Option<Memo>) -> Memo;
    /// Appends the item to `item`, or gives false.
    fn prepare(&self, event: &Event<'_>, key: &mut Vec<u8>, item: &mut Vec<u8>) -> Result<bool, Reject>;
    fn prepare_removal(
        &self,
        text: &str,
        event: Option<&Event<'_>>,
        input: usize,
        key: &mut Vec<u8>,
    ) -> Option<Vec<u8>>;
    /// `None` if the item cannot be decoded.
    fn step(&self, memo: &mut Memo, item: &[u8], step: &Step<'_>, output: &mut Output) -> Option<Verdict>;
    /// Its deadline, expiry and bytes.
    fn outlook(&self, memo: &Memo) -> (Option<Time>, Option<Time>, usize);
    fn fire(&self, memo: &mut Memo, output: &mut Output);
    fn expire(&self, memo: &mut Memo) -> bool;
    fn finish(&self, memo: &mut Memo, output: &mut Output);
    fn report(&self, memo: &Memo, json: &mut Vec<u8>);
    fn save(&self, memo: &Memo) -> Vec<u8>;
    fn restore(&self, saved: &[u8]) -> Option<Memo>;
}

impl<S: Sequence> AnySequence for S {
    fn conduct(&self) -> Conduct {
        Sequence::conduct(self)
    }

    fn empty(&self, spent: Option<Memo>) -> Memo {
        let Some(mut memo) = spent else { return Memo(Box::new(S::State::default())) };
        self.clear(memo.get_mut());
        memo
    }

    fn prepare(&self, event: &Event<'_>, key: &mut Vec<u8>, item: &mut Vec<u8>) -> Result<bool, Reject> {
        let prepared = Sequence::prepare(self, event, key)?;
        Ok(prepared.map(|prepared| postcard::to_extend(&prepared, item).expect("an item can be serialized")).is_some())
    }

    fn prepare_removal(
        &self,
        text: &str,
        event: Option<&Event<'_>>,
        input: usize,
        key: &mut Vec<u8>,
    ) -> Option<Vec<u8>> {
        postcard::to_vec(&Sequence::prepare_removal(self, text, event, input, key)?).ok()
    }

    fn step(&self, memo: &mut Memo, item: &[u8], step: &Step<'_>, output: &mut Output) -> Option<Verdict> {
        Some(Sequence::step(self, memo.get_mut(), postcard::from_bytes(item).ok()?, step, output))
    }

    fn outlook(&self, memo: &Memo) -> (Option<Time>, Option<Time>, usize) {
        let state = memo.get();
        (self.deadline(state), self.expiry(state), size_of::<S::State>() + self.heap_bytes(state))
    }

    fn fire(&self, memo: &mut Memo, output: &mut Output) {
        Sequence::fire(self, memo.get_mut(), output);
    }

    fn expire(&self, memo: &mut Memo) -> bool {
        Sequence::expire(self, memo.get_mut())
    }

    fn finish(&self, memo: &mut Memo, output: &mut Output) {
        Sequence::finish(self, memo.get_mut(), output);
    }

    fn report(&self, memo: &Memo, json: &mut Vec<u8>) {
        Sequence::report(self, memo.get(), json);
    }

    fn save(&self, memo: &Memo) -> Vec<u8> {
        postcard::to_vec(memo.get::<S::State>()).expect("a state can be serialized")
    }

    fn restore(&self, saved: &[u8]) -> Option<Memo> {
        Some(Memo(Box::new(postcard::from_bytes::<S::State>(saved).ok()?)))
    }
}
