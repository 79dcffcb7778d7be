//! Makes a worker's waits end on time. Linux needs no help, and Windows and macOS do.

#[cfg(target_os = "macos")]
mod macos;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "macos")]
pub use macos::Waits;
#[cfg(not(any(windows, target_os = "macos")))]
pub use plain::Waits;
#[cfg(windows)]
pub use windows::Waits;

/// An event with this token only ends a wait.
pub const BELL: mio::Token = mio::Token(usize::MAX);

#[cfg(not(any(windows, target_os = "macos")))]
mod plain {
    use std::io;
    use std::sync::Arc;
    use std::time::Duration;

    pub struct Waits;

    impl Waits {
        pub fn new(_: &Arc<mio::Waker>) -> io::Result<Self> {
            Ok(Self)
        }

        pub fn end_after(&self, _: &mio::Poll, _: Duration) {}

        pub fn sleep(&mut self, nap: Duration) {
            std::thread::sleep(nap);
        }
    }
}

#[cfg(all(test, any(windows, target_os = "macos")))]
mod tests {
    use std::sync::Arc;
    use std::time::{Duration, Instant};

    use mio::{Events, Poll, Waker};

    use super::*;

    const SOON: Duration = Duration::from_millis(20);
    const NEVER: Duration = Duration::from_secs(60);

    #[test]
    fn the_latest_limit_ends_a_wait_and_nothing_ends_a_sleep() {
        let (mut poll, mut events) = (Poll::new().unwrap(), Events::with_capacity(4));
        let bell = Arc::new(Waker::new(poll.registry(), BELL).unwrap());
        let mut waits = Waits::new(&bell).unwrap();
        for _ in 0..3 {
            let start = Instant::now();
            waits.end_after(&poll, 2 * NEVER);
            waits.end_after(&poll, SOON);
            poll.poll(&mut events, Some(NEVER)).unwrap();
            assert!(events.iter().map(|event| event.token()).eq([BELL]));
            assert!(start.elapsed() >= SOON / 2);
        }
        let start = Instant::now();
        bell.wake().unwrap();
        waits.sleep(SOON);
        assert!(start.elapsed() >= SOON / 2);
    }
}
