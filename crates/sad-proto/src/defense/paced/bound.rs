//! Counts a menu's paths. No model can make the wire tell more bits than their logarithm.
//!
//! Counts are kept as bits, since a free menu has more paths than a float can hold.

use std::collections::BTreeMap;
use std::fmt;

use super::menu::{Menu, Position};
use super::quiet::BEAT;
use crate::defense::activity::LONE_GAP;
use crate::defense::question::Pick;

const OPENING_MS: u32 = 30_000;
const MINUTE_MS: u32 = 60_000;
const BEAT_MS: u32 = BEAT.as_millis() as u32;
/// Either end can begin an episode at a beat. The other follows, or has begun too, at one of the
/// ten beats in a round trip of up to a second.
const RESTARTS_A_BEAT: f64 = 2.0 * 11.0;
/// Edges that a count may follow. A menu that needs more gets a quicker count, which is higher.
const MAX_WORK: usize = 4_000_000;
/// A menu that has room for more stops in a minute is taken to allow any number.
const MAX_COUNTED_STOPS: usize = 4;

/// The most bits that the wire can tell of the traffic, besides when each end first began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    /// In the 30 s after an episode's first frame, or after any other opening. Restarts count.
    pub opening: f64,
    /// In any minute, such as one of a long transfer, on top of what came before it.
    pub minute: f64,
    /// By the lone frames of a minute.
    pub lone_minute: f64,
}

impl Menu {
    /// Counts the paths.
    pub fn bound(&self) -> Bound {
        Bound {
            opening: self.opening_bits(),
            minute: self.bits_at_any_age(MINUTE_MS),
            lone_minute: lone_bits(),
        }
    }

    /// [`Bound::opening`] alone.
    pub fn opening_bits(&self) -> f64 {
        let opens = (0..self.segments.len()).filter(|&segment| self.segments[segment].opens);
        let mut openings = (opens.chain([self.opening])).map(|first| self.position(first, 0, 0));
        let mut work = MAX_WORK;
        let exact = openings.try_fold(0.0, |most: f64, first| {
            Some(most.max(self.bits_from(first, &mut work)?))
        });
        exact.unwrap_or_else(|| self.bits_at_any_age(OPENING_MS))
    }

    /// Follows every path from an opening, in order of time. None if `work` runs out.
    fn bits_from(&self, first: Position, work: &mut usize) -> Option<f64> {
        let goes_by_age = self.goes_by_age();
        // The paths that reach a segment's end at this time, or a beat of a quiet link.
        let mut reached = BTreeMap::from([((first.ms, Some(first)), 0.0)]);
        while let Some(entry) = (reached.first_entry()).filter(|entry| entry.key().0 < OPENING_MS) {
            let ((time, place), bits) = entry.remove_entry();
            let mut go = |ms: u32, mut place: Option<Position>, bits: f64| {
                // Paths that differ only in what nothing reads go on together.
                if let Some(at) = &mut place {
                    at.place = at.place.min(self.longest_ms.len().saturating_sub(1));
                    at.age_ms *= u64::from(goes_by_age);
                }
                let known = reached.entry((time + ms, place));
                (known.and_modify(|known| *known = either(*known, bits))).or_insert(bits);
            };
            let Some(at) = place else {
                let restart = self.first();
                go(restart.ms, Some(restart), bits + RESTARTS_A_BEAT.log2());
                go(BEAT_MS, None, bits);
                continue;
            };
            let segment = &self.segments[at.segment];
            *work = work.checked_sub(segment.rules.len() + segment.choices.len())?;
            for pick in distinct(self.edges(at)) {
                match pick {
                    Pick::Segment(next) => {
                        let next = self.after(at, next);
                        go(next.ms, Some(next), bits);
                    }
                    Pick::Stop => go(0, None, bits),
                }
            }
        }
        reached.into_values().reduce(either)
    }

    /// The most from any pick on. Of the age it knows only how far apart stops must be.
    fn bits_at_any_age(&self, window_ms: u32) -> f64 {
        let graph = Graph::new(self, window_ms);
        let most_stops = window_ms.div_ceil(self.stops.first_ms.max(1)) as usize;
        if most_stops > MAX_COUNTED_STOPS || graph.work() > 4 * MAX_WORK {
            return graph.count(None).0;
        }
        let mut counted = graph.count(Some(&vec![f64::NEG_INFINITY; graph.steps + 1]));
        for _ in 0..most_stops {
            counted = graph.count(Some(&counted.1));
        }
        counted.0
    }
}

/// A menu with every edge open, and each segment as short as it can be cut. Both only add paths.
struct Graph {
    /// The window, in steps of time, as are the next two.
    steps: usize,
    beat: usize,
    lengths: Vec<usize>,
    edges: Vec<Vec<Pick>>,
    opening: usize,
}

impl Graph {
    fn new(menu: &Menu, window_ms: u32) -> Self {
        let shortest = menu.longest_ms.iter().copied().min().unwrap_or(u32::MAX);
        let lengths = || menu.segments.iter().map(|each| each.ms.min(shortest));
        let edges: Vec<_> =
            (menu.segments.iter().map(|each| distinct(each.every_edge()))).collect();
        let edge_count: usize = edges.iter().map(Vec::len).sum();
        let fits = |&step: &u32| {
            lengths().all(|ms| ms.is_multiple_of(step))
                && (window_ms / step) as usize * edge_count <= 4 * MAX_WORK
        };
        // Failing that, lengths are rounded down.
        let step = [100, 50, 25, 10, 5].into_iter().find(fits).unwrap_or(50);
        let in_steps = |ms: u32| (ms / step) as usize;
        Self {
            steps: in_steps(window_ms),
            beat: in_steps(BEAT_MS),
            lengths: lengths().map(in_steps).collect(),
            edges,
            opening: menu.opening,
        }
    }

    fn work(&self) -> usize {
        self.steps * self.edges.iter().map(Vec::len).sum::<usize>()
    }

    /// The most bits from a pick; and those from a quiet link's beat, by the steps that are left.
    ///
    /// A stop leads to `after_stop`, which is the second of these for one stop fewer. Without it,
    /// there may be any number.
    fn count(&self, after_stop: Option<&[f64]>) -> (f64, Vec<f64>) {
        let (mut from_ends, mut from_beat) = (vec![vec![0.0; self.lengths.len()]], vec![0.0]);
        for left in 1..=self.steps {
            let from_start =
                |(segment, &length): (usize, _)| from_ends[left.saturating_sub(length)][segment];
            let from_starts: Vec<f64> = self.lengths.iter().enumerate().map(from_start).collect();
            let restart = RESTARTS_A_BEAT.log2() + from_starts[self.opening];
            from_beat.push(either(restart, from_beat[left.saturating_sub(self.beat)]));
            let branch = |&pick: &Pick| match pick {
                Pick::Segment(next) => from_starts[next],
                Pick::Stop => after_stop.unwrap_or(&from_beat)[left],
            };
            let from_end = |edges: &Vec<Pick>| edges.iter().map(branch).reduce(either);
            from_ends.push(self.edges.iter().filter_map(from_end).collect());
        }
        let most = from_ends[self.steps].iter().copied().fold(0.0, f64::max);
        (most, from_beat)
    }
}

fn distinct(picks: impl Iterator<Item = Pick>) -> Vec<Pick> {
    let mut picks: Vec<_> = picks.collect();
    picks.sort();
    picks.dedup();
    picks
}

/// The bits of two sets of paths together.
fn either(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp2().ln_1p() / std::f64::consts::LN_2
}

/// Each end may send one at any beat that is far enough from its last.
fn lone_bits() -> f64 {
    let gap = LONE_GAP.div_duration_f64(BEAT).round() as usize;
    let mut bits = vec![0.0; gap];
    for _ in 0..MINUTE_MS / BEAT_MS {
        bits.push(either(bits[bits.len() - 1], bits[bits.len() - gap]));
    }
    2.0 * bits[bits.len() - 1]
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Up, but not for a float's last digits.
        let round = |bits: f64| (bits * 10.0 - 1e-6).ceil().abs() / 10.0;
        let [opening, minute, lone] = [self.opening, self.minute, self.lone_minute].map(round);
        write!(
            f,
            "at most {opening:.1} bits in the 30 s after an opening and {minute:.1} in any minute; \
             lone frames, {lone:.1} a minute"
        )
    }
}
