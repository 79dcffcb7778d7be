//! Measures the queue in one direction of a path.
//!
//! The peer reports when frames arrived. That gives this direction's delay but for a constant, so
//! a queue on the way back is not taken for one on the way there.

use std::time::Duration;

/// So many seconds without an arrival are an outage, which says nothing of a queue.
const OUTAGE: f64 = 2.5;
/// Seconds by which a reading may be off.
const NOISE: f64 = 0.025;
/// The seconds over which the round trip is smoothed.
const SMOOTHING: f64 = 2.0;

#[derive(Default)]
pub struct Delay {
    /// The last arrival as it was reported, and what was read from it.
    last: Option<(u16, Reading)>,
    /// That of an empty path, with the difference between the two clocks.
    least: Option<f64>,
}

/// All in seconds.
#[derive(Clone, Copy)]
pub struct Reading {
    /// On the peer's clock.
    pub arrived: f64,
    pub queue: f64,
    /// Without that queue, and smoothed.
    pub round_trip: f64,
}

impl Delay {
    /// A frame that was `sent` arrived at the peer's millisecond `stamp`, as we learn `now`.
    /// None after an outage or a sleep, when all that was measured is void.
    pub fn read(&mut self, now: Duration, sent: Duration, stamp: u16) -> Option<Reading> {
        let gap = (self.last).map_or(0.0, |(last, _)| {
            f64::from(stamp.wrapping_sub(last)) / 1000.0
        });
        let arrived = self.last.map_or(0.0, |(_, last)| last.arrived + gap);
        let delay = arrived - sent.as_secs_f64();
        let least = self.least.get_or_insert(delay);
        *least = least.min(delay);
        let queue = delay - *least;
        let unqueued = (now - sent).as_secs_f64() - queue;
        // No queue outlasts the round trip, unless a clock has stood still.
        if gap > OUTAGE || unqueued < -NOISE {
            return None;
        }
        let before = self.last.map_or(unqueued, |(_, last)| last.round_trip);
        let round_trip = before + (unqueued - before) * (gap / SMOOTHING).min(1.0);
        let reading = Reading {
            arrived,
            queue,
            round_trip,
        };
        self.last = Some((stamp, reading));
        Some(reading)
    }
}
