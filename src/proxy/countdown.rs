//! A timeout that costs nothing until it is needed.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use tokio::time::{Sleep, sleep};

pub struct Countdown {
    length: Duration,
    running: Option<Pin<Box<Sleep>>>,
}

impl Countdown {
    pub fn new(length: Duration) -> Self {
        Self {
            length,
            running: None,
        }
    }

    /// Starts it unless it runs. The task is woken when it ends.
    pub fn has_run_out(&mut self, cx: &mut Context<'_>) -> bool {
        let running = self
            .running
            .get_or_insert_with(|| Box::pin(sleep(self.length)));
        running.as_mut().poll(cx).is_ready()
    }

    pub fn cancel(&mut self) {
        self.running = None;
    }
}
