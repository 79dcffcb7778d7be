//! What the transport saved, and whether that still holds.

use std::io::{self, Read};
use std::path::Path;

use crate::clock;
use crate::pt::presence::Presence;
use crate::pt::state::StateFolder;
use crate::status::{INTERVAL, Status, file_name, lock_name};

const MAX_FILE: u64 = 1 << 20;
/// Seconds after which totals are overdue.
const MAX_AGE: u64 = INTERVAL.as_secs() + 60;

pub struct Transport {
    pub state: StateFolder,
    pub status: Status,
    pub is_running: bool,
}

impl Transport {
    /// The running one, or else the last. A data directory that served both roles holds a file of each.
    pub fn find(data_dir: &Path) -> Result<Option<Self>, String> {
        let mut found = Vec::new();
        // tor's transports share pt_state; arti gives each a folder in it.
        for folder in ["pt_state", "pt_state/sad-pt"] {
            for role in ["bridge", "client"] {
                found.extend(Self::read(StateFolder::at(data_dir.join(folder)), role)?);
            }
        }
        Ok((found.into_iter()).max_by_key(|each| (each.is_running, each.status.updated)))
    }

    fn read(state: StateFolder, role: &str) -> Result<Option<Self>, String> {
        let path = state.path(&file_name(role));
        let unreadable = |error: io::Error| {
            let path = path.display();
            format!("cannot read {path}: {error}; run this as tor's user or with sudo")
        };
        // Asked first: a new process saves its file before it takes the lock.
        let is_held = Presence::is_held(&state, &lock_name(role)).map_err(unreadable)?;
        let Some(file) = state.read_only(&file_name(role)).map_err(unreadable)? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        (file.take(MAX_FILE).read_to_end(&mut bytes)).map_err(unreadable)?;
        let mut status = Status::parse(&bytes)
            .ok_or_else(|| format!("{} is damaged, or from a later sad-pt", path.display()))?;
        let is_fresh = age(&status) <= MAX_AGE;
        let is_running = match status.version {
            None => is_fresh,
            // A laptop that has slept has old totals, and nothing is wrong with it.
            Some(_) => is_held && (is_fresh || !status.is_bridge()),
        };
        if !is_running {
            (status.links, status.counts.live_links) = (Vec::new(), 0);
        }
        Ok(Some(Self {
            state,
            status,
            is_running,
        }))
    }
}

/// Seconds since the totals were taken.
pub fn age(status: &Status) -> u64 {
    clock::unix_time().as_secs().saturating_sub(status.updated)
}
