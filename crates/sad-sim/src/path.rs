//! The network between client and bridge.
//!
//! The simulator keeps the time of an observer beside the client. The bridge's clock is set half a
//! round trip ahead, so its frames arrive at once, and the client's take the whole round trip.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::side::Side;

/// The longest round trip or queue that can be simulated, in seconds.
pub const MAX_DELAY: f64 = 10.0;

/// The rates and the delay of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NetworkPath {
    /// With nothing queued.
    pub round_trip: Duration,
    /// Bits a second from the client and from the bridge, if limited.
    pub rates: [Option<NonZeroU64>; 2],
    /// How much a limited direction queues before the sender's socket is full.
    pub queue: Duration,
}

impl Default for NetworkPath {
    fn default() -> Self {
        Self {
            round_trip: Duration::from_millis(50),
            rates: [None; 2],
            queue: Duration::from_millis(100),
        }
    }
}

/// One direction of a [`NetworkPath`].
pub struct Pipe {
    delay: Duration,
    rate: Option<NonZeroU64>,
    queue: Duration,
    busy_until: Duration,
}

impl Pipe {
    /// Both, indexed by the sender.
    pub fn pair(path: NetworkPath) -> [Self; 2] {
        Side::BOTH.map(|side| Self {
            delay: match side {
                Side::Client => path.round_trip,
                Side::Bridge => Duration::ZERO,
            },
            rate: path.rates[side as usize],
            queue: path.queue,
            busy_until: Duration::ZERO,
        })
    }

    /// When `len` bytes that are sent now arrive.
    pub fn send(&mut self, now: Duration, len: usize) -> Duration {
        let Some(rate) = self.rate else {
            return now + self.delay;
        };
        let sending = Duration::from_nanos(len as u64 * 8_000_000_000 / rate);
        self.busy_until = self.busy_until.max(now) + sending;
        self.busy_until + self.delay
    }

    /// When the sender's socket has room again, if it is full now.
    pub fn full_until(&self, now: Duration) -> Option<Duration> {
        self.rate?;
        self.busy_until
            .checked_sub(self.queue)
            .filter(|&free| free > now)
    }
}
