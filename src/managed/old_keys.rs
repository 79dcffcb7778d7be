//! The file of earlier keys, each with the time for which it still works.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use zeroize::Zeroizing;

use super::key_file::{self, KeyFileError};
use crate::proxy::MAX_OLD_KEYS;
use crate::pt::state::{Owner, StateFolder};
use sad_proto::link::SecretKey;

pub const FILE: &str = "old_keys";
const LABEL: &str = "sad-pt old keys 1";
/// The longest time for which a key is kept.
pub const MAX_KEEP: Duration = Duration::from_secs(3650 * 86_400);

pub struct OldKey {
    pub key: Arc<SecretKey>,
    /// Its end, as a time since 1970.
    pub until: Duration,
    /// What remained when this was written. A clock that is set back cannot add to it.
    pub at_most: Duration,
}

impl OldKey {
    /// A key that works for `left` from the time `now`.
    pub fn new(key: Arc<SecretKey>, left: Duration, now: Duration) -> Self {
        let (until, at_most) = (now + left, left);
        Self {
            key,
            until,
            at_most,
        }
    }

    pub fn left(&self, now: Duration) -> Duration {
        self.until.saturating_sub(now).min(self.at_most)
    }

    /// From `until SECONDS at-most SECONDS`, and then the lines of a key file.
    fn parse(text: &str) -> Option<Self> {
        let (times, key) = text.split_once('\n')?;
        let (until, at_most) = times.strip_prefix("until ")?.split_once(" at-most ")?;
        let seconds = |text: &str| text.trim().parse().ok().map(Duration::from_secs);
        Some(Self {
            key: Arc::new(SecretKey::from_file(key).ok()?),
            until: seconds(until)?,
            at_most: seconds(at_most)?.min(MAX_KEEP),
        })
    }
}

pub fn load(state: &StateFolder) -> Result<Vec<OldKey>, KeyFileError> {
    let path = state.path(FILE);
    let bytes = match key_file::read_secret(&path) {
        Err(error) if error.is_missing() => return Ok(Vec::new()),
        bytes => bytes?,
    };
    let keys = str::from_utf8(&bytes).ok().and_then(|text| {
        let mut parts = text.split("\n\n");
        parts.next().filter(|&label| label == LABEL)?;
        parts.map(OldKey::parse).collect::<Option<Vec<_>>>()
    });
    keys.filter(|keys| keys.len() <= MAX_OLD_KEYS)
        .ok_or(KeyFileError::OldKeysDamaged(path))
}

/// Replaces the file, or removes it if no key is left. The caller holds the folder's lock.
pub fn store(
    state: &StateFolder,
    keys: &[OldKey],
    owner: Option<Owner>,
) -> Result<(), KeyFileError> {
    state.remove_unfinished(FILE);
    let mut text = Zeroizing::new(String::with_capacity(key_file::MAX_FILE));
    text.extend([LABEL, "\n"]);
    for old in keys {
        // Rounded up, so that no key ends before its time.
        let [until, at_most] = [old.until, old.at_most].map(|time| time.as_secs_f64().ceil());
        text.push_str(&format!("\nuntil {until} at-most {at_most}\n"));
        text.push_str(&old.key.to_file());
    }
    let stored = match keys {
        [] => match std::fs::remove_file(state.path(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| state.sync()),
        },
        _ => state.replace_for(owner, FILE, text.as_bytes()),
    };
    stored.map_err(|cause| KeyFileError::Unwritable(state.path(FILE), cause))
}
