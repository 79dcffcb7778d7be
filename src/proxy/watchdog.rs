//! Ends the process if a model hangs the thread that all links share.
//!
//! A model on the CPU runs in place, where no timeout can interrupt it. Exiting resets every link,
//! and tor starts the transport again.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{io, process};

/// Seconds in one call. They are counted one by one, so that a suspend does not look like a hang.
const HANG_SECONDS: u32 = 10;

/// A thread that sleeps for as long as no model is asked.
#[derive(Clone)]
pub struct Watchdog {
    /// Entries and exits so far, so odd during a call.
    crossings: Arc<AtomicU64>,
    thread: Thread,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let crossings = Arc::new(AtomicU64::new(0));
        let shared = Arc::clone(&crossings);
        let thread = thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || patrol(&shared))?;
        Ok(Self {
            crossings,
            thread: thread.thread().clone(),
        })
    }

    /// Runs `work`, which must not keep the links' thread for long at a time.
    pub async fn watch<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            self.crossings.fetch_add(1, SeqCst);
            let _exit = Exit(&self.crossings);
            self.thread.unpark();
            work.as_mut().poll(cx)
        })
        .await
    }
}

/// Counts the exit after a panic too.
struct Exit<'a>(&'a AtomicU64);

impl Drop for Exit<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn patrol(crossings: &AtomicU64) {
    loop {
        thread::park();
        let seen = crossings.load(SeqCst);
        let still_inside = |_| {
            thread::sleep(Duration::from_secs(1));
            seen % 2 == 1 && crossings.load(SeqCst) == seen
        };
        if (0..HANG_SECONDS).all(still_inside) {
            tracing::error!(
                "a model hangs, so sad-pt closes every link and exits; check the backend and the models"
            );
            process::exit(1);
        }
    }
}
