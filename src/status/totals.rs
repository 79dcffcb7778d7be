//! The running totals.
//!
//! Exact figures never leave the process: on a bridge with one user, polling the count of real
//! bytes would give back the undefended trace. They are rounded, and saved on a fixed schedule.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// Bytes are rounded down to a multiple of this, which is several large pages.
pub const BYTE_STEP: u64 = 10_000_000;
/// Links and refusals are rounded up to a multiple of this, as in tor's own statistics.
pub const COUNT_STEP: u64 = 8;

/// This process's totals.
pub static TOTALS: Totals = Totals::new();

/// Exact counts since the process started.
pub struct Totals {
    connections: AtomicU64,
    refusals: AtomicU64,
    live_links: AtomicU64,
    real_bytes: AtomicU64,
    sent: AtomicU64,
    received: AtomicU64,
}

/// Bytes that one thread has counted, and not yet [added](Totals::add).
#[derive(Default)]
pub struct Tally {
    sent: u64,
    received: u64,
    real_bytes: u64,
}

/// A link that counts as live until this is dropped.
pub struct Live<'a>(&'a Totals);

/// Rounded counts of links.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Links whose handshake succeeded.
    pub connections: u64,
    /// On a bridge, clients turned away with a reason; on a client, attempts that failed.
    pub refusals: u64,
    /// Links that are open. A client's is exact.
    #[serde(default)]
    pub live_links: u64,
}

/// Rounded counts of bytes. Real ones have no direction, which would tell a download from an upload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bytes {
    /// Bytes of tor's stream.
    pub real_bytes: u64,
    /// All other bytes of frames: dummies, filling, headers and tags.
    pub padding_bytes: u64,
    /// Bytes of frames of either kind that were sent.
    #[serde(default)]
    pub sent_bytes: u64,
    /// The same, received.
    #[serde(default)]
    pub received_bytes: u64,
}

impl Tally {
    /// A record of so many bytes was sent, with so many of tor's in it.
    pub fn count_sent(&mut self, bytes: usize, real_bytes: usize) {
        self.sent += bytes as u64;
        self.real_bytes += real_bytes as u64;
    }

    /// The same, for one that was received.
    pub fn count_received(&mut self, bytes: usize, real_bytes: usize) {
        self.received += bytes as u64;
        self.real_bytes += real_bytes as u64;
    }
}

impl Totals {
    const fn new() -> Self {
        Self {
            connections: AtomicU64::new(0),
            refusals: AtomicU64::new(0),
            live_links: AtomicU64::new(0),
            real_bytes: AtomicU64::new(0),
            sent: AtomicU64::new(0),
            received: AtomicU64::new(0),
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

    /// A bridge's link is being carried.
    pub fn count_live(&self) -> Live<'_> {
        self.live_links.fetch_add(1, Relaxed);
        Live(self)
    }

    /// Takes over what a thread has counted.
    pub fn add(&self, tally: &mut Tally) {
        let tally = std::mem::take(tally);
        if tally.sent + tally.received > 0 {
            self.sent.fetch_add(tally.sent, Relaxed);
            self.received.fetch_add(tally.received, Relaxed);
            self.real_bytes.fetch_add(tally.real_bytes, Relaxed);
        }
    }

    pub(super) fn counts(&self) -> Counts {
        let rounded = |count: &AtomicU64| count.load(Relaxed).next_multiple_of(COUNT_STEP);
        Counts {
            connections: rounded(&self.connections),
            refusals: rounded(&self.refusals),
            live_links: rounded(&self.live_links),
        }
    }

    pub(super) fn bytes(&self) -> Bytes {
        let [real, sent, received] =
            [&self.real_bytes, &self.sent, &self.received].map(|bytes| bytes.load(Relaxed));
        let rounded = |bytes: u64| bytes - bytes % BYTE_STEP;
        Bytes {
            real_bytes: rounded(real),
            padding_bytes: rounded((sent + received).saturating_sub(real)),
            sent_bytes: rounded(sent),
            received_bytes: rounded(received),
        }
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        self.0.live_links.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(links: usize, sent: usize, received: usize, real: usize) -> (Counts, Bytes) {
        let (totals, mut tally) = (Totals::new(), Tally::default());
        (0..links).for_each(|_| totals.count_connection());
        let _live: Vec<_> = (0..links).map(|_| totals.count_live()).collect();
        drop(totals.count_live());
        tally.count_sent(sent, real);
        tally.count_received(received, 0);
        totals.add(&mut tally);
        (totals.counts(), totals.bytes())
    }

    #[test]
    fn a_small_page_and_a_large_one_leave_the_same_totals() {
        assert_eq!(
            after(1, 400_000, 100_000, 100_000),
            after(8, 9_000_000, 2_000_000, 6_000_000)
        );
        let (counts, bytes) = after(9, 46_000_000, 11_000_000, 25_000_000);
        assert_eq!((counts.connections, counts.live_links), (16, 16));
        let expected = Bytes {
            real_bytes: 20_000_000,
            padding_bytes: 30_000_000,
            sent_bytes: 40_000_000,
            received_bytes: 10_000_000,
        };
        assert_eq!(bytes, expected);
    }
}
