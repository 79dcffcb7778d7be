//! The time of day. A clock that is set before 1970 reads as 1970.

use std::time::{Duration, UNIX_EPOCH};

use sad_proto::link::Minute;

/// The time since 1970 began.
pub fn unix_time() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The time that a handshake tells.
pub fn minute() -> Minute {
    Minute::at(unix_time())
}
