//! Holds a `paper` link to its rate cap.

use std::time::Duration;

use crate::defense::profile_end::Turn;

/// Frames taken from tor at a time.
pub const QUEUE_FRAMES: usize = 128;
/// How far a link may run ahead of its cap.
const BURST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Allowance {
    /// When the frames sent so far would all have left at the capped rate.
    paid_until: Duration,
    retry: Option<Duration>,
}

impl Allowance {
    /// Forgets the last refusal.
    pub fn begin_turn(&mut self) {
        self.retry = None;
    }

    /// Whether one more frame may go, counting it if so.
    pub fn take(&mut self, turn: Turn) -> bool {
        if turn.link_full {
            return false;
        }
        if self.paid_until > turn.now + BURST {
            self.retry = Some(self.paid_until - BURST / 2);
            return false;
        }
        self.paid_until = self.paid_until.max(turn.now) + Duration::from_secs(1) / turn.max_rate;
        true
    }

    /// When to try again, if the cap refused a frame in this turn.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }
}
