//! What a defense cost over a set of loads.

use std::fmt;

use super::{Defended, Trace};

/// Each cost is summed over the set before dividing; 0.4 means 40% more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overhead {
    /// All dummies over all real cells, with the padding after the last real cell.
    pub bandwidth: f64,
    /// The added time to each load's last real cell, over the recorded time.
    pub time: f64,
}

impl Overhead {
    /// Compares `traces` with their `defended` forms.
    pub fn of(traces: &[Trace], defended: &[Defended]) -> Self {
        let (mut cells, mut dummies, mut recorded, mut added) = (0, 0, 0.0, 0.0);
        for (trace, load) in traces.iter().zip(defended) {
            cells += trace.cells.len();
            dummies += load.frames.len() - trace.cells.len();
            let last_real = load.frames.iter().rfind(|frame| frame.real);
            if let (Some(first), Some(last), Some(frame)) =
                (trace.cells.first(), trace.cells.last(), last_real)
            {
                recorded += f64::from(last.time - first.time);
                added += f64::from(frame.time - last.time);
            }
        }
        Self {
            bandwidth: dummies as f64 / cells.max(1) as f64,
            time: if recorded > 0.0 {
                added / recorded
            } else {
                0.0
            },
        }
    }
}

impl fmt::Display for Overhead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bandwidth, time) = (self.bandwidth * 100.0, self.time * 100.0);
        write!(f, "bandwidth {bandwidth:+.1}%, time {time:+.1}%")
    }
}
