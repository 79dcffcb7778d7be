//! Tor's congestion window: Vegas, as proposal 324 describes it and C tor 0.4.8 steps it.

use std::collections::VecDeque;

/// Cells that one SENDME acknowledges.
const SENDME_CELLS: u64 = 31;
/// The first window, and the smallest.
const LEAST: u64 = 4 * SENDME_CELLS;
/// Queued cells at which slow start ends.
const GAMMA: u64 = 186;
/// Later, the window grows below so many queued cells, shrinks above `BETA` and drops above `DELTA`.
const ALPHA: u64 = 186;
const BETA: u64 = 248;
const DELTA: u64 = 310;
/// Above this window, slow start is limited as in RFC 3742.
const SLOW_START_CAP: u64 = 600;
const SLOW_START_MAX: u64 = 5000;

/// The sender's half of a circuit's congestion control. Times are nanoseconds.
pub struct Vegas {
    window: u64,
    sent: u64,
    in_flight: u64,
    in_slow_start: bool,
    /// Only a window that is in use may grow.
    is_full: bool,
    /// When each cell that a SENDME will answer was sent.
    stamps: VecDeque<u64>,
    quickest: u64,
    smoothed: Option<u64>,
}

impl Default for Vegas {
    fn default() -> Self {
        Self {
            window: LEAST,
            sent: 0,
            in_flight: 0,
            in_slow_start: true,
            is_full: false,
            stamps: VecDeque::new(),
            quickest: u64::MAX,
            smoothed: None,
        }
    }
}

impl Vegas {
    pub fn may_send(&self) -> bool {
        self.in_flight < self.window
    }

    /// Counts a cell. True if the receiver answers it with a SENDME.
    pub fn send(&mut self, now: u64) -> bool {
        self.in_flight += 1;
        self.sent += 1;
        let answered = self.sent.is_multiple_of(SENDME_CELLS);
        if answered {
            self.stamps.push_back(now);
        }
        answered
    }

    /// A SENDME arrived.
    pub fn acknowledge(&mut self, now: u64) {
        let sent = self.stamps.pop_front().expect("a SENDME answers a cell");
        let sample = now.saturating_sub(sent).max(1);
        let smoothed = self
            .smoothed
            .map_or(sample, |earlier| (2 * sample + earlier) / 3);
        (self.smoothed, self.quickest) = (Some(smoothed), self.quickest.min(smoothed));
        let in_transit = self.window * self.quickest / smoothed;
        let queued = self.window - in_transit;

        if self.in_flight + SENDME_CELLS >= self.window {
            self.is_full = true;
        } else if 4 * self.in_flight < 3 * self.window {
            self.is_full = false;
        }
        self.in_flight -= SENDME_CELLS;
        let window = match self.in_slow_start {
            true if queued >= GAMMA => {
                self.in_slow_start = false;
                in_transit + GAMMA
            }
            true if self.is_full => {
                let limited = (SENDME_CELLS * SLOW_START_CAP + self.window) / (2 * self.window);
                let step = if self.window <= SLOW_START_CAP {
                    SENDME_CELLS
                } else {
                    limited
                };
                self.in_slow_start = self.window + step < SLOW_START_MAX;
                SLOW_START_MAX.min(self.window + step)
            }
            false if queued > DELTA => in_transit + DELTA - 1,
            false if queued > BETA => self.window - 1,
            false if queued < ALPHA && self.is_full => self.window + 1,
            _ => self.window,
        };
        self.window = window.max(LEAST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The window after each round trip of 300 ms through a bottleneck of so many cells a second.
    fn windows(rate: u64, rounds: u64) -> Vec<u64> {
        const ROUND_TRIP: u64 = 300_000_000;
        let (mut vegas, mut sendmes) = (Vegas::default(), VecDeque::new());
        let (mut now, mut busy_until, mut windows) = (0, 0, Vec::new());
        while now < rounds * ROUND_TRIP {
            while vegas.may_send() {
                busy_until = busy_until.max(now) + 1_000_000_000 / rate;
                if vegas.send(now) {
                    sendmes.push_back(busy_until + ROUND_TRIP);
                }
            }
            now = sendmes.pop_front().unwrap();
            windows.resize((now / ROUND_TRIP) as usize, vegas.window);
            vegas.acknowledge(now);
        }
        windows
    }

    #[test]
    fn slow_start_doubles_until_its_cap_and_then_grows_by_less() {
        let windows = windows(1_000_000, 6);
        assert_eq!(windows[..3], [124, 248, 496]);
        // Each of a round's SENDMEs adds 31 × cap / (2 × window), so its square grows by cap × window.
        let expected = (windows[4] * (windows[4] + SLOW_START_CAP)).isqrt();
        assert!(windows[5].abs_diff(expected) < 10, "{windows:?}");
    }

    #[test]
    fn the_window_settles_with_between_alpha_and_beta_cells_queued() {
        for rate in [500, 2000, 6000] {
            let queued = windows(rate, 400)[399] - rate * 3 / 10;
            assert!(
                (ALPHA..=BETA + 2 * SENDME_CELLS).contains(&queued),
                "{queued}"
            );
        }
    }
}
