//! Keeps the saved file current, and holds a lock for as long as it is.

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout_at};

use super::saved::FORMAT;
use super::{BOARD, Status, TOTALS, file_name, lock_name};
use crate::clock;
use crate::pt::neighbours;
use crate::pt::presence::Presence;
use crate::pt::state::StateFolder;

/// How often the totals are taken.
pub const INTERVAL: Duration = Duration::from_secs(300);
/// The least time between two saves, and the time after one that failed.
const PAUSE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(2);
const SOLE_ROUTE: &str = "sole_route.lock";

/// Which end this process is.
pub enum Role {
    /// The user's.
    Client,
    /// A bridge, with its inference backend.
    Bridge(String),
}

/// Saves the totals now and at every [`INTERVAL`], and the [`BOARD`] whenever it changes.
pub async fn publish(state: StateFolder, role: Role) {
    let mut presence = None;
    loop {
        let (mut status, due) = (take_totals(&role), Instant::now() + INTERVAL);
        while Instant::now() < due {
            BOARD.copy_to(&mut status);
            if let Role::Client = role {
                status.counts = TOTALS.counts();
                status.counts.live_links = status.links.iter().map(|links| links.count).sum();
            }
            let (state, status, held) = (state.clone(), status.clone(), presence.take());
            let saved = spawn_blocking(move || save(&state, &status, held)).await;
            match saved.unwrap_or_else(|panic| Err(panic.into())) {
                Ok(held) => {
                    presence = Some(held);
                    sleep(PAUSE).await;
                    let _ = timeout_at(due, BOARD.changed.notified()).await;
                }
                Err(error) => {
                    tracing::debug!("cannot save for `sad-pt status`: {}", error.kind());
                    sleep(RETRY).await;
                }
            }
        }
    }
}

fn take_totals(role: &Role) -> Status {
    let (role, backend, parent) = match role {
        Role::Client => ("client", None, neighbours::parent()),
        Role::Bridge(backend) => ("bridge", Some(backend.clone()), None),
    };
    Status {
        format: FORMAT,
        role: role.into(),
        backend,
        version: Some(env!("CARGO_PKG_VERSION").into()),
        parent,
        updated: clock::unix_time().as_secs(),
        counts: TOTALS.counts(),
        bytes: TOTALS.bytes(),
        links: Vec::new(),
        failure: None,
        quotas: Vec::new(),
    }
}

/// The lock comes after the first write and goes with a failed one, so it never covers an old file.
fn save(state: &StateFolder, status: &Status, held: Option<Presence>) -> io::Result<Presence> {
    let (file, lock) = (file_name(&status.role), lock_name(&status.role));
    if held.is_none() {
        if Presence::is_held(state, &lock)? {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        state.remove_unfinished(&file);
    }
    state.replace(&file, &serde_json::to_vec(status)?)?;
    held.map_or_else(|| Presence::take(state, &lock), Ok)
}

/// While the result is kept, says that the Tor client in `data_dir` has no way out but sad-pt.
pub fn vouch_for_sole_route(data_dir: &Path) -> io::Result<Presence> {
    Presence::take(&StateFolder::open(data_dir)?, SOLE_ROUTE)
}

/// Whether a running process [says so](vouch_for_sole_route).
pub fn is_sole_route(data_dir: &Path) -> bool {
    Presence::is_held(&StateFolder::at(data_dir.into()), SOLE_ROUTE).unwrap_or(false)
}
