//! A link's clock, and the thread that releases its ticks.
//!
//! When a tick leaves must not show whether it holds real data. Two things would show it:
//!
//! - tokio's timer sleeps in whole milliseconds from the last wake-up, so a read from tor would
//!   shift the next tick. Ticks therefore have a thread of their own.
//! - A machine that handles data wakes a little sooner or later than an idle one. Against a steady
//!   beat, an observer could average that out of the noise. So there is no steady beat: each link's
//!   clock takes a random step at every tick, and the thread rings at random instants.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::lock;

/// The longest step of a link's clock, forward or back. The steps cancel out, so rates hold.
const MAX_STEP: Duration = Duration::from_millis(1);
/// The longest that the thread rings after a deadline. It also lets links share a wake-up.
const MAX_SLACK: Duration = Duration::from_millis(1);

/// The process's timer thread. It sleeps for as long as no alarm is set.
#[derive(Clone)]
pub struct Timer {
    schedule: Arc<Mutex<Schedule>>,
    thread: Thread,
}

struct Schedule {
    rung_at: Instant,
    next_ring: Option<Instant>,
    wakers: BTreeMap<Instant, Vec<Waker>>,
}

impl Timer {
    pub fn start() -> io::Result<Self> {
        let schedule = Schedule {
            rung_at: Instant::now(),
            next_ring: None,
            wakers: BTreeMap::new(),
        };
        let schedule = Arc::new(Mutex::new(schedule));
        let shared = Arc::clone(&schedule);
        let thread = thread::Builder::new()
            .name("ticks".into())
            .spawn(move || ring(&shared))?;
        Ok(Self {
            schedule,
            thread: thread.thread().clone(),
        })
    }

    /// A clock that starts now.
    pub fn alarm(&self) -> Alarm {
        Alarm {
            timer: self.clone(),
            origin: Instant::now(),
            shown: Duration::ZERO,
            set_for: None,
        }
    }
}

fn ring(schedule: &Mutex<Schedule>) {
    loop {
        let mut schedule = lock(schedule);
        let now = Instant::now();
        match schedule.next_ring {
            Some(time) if time <= now => {
                let later = schedule.wakers.split_off(&now);
                schedule.next_ring = later.keys().next().copied().map(with_slack);
                schedule.rung_at = now;
                let due = std::mem::replace(&mut schedule.wakers, later);
                drop(schedule);
                due.into_values().flatten().for_each(Waker::wake);
            }
            next_ring => {
                drop(schedule);
                next_ring.map_or_else(thread::park, |time| thread::park_timeout(time - now));
            }
        }
    }
}

fn with_slack(deadline: Instant) -> Instant {
    deadline + MAX_SLACK.mul_f64(rand::random())
}

/// One link's clock. A setting that was replaced still wakes the task, once and harmlessly.
pub struct Alarm {
    timer: Timer,
    origin: Instant,
    shown: Duration,
    set_for: Option<Instant>,
}

impl Alarm {
    /// The time since the link opened. It pauses rather than go back.
    pub fn now(&mut self) -> Duration {
        self.shown = self.shown.max(self.origin.elapsed());
        self.shown
    }

    /// Takes the random step that follows a tick.
    pub fn wander(&mut self) {
        self.origin = self.origin + MAX_STEP.mul_f64(rand::random_range(0.0..2.0)) - MAX_STEP;
    }

    /// Whether the timer thread has rung for `deadline`. If not, it wakes the task when it does.
    pub fn has_rung(&mut self, deadline: Duration, cx: &Context<'_>) -> bool {
        let deadline = self.origin + deadline;
        let mut schedule = lock(&self.timer.schedule);
        if deadline < schedule.rung_at {
            return true;
        }
        if self.set_for.replace(deadline) != Some(deadline) {
            schedule
                .wakers
                .entry(deadline)
                .or_default()
                .push(cx.waker().clone());
            let ring = with_slack(deadline);
            if schedule.next_ring.is_none_or(|next| ring < next) {
                schedule.next_ring = Some(ring);
                drop(schedule);
                self.timer.thread.unpark();
            }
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
        let mut alarm = Timer::start().expect("thread").alarm();
        for step in 0..40 {
            let deadline = alarm.now() + Duration::from_micros(130 * step);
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
            assert!(alarm.now() >= deadline);
            alarm.wander();
        }
    }

    #[test]
    fn the_clock_wanders_without_a_trend_and_never_goes_back() {
        let mut alarm = Timer::start().expect("thread").alarm();
        let start = alarm.origin;
        for _ in 0..10_000 {
            let before = alarm.now();
            alarm.wander();
            assert!(alarm.now() >= before);
        }
        let moved = alarm.origin.max(start) - alarm.origin.min(start);
        // The standard deviation is 58 steps.
        assert!(!moved.is_zero() && moved < 500 * MAX_STEP);
    }
}
