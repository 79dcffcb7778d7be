//! Bounds how long a bridge can ask a client for padding after the last real frame.

use std::time::Duration;

use super::closing::on_grid;
use super::violation::Violation;

const LONGEST: Duration = Duration::from_secs(60);
/// A pause between two requests counts for at most this. A longer one is an outage or a sleep,
/// during which no real frame could have passed.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A client's count of the time for which it has been asked to pad.
#[derive(Default)]
pub struct Tail {
    last_request: Duration,
    /// Since the link opened, without the pauses.
    asked_for: Duration,
    at_last_real: Duration,
}

impl Tail {
    /// A real frame passed, or an episode began.
    pub fn restart(&mut self) {
        self.at_last_real = self.asked_for;
    }

    /// The bridge asks for padding. The refusal comes on a grid, or it would show the last frame.
    pub fn request(&mut self, now: Duration) -> Result<(), Violation> {
        let last = std::mem::replace(&mut self.last_request, now);
        self.asked_for += now.saturating_sub(last).min(LONGEST_PAUSE);
        match self.asked_for < on_grid(self.at_last_real + LONGEST) {
            true => Ok(()),
            false => Err(Violation::TailTooLong),
        }
    }
}
