//! The bridge's memory of the hellos that it has answered.
//!
//! Whoever has the bridge line can send any number of hellos with any date. So each span of dates
//! has a room of its own, and a flood narrows the window instead of closing it.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeBounds;

use super::Minute;

/// How far a client's clock may be from the bridge's, in minutes.
pub const CLOCK_WINDOW: u32 = 6 * 60;
/// Hellos remembered at once. Half of it is all that a file of 0.1.0 can hold.
pub const MAX_REMEMBERED: usize = 1 << 21;

/// Hellos from clocks that are this far ahead are remembered too, or a replay would be answered
/// once their time came. It covers every wrong time zone.
const FAST_CLOCKS: u32 = 48 * 60;
/// The window in a flood, in minutes either way.
const NARROW: u32 = 10;
/// The window of a filter that is nearly full. Right clocks differ by this as the minute turns.
const NARROWEST: u32 = 1;

pub(super) type Id = [u8; 12];

/// What a hello is known by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The start of Noise's handshake hash, which covers `time`.
    pub id: Id,
    /// The client's clock.
    pub time: Minute,
}

/// Why a hello gets no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// The two clocks disagree, or the hello is an old one.
    #[error("its time is too far from this machine's; if this keeps happening, check the clock")]
    Clock,
    /// It was seen before.
    #[error("it is a replay")]
    Replay,
    /// There is no room for its date, or none for its network.
    #[error(
        "someone with the bridge line floods this bridge, so wrong clocks and the busiest \
         networks are turned away"
    )]
    Crowded,
    /// It is from a time of which the filter has no complete record.
    #[error("the replay filter was lost or flooded at its time; a clock that is slow must wait")]
    Unrecorded,
    /// A restart would forget it.
    #[error("it could not be stored; make the state folder writable, or free some space")]
    Unstored,
}

/// A remembered hello.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// The last minute that it may be dated. That is the end of its hour, so that the filter is no
    /// log of visits, unless the hour is flooded.
    pub until: u32,
    pub id: Id,
}

/// Admits each timely hello once.
pub(super) struct Filter {
    /// By [`Entry::until`].
    ids: BTreeMap<u32, HashSet<Id>>,
    len: usize,
    /// Hellos from before this may have been forgotten, so they stay out if the clock goes back.
    floor: Minute,
    capacity: usize,
}

impl Filter {
    pub fn new(floor: Minute, capacity: usize) -> Self {
        Self {
            ids: BTreeMap::new(),
            len: 0,
            floor,
            capacity,
        }
    }

    pub fn floor(&self) -> Minute {
        self.floor
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// How many different dates the entries have.
    pub fn dates(&self) -> usize {
        self.ids.len()
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let dates = self.ids.iter();
        dates.flat_map(|(&until, ids)| ids.iter().map(move |&id| Entry { until, id }))
    }

    pub fn insert(&mut self, Entry { until, id }: Entry) {
        if until >= self.floor.0 {
            self.len += usize::from(self.ids.entry(until).or_default().insert(id));
        }
    }

    /// Decides on a hello whose network has lately `sent` so many, and adds to `new` what it
    /// remembers.
    pub fn admit(
        &mut self,
        Stamp { id, time }: Stamp,
        sent: u32,
        now: Minute,
        new: &mut Vec<Entry>,
    ) -> Result<(), Rejection> {
        let hour_end = (time.0 / 60 * 60).saturating_add(59);
        let holds = |until| self.ids.get(&until).is_some_and(|ids| ids.contains(&id));
        if holds(time.0) || holds(hour_end) {
            return Err(Rejection::Replay);
        }
        // The less room there is, the fewer hellos a network may have sent.
        let fits = |room: usize| room > (sent as usize).saturating_mul(4);
        let mut remember = |filter: &mut Self, until| {
            filter.insert(Entry { until, id });
            new.push(Entry { until, id });
        };
        if time.0.abs_diff(now.0) > CLOCK_WINDOW {
            let soon = time > now && time.0 - now.0 <= FAST_CLOCKS;
            if soon && fits(self.room(time, now).saturating_sub(self.side() * 3 / 4)) {
                remember(self, hour_end);
            }
            return Err(Rejection::Clock);
        }
        // Only now that a client agrees with our clock: a wild one must not erase anything.
        self.shed(now);
        if time < self.floor {
            return Err(Rejection::Unrecorded);
        }
        if !fits(self.room(time, now)) {
            return Err(Rejection::Crowded);
        }
        let flooded = self.count(hour_end..=hour_end) >= self.capacity / 128;
        remember(self, if flooded { time.0 } else { hour_end });
        Ok(())
    }

    /// The room of each span of dates other than the present.
    fn side(&self) -> usize {
        self.capacity / 8
    }

    fn is_nearly_full(&self) -> bool {
        self.len >= self.capacity - 2 * self.side()
    }

    fn count(&self, dates: impl RangeBounds<u32>) -> usize {
        self.ids.range(dates).map(|(_, ids)| ids.len()).sum()
    }

    /// How many more hellos dated `time` there is room for.
    fn room(&self, time: Minute, now: Minute) -> usize {
        let after = |minutes: u32| now.0.saturating_add(minutes + 1);
        let free = self.capacity.saturating_sub(self.len);
        let distance = time.0.abs_diff(now.0);
        let taken = match distance {
            // A network's count does not matter while there is plenty for all.
            0..=NARROWEST if !self.is_nearly_full() => return usize::MAX,
            // The present minute has the last of the room to itself.
            0..=NARROWEST if time > now => return free.saturating_sub(self.side()),
            0..=NARROWEST => return free,
            _ if self.is_nearly_full() => return 0,
            _ if distance <= NARROW && time < now => return usize::MAX,
            _ if distance <= NARROW => self.count(after(NARROWEST)..after(NARROW)),
            // Shedding keeps half of this room free.
            _ if time < now => self.count(..now.0.saturating_sub(NARROW)) / 2,
            _ => self.count(after(NARROW)..),
        };
        self.side().saturating_sub(taken)
    }

    /// Forgets the oldest dates while they have expired or overflow their room.
    fn shed(&mut self, now: Minute) {
        let before = |minutes| now.0.saturating_sub(minutes);
        while let Some((&oldest, _)) = self.ids.first_key_value()
            && (oldest < before(CLOCK_WINDOW)
                || self.count(..before(NARROW)) > self.side()
                || oldest < before(NARROWEST) && self.is_nearly_full())
        {
            self.len -= self.ids.remove(&oldest).map_or(0, |ids| ids.len());
            self.floor = self.floor.max(Minute(oldest + 1));
        }
    }
}

#[cfg(test)]
mod tests;
