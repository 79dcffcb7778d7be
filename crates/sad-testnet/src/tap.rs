//! An observer on a link.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Bytes that passed the observer together.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// When.
    pub time: Instant,
    /// Whether they came from the side that connected.
    pub upstream: bool,
    /// How many.
    pub bytes: usize,
}

/// An observer beside the connecting end of a shaper. It sees sizes and times, no content.
#[derive(Clone, Debug, Default)]
pub struct Tap(Arc<Mutex<Vec<Sighting>>>);

impl Tap {
    fn sightings(&self) -> MutexGuard<'_, Vec<Sighting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn see(&self, upstream: bool, bytes: usize) {
        self.sightings().push(Sighting {
            time: Instant::now(),
            upstream,
            bytes,
        });
    }

    /// What it saw since the last call, in order.
    pub fn take(&self) -> Vec<Sighting> {
        mem::take(&mut self.sightings())
    }
}
