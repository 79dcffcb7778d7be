//! The thread that rings every link's alarm.
//!
//! tokio's timer sleeps in whole milliseconds from the last wake-up, so a read from tor would shift
//! the next tick, and show. Alarms therefore have a thread of their own.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use sad_proto::defense::Alarm;

use super::mutex::lock;

/// The process's timer thread. It sleeps for as long as no alarm is set.
#[derive(Clone)]
pub struct Timer {
    schedule: Arc<Mutex<Schedule>>,
    thread: Thread,
}

struct Schedule {
    rung_at: Instant,
    next_ring: Option<Instant>,
    /// From each alarm's first moment and its clock's number, to its last moment and its task.
    alarms: BTreeMap<(Instant, u64), (Instant, Waker)>,
}

impl Timer {
    pub fn start() -> io::Result<Self> {
        let schedule = Schedule {
            rung_at: Instant::now(),
            next_ring: None,
            alarms: BTreeMap::new(),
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
    pub fn clock(&self) -> Clock {
        static CLOCKS: AtomicU64 = AtomicU64::new(0);
        Clock {
            timer: self.clone(),
            number: CLOCKS.fetch_add(1, Ordering::Relaxed),
            origin: Instant::now(),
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
                let later = schedule.alarms.split_off(&(now, 0));
                let due = std::mem::replace(&mut schedule.alarms, later);
                schedule.next_ring = schedule.most_urgent();
                schedule.rung_at = now;
                drop(schedule);
                due.into_values().for_each(|(_, task)| task.wake());
            }
            next_ring => {
                drop(schedule);
                next_ring.map_or_else(thread::park, |time| thread::park_timeout(time - now));
            }
        }
    }
}

impl Schedule {
    fn most_urgent(&self) -> Option<Instant> {
        let mut first = self.alarms.first_key_value()?.1.0;
        for (&(from, _), &(by, _)) in &self.alarms {
            if from >= first {
                break;
            }
            first = first.min(by);
        }
        Some(first)
    }
}

/// One link's time, and its one alarm.
pub struct Clock {
    timer: Timer,
    number: u64,
    origin: Instant,
    set_for: Option<Instant>,
}

impl Clock {
    /// The time since the link opened.
    pub fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    /// Whether the timer thread has rung for `alarm`. If not, it wakes the task when it does.
    pub fn has_rung(&mut self, alarm: Alarm, cx: &Context<'_>) -> bool {
        let (from, by) = (self.origin + alarm.from, self.origin + alarm.by);
        let mut schedule = lock(&self.timer.schedule);
        if from < schedule.rung_at {
            return true;
        }
        if self.set_for == Some(from) {
            return false;
        }
        if let Some(replaced) = self.set_for.replace(from) {
            schedule.alarms.remove(&(replaced, self.number));
        }
        let task = cx.waker().clone();
        schedule.alarms.insert((from, self.number), (by, task));
        if schedule.next_ring.is_none_or(|next| by < next) {
            schedule.next_ring = Some(by);
            drop(schedule);
            self.timer.thread.unpark();
        }
        false
    }
}

impl Drop for Clock {
    /// An alarm that is minutes away would keep its task's memory.
    fn drop(&mut self) {
        if let Some(from) = self.set_for {
            let _task = lock(&self.timer.schedule)
                .alarms
                .remove(&(from, self.number));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::task::Poll;

    use super::*;

    fn at(from: Duration) -> Alarm {
        let by = from + Duration::from_micros(300);
        Alarm { from, by }
    }

    #[tokio::test]
    async fn an_alarm_rings_but_never_early_even_when_polled_all_the_time() {
        let mut clock = Timer::start().expect("thread").clock();
        for step in 0..40 {
            let alarm = at(clock.now() + Duration::from_micros(130 * step));
            std::future::poll_fn(|cx| {
                if step % 2 == 0 {
                    cx.waker().wake_by_ref();
                }
                match clock.has_rung(alarm, cx) {
                    true => Poll::Ready(()),
                    false => Poll::Pending,
                }
            })
            .await;
            assert!(clock.now() >= alarm.by);
        }
    }

    #[test]
    fn a_link_has_one_alarm_and_leaves_none_behind() {
        let timer = Timer::start().expect("thread");
        let (mut clock, cx) = (timer.clock(), Context::from_waker(Waker::noop()));
        for seconds in 600..700 {
            assert!(!clock.has_rung(at(Duration::from_secs(seconds)), &cx));
        }
        assert_eq!(lock(&timer.schedule).alarms.len(), 1);
        drop(clock);
        assert!(lock(&timer.schedule).alarms.is_empty());
    }
}
