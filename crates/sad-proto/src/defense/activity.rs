//! Tells tor's idle frames from real use of a link.
//!
//! An idle tor sends one frame every few seconds, and padding after each would never end.

use std::time::Duration;

/// A frame with no other this close before it, in either direction, is a lone one.
pub const LONE_GAP: Duration = Duration::from_millis(1500);

/// When real frames last passed.
#[derive(Default)]
pub struct Activity {
    last_frame: Option<Duration>,
    last_busy: Duration,
}

impl Activity {
    /// Whether a real frame that passed now would be a lone one.
    pub fn is_lone(&self, now: Duration) -> bool {
        self.last_frame
            .is_none_or(|last| now.saturating_sub(last) >= LONE_GAP)
    }

    /// A real frame passed.
    pub fn note(&mut self, now: Duration) {
        if !self.is_lone(now) {
            self.last_busy = now;
        }
        self.last_frame = Some(now);
    }

    /// An episode began, which counts as use of the link.
    pub fn note_episode(&mut self, now: Duration) {
        self.last_busy = now;
    }

    /// Time since the last real frame, or since the episode began if that is later.
    pub fn silence(&self, now: Duration) -> Duration {
        now.saturating_sub(self.last_frame.unwrap_or_default().max(self.last_busy))
    }

    /// The same, leaving out lone frames.
    pub fn idleness(&self, now: Duration) -> Duration {
        now.saturating_sub(self.last_busy)
    }
}
