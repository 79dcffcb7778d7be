//! A link's right to draw on a count, and the thread that keeps the count stored.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::watch;

use super::meter::Meter;
use super::{Overdrawn, QuotaError};
use crate::mutex::lock;
use crate::settings::{Period, Quota};
use crate::status::BOARD;

/// The longest hello and reply, and the confirmation.
const HANDSHAKE: u64 = 2 * 1170 + 568;
/// Between the keeper's looks while there are links, and while there are none.
const BUSY_LOOK: Duration = Duration::from_millis(100);
const IDLE_LOOK: Duration = Duration::from_secs(5);
/// The stored count runs ahead by so many busy looks, at the latest pace.
const LOOKS_AHEAD: u64 = 30;

/// A process's counts. Quotas of the same period share one.
#[derive(Clone)]
pub struct Meters {
    day: Arc<Keeper>,
    month: Arc<Keeper>,
}

/// A quota, with its count.
#[derive(Clone)]
pub struct Allowance {
    keeper: Arc<Keeper>,
    limit: u64,
}

struct Keeper {
    meter: Meter,
    /// A bridge's status shows why it refuses, without waiting for a client to ask.
    is_bridge: bool,
    /// Of the quotas that share the count.
    smallest: AtomicU64,
    /// Every link listens, so the receivers also count them.
    trouble: watch::Sender<()>,
    thread: Mutex<Option<Thread>>,
}

impl Meters {
    /// The counts of a `bridge` or a `client` in this state folder. They cost nothing until used.
    pub fn new(folder: Option<PathBuf>, role: &str) -> Self {
        let [day, month] = [Period::Day, Period::Month].map(|period| {
            Arc::new(Keeper {
                meter: Meter::new(folder.clone(), role, period),
                is_bridge: role == "bridge",
                smallest: AtomicU64::new(u64::MAX),
                trouble: watch::Sender::new(()),
                thread: Mutex::default(),
            })
        });
        Self { day, month }
    }

    /// The right to draw up to `quota`.
    pub fn allowance(&self, quota: Quota) -> Allowance {
        let keeper = Arc::clone(match quota.period {
            Period::Day => &self.day,
            Period::Month => &self.month,
        });
        keeper.smallest.fetch_min(quota.bytes, Relaxed);
        Allowance {
            keeper,
            limit: quota.bytes,
        }
    }

    /// For a clean exit: stops all links, and stores the counts without their reserves.
    pub fn settle(&self) {
        self.day.meter.settle();
        self.month.meter.settle();
    }
}

impl Allowance {
    /// Whether a link may open. It may wait for the disk.
    pub fn admit(&self) -> Result<(), QuotaError> {
        self.keeper.wake()?;
        self.keeper.look(self.limit, 0)
    }

    /// Counts bytes of the wire, and fails if the link must end. It takes no lock.
    pub fn spend(&self, bytes: usize) -> Result<(), Overdrawn> {
        self.keeper.meter.spend(bytes as u64, self.limit)
    }

    /// Counts a link's handshake, and returns when the link must end, even if it is quiet.
    pub async fn watch_link(self) -> Overdrawn {
        let mut trouble = self.keeper.trouble.subscribe();
        let _ = self.keeper.wake();
        let mut bytes = HANDSHAKE;
        loop {
            if let Err(cause) = self
                .keeper
                .meter
                .spend(std::mem::take(&mut bytes), self.limit)
            {
                return cause;
            }
            let _ = trouble.changed().await;
        }
    }
}

impl Keeper {
    /// Starts its thread, or ends that one's idle wait.
    fn wake(self: &Arc<Self>) -> Result<(), Overdrawn> {
        let mut thread = lock(&self.thread);
        if let Some(thread) = &*thread {
            thread.unpark();
        } else {
            let (keeper, builder) = (Arc::clone(self), thread::Builder::new());
            let started = builder.name("quota".into()).spawn(move || keeper.keep());
            *thread = Some(started.or(Err(Overdrawn::Unrecorded))?.thread().clone());
        }
        Ok(())
    }

    fn keep(&self) {
        let (mut last, mut pace) = (None, 0);
        loop {
            thread::sleep(BUSY_LOOK);
            if self.trouble.receiver_count() == 0 {
                thread::park_timeout(IDLE_LOOK);
            }
            let moved = last.map_or(0, |last| self.meter.used().saturating_sub(last));
            pace = moved.max(pace * 7 / 8);
            let outcome = self.look(self.smallest.load(Relaxed), pace * LOOKS_AHEAD);
            // Until a look succeeds the book may be unread, and its count is no traffic.
            last = (outcome.is_ok() || last.is_some()).then(|| self.meter.used());
            if outcome.is_err() {
                self.trouble.send_replace(());
            }
        }
    }

    fn look(&self, limit: u64, lead: u64) -> Result<(), QuotaError> {
        let outcome = self.meter.reserve(limit, lead);
        let outcome = outcome.and_then(|()| Ok(self.meter.spend(0, limit)?));
        if self.is_bridge {
            let obstacle = outcome.as_ref().err().map(ToString::to_string);
            if BOARD.note_failure(obstacle.clone())
                && let Some(obstacle) = obstacle
            {
                tracing::warn!("refusing all clients: {obstacle}");
            }
        }
        outcome
    }
}
