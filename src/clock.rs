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

/// A time that nobody can set, and that runs on while the machine sleeps.
#[cfg(unix)]
#[allow(
    unsafe_code,
    reason = "`Instant` stands still in sleep, and std has no other clock"
)]
pub fn steady() -> Duration {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    // SAFETY: zeros are a valid timespec, and the call writes to nothing else.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(CLOCK, &raw mut time);
        time
    };
    Duration::from_secs(time.tv_sec.try_into().unwrap_or(0))
}

/// A time that nobody can set.
#[cfg(not(unix))]
pub fn steady() -> Duration {
    use std::{sync::LazyLock, time::Instant};
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}
