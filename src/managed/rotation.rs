//! Gives a bridge a new key.
//!
//! The present key is safely among the old ones before its file is replaced, so a crash loses none.

use std::sync::Arc;
use std::time::Duration;

use super::key_file::{self, KeyFileError};
use super::old_keys::{self, OldKey};
use crate::proxy::MAX_OLD_KEYS;
use crate::pt::state::StateFolder;
use sad_proto::link::{PublicKey, SecretKey};

pub use super::old_keys::MAX_KEEP;

#[derive(Debug, thiserror::Error)]
pub enum RotationError {
    #[error(transparent)]
    File(#[from] KeyFileError),
    #[error("cannot lock the state folder: {0}")]
    Lock(std::io::Error),
    #[error(
        "{MAX_OLD_KEYS} old keys still work, which is the most; wait for one to end, or end them all with --keep 0"
    )]
    TooMany,
}

pub struct Rotation {
    pub key: PublicKey,
    /// How long each earlier key still works, oldest first.
    pub kept: Vec<Duration>,
}

/// No earlier key works for longer than `keep` from the time `now`, nor beyond the end that it had.
pub fn rotate(
    state: &StateFolder,
    keep: Duration,
    now: Duration,
) -> Result<Rotation, RotationError> {
    let _lock = state.lock().map_err(RotationError::Lock)?;
    let path = state.path(key_file::FILE);
    let present = Arc::new(key_file::load(&path)?);
    let owner = state.owner_of(key_file::FILE);
    let mut kept = Vec::new();
    // A damaged file must not stand in the way of ending a leaked key.
    if !keep.is_zero() {
        kept = (old_keys::load(state)?.into_iter())
            .filter(|old| old.key.public() != present.public() && !old.left(now).is_zero())
            .map(|old| OldKey::new(Arc::clone(&old.key), old.left(now).min(keep), now))
            .chain([OldKey::new(Arc::clone(&present), keep, now)])
            .collect();
    }
    if kept.len() > MAX_OLD_KEYS {
        return Err(RotationError::TooMany);
    }
    old_keys::store(state, &kept, owner)?;

    let key = SecretKey::generate(&mut rand::rng());
    state.remove_unfinished(key_file::FILE);
    (state.replace_for(owner, key_file::FILE, key.to_file().as_bytes()))
        .map_err(|cause| KeyFileError::Unwritable(path, cause))?;
    Ok(Rotation {
        key: *key.public(),
        kept: kept.iter().map(|old| old.at_most).collect(),
    })
}
