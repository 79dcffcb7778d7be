//! Why a simulation stopped.

use std::collections::TryReserveError;

use sad_proto::defense::Violation;

/// Why a simulation gave no outcome.
#[derive(Debug, thiserror::Error)]
pub enum SimError {
    /// An engine gave up.
    #[error(transparent)]
    Engine(#[from] Violation),
    /// The model could not be run.
    #[error("{0}")]
    Model(String),
    /// The link went quiet with cells still to send.
    #[error("the link went quiet with cells undelivered")]
    Stalled,
    /// A baseline's parameters would keep it going almost for ever.
    #[error("it takes over {0} slots")]
    Endless(usize),
    /// One load is too long for the memory that this process may have.
    #[error("it does not fit in memory; cut it into shorter ones")]
    Memory(#[from] TryReserveError),
}
