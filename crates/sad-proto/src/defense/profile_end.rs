//! What a profile must provide for each end of a link.

use std::time::Duration;

use super::header::Header;
use super::question::{Pick, Question};
use super::stream::{Sink, Stream};
use super::violation::Violation;

/// One end of a profile. The engine gives it its turns, and keeps every timer for it.
pub trait ProfileEnd: Send + Sync {
    /// Frames queued before the engine stops reading from tor.
    fn queue_frames(&self) -> usize;

    /// A record arrived, with so many real frames.
    fn receive(&mut self, turn: Turn, header: Header, real: usize) -> Result<(), Violation>;

    /// Sends what is due.
    fn transmit(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation>;

    /// When it wants its next turn. While there is such a time, nothing else earns it one.
    fn deadline(&self) -> Option<Duration>;

    /// Whether padding is still to be sent.
    fn is_padding(&self) -> bool;

    /// What it needs from a model. There is no other question until this is answered.
    fn question(&mut self) -> Option<Question> {
        None
    }

    /// Takes the model's finite output for the last question.
    fn answer(&mut self, _output: &[f32]) -> Result<(), Violation> {
        Err(Violation::BadAnswer)
    }

    /// The last pick, once.
    fn take_pick(&mut self) -> Option<Pick> {
        None
    }
}

/// The circumstances of one call to a [`ProfileEnd`].
#[derive(Clone, Copy)]
pub struct Turn {
    /// On the link's own clock.
    pub now: Duration,
    /// On the caller's, which does not wander, so that delays can be measured.
    pub steady: Duration,
    pub link_full: bool,
    pub max_rate: u32,
}
