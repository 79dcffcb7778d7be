//! What an engine asks of a model, and what it draws from the answer.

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

/// What follows a segment of `paced`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pick {
    /// Another, at this index in the menu.
    Segment(usize),
    /// The episode's end.
    Stop,
}
