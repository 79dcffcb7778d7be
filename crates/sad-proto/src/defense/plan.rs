//! What an engine is given: its models' shapes and its operator's caps.

use std::sync::Arc;

use super::{MAX_RATE, Percent, Policy};

/// Names a loaded model to whoever answers a [`Question`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModelId(pub usize);

/// One row of input that the engine needs a model's output for.
#[derive(Clone, PartialEq)]
pub struct Question {
    /// The model to run.
    pub model: ModelId,
    /// Its input. This describes the undefended traffic, so it cannot be printed.
    pub input: Vec<f32>,
}

/// What a bridge runs for the profile that a client named.
#[derive(Clone, Debug)]
pub enum Plan {
    /// For `profile=paper`.
    Paper(PaperPlan),
    /// For `profile=paced`.
    Paced(Arc<PacedPlan>),
}

/// The submodels of one injection rate.
#[derive(Clone, Debug)]
pub struct PaperPlan {
    /// How much of each episode is padded.
    pub head_rate: Percent,
    /// One for each segment length; never empty.
    pub submodels: Vec<Submodel>,
}

/// A model that turns a segment's directions into its dummies' directions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Submodel {
    /// The model to ask.
    pub model: ModelId,
    /// Cells in a segment.
    pub segment: usize,
    /// Dummies after it.
    pub dummies: usize,
}

/// The model of one `paced` level.
#[derive(Clone, Debug)]
pub struct PacedPlan {
    /// The model to ask.
    pub model: ModelId,
    /// What it picks from, and when.
    pub policy: Policy,
}

/// Limits on what one end sends. At a cap the link slows down; it keeps its padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caps {
    /// Frames a second, real and dummy together. Below [`MIN_RATE`](super::MIN_RATE) counts as that.
    pub max_rate: u32,
}

impl Default for Caps {
    fn default() -> Self {
        Self { max_rate: MAX_RATE }
    }
}
