//! Keeps one direction's rate just under what its path carries.
//!
//! Padding that fills a path keeps a queue in it. Real data then waits behind dummies, tor reads
//! the delay as congestion, and on an uplink the download's TCP acknowledgements are lost.
//! This reads only acknowledgements, which count real and dummy frames alike.

use std::time::Duration;

use super::delay::{Delay, Reading};
use crate::defense::caps::MIN_RATE;

/// A queue is tolerated up to so many seconds, or this share of the round trip if that is more.
const QUEUE: f64 = 0.025;
const QUEUE_SHARE: f64 = 0.5;
/// A path's rate is measured over at least so many seconds, frames and round trips.
const WINDOW: f64 = 0.2;
const WINDOW_FRAMES: u32 = 6;
const WINDOW_ROUND_TRIPS: f64 = 1.5;
/// The shares of that rate that are sent while the queue empties, and after.
const DRAINING: f64 = 0.25;
const CRUISING: f64 = 0.95;
/// The most seconds that a cut lasts.
const LONGEST_CUT: f64 = 30.0;
/// A cut that leaves this share of a queue has met another's, whose peaks may be so much higher.
const FOREIGN_SHARE: f64 = 0.6;
const FOREIGN_PEAKS: f64 = 1.5;
/// Two estimates this close show a steady path, which is then probed more slowly.
const STEADY: f64 = 0.1;

/// What one acknowledgement tells. Times are on this end's clock.
pub struct Delivery {
    pub now: Duration,
    /// When the last frame that arrived was written.
    pub sent: Duration,
    /// When it arrived, in the peer's milliseconds modulo 2¹⁶.
    pub arrived: u16,
    /// The frames that have arrived, modulo 2³², and those that have not.
    pub received: u32,
    pub in_flight: u32,
}

#[derive(Default)]
pub struct Capacity {
    delay: Delay,
    /// Frames from before this waited for an outage to end.
    trusted_from: Duration,
    /// Seconds of queue that the last cut did not empty. To yield to it would starve the link.
    foreign: f64,
    phase: Phase,
    estimate: Option<Estimate>,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    /// No queue stands, and the limit rises.
    #[default]
    Probing,
    /// The limit holds while the path's rate is measured.
    Queued(Spell),
    /// The frames from before the cut go on with the measurement, which evens out lost packets.
    Draining(Spell, Cut),
}

/// The start of a standing queue.
#[derive(Clone, Copy)]
struct Spell {
    noticed_at: Duration,
    arrived: f64,
    received: u32,
}

/// A while at a low rate, which should empty the queue.
#[derive(Clone, Copy)]
struct Cut {
    from: Duration,
    until: Duration,
    /// What the path delivered, and the queue at its longest.
    rate: f64,
    queue: f64,
}

#[derive(Clone, Copy)]
struct Estimate {
    rate: f64,
    since: Duration,
    /// After so many seconds the limit has doubled. It grows as the cube, so it lingers first.
    doubling: f64,
}

impl Capacity {
    pub fn acknowledge(&mut self, delivery: Delivery) {
        let Delivery {
            now,
            sent,
            received,
            ..
        } = delivery;
        if sent < self.trusted_from {
            return;
        }
        let Some(seen) = self.delay.read(now, sent, delivery.arrived) else {
            *self = Self {
                trusted_from: now,
                ..Self::default()
            };
            return;
        };
        let is_queued = seen.queue >= self.foreign + QUEUE.max(QUEUE_SHARE * seen.round_trip);
        self.phase = match self.phase {
            Phase::Probing | Phase::Queued(_) if !is_queued => Phase::Probing,
            Phase::Probing => Phase::Queued(Spell {
                noticed_at: now,
                arrived: seen.arrived,
                received,
            }),
            Phase::Queued(spell) => match spell.rate(seen, received) {
                Some(rate) => Phase::Draining(spell, Cut::new(rate, seen, &delivery)),
                None => self.phase,
            },
            Phase::Draining(spell, cut) if sent < cut.from && is_queued => {
                let rate = spell.rate(seen, received).unwrap_or(0.0).max(cut.rate);
                Phase::Draining(spell, Cut { rate, ..cut })
            }
            Phase::Draining(_, cut) if seen.queue < QUEUE || sent >= cut.until => {
                self.judge(cut, seen.queue, now);
                Phase::Probing
            }
            Phase::Draining(..) => self.phase,
        };
    }

    /// The most frames a second to send now.
    pub fn limit(&self, now: Duration) -> u32 {
        let probed = |at| {
            self.estimate
                .map_or(f64::INFINITY, |estimate| estimate.limit(at))
        };
        (match self.phase {
            Phase::Probing => probed(now),
            Phase::Queued(spell) => probed(spell.noticed_at),
            Phase::Draining(_, cut) if now < cut.until => DRAINING * cut.rate,
            Phase::Draining(_, cut) => CRUISING * cut.rate,
        }) as u32
    }

    /// Learns from the queue that a cut has `left`.
    fn judge(&mut self, cut: Cut, left: f64, now: Duration) {
        if left < FOREIGN_SHARE * cut.queue {
            self.estimate = Some(Estimate::after(self.estimate, cut.rate, now.min(cut.until)));
            self.foreign = self.foreign.min(left);
        } else {
            self.foreign = FOREIGN_PEAKS * left.min(cut.queue);
        }
    }
}

impl Spell {
    /// The frames a second that have arrived since, once there are enough to tell.
    fn rate(self, seen: Reading, received: u32) -> Option<f64> {
        let (seconds, frames) = (
            seen.arrived - self.arrived,
            received.wrapping_sub(self.received),
        );
        let window = WINDOW.max(WINDOW_ROUND_TRIPS * seen.round_trip);
        (seconds >= window && frames >= WINDOW_FRAMES).then(|| f64::from(frames) / seconds)
    }
}

impl Cut {
    fn new(rate: f64, seen: Reading, delivery: &Delivery) -> Self {
        // The reading is old, and what was sent since has joined the queue.
        let age = (delivery.now - delivery.sent).as_secs_f64();
        let backlog = seen.queue + f64::from(delivery.in_flight) / rate - age;
        let spare = 1.0 - DRAINING.max(f64::from(MIN_RATE) / rate);
        let length = (backlog / spare.max(0.01)).clamp(0.0, LONGEST_CUT);
        Self {
            from: delivery.now,
            until: delivery.now + Duration::from_secs_f64(length),
            rate,
            queue: seen.queue.max(backlog),
        }
    }
}

impl Estimate {
    fn after(last: Option<Self>, rate: f64, since: Duration) -> Self {
        // Tor's window falls when a few hundred cells queue, so a fast path is probed more gently.
        let slowest = (rate / 500.0).clamp(4.0, 20.0);
        let doubling = match last {
            Some(last) if (rate / last.rate - 1.0).abs() < STEADY => {
                slowest.min(2.0 * last.doubling)
            }
            _ => slowest / 4.0,
        };
        Self {
            rate,
            since,
            doubling,
        }
    }

    fn limit(self, now: Duration) -> f64 {
        let age = now.saturating_sub(self.since).as_secs_f64();
        CRUISING * self.rate * (1.0 + (age / self.doubling).powi(3))
    }
}

#[cfg(test)]
mod tests;
