//! One cell in each interval: BuFLO (Dyer et al., S&P 2012), Tamaraw (Cai et al., CCS 2014) and
//! Adaptive Tamaraw (Khajavi and Wang, NDSS 2026).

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
    /// It stops only at the end of a bucket, which has at least so many cells.
    pub multiple: u32,
    /// A bucket also has at least this share of the cells before it.
    pub growth: f64,
    /// What else a stop needs.
    pub stop: Stop,
    /// Other intervals for the rest of the load.
    pub switch: Option<Switch>,
}

/// The client's decision. The bridge follows it as late as it follows the start.
#[derive(Clone, Copy, Debug)]
pub struct Switch {
    /// Seconds since the load's first cell.
    pub after: f64,
    /// The client's interval from then on, and the bridge's.
    pub intervals: [f64; 2],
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
        let mut switched = self.switch.iter().flat_map(|switch| switch.intervals);
        if !usable(self.up_interval) || !usable(self.down_interval) || !switched.all(usable) {
            Err("an interval must be above 0 and at most 600 s")
        } else if self.multiple == 0 {
            Err("the multiple must be 1 or more")
        } else if !(0.0..=10.0).contains(&self.growth) {
            Err("the growth of buckets must be from 0 to 10")
        } else if self.switch.is_some_and(|switch| !usable(switch.after)) {
            Err("the time before a switch must be above 0 and at most 600 s")
        } else if !(0.0..=MAX_SECONDS).contains(&seconds) {
            Err("the time before a stop must be from 0 to 600 s")
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, link: &mut Link<impl Workload>, lag: f64) -> Result<(), SimError> {
        let mut began = None;
        while let Some(start) = link.next_cell() {
            let age = start - *began.get_or_insert(start);
            let clocks = [
                self.clock(Side::Client, start, age),
                self.clock(Side::Bridge, start + lag, age),
            ];
            match self.stop {
                Stop::Told(least) => until_told(link, clocks, start + least)?,
                Stop::Idle(seconds) => until_idle(link, clocks, start, seconds)?,
            }
        }
        Ok(())
    }

    /// For a side that starts when the load is `age` seconds old.
    fn clock(&self, side: Side, start: f64, age: f64) -> Clock {
        let interval = [self.up_interval, self.down_interval][side as usize];
        let switch = self.switch.map(|switch| {
            let slots_before = ((switch.after - age) / interval).ceil().max(0.0);
            (slots_before, switch.intervals[side as usize])
        });
        Clock {
            start,
            interval,
            switch: switch.unwrap_or((f64::INFINITY, interval)),
            multiple: self.multiple,
            growth: self.growth,
            sent: 0,
            bucket_end: 0,
        }
    }
}

/// One side's slots, from a start to a stop.
struct Clock {
    start: f64,
    interval: f64,
    /// After so many slots, this interval.
    switch: (f64, f64),
    multiple: u32,
    growth: f64,
    sent: u32,
    bucket_end: u32,
}

impl Clock {
    fn next_slot(&self) -> f64 {
        let (sent, (slots_before, interval_after)) = (f64::from(self.sent), self.switch);
        let before = sent.min(slots_before);
        self.start + before * self.interval + (sent - before) * interval_after
    }

    fn may_stop(&self) -> bool {
        self.sent == self.bucket_end
    }

    fn tick(&mut self) {
        if self.may_stop() {
            let grown = (f64::from(self.sent) * self.growth) as u32;
            self.bucket_end = self.sent.saturating_add(grown.max(self.multiple));
        }
        self.sent += 1;
    }
}

fn until_told(
    link: &mut Link<impl Workload>,
    mut clocks: [Clock; 2],
    earliest_stop: f64,
) -> Result<(), SimError> {
    loop {
        let mut slots = clocks.each_ref().map(Clock::next_slot);
        if link.is_complete(first(slots).1) {
            for (slot, clock) in slots.iter_mut().zip(&clocks) {
                if clock.may_stop() && *slot >= earliest_stop {
                    *slot = f64::INFINITY;
                }
            }
        }
        let (side, now) = first(slots);
        if now.is_infinite() {
            return Ok(());
        }
        link.fill(side, now)?;
        clocks[side as usize].tick();
    }
}

fn until_idle(
    link: &mut Link<impl Workload>,
    mut clocks: [Clock; 2],
    mut last_real: f64,
    idle_seconds: f64,
) -> Result<(), SimError> {
    loop {
        let (side, now) = first(clocks.each_ref().map(Clock::next_slot));
        if side == Side::Bridge
            && clocks[side as usize].may_stop()
            && now - last_real >= idle_seconds
            && Side::BOTH.iter().all(|&side| link.waiting(side, now) == 0)
        {
            return Ok(());
        }
        if link.fill(side, now)? {
            last_real = now;
        }
        clocks[side as usize].tick();
    }
}
