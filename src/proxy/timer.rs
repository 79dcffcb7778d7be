//! The alarms of one worker's links, and how it waits for the next.
//!
//! A wait for sockets ends early when tor writes, and its timeout counts whole milliseconds from
//! its start. Either would let tor's data shift a tick, and show. So that wait ends well before an
//! alarm, and the rest is a sleep that nothing interrupts. A busy worker only ever sleeps, and reads
//! what has arrived after each round of ticks, which saves it most of its wake-ups.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The longest sleep, during which arrivals wait.
const MAX_NAP: Duration = Duration::from_millis(3);
/// How long before an alarm a wait for sockets is to end.
const MARGIN: Duration = Duration::from_millis(2);
/// By how much a sleep may overstay, and so take in further alarms.
const OVERSLEEP: Duration = Duration::from_micros(300);

/// When a link may be rung, and when it must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub from: Instant,
    pub by: Instant,
}

/// What a worker does when no link has work.
#[derive(Debug, PartialEq, Eq)]
pub enum Rest {
    /// Waits for its sockets, at most so long.
    Listen(Option<Duration>),
    Sleep(Duration),
}

#[derive(Default)]
pub struct Timer {
    /// From each alarm's first moment and its link, to its last moment.
    alarms: BTreeMap<(Instant, usize), Instant>,
    next_ring: Option<Instant>,
}

impl Timer {
    /// Replaces the alarm of `link`, which `set` remembers.
    pub fn set(&mut self, link: usize, set: &mut Option<Span>, new: Option<Span>) {
        if *set == new {
            return;
        }
        if let Some(old) = std::mem::replace(set, new)
            && self.alarms.remove(&(old.from, link)) == self.next_ring
        {
            self.next_ring = self.most_urgent();
        }
        if let Some(Span { from, by }) = new {
            self.alarms.insert((from, link), by);
            self.next_ring = Some(self.next_ring.map_or(by, |next| next.min(by)));
        }
    }

    /// Whether some alarm's last moment has come.
    pub fn is_due(&self, now: Instant) -> bool {
        self.next_ring.is_some_and(|next| next <= now)
    }

    /// Whether the time has come in which a worker sleeps rather than wait for its sockets.
    pub fn is_imminent(&self, now: Instant) -> bool {
        self.is_due(now + MAX_NAP)
    }

    /// Takes every alarm whose first moment has come.
    pub fn ring(&mut self, now: Instant) -> Vec<usize> {
        let due = self.alarms.extract_if(..=(now, usize::MAX), |_, _| true);
        let links = due.map(|((_, link), _)| link).collect();
        self.next_ring = self.most_urgent();
        links
    }

    /// Alarms that begin by then may ring before the worker reads again.
    pub fn horizon(&self, now: Instant) -> Instant {
        let next = self.next_ring.unwrap_or(now);
        next.clamp(now, now + MAX_NAP) + OVERSLEEP
    }

    /// The links of those.
    pub fn near(&self, now: Instant) -> impl Iterator<Item = usize> {
        let near = self.alarms.range(..=(self.horizon(now), usize::MAX));
        near.map(|(&(_, link), _)| link)
    }

    pub fn rest(&self, now: Instant) -> Rest {
        let Some(next) = self.next_ring else {
            return Rest::Listen(None);
        };
        let left = next.saturating_duration_since(now);
        if self.is_imminent(now) {
            return Rest::Sleep(left);
        }
        // Systems stretch a long timeout in proportion.
        Rest::Listen(Some(left.saturating_sub(MARGIN + left / 16)))
    }

    fn most_urgent(&self) -> Option<Instant> {
        let mut first = *self.alarms.first_key_value()?.1;
        for (&(from, _), &by) in &self.alarms {
            if from >= first {
                break;
            }
            first = first.min(by);
        }
        Some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn span(start: Instant, from: u32, by: u32) -> Option<Span> {
        let [from, by] = [from, by].map(|ms| start + ms * MS);
        Some(Span { from, by })
    }

    #[test]
    fn only_a_last_moment_rings_and_then_all_whose_first_has_come() {
        let (mut timer, start) = (Timer::default(), Instant::now());
        for (link, (from, by)) in [(1, 9), (2, 4), (5, 6)].into_iter().enumerate() {
            timer.set(link, &mut None, span(start, from, by));
        }
        assert!(!timer.is_due(start + 3 * MS) && timer.is_due(start + 4 * MS));
        assert_eq!(timer.ring(start + 4 * MS), [0, 1]);
        assert!(!timer.is_due(start + 5 * MS) && timer.is_due(start + 6 * MS));
    }

    #[test]
    fn nothing_that_data_can_end_lasts_until_an_alarm() {
        let (mut timer, start) = (Timer::default(), Instant::now());
        timer.set(0, &mut None, span(start, 100, 100));
        for left in (0..1000).map(|step| step * MS / 10) {
            match timer.rest(start + 100 * MS - left) {
                // The system rounds a timeout up.
                Rest::Listen(timeout) => assert!(timeout.unwrap() + 2 * MS <= left),
                Rest::Sleep(nap) => assert!(nap <= left.min(MAX_NAP)),
            }
        }
    }

    #[test]
    fn a_link_has_one_alarm_and_leaves_none_behind() {
        let (mut timer, start, mut set) = (Timer::default(), Instant::now(), None);
        for ms in 600..700 {
            timer.set(0, &mut set, span(start, ms, ms));
        }
        assert!(timer.alarms.len() == 1 && !timer.is_due(start + 698 * MS));
        timer.set(0, &mut set, None);
        assert_eq!(timer.rest(start), Rest::Listen(None));
    }
}
