//! The running totals that `sad-pt status` shows.
//!
//! Exact figures never leave the process: on a bridge with one user, polling the count of real
//! bytes would give back the undefended trace. They are rounded, and saved on a fixed schedule.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock;
use crate::pt::state::StateFolder;

/// The version of the saved file.
pub const FORMAT: u32 = 1;
/// How often the totals are saved.
pub const INTERVAL: Duration = Duration::from_secs(300);
/// Bytes are rounded down to a multiple of this, which is several large pages.
pub const BYTE_STEP: u64 = 10_000_000;
/// Connections and refusals are rounded up to a multiple of this, as in tor's own statistics.
pub const COUNT_STEP: u64 = 8;

/// This process's totals.
pub static TOTALS: Totals = Totals::new();

/// Exact counts since the process started, of both directions together.
pub struct Totals {
    connections: AtomicU64,
    refusals: AtomicU64,
    real_bytes: AtomicU64,
    bytes: AtomicU64,
}

/// Bytes that one thread has counted, and not yet [added](Totals::add).
#[derive(Default)]
pub struct Tally {
    bytes: u64,
    real_bytes: u64,
}

impl Tally {
    /// A record of so many bytes was sent or received, with so many of tor's in it.
    pub fn count(&mut self, bytes: usize, real_bytes: usize) {
        self.bytes += bytes as u64;
        self.real_bytes += real_bytes as u64;
    }
}

/// The saved file: rounded totals since the process started.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// [`FORMAT`].
    pub format: u32,
    /// `bridge` or `client`.
    pub role: String,
    /// The bridge's inference backend.
    pub backend: Option<String>,
    /// When this was saved, in Unix seconds.
    pub updated: u64,
    /// Links whose handshake succeeded.
    pub connections: u64,
    /// On a bridge, clients turned away with a reason; on a client, attempts that failed.
    pub refusals: u64,
    /// Bytes of tor's stream.
    pub real_bytes: u64,
    /// All other bytes of frames: dummies, filling, headers and tags.
    pub padding_bytes: u64,
}

impl Totals {
    const fn new() -> Self {
        Self {
            connections: AtomicU64::new(0),
            refusals: AtomicU64::new(0),
            real_bytes: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        }
    }

    /// A link opened.
    pub fn count_connection(&self) {
        self.connections.fetch_add(1, Relaxed);
    }

    /// A link did not open.
    pub fn count_refusal(&self) {
        self.refusals.fetch_add(1, Relaxed);
    }

    /// Takes over what a thread has counted.
    pub fn add(&self, tally: &mut Tally) {
        let Tally { bytes, real_bytes } = std::mem::take(tally);
        if bytes > 0 {
            self.bytes.fetch_add(bytes, Relaxed);
            self.real_bytes.fetch_add(real_bytes, Relaxed);
        }
    }

    fn rounded(&self, backend: Option<&str>, updated: u64) -> Status {
        let real = self.real_bytes.load(Relaxed);
        let padding = self.bytes.load(Relaxed).saturating_sub(real);
        Status {
            format: FORMAT,
            role: if backend.is_some() {
                "bridge"
            } else {
                "client"
            }
            .into(),
            backend: backend.map(str::to_owned),
            updated,
            connections: self.connections.load(Relaxed).next_multiple_of(COUNT_STEP),
            refusals: self.refusals.load(Relaxed).next_multiple_of(COUNT_STEP),
            real_bytes: real - real % BYTE_STEP,
            padding_bytes: padding - padding % BYTE_STEP,
        }
    }
}

/// Saves the totals now and at every [`INTERVAL`]. Only a bridge has a `backend`.
pub async fn publish(state: StateFolder, backend: Option<String>) {
    loop {
        let (state, status) = (
            state.clone(),
            TOTALS.rounded(backend.as_deref(), clock::unix_time().as_secs()),
        );
        let save = move || {
            state.replace(
                &format!("{}_status.json", status.role),
                &serde_json::to_vec(&status)?,
            )
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(save).await {
            tracing::debug!(
                "cannot save the totals for `sad-pt status`: {}",
                error.kind()
            );
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_page_and_a_large_one_leave_the_same_status() {
        let after = |links, bytes, real_bytes| {
            let totals = Totals::new();
            (0..links).for_each(|_| totals.count_connection());
            totals.add(&mut Tally { bytes, real_bytes });
            totals.rounded(Some("cpu"), 0)
        };
        assert_eq!(after(1, 500_000, 100_000), after(3, 11_000_000, 6_000_000));
        let busy = after(9, 57_000_000, 25_000_000);
        assert_eq!(
            (
                busy.connections,
                busy.refusals,
                busy.real_bytes,
                busy.padding_bytes
            ),
            (16, 0, 20_000_000, 30_000_000)
        );
    }
}
