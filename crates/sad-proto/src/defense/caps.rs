//! Limits on a link's rate.

/// The lowest rate in an episode, in frames a second: picks, reports and credit need frames.
pub const MIN_RATE: u32 = 8;
/// The highest rate that either end can ask of the other: 114 Mbit/s.
pub const MAX_RATE: u32 = 25_000;

/// Limits on what one end sends. At a cap the link slows down; it keeps its padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caps {
    /// Frames a second, real and dummy together. Below [`MIN_RATE`] counts as that.
    pub max_rate: u32,
}

impl Default for Caps {
    fn default() -> Self {
        Self { max_rate: MAX_RATE }
    }
}
