//! The time of day, as coarsely as a handshake tells it.

use std::time::Duration;

/// Minutes since 1970. A finer time would help a bridge to recognise a client by its clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minute(pub u32);

impl Minute {
    /// The minute that is under way so long after 1970 began.
    pub fn at(unix_time: Duration) -> Self {
        Self(u32::try_from(unix_time.as_secs() / 60).unwrap_or(u32::MAX))
    }
}
