//! Decides, for a job that needs order, how far each shard's time may go on: by its clock, and by memory.

use serde_bytes::Bytes;
use weirstat_record::time::Time;
use weirstat_service::Order;

use super::Merge;
use crate::order::{Audience, Sequencer};
use crate::stored::order::{Act, Flow, Pace, Reached, Room, Run};
use crate::stored::{Exchanged, Op, seal};
use crate::{Medium, Outbox, Place, Progress};

/// Steps between looks at memory.
const STEPS_AT_ONCE: u32 = 1024;
/// Shares of the budget, in percent. Past the first, keys' states expire as soon as they may. Past the second they take
/// no new keys. A file run sorts in the third.
const STATE_SETTLES_AT: usize = 60;
const STATE_UP_TO: usize = 70;
const SORT_IN: usize = 50;

impl Merge {
    fn sequencer(&mut self) -> &mut Sequencer {
        self.shards[0].sequencer.as_mut().expect("the job needs order")
    }

    pub fn waiting(&self) -> u64 {
        self.shards.iter().filter_map(|shard| shard.sequencer.as_ref()).map(|sequencer| sequencer.waiting.count).sum()
    }

    pub(super) fn reckon(&mut self, place: usize) {
        let shard = &mut self.shards[place];
        shard
            .sequencer
            .iter_mut()
            .for_each(|sequencer| sequencer.clock.reckon(&self.job, self.keep, shard.bookmark.uptime));
    }

    fn flow(&self, place: usize, sequencer: &Sequencer) -> Flow {
        let (shard, horizon) = (&self.shards[place], sequencer.clock.horizon);
        let share = self.job.memory.state() / 100 / self.shard_count;
        let (state, is_crowded) = (sequencer.keys.bytes, shard.is_relieving || self.is_crowded());
        let is_bursting = !self.fits(0, 95) && sequencer.waiting.bytes > 10 * share;
        let (last, until, settled) = match self.medium {
            _ if self.has_ended => (Time::MAX, Time::MAX, Time::MAX),
            Medium::Files => (Time::MIN, Time::MIN, self.released.rank),
            _ if horizon.is_loading || self.job.order() == Some(Order::ByKey) => (Time::MIN, Time::MIN, Time::MIN),
            // A record from the future would take every deadline before it along.
            _ if shard.is_draining() => {
                (horizon.newest.max(self.publisher.writer.now), horizon.flow.max(horizon.newest), horizon.settled)
            }
            _ if is_bursting || self.job.order() == Some(Order::Arrival) => (Time::MAX, horizon.flow, horizon.settled),
            _ if is_crowded => (horizon.flow.max(horizon.safe.min(horizon.newest)), horizon.flow, horizon.settled),
            _ => (horizon.flow, horizon.flow, horizon.settled),
        };
        Flow {
            before: Place::first_at(last.saturating_add(1)).max(self.released),
            until,
            settled: if state > STATE_SETTLES_AT * share && !self.has_room() { Time::MAX } else { settled },
            room: match state > STATE_UP_TO * share {
                true if !self.fits(0, 100) => Room::None,
                true if self.is_crowded() => Room::NoNewKeys,
                _ => Room::Enough,
            },
            room_bytes: STATE_SETTLES_AT * share,
        }
    }

    pub(super) fn can_flow(&self, place: usize) -> bool {
        let sequencer = self.shards[place].sequencer.as_ref();
        sequencer.is_some_and(|sequencer| {
            sequencer.can_step(&self.flow(place, sequencer)) || (self.has_ended && !sequencer.is_finished())
        })
    }

    /// False if there is more.
    pub(super) fn let_flow(&mut self, place: usize, outbox: &mut Outbox) -> bool {
        // A shard that has only just been restored has not looked at its clock.
        self.reckon(place);
        while !outbox.is_full() && !self.shards[place].is_journal_full() {
            self.shards[place].is_relieving =
                !self.has_room() && (self.shards[place].is_relieving || self.is_crowded());
            let flow = self.flow(place, self.shards[place].sequencer.as_ref().expect("the job needs order"));
            let shard = &mut self.shards[place];
            let sequencer = shard.sequencer.as_mut().expect("the job needs order");
            let mut audience = Audience {
                voice: &mut self.voice,
                writer: &mut self.publisher.writer,
                shard: shard.index,
                bookmark: &shard.bookmark,
                outbox,
            };
            let did = match sequencer.flow(&flow, STEPS_AT_ONCE, Some(&mut audience)) {
                Some(count) => Some((Some(flow), count)),
                None if self.has_ended && sequencer.finish(&mut audience) => continue,
                None => shard
                    .emitting
                    .and_then(|_| sequencer.report(STEPS_AT_ONCE, false, &mut audience))
                    .map(|count| (None, count)),
            };
            // Its records have had their outcomes, which are counted with the next commit.
            shard.spoke |= did.is_some_and(|(_, count)| count > 0);
            let Some((flow, count)) = did else {
                shard.emitting = None;
                return true;
            };
            shard.record(&Op::Order(Act::Did { offset: shard.bookmark.offset, flow, count }));
        }
        false
    }

    /// For a merge that is [`alone`](Self::alone).
    pub fn receive_run(&mut self, run: Run) {
        let uptime = self.shards[0].bookmark.uptime;
        self.sequencer().receive_run(run, uptime);
        self.reckon(0);
    }

    /// For pipes, which it takes as one partition. `newest` is no stray, and `promised` is their last punctuation's.
    pub fn listen(&mut self, tables_are_loaded: bool, newest: Time, promised: Option<Time>) {
        let (uptime, sources) = (self.shards[0].bookmark.uptime, self.job.sources.len());
        let Some(Sequencer { clock, .. }) = &mut self.shards[0].sequencer else { return };
        let (heard_at, progress) = clock.heard;
        let pace = if uptime - heard_at >= Progress::SILENCE { Pace::Idle } else { Pace::Flowing };
        let own = Reached { pace, progress, newest, promised: promised.unwrap_or(Time::MIN) };
        // One pipe may be far behind another, so with several no state expires before memory is short.
        let others = Reached {
            pace: if tables_are_loaded { Pace::Idle } else { Pace::Loading },
            promised: Time::MAX,
            ..Reached::UNKNOWN
        };
        clock.mark(&[1, u32::from(sources > 1)], &[(0, 0, own), (1, 0, others)], uptime);
        self.reckon(0);
    }

    /// For files: lets the records before `place` take their turns, or with `None` all that come from now on.
    pub fn release(&mut self, place: Option<Place>) {
        self.released = place.unwrap_or(Place::first_at(1));
    }

    /// For files: whether the records that wait should go to disk.
    pub fn must_spill(&self) -> bool {
        let waiting = self.shards[0].sequencer.as_ref().map_or(0, |sequencer| sequencer.waiting.bytes);
        waiting > self.job.memory.state() / 100 * SORT_IN
    }

    /// Takes out the first records that wait, as a message for [`receive`](Self::receive), with the first one's place.
    pub fn spill(&mut self) -> Option<(Place, Vec<u8>)> {
        let length = (self.job.memory.state() / 1000).min(crate::stored::MESSAGE_BYTES);
        let (first, run) = self.sequencer().waiting.take_run(length)?;
        Some((first, seal(&Exchanged::Records(Bytes::new(&run)))))
    }
}
