//! The file of a count: one period's first day and one number.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::QuotaError;
use crate::pt::presence::Presence;
use crate::pt::state::StateFolder;

const FORMAT: u32 = 1;
const MAX_FILE: u64 = 1024;

/// While it is open, no other process counts here.
pub struct Book {
    state: StateFolder,
    name: String,
    /// The first day of the period that is counted. A new book has the earliest of all.
    pub since: Date,
    pub bytes: u64,
    _presence: Presence,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    since: String,
    bytes: u64,
}

impl Book {
    /// Opens the count called `stem`. A damaged one is left as it is.
    pub fn open(folder: &Path, stem: &str) -> Result<Self, QuotaError> {
        let disk = |error| QuotaError::Disk(folder.into(), error);
        let state = StateFolder::open(folder).map_err(disk)?;
        let presence = match Presence::take(&state, &format!("{stem}.lock")) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(QuotaError::Shared),
            outcome => outcome.map_err(disk),
        }?;
        let name = format!("{stem}.json");
        state.remove_unfinished(&name);
        let (since, bytes) = match state.read_only(&name).map_err(disk)? {
            None => (Date::MIN, 0),
            Some(file) => {
                let mut text = Vec::new();
                file.take(MAX_FILE).read_to_end(&mut text).map_err(disk)?;
                parse(&text).ok_or_else(|| QuotaError::Damaged(state.path(&name)))?
            }
        };
        Ok(Self {
            state,
            name,
            since,
            bytes,
            _presence: presence,
        })
    }

    pub fn path(&self) -> PathBuf {
        self.state.path(&self.name)
    }

    /// Returns once the count would outlast a power cut.
    pub fn store(&mut self, since: Date, bytes: u64) -> Result<(), QuotaError> {
        let saved = Saved {
            format: FORMAT,
            since: since.to_string(),
            bytes,
        };
        let write = || {
            (self.state).replace(&self.name, &serde_json::to_vec(&saved)?)?;
            self.state.sync()
        };
        write().map_err(|error| QuotaError::Disk(self.state.folder().into(), error))?;
        (self.since, self.bytes) = (since, bytes);
        Ok(())
    }
}

fn parse(text: &[u8]) -> Option<(Date, u64)> {
    let saved: Saved = serde_json::from_slice(text).ok()?;
    // A larger count could wrap around to zero.
    let is_sound = saved.format == FORMAT && saved.bytes < 1 << 62;
    is_sound.then_some((saved.since.parse().ok()?, saved.bytes))
}
