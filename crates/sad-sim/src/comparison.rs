//! The same workloads with a defense and without.

use std::time::Duration;

use crate::outcome::{Cost, Outcome, Overhead};

/// Totals over pairs of outcomes.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// The sum without the defense.
    pub undefended: Cost,
    /// The sum with it.
    pub defended: Cost,
    /// The longest single wait with it.
    pub longest_wait: Duration,
    /// Seconds by which each wait grew.
    added: Vec<f64>,
}

impl Comparison {
    /// Counts two outcomes of one workload.
    pub fn add(&mut self, undefended: &Outcome, defended: &Outcome) {
        self.undefended = self.undefended + undefended.cost();
        self.defended = self.defended + defended.cost();
        self.longest_wait = (defended.waits.iter().copied()).fold(self.longest_wait, Duration::max);
        let waits = undefended.waits.iter().zip(&defended.waits);
        let added = waits.map(|(plain, ours)| ours.as_secs_f64() - plain.as_secs_f64());
        self.added.extend(added);
    }

    /// Of the sums.
    pub fn overhead(&self) -> Overhead {
        self.defended.over(self.undefended)
    }

    /// How many pages, transfers and messages were waited for.
    pub fn waits(&self) -> usize {
        self.added.len()
    }

    /// What was added to the waits: the median, the 90th percentile and the most.
    pub fn added_seconds(&self) -> Option<[f64; 3]> {
        let mut sorted = self.added.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().checked_sub(1)? as f64;
        Some([0.5, 0.9, 1.0].map(|share| sorted[(last * share).round() as usize]))
    }
}
