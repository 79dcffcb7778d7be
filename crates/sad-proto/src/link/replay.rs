//! The bridge's memory of the hellos that it has answered.

use std::collections::HashMap;

use bytes::{Buf, BufMut};

use super::Minute;

/// How far a client's clock may be from the bridge's, in minutes.
pub const CLOCK_WINDOW: u32 = 6 * 60;
/// Hellos remembered at once. Past this none is answered, since its replays would be too.
pub const MAX_REMEMBERED: usize = 1 << 20;

/// Hellos from clocks that are this far ahead are remembered too, or a replay would be answered
/// once their time came. It covers every wrong time zone.
const FAST_CLOCKS: u32 = 48 * 60;
const MAGIC: &[u8; 16] = b"sad-pt replay 1\n";
const RECORD_LEN: usize = 16;

type Id = [u8; 12];

/// What a hello is known by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The start of Noise's handshake hash.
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
    /// It could not be remembered.
    #[error("the replay filter is full; clients are turned away for an hour or more")]
    Full,
    /// It is from a time of which the filter has no complete record.
    #[error("the replay filter was lost or full at its time; this passes within hours")]
    Unrecorded,
}

/// What to store before any answer.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// Add this to the stored filter.
    Append(Vec<u8>),
    /// Old entries are gone: store [`ReplayFilter::to_bytes`] afresh.
    Rewrite,
}

/// Admits each timely hello once. It keeps only the hour of each, so it is no log of visits.
pub struct ReplayFilter {
    hours: HashMap<Id, u32>,
    /// Hellos from before this may have been forgotten, so they stay out if the clock goes back.
    floor: Minute,
    swept_hour: Option<u32>,
    capacity: usize,
    change: Option<Change>,
}

impl ReplayFilter {
    /// The most bytes that a stored filter has.
    pub const MAX_STORED: usize = MAGIC.len() + 4 + MAX_REMEMBERED * RECORD_LEN;

    /// An empty filter, which admits no hello from before `floor`.
    pub fn new(floor: Minute) -> Self {
        Self {
            hours: HashMap::new(),
            floor,
            swept_hour: None,
            capacity: MAX_REMEMBERED,
            change: None,
        }
    }

    /// Reads a stored filter. A torn last record was never answered, and is dropped.
    pub fn from_bytes(stored: &[u8]) -> Option<Self> {
        let mut rest = stored.strip_prefix(MAGIC)?;
        let mut filter = Self::new(Minute(rest.try_get_u32().ok()?));
        for &[a, b, c, d, ref id @ ..] in rest.as_chunks::<RECORD_LEN>().0 {
            filter.hours.insert(*id, u32::from_be_bytes([a, b, c, d]));
        }
        Some(filter)
    }

    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut stored = MAGIC.to_vec();
        stored.put_u32(self.floor.0);
        stored.extend(self.hours.iter().flat_map(|(id, &hour)| record(id, hour)));
        stored
    }

    /// Decides whether a hello may be answered. Either way, [`take_change`](Self::take_change) next.
    pub fn admit(&mut self, stamp: Stamp, now: Minute) -> Result<(), Rejection> {
        if self.hours.contains_key(&stamp.id) {
            return Err(Rejection::Replay);
        }
        if stamp.time.0.abs_diff(now.0) > CLOCK_WINDOW {
            let soon = stamp.time > now && stamp.time.0 - now.0 <= FAST_CLOCKS;
            if soon && self.hours.len() < self.capacity / 16 {
                self.remember(stamp);
            }
            return Err(Rejection::Clock);
        }
        if stamp.time < self.floor {
            return Err(Rejection::Unrecorded);
        }
        // Only now that a client agrees with our clock: a wild one must not erase anything.
        self.forget_expired(now);
        if self.hours.len() >= self.capacity {
            self.forget_through(stamp.time.0 / 60);
            return Err(Rejection::Full);
        }
        self.remember(stamp);
        Ok(())
    }

    /// How the last [`admit`](Self::admit) changed the stored form.
    pub fn take_change(&mut self) -> Option<Change> {
        self.change.take()
    }

    fn remember(&mut self, Stamp { id, time }: Stamp) {
        self.hours.insert(id, time.0 / 60);
        self.change
            .get_or_insert(Change::Append(record(&id, time.0 / 60)));
    }

    fn forget_expired(&mut self, now: Minute) {
        let oldest_live = now.0.saturating_sub(CLOCK_WINDOW) / 60;
        if self.swept_hour.replace(oldest_live) != Some(oldest_live)
            && let Some(&newest) = self
                .hours
                .values()
                .filter(|&&hour| hour < oldest_live)
                .max()
        {
            self.forget_through(newest);
        }
    }

    fn forget_through(&mut self, last_hour: u32) {
        self.floor = self
            .floor
            .max(Minute(last_hour.saturating_add(1).saturating_mul(60)));
        self.hours.retain(|_, hour| *hour > last_hour);
        self.hours.shrink_to_fit();
        self.change = Some(Change::Rewrite);
    }
}

fn record(id: &Id, hour: u32) -> Vec<u8> {
    [&hour.to_be_bytes()[..], id].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: u32 = 30_000_000;

    fn admit(filter: &mut ReplayFilter, id: u8, time: u32, now: u32) -> Result<(), Rejection> {
        filter.admit(
            Stamp {
                id: [id; 12],
                time: Minute(time),
            },
            Minute(now),
        )
    }

    #[test]
    fn the_window_is_six_hours_each_way() {
        let filter = &mut ReplayFilter::new(Minute(0));
        assert!(admit(filter, 1, NOW - 360, NOW).is_ok());
        assert!(admit(filter, 2, NOW + 360, NOW).is_ok());
        assert_eq!(admit(filter, 3, NOW - 361, NOW), Err(Rejection::Clock));
        assert_eq!(admit(filter, 4, NOW + 361, NOW), Err(Rejection::Clock));
        assert_eq!(admit(filter, 4, NOW + 361, NOW + 1), Err(Rejection::Replay));
    }

    #[test]
    fn a_replay_is_refused_at_every_later_minute_and_when_the_clock_goes_back() {
        let filter = &mut ReplayFilter::new(Minute(0));
        assert!(admit(filter, 0, NOW + 359, NOW).is_ok());
        for minute in NOW..NOW + 1000 {
            let _ = admit(filter, (minute / 7 % 200 + 1) as u8, minute, minute);
            assert!(admit(filter, 0, NOW + 359, minute).is_err());
        }
        assert!(!filter.hours.contains_key(&[0; 12]));
        let restarted = &mut ReplayFilter::from_bytes(&filter.to_bytes()).expect("filter");
        assert_eq!(
            admit(restarted, 0, NOW + 359, NOW),
            Err(Rejection::Unrecorded)
        );
    }

    #[test]
    fn a_full_filter_never_answers_what_it_could_not_remember() {
        let filter = &mut ReplayFilter {
            capacity: 1,
            ..ReplayFilter::new(Minute(0))
        };
        assert!(admit(filter, 1, NOW, NOW).is_ok());
        assert_eq!(admit(filter, 2, NOW, NOW), Err(Rejection::Full));
        assert_eq!(filter.take_change(), Some(Change::Rewrite));
        for id in [1, 2] {
            assert_eq!(admit(filter, id, NOW, NOW + 60), Err(Rejection::Unrecorded));
        }
        assert!(admit(filter, 3, NOW + 60, NOW + 60).is_ok());
    }

    #[test]
    fn only_the_hour_is_stored_and_a_torn_record_is_dropped() {
        let mut filter = ReplayFilter::new(Minute(0));
        let mut stored = filter.to_bytes();
        assert!(admit(&mut filter, 1, NOW + 59, NOW).is_ok());
        let Some(Change::Append(added)) = filter.take_change() else {
            panic!("not admitted");
        };
        assert_eq!(added, record(&[1; 12], NOW / 60));
        stored.extend([&added[..], &added[..5]].concat());
        let restarted = &mut ReplayFilter::from_bytes(&stored).expect("filter");
        assert_eq!(admit(restarted, 1, NOW + 59, NOW), Err(Rejection::Replay));
        assert!(ReplayFilter::from_bytes(&stored[1..]).is_none());
    }
}
