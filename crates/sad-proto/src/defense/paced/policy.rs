//! What a `paced` model picks from, and how a pick is drawn from its output.

use rand::{Rng, distr::weighted::WeightedIndex};
use serde::Deserialize;

use super::{observation::OBSERVED, ticker::TICK_MS};
use crate::defense::caps::{MAX_RATE, MIN_RATE};
use crate::defense::question::{ModelId, Pick};
use crate::defense::violation::Violation;

const MAX_RATES: usize = 64;
const MAX_MEMORY: usize = 1024;
const SEGMENT_MS: std::ops::RangeInclusive<u32> = 50..=5000;

/// The model of one `paced` level.
#[derive(Clone, Debug)]
pub struct PacedPlan {
    /// The model to ask.
    pub model: ModelId,
    /// What it picks from, and when.
    pub policy: Policy,
}

/// The part of a model's manifest that the engine acts on.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The rates that a segment can have.
    pub rates: Vec<Rates>,
    /// The index in `rates` of every episode's first segment.
    pub opening: usize,
    /// The length of each segment of an episode. The last repeats.
    pub segments_ms: Vec<u32>,
    /// Values that the model hands to itself, from one pick of an episode to the next.
    pub memory: usize,
}

/// Frames a second in each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    /// From the bridge.
    pub down: u16,
    /// From the client.
    pub up: u16,
    /// Cuts a segment at these rates short of its length in [`Policy::segments_ms`].
    pub longest_ms: Option<u32>,
}

/// What makes a [`Policy`] unusable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    /// Too many rates, or one out of range.
    #[error("rates must list at most {MAX_RATES} pairs, each from {MIN_RATE} to {MAX_RATE}")]
    Rates,
    /// The opening names no rate.
    #[error("opening must be an index into rates")]
    Opening,
    /// No segments, or one off the grid.
    #[error("segments_ms and longest_ms must be multiples of {TICK_MS} in {SEGMENT_MS:?}")]
    Segments,
    /// Too much memory.
    #[error("memory must be at most {MAX_MEMORY}")]
    Memory,
}

impl Policy {
    /// Checks what an engine relies on.
    pub fn validate(&self) -> Result<(), PolicyError> {
        let in_range = |rate: u16| (MIN_RATE..=MAX_RATE).contains(&rate.into());
        let usable = |rates: &Rates| in_range(rates.down) && in_range(rates.up);
        let on_grid = |ms: &u32| SEGMENT_MS.contains(ms) && ms.is_multiple_of(TICK_MS);
        let limits = self
            .rates
            .iter()
            .filter_map(|rates| rates.longest_ms.as_ref());
        if self.rates.len() > MAX_RATES || !self.rates.iter().all(usable) {
            Err(PolicyError::Rates)
        } else if self.opening >= self.rates.len() {
            Err(PolicyError::Opening)
        } else if self.segments_ms.is_empty() || !self.segments_ms.iter().chain(limits).all(on_grid)
        {
            Err(PolicyError::Segments)
        } else if self.memory > MAX_MEMORY {
            Err(PolicyError::Memory)
        } else {
            Ok(())
        }
    }

    /// The width of the model's input: the observation, then its memory.
    pub fn inputs(&self) -> usize {
        OBSERVED + self.memory
    }

    /// The width of its output: a logit for each rate, one for stopping, then its memory.
    pub fn outputs(&self) -> usize {
        self.rates.len() + 1 + self.memory
    }

    pub(super) fn segment_ticks(&self, segment: usize, rates: usize) -> u64 {
        let planned = self.segments_ms[segment.min(self.segments_ms.len() - 1)];
        let longest = self.rates[rates].longest_ms.unwrap_or(planned);
        (planned.min(longest) / TICK_MS).into()
    }

    /// Samples the softmax of the logits at the start of `output`.
    pub(super) fn draw(
        &self,
        output: &[f32],
        may_stop: bool,
        rng: &mut impl Rng,
    ) -> Result<Pick, Violation> {
        let logits = &output[..self.rates.len() + usize::from(may_stop)];
        let top = logits.iter().copied().fold(f32::MIN, f32::max);
        let weights = WeightedIndex::new(logits.iter().map(|logit| (logit - top).exp()));
        Ok(match rng.sample(weights.or(Err(Violation::BadAnswer))?) {
            index if index < self.rates.len() => Pick::Rates(index),
            _ => Pick::Stop,
        })
    }
}
