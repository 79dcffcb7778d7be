//! A timer for ticks, whose firing does not depend on any traffic.
//!
//! tokio's timer sleeps in whole milliseconds from the last wake-up. A read from tor would shift
//! the next tick, and so show which ticks hold real data.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::lock;

/// Deadlines are rounded up to this grid, so that many links share one wake-up.
const GRID_MICROS: u64 = 1000;

/// The process's timer thread. It sleeps for as long as no alarm is set.
#[derive(Clone)]
pub struct Clock {
    schedule: Arc<Schedule>,
    thread: Thread,
}

struct Schedule {
    origin: Instant,
    /// The last point of the grid that has rung.
    rung: AtomicU64,
    wakers: Mutex<BTreeMap<u64, Vec<Waker>>>,
}

impl Clock {
    pub fn start() -> io::Result<Self> {
        let schedule = Arc::new(Schedule {
            origin: Instant::now(),
            rung: AtomicU64::new(0),
            wakers: Mutex::default(),
        });
        let shared = Arc::clone(&schedule);
        let thread = thread::Builder::new()
            .name("ticks".into())
            .spawn(move || shared.run())?;
        Ok(Self {
            schedule,
            thread: thread.thread().clone(),
        })
    }

    pub fn alarm(&self) -> Alarm {
        Alarm {
            clock: self.clone(),
            point: None,
        }
    }
}

impl Schedule {
    fn run(&self) {
        loop {
            let point = self.origin.elapsed().as_micros() as u64 / GRID_MICROS;
            let mut wakers = lock(&self.wakers);
            self.rung.store(point, Ordering::Release);
            let later = wakers.split_off(&(point + 1));
            let due = std::mem::replace(&mut *wakers, later);
            let next = wakers.keys().next().map(|&point| self.time_of(point));
            drop(wakers);
            due.into_values().flatten().for_each(Waker::wake);
            match next {
                Some(next) => thread::park_timeout(next.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        }
    }

    fn time_of(&self, point: u64) -> Instant {
        self.origin + Duration::from_micros(point * GRID_MICROS)
    }
}

/// One task's alarm. A setting that was replaced still wakes the task, once and harmlessly.
pub struct Alarm {
    clock: Clock,
    point: Option<u64>,
}

impl Alarm {
    /// Whether the timer thread has rung for `deadline`. If not, it wakes the task when it does.
    pub fn has_rung(&mut self, deadline: Instant, cx: &Context<'_>) -> bool {
        let schedule = &self.clock.schedule;
        let micros = deadline
            .saturating_duration_since(schedule.origin)
            .as_nanos()
            .div_ceil(1000);
        let point = (micros as u64).div_ceil(GRID_MICROS);
        let rung = || point <= schedule.rung.load(Ordering::Acquire);
        if self.point.replace(point) == Some(point) {
            return rung();
        }
        let mut wakers = lock(&schedule.wakers);
        if rung() {
            return true;
        }
        let earliest = wakers.keys().next().is_none_or(|&first| point < first);
        wakers.entry(point).or_default().push(cx.waker().clone());
        drop(wakers);
        if earliest {
            self.clock.thread.unpark();
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::task::Poll;

    use super::*;

    #[tokio::test]
    async fn an_alarm_rings_but_never_early_even_when_polled_all_the_time() {
        let mut alarm = Clock::start().expect("thread").alarm();
        for step in 0..40 {
            let deadline = Instant::now() + Duration::from_micros(130 * step);
            std::future::poll_fn(|cx| {
                if step % 2 == 0 {
                    cx.waker().wake_by_ref();
                }
                if alarm.has_rung(deadline, cx) {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
            .await;
            assert!(Instant::now() >= deadline);
        }
    }
}
