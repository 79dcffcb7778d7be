//! The bridge's lasting key on disk. Every bridge line depends on it, so only a rotation replaces it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use crate::pt::state::StateFolder;
use sad_proto::link::{KeyError, SecretKey};

pub const FILE: &str = "key";
/// No more of a key file is read.
pub const MAX_FILE: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum KeyFileError {
    #[error("cannot read the key file {0}: {1}; check that it belongs to tor's user")]
    Unreadable(PathBuf, io::Error),
    #[error(
        "the key file {0} is damaged: {1}; restore it from a backup, or move it away to get a new \
         key, which needs a new bridge line for every user"
    )]
    Damaged(PathBuf, KeyError),
    #[error("cannot write the key file {0}: {1}; make the folder writable, or free some space")]
    Unwritable(PathBuf, io::Error),
    #[error(
        "the file of old keys {0} is damaged; restore it from a backup, or remove it, which ends \
         the old bridge lines"
    )]
    OldKeysDamaged(PathBuf),
}

impl KeyFileError {
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Unreadable(_, cause) if cause.kind() == io::ErrorKind::NotFound)
    }
}

pub fn load_or_create(state: &StateFolder) -> Result<SecretKey, KeyFileError> {
    let path = state.path(FILE);
    match load(&path) {
        Err(error) if error.is_missing() => {}
        outcome => return outcome,
    }
    let key = SecretKey::generate(&mut rand::rng());
    match state.create(FILE, key.to_file().as_bytes()) {
        Ok(()) => {
            tracing::info!("made a new key in {}; back it up", path.display());
            crate::proxy::begin_replay_filter(state);
            Ok(key)
        }
        // Another process was quicker, or the name is a link to a missing file.
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => load(&path),
        Err(cause) => Err(KeyFileError::Unwritable(path, cause)),
    }
}

pub fn load(path: &Path) -> Result<SecretKey, KeyFileError> {
    let bytes = read_secret(path)?;
    let text = str::from_utf8(&bytes).map_err(|_| KeyError::Format);
    text.and_then(SecretKey::from_file)
        .map_err(|cause| KeyFileError::Damaged(path.to_owned(), cause))
}

pub fn read_secret(path: &Path) -> Result<Zeroizing<Vec<u8>>, KeyFileError> {
    // Large enough never to be moved, which would leave a copy behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(2 * MAX_FILE));
    File::open(path)
        .and_then(|file| file.take(MAX_FILE as u64).read_to_end(&mut bytes))
        .map_err(|cause| KeyFileError::Unreadable(path.to_owned(), cause))?;
    Ok(bytes)
}
