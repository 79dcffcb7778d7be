//! Notices a full link from how late frames are acknowledged.
//!
//! A socket takes data long after the path is full, and padding would pile up ahead of real data in
//! routers and upstream proxies. Acknowledgements count real and dummy frames alike, so skipping
//! slots on their evidence tells an observer nothing new.

use std::{collections::VecDeque, time::Duration};

use super::capacity::Capacity;
use crate::defense::caps::MIN_RATE;
use crate::defense::profile_end::Turn;
use crate::defense::violation::Violation;

/// How much later than the episode's quickest an acknowledgement may be. It covers the wait for a
/// slot at the lowest rate.
const SLACK: Duration = Duration::from_millis(200);
/// The round trip assumed until one is measured.
const FIRST_ROUND_TRIP: Duration = Duration::from_secs(1);
/// A full link still carries a frame this often, or neither end could acknowledge the other.
const TRICKLE: Duration = Duration::from_millis(1000 / MIN_RATE as u64);
/// The link is given up when a frame stays unacknowledged, or the socket full, for this long.
const MAX_STALL: Duration = Duration::from_secs(120);

pub struct Congestion {
    /// For each unacknowledged write, the number of its first frame and its time.
    writes: VecDeque<(u32, Duration)>,
    last_write: Duration,
    round_trip: Option<Duration>,
    capacity: Capacity,
}

impl Congestion {
    pub fn new(now: Duration) -> Self {
        Self {
            writes: VecDeque::new(),
            last_write: now,
            round_trip: None,
            capacity: Capacity::default(),
        }
    }

    /// As much of `rate` as the caps and the path allow.
    pub fn limit(&self, turn: Turn, rate: u32) -> u32 {
        rate.min(turn.max_rate).min(self.capacity.limit(turn.now))
    }

    /// How many of the `due` slots to use, the first of them for frame number `first`.
    pub fn admit(&mut self, turn: Turn, due: u64, first: u32) -> Result<u64, Violation> {
        let since = |then: Duration| turn.now.saturating_sub(then);
        let oldest = self.writes.front().map(|&(_, time)| since(time));
        if oldest.unwrap_or(since(self.last_write)) > MAX_STALL {
            return Err(Violation::Stalled);
        }
        let patience = self.round_trip.unwrap_or(FIRST_ROUND_TRIP) + SLACK;
        let slots = if turn.link_full {
            0
        } else if oldest.is_some_and(|age| age > patience) {
            due.min((since(self.last_write) >= TRICKLE).into())
        } else {
            due
        };
        if slots > 0 {
            self.writes.push_back((first, turn.now));
            self.last_write = turn.now;
        }
        Ok(slots)
    }

    /// The peer has received so many frames, modulo 2³².
    pub fn acknowledge(&mut self, now: Duration, received: u32) {
        let arrived = |&mut (first, _): &mut (u32, _)| received.wrapping_sub(first) as i32 > 0;
        let mut newest = None;
        while let Some((_, time)) = self.writes.pop_front_if(arrived) {
            let sample = now.saturating_sub(time);
            self.round_trip = Some(self.round_trip.map_or(sample, |best| best.min(sample)));
            newest = Some(time);
        }
        if let Some(sent) = newest {
            self.capacity.acknowledge(now, sent, received);
        }
    }
}
