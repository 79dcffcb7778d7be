//! Counts a menu's paths. No model can make the wire tell more bits than their logarithm.

use std::collections::HashMap;
use std::fmt;

use super::menu::{Menu, Position};
use super::quiet::BEAT;
use crate::defense::activity::LONE_GAP;
use crate::defense::question::Pick;

const OPENING_MS: u32 = 30_000;
const MINUTE_MS: u32 = 60_000;
const BEAT_MS: u32 = BEAT.as_millis() as u32;

/// The most bits that the wire can tell of the traffic, besides when an episode first began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    /// In the 30 s after an episode's first frame, or after any other opening. Restarts count.
    pub opening: f64,
    /// In any minute, such as one of a long transfer.
    pub minute: f64,
    /// By the lone frames of a minute.
    pub lone_minute: f64,
}

impl Menu {
    /// Counts the paths, which takes some milliseconds.
    pub fn bound(&self) -> Bound {
        let mut at_any_age = Counter::new(self, false);
        let places = 0..self.longest_ms.len().max(1);
        let everywhere = places.flat_map(|place| {
            (0..self.segments.len()).map(move |segment| self.position(segment, place, 0))
        });
        // The most picks fit into a minute that begins with one.
        let minute = everywhere.map(|at| at_any_age.after(at, MINUTE_MS));
        let minute = minute.fold(0.0, f64::max);
        Bound {
            opening: self.opening_bits(),
            minute: minute.max(at_any_age.after_stop(MINUTE_MS)),
            lone_minute: lone_bits(),
        }
    }

    /// [`Bound::opening`] alone.
    pub fn opening_bits(&self) -> f64 {
        let mut counter = Counter::new(self, true);
        let opens = (0..self.segments.len()).filter(|&segment| self.segments[segment].opens);
        let openings = opens.map(|segment| self.position(segment, 0, 0));
        (openings.chain([self.first()]))
            .map(|at| counter.from(at, OPENING_MS))
            .fold(0.0, f64::max)
    }
}

/// Works in bits, since a free menu has more paths than a float can hold.
struct Counter<'a> {
    menu: &'a Menu,
    /// If not, every edge counts at every age.
    knows_age: bool,
    after: HashMap<(Position, u32), f64>,
    after_stop: HashMap<u32, f64>,
}

impl<'a> Counter<'a> {
    fn new(menu: &'a Menu, knows_age: bool) -> Self {
        Self {
            menu,
            knows_age,
            after: HashMap::new(),
            after_stop: HashMap::new(),
        }
    }

    /// From the start of a segment, with `left` ms to go.
    fn from(&mut self, at: Position, left: u32) -> f64 {
        self.after(at, left.saturating_sub(at.ms))
    }

    /// From its end.
    fn after(&mut self, mut at: Position, left: u32) -> f64 {
        if left == 0 {
            return 0.0;
        }
        let menu = self.menu;
        at.place = at.place.min(menu.longest_ms.len());
        at.age_ms *= u64::from(self.knows_age);
        if let Some(&bits) = self.after.get(&(at, left)) {
            return bits;
        }
        let segment = &menu.segments[at.segment];
        let mut edges: Vec<Pick> = match self.knows_age {
            true => menu.edges(at).collect(),
            false => (segment.rules.iter().map(|rule| rule.to))
                .chain(segment.choices.iter().copied())
                .collect(),
        };
        edges.sort();
        edges.dedup();
        let branches = edges.into_iter().map(|pick| match pick {
            Pick::Segment(next) => self.from(menu.after(at, next), left),
            Pick::Stop => self.after_stop(left),
        });
        let bits = branches.reduce(either).unwrap_or_default();
        self.after.insert((at, left), bits);
        bits
    }

    /// At each beat the link stays quiet, or one of two ends begins an episode.
    fn after_stop(&mut self, left: u32) -> f64 {
        if left == 0 {
            return 0.0;
        }
        if let Some(&bits) = self.after_stop.get(&left) {
            return bits;
        }
        let restart = 1.0 + self.from(self.menu.first(), left);
        let bits = either(restart, self.after_stop(left.saturating_sub(BEAT_MS)));
        self.after_stop.insert(left, bits);
        bits
    }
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
        let [opening, minute, lone] =
            [self.opening, self.minute, self.lone_minute].map(|bits| (bits * 10.0).ceil() / 10.0);
        write!(
            f,
            "at most {opening:.1} bits in the 30 s after an opening and {minute:.1} in any minute; \
             lone frames, {lone:.1} a minute"
        )
    }
}
