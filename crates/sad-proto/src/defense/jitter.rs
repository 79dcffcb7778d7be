//! Blurs a link's beat.
//!
//! A machine that handles data wakes a little sooner or later than an idle one. Against a steady
//! beat, an observer could average that out of the noise and tell real frames from dummies. So the
//! link's clock takes a random step at every tick, and each tick may leave a random while late.

use std::time::Duration;

use rand::Rng;
use rand_chacha::ChaCha20Rng;

/// The longest step of the clock, forward or back. The steps cancel out, so rates hold.
const MAX_STEP: Duration = Duration::from_millis(1);
/// How late a tick may be: from once to twice this. So a busy end wakes at most once in this time.
const SLACK: Duration = Duration::from_millis(1);

/// When an engine wants to be rung. The span lets links share a wake-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alarm {
    /// A timer that rings anyway from this time on may ring for this link too.
    pub from: Duration,
    /// When it must ring otherwise.
    pub by: Duration,
}

/// The clock that a profile runs on.
pub struct Jitter {
    rng: ChaCha20Rng,
    gained: Duration,
    lost: Duration,
    shown: Duration,
    slack: Duration,
}

impl Jitter {
    pub fn new(mut rng: ChaCha20Rng) -> Self {
        Self {
            gained: Duration::ZERO,
            lost: Duration::ZERO,
            shown: Duration::ZERO,
            slack: SLACK + SLACK.mul_f64(rng.random()),
            rng,
        }
    }

    /// What it shows at the caller's `now`. It pauses rather than go back.
    pub fn read(&mut self, now: Duration) -> Duration {
        let moved = (now + self.gained).saturating_sub(self.lost);
        self.shown = self.shown.max(moved);
        self.shown
    }

    /// The alarm, on the caller's clock, for a deadline on this one.
    pub fn alarm(&self, deadline: Duration) -> Alarm {
        let from = (deadline + self.lost).saturating_sub(self.gained);
        let by = from + self.slack;
        Alarm { from, by }
    }

    /// Takes the random step that follows a tick.
    pub fn wander(&mut self) {
        self.gained += (2 * MAX_STEP).mul_f64(self.rng.random());
        self.lost += MAX_STEP;
        self.slack = SLACK + SLACK.mul_f64(self.rng.random());
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn the_clock_wanders_without_a_trend_and_never_goes_back() {
        let mut jitter = Jitter::new(ChaCha20Rng::seed_from_u64(0));
        let now = Duration::from_secs(1);
        for _ in 0..10_000 {
            let before = jitter.read(now);
            jitter.wander();
            assert!(jitter.read(now) >= before);
        }
        let moved = jitter.alarm(now).from.abs_diff(now);
        // The standard deviation is 58 steps.
        assert!(!moved.is_zero() && moved < 300 * MAX_STEP);
    }
}
