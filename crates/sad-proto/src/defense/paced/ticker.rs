//! Spreads a rate over fixed ticks.

use std::time::Duration;

use crate::defense::header::MAX_RECORD;

/// The grid on which an episode's frames are written.
pub const TICK: Duration = Duration::from_millis(TICK_MS as u64);
pub const TICK_MS: u32 = 10;
const TICKS_PER_SECOND: u64 = 1000 / TICK_MS as u64;
/// A late wake-up makes up for this many ticks. Older ones are skipped, never sent in a burst.
const MAX_CATCH_UP: u64 = 10;

/// The frames in each record of a tick with so many slots.
pub fn records(slots: u64) -> impl Iterator<Item = usize> {
    let slots = slots as usize;
    let firsts = (0..slots).step_by(MAX_RECORD);
    firsts.map(move |first| MAX_RECORD.min(slots - first))
}

/// Counts the slots of one direction of an episode.
pub struct Ticker {
    origin: Duration,
    /// The first tick that has not been counted.
    next: u64,
    rate: u64,
    /// Progress towards the next slot, in 1/`TICKS_PER_SECOND` of a frame.
    carry: u64,
    slots: u64,
}

impl Ticker {
    /// The first tick comes one tick from now, so that it too is timed by the clock alone.
    pub fn start(now: Duration, rate: u32) -> Self {
        Self {
            origin: now + TICK,
            next: 0,
            rate: rate.into(),
            carry: TICKS_PER_SECOND - 1,
            slots: 0,
        }
    }

    pub fn time_of(&self, tick: u64) -> Duration {
        self.origin + Duration::from_millis(tick * u64::from(TICK_MS))
    }

    /// The first tick that lies after `now`.
    pub fn tick_after(&self, now: Duration) -> u64 {
        now.checked_sub(self.origin)
            .map_or(0, |age| age.as_millis() as u64 / u64::from(TICK_MS) + 1)
    }

    /// Changes the rate for the ticks after `now`.
    pub fn set_rate(&mut self, now: Duration, rate: u32) {
        if self.rate != u64::from(rate) {
            self.count_before(self.tick_after(now));
            self.rate = rate.into();
        }
    }

    /// Changes the rate from `tick` on. That tick gets a slot, so that a pick leaves at once.
    pub fn restart_at(&mut self, tick: u64, rate: u32) {
        self.count_before(tick);
        self.rate = rate.into();
        self.carry = TICKS_PER_SECOND - 1;
    }

    /// The slots that have come due.
    pub fn take_slots(&mut self, now: Duration) -> u64 {
        self.count_before(self.tick_after(now));
        std::mem::take(&mut self.slots)
    }

    /// The time of the next tick with a slot.
    pub fn deadline(&self) -> Duration {
        if self.slots > 0 {
            return self.time_of(self.next - 1);
        }
        let ticks = (TICKS_PER_SECOND - self.carry).div_ceil(self.rate);
        self.time_of(self.next + ticks - 1)
    }

    fn count_before(&mut self, tick: u64) {
        let progress = self.carry + self.rate * tick.saturating_sub(self.next);
        let most = (self.rate * MAX_CATCH_UP).div_ceil(TICKS_PER_SECOND);
        self.slots += (progress / TICKS_PER_SECOND).min(most);
        self.carry = progress % TICKS_PER_SECOND;
        self.next = self.next.max(tick);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_of_deadlines_gives_the_rate() {
        for rate in [8, 33, 200, 1234, 25_000] {
            let mut ticker = Ticker::start(Duration::ZERO, rate);
            let mut sent = 0;
            while ticker.deadline() <= Duration::from_secs(1) {
                let slots = ticker.take_slots(ticker.deadline());
                assert!(slots > 0, "woken for nothing");
                sent += slots;
            }
            assert_eq!(sent, u64::from(rate));
        }
    }

    #[test]
    fn a_long_sleep_brings_no_burst() {
        let mut ticker = Ticker::start(Duration::ZERO, 1000);
        assert_eq!(ticker.take_slots(Duration::from_secs(3600)), 100);
    }
}
