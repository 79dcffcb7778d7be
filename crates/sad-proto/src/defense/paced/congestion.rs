//! Matches acknowledgements to writes, and skips slots while they stay out.
//!
//! A socket takes data long after the path is full, and padding would pile up ahead of real data in
//! routers and upstream proxies. Acknowledgements count real and dummy frames alike, so skipping
//! slots on their evidence tells an observer nothing new.

use std::{collections::VecDeque, time::Duration};

use super::capacity::{Capacity, Delivery};
use crate::defense::caps::MIN_RATE;
use crate::defense::closing::STALL_TIMEOUT;
use crate::defense::header::Header;
use crate::defense::profile_end::Turn;
use crate::defense::violation::Violation;

/// How much later than the last one an acknowledgement may be. Trouble on the way back
/// delays them too, so this is left to catch only what [`Capacity`] hears nothing of.
const SLACK: Duration = Duration::from_secs(1);
/// The round trip assumed until one is measured.
const FIRST_ROUND_TRIP: Duration = Duration::from_secs(1);
/// A full link still carries a frame this often, or neither end could acknowledge the other.
const TRICKLE: Duration = Duration::from_millis(1000 / MIN_RATE as u64);

pub struct Congestion {
    /// For each unacknowledged write, the number of its first frame and its time.
    writes: VecDeque<(u32, Duration)>,
    last_write: Duration,
    /// The number of the next frame.
    sent: u32,
    round_trip: Duration,
    capacity: Capacity,
}

impl Congestion {
    pub fn new(turn: Turn) -> Self {
        Self {
            writes: VecDeque::new(),
            last_write: turn.steady,
            sent: 0,
            round_trip: FIRST_ROUND_TRIP,
            capacity: Capacity::default(),
        }
    }

    /// As much of `rate` as the caps and the path allow.
    pub fn limit(&self, turn: Turn, rate: u32) -> u32 {
        let carried = self.capacity.limit(turn.steady).max(MIN_RATE);
        rate.min(turn.max_rate).min(carried)
    }

    /// How many of the `due` slots to use, the first of them for frame number `first`.
    pub fn admit(&mut self, turn: Turn, due: u64, first: u32) -> Result<u64, Violation> {
        let since = |then: Duration| turn.steady.saturating_sub(then);
        let oldest = self.writes.front().map(|&(_, time)| since(time));
        if oldest.unwrap_or(since(self.last_write)) > STALL_TIMEOUT {
            return Err(Violation::Stalled);
        }
        let patience = self.round_trip + SLACK;
        let slots = if turn.link_full {
            0
        } else if oldest.is_some_and(|age| age > patience) {
            due.min((since(self.last_write) >= TRICKLE).into())
        } else {
            due
        };
        if slots > 0 {
            self.writes.push_back((first, turn.steady));
            self.last_write = turn.steady;
            self.sent = first.wrapping_add(slots as u32);
        }
        Ok(slots)
    }

    /// Takes what a record tells of the frames that have arrived.
    pub fn acknowledge(&mut self, turn: Turn, header: Header) {
        let (now, received) = (turn.steady, header.received);
        let arrived = |&mut (first, _): &mut (u32, _)| received.wrapping_sub(first) as i32 > 0;
        let newest = std::iter::from_fn(|| self.writes.pop_front_if(arrived)).last();
        if let Some((_, sent)) = newest {
            self.round_trip = now - sent;
            self.capacity.acknowledge(Delivery {
                now,
                sent,
                arrived: header.received_at,
                received,
                in_flight: self.sent.wrapping_sub(received),
            });
        }
    }
}
