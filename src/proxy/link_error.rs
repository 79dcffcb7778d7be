//! Why a link ended before both streams had.

use std::io;

use sad_proto::defense::Violation;
use sad_proto::inference::InferenceError;
use sad_proto::link::RecordError;

use crate::quota::Overdrawn;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the connection failed: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] RecordError),
    #[error(transparent)]
    Violation(#[from] Violation),
    #[error(transparent)]
    Inference(#[from] InferenceError),
    #[error(transparent)]
    Quota(#[from] Overdrawn),
    #[cfg(feature = "bridge")]
    #[error("it had stalled, and the bridge needs its memory")]
    Hoarding,
    /// After a panic, which is logged where it happens.
    #[error("an internal error")]
    Internal,
}
