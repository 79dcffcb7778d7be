//! The submodels that a `paper` bridge draws from.

use crate::defense::profile::Percent;
use crate::defense::question::ModelId;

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
