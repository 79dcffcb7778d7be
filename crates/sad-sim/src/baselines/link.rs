//! [`Slots`] in seconds, as the papers count, and with an end to a defense that would never finish.

use std::time::Duration;

use crate::error::SimError;
use crate::outcome::Outcome;
use crate::path::NetworkPath;
use crate::side::Side;
use crate::slots::Slots;
use crate::workload::Workload;

/// No trace file holds a longer load.
const MAX_SLOTS: usize = 20_000_000;
/// The longest interval or wait, in seconds. So many slots of it still fit a clock of nanoseconds.
pub const MAX_SECONDS: f64 = 600.0;

pub struct Link<W> {
    slots: Slots<W>,
    passed: usize,
}

impl<W: Workload> Link<W> {
    pub fn new(workload: W, path: NetworkPath, origin: f64) -> Self {
        Self {
            slots: Slots::new(workload, path).with_origin(origin),
            passed: 0,
        }
    }

    /// For a defense that counts in whole microseconds. It must [`skip`](Self::skip) for each step.
    #[cfg(feature = "maybenot")]
    pub fn slots(&mut self) -> &mut Slots<W> {
        &mut self.slots
    }

    /// When either side next has a cell, if nothing is sent until then.
    pub fn next_cell(&mut self) -> Option<f64> {
        self.slots.next_cell().map(|(_, time)| time.as_secs_f64())
    }

    pub fn waiting(&mut self, side: Side, now: f64) -> usize {
        self.slots.waiting(side, Duration::from_secs_f64(now))
    }

    pub fn oldest(&mut self, side: Side, now: f64) -> Option<f64> {
        let since = self.slots.oldest(side, Duration::from_secs_f64(now))?;
        Some(since.as_secs_f64())
    }

    pub fn is_complete(&mut self, now: f64) -> bool {
        self.slots.is_complete(Duration::from_secs_f64(now))
    }

    pub fn is_congested(&self, side: Side, now: f64) -> bool {
        self.slots.is_congested(side, Duration::from_secs_f64(now))
    }

    pub fn fill(&mut self, side: Side, now: f64) -> Result<bool, SimError> {
        self.skip()?;
        self.slots.fill(side, Duration::from_secs_f64(now))
    }

    /// Lets a slot pass empty.
    pub fn skip(&mut self) -> Result<(), SimError> {
        self.passed += 1;
        match self.passed > MAX_SLOTS {
            true => Err(SimError::Endless(MAX_SLOTS)),
            false => Ok(()),
        }
    }

    pub fn finish(self) -> Result<Outcome, SimError> {
        self.slots.finish()
    }
}

/// The side whose time comes first, and that time.
pub fn first([up, down]: [f64; 2]) -> (Side, f64) {
    match up <= down {
        true => (Side::Client, up),
        false => (Side::Bridge, down),
    }
}
