//! Keeps a transfer's rate just under what the path carries.
//!
//! Padding that fills a path keeps a queue in it. Tor reads that delay as congestion and slows to a
//! fraction, while dummies take its place. This reads only acknowledgements, which count real and
//! dummy frames alike.

use std::time::Duration;

/// A round trip that is this much over the quickest has met a queue. Ticks explain half of it.
const QUEUE: Duration = Duration::from_millis(25);
/// While a queue stands for this long, the path delivers all that it can.
const WINDOW: Duration = Duration::from_millis(200);
/// Lower rates are left alone: there, acknowledgements are too sparse to measure by.
const LEAST_RATE: f64 = 2000.0;
const SHARE: f64 = 0.95;
/// After so many seconds the limit has doubled. It grows as the cube, so it lingers first.
const DOUBLING: f64 = 20.0;

#[derive(Default)]
pub struct Capacity {
    /// Since the last estimate, so that a path that has grown longer is not taken for a full one.
    quickest: Option<Duration>,
    /// When the queue was first seen, and the frames received by then.
    queued_since: Option<(Duration, u32)>,
    estimate: Option<Estimate>,
}

struct Estimate {
    rate: f64,
    /// Until then the link runs at half, which empties the queue.
    drained_at: Duration,
}

impl Capacity {
    /// The peer has `received` frames, the last of which were written at `sent`.
    pub fn acknowledge(&mut self, now: Duration, sent: Duration, received: u32) {
        if (self.estimate.as_ref()).is_some_and(|estimate| sent < estimate.drained_at) {
            return;
        }
        let round_trip = now.saturating_sub(sent);
        let quickest = self.quickest.get_or_insert(round_trip);
        *quickest = round_trip.min(*quickest);
        let queue = round_trip - *quickest;
        if queue < QUEUE {
            self.queued_since = None;
            return;
        }
        let (since, before) = *self.queued_since.get_or_insert((now, received));
        if now < since + WINDOW {
            return;
        }
        self.queued_since = None;
        let rate = f64::from(received.wrapping_sub(before)) / (now - since).as_secs_f64();
        if rate >= LEAST_RATE {
            let drained_at = now + 2 * queue;
            (self.estimate, self.quickest) = (Some(Estimate { rate, drained_at }), None);
        }
    }

    /// The most frames a second to send now.
    pub fn limit(&self, now: Duration) -> u32 {
        let Some(Estimate { rate, drained_at }) = self.estimate else {
            return u32::MAX;
        };
        let share = now.checked_sub(drained_at).map_or(0.5, |age| {
            SHARE * (1.0 + (age.as_secs_f64() / DOUBLING).powi(3))
        });
        (rate * share) as u32
    }
}
