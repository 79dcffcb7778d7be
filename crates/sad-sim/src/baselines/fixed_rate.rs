//! BuFLO (Dyer et al., S&P 2012) and Tamaraw (Cai et al., CCS 2014): one cell in each interval.

use super::link::{Link, MAX_SECONDS, first};
use crate::error::SimError;
use crate::side::Side;
use crate::workload::Workload;

/// Each side sends by its own clock. The bridge's starts on the client's first cell.
#[derive(Clone, Copy, Debug)]
pub struct FixedRate {
    /// Seconds between two cells of the client.
    pub up_interval: f64,
    /// The same for the bridge.
    pub down_interval: f64,
    /// It stops only after a multiple of so many cells.
    pub multiple: u32,
    /// What else a stop needs.
    pub stop: Stop,
}

/// When a [`FixedRate`] stops.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    /// When the load is over, which it is told, and at least so many seconds have passed.
    Told(f64),
    /// After so many seconds without a real cell. The next one starts it again.
    Idle(f64),
}

impl FixedRate {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let (Stop::Told(seconds) | Stop::Idle(seconds)) = self.stop;
        let usable = |interval: f64| interval > 0.0 && interval <= MAX_SECONDS;
        if !usable(self.up_interval) || !usable(self.down_interval) {
            Err("an interval must be above 0 and at most 600 s")
        } else if self.multiple == 0 {
            Err("the multiple must be 1 or more")
        } else if !(0.0..=MAX_SECONDS).contains(&seconds) {
            Err("the time before a stop must be from 0 to 600 s")
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, link: &mut Link<impl Workload>, lag: f64) -> Result<(), SimError> {
        while let Some(start) = link.next_cell() {
            match self.stop {
                Stop::Told(least) => self.until_told(link, start, lag, start + least)?,
                Stop::Idle(seconds) => self.until_idle(link, start, lag, seconds)?,
            }
        }
        Ok(())
    }

    /// Each side's next slot, after so many of its own.
    fn slots(&self, start: f64, lag: f64, [ups, downs]: [u32; 2]) -> [f64; 2] {
        [
            start + f64::from(ups) * self.up_interval,
            start + lag + f64::from(downs) * self.down_interval,
        ]
    }

    fn until_told(
        &self,
        link: &mut Link<impl Workload>,
        start: f64,
        lag: f64,
        earliest_stop: f64,
    ) -> Result<(), SimError> {
        let mut sent = [0; 2];
        loop {
            let mut slots = self.slots(start, lag, sent);
            if link.is_complete(first(slots).1) {
                for (slot, sent) in slots.iter_mut().zip(sent) {
                    if sent.is_multiple_of(self.multiple) && *slot >= earliest_stop {
                        *slot = f64::INFINITY;
                    }
                }
            }
            let (side, now) = first(slots);
            if now.is_infinite() {
                return Ok(());
            }
            link.fill(side, now)?;
            sent[side as usize] += 1;
        }
    }

    fn until_idle(
        &self,
        link: &mut Link<impl Workload>,
        start: f64,
        lag: f64,
        idle_seconds: f64,
    ) -> Result<(), SimError> {
        let (mut sent, mut last_real) = ([0; 2], start);
        loop {
            let (side, now) = first(self.slots(start, lag, sent));
            if side == Side::Bridge
                && sent[side as usize].is_multiple_of(self.multiple)
                && now - last_real >= idle_seconds
                && Side::BOTH.iter().all(|&side| link.waiting(side, now) == 0)
            {
                return Ok(());
            }
            if link.fill(side, now)? {
                last_real = now;
            }
            sent[side as usize] += 1;
        }
    }
}
