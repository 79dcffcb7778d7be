//! Adds up the memory that a bridge's links hold, and keeps it under `max-memory`.

mod policy;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;

use super::holding::{Holding, Moved, Room};
use policy::{Policy, Pressure, Stall};

const SWEEP: Duration = Duration::from_secs(1);

pub struct Ledger {
    policy: Policy,
    held: AtomicUsize,
    links: AtomicUsize,
    marks: [AtomicUsize; 2],
    pressure: AtomicU8,
    risen: Notify,
}

/// A link's entry, until it is dropped.
pub struct Account {
    ledger: Arc<Ledger>,
    holding: Holding,
    stall: Stall,
}

impl Ledger {
    pub fn new(max: usize) -> Arc<Self> {
        let policy = Policy { max };
        Arc::new(Self {
            policy,
            held: AtomicUsize::new(0),
            links: AtomicUsize::new(0),
            marks: policy.marks(rand::random()).map(AtomicUsize::new),
            pressure: AtomicU8::new(Pressure::Calm as u8),
            risen: Notify::new(),
        })
    }

    pub fn open_account(self: &Arc<Self>) -> Account {
        self.links.fetch_add(1, Relaxed);
        Account {
            ledger: Arc::clone(self),
            holding: Holding::default(),
            stall: Stall::default(),
        }
    }

    /// Calls `sweep` every second while memory is short, and sleeps otherwise.
    pub async fn keep(&self, sweep: impl Fn()) {
        loop {
            self.risen.notified().await;
            let mut calm = 0;
            while self.pressure() > Pressure::Calm {
                sleep(SWEEP).await;
                self.ease(&mut calm);
                sweep();
            }
        }
    }

    fn ease(&self, calm: &mut u32) {
        let before = self.pressure();
        let after = self.policy.ease(before, self.held.load(Relaxed), calm);
        if after < before {
            // Whoever brought the pressure about has found the marks.
            for (mark, new) in self.marks.iter().zip(self.policy.marks(rand::random())) {
                mark.store(new, Relaxed);
            }
            self.pressure.store(after as u8, Relaxed);
        }
    }

    fn pressure(&self) -> Pressure {
        [Pressure::Calm, Pressure::Tight, Pressure::Full][usize::from(self.pressure.load(Relaxed))]
    }

    /// The pressure rises at once: a crowd can fill the memory well within a sweep.
    fn add(&self, bytes: usize) {
        let held = self.held.fetch_add(bytes, Relaxed) + bytes;
        let passed = self.marks.iter().filter(|mark| held > mark.load(Relaxed));
        let passed = passed.count() as u8;
        if passed > self.pressure.load(Relaxed) {
            self.pressure.fetch_max(passed, Relaxed);
            self.risen.notify_one();
        }
    }
}

impl Account {
    pub fn room(&self) -> Room {
        let ledger = &self.ledger;
        match ledger.pressure() {
            Pressure::Calm => Room::AMPLE,
            pressure => ledger.policy.room(pressure, ledger.links.load(Relaxed)),
        }
    }

    pub fn hold(&mut self, holding: Holding) {
        let [before, after] = [self.holding, holding].map(|held| held.from_tor + held.for_tor);
        self.holding = holding;
        if after > before {
            self.ledger.add(after - before);
        } else if after < before {
            self.ledger.held.fetch_sub(before - after, Relaxed);
        }
    }

    pub fn must_close(&mut self, moved: Moved) -> bool {
        (self.stall).sweep(self.ledger.pressure(), self.room(), self.holding, moved)
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.hold(Holding::default());
        self.ledger.links.fetch_sub(1, Relaxed);
    }
}
