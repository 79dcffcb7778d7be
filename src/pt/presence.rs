//! A lock on an empty file, which the system lets go however its holder ends.

use std::fs::{File, TryLockError};
use std::io;
use std::thread::sleep;
use std::time::Duration;

use super::state::StateFolder;

/// Whoever asks for the holder takes the lock for a moment, so one failure proves nothing.
const TRIES: usize = 10;
const PAUSE: Duration = Duration::from_millis(20);

/// Held until it is dropped.
pub struct Presence {
    _file: File,
}

impl Presence {
    /// Takes the lock called `name`. The error is `WouldBlock` if another process has it.
    pub fn take(state: &StateFolder, name: &str) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let options = options.write(true).create(true).truncate(false);
        let file = options.open(state.path(name))?;
        for _ in 0..TRIES {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => sleep(PAUSE),
                outcome => return Ok(outcome.map(|()| Self { _file: file })?),
            }
        }
        Err(io::ErrorKind::WouldBlock.into())
    }

    /// Whether any process holds the lock called `name`.
    pub fn is_held(state: &StateFolder, name: &str) -> io::Result<bool> {
        match state.read_only(name)?.map(|file| file.try_lock_shared()) {
            None | Some(Ok(())) => Ok(false),
            Some(Err(TryLockError::WouldBlock)) => Ok(true),
            Some(Err(TryLockError::Error(error))) => Err(error),
        }
    }
}
