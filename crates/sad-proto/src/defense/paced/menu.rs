//! A menu: the public graph of segments through which an episode takes one path.

use serde::Deserialize;

use super::menu_file::MenuFile;
use super::observation::{Observation, Signal};
use crate::defense::question::{ModelId, Pick};

/// The model and the menu of one `paced` level.
#[derive(Clone, Debug)]
pub struct PacedPlan {
    /// The model to ask.
    pub model: ModelId,
    /// What it picks from, and when.
    pub menu: Menu,
}

/// A checked menu. It is read from a manifest, or made from a [`Policy`](super::Policy).
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "MenuFile")]
pub struct Menu {
    pub(super) segments: Vec<Segment>,
    pub(super) opening: usize,
    pub(super) stops: Stops,
    /// The most that the first, second, ... segment of an episode lasts. The last repeats.
    pub(super) longest_ms: Vec<u32>,
    /// How many values of the observation the model takes.
    pub(super) observed: usize,
    pub(super) memory: usize,
    /// For each segment, the fewest picks to a stop.
    pub(super) picks_to_stop: Vec<usize>,
}

/// A rate each way for a while, and what may follow.
#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    /// What the menu calls it.
    pub name: String,
    /// Frames a second from the bridge.
    pub down: u16,
    /// Frames a second from the client.
    pub up: u16,
    /// Its length.
    pub ms: u32,
    /// Whether a new use of the link begins here, so that its age and totals start from zero.
    pub(super) opens: bool,
    /// The first that holds decides.
    pub(super) rules: Vec<Rule>,
    /// What the model picks from otherwise.
    pub choices: Vec<Pick>,
}

/// An edge that the engine takes by itself.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rule {
    pub to: Pick,
    pub at_least: Vec<(Signal, f32)>,
    pub at_most: Vec<(Signal, f32)>,
}

/// The ages at which an episode may stop. A segment offers its stop only if it spans one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stops {
    pub first_ms: u32,
    /// With 0, every later age.
    pub every_ms: u32,
}

/// One segment on a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub segment: usize,
    /// How many came before it in the episode.
    pub place: usize,
    pub ms: u32,
    /// From the last opening to this segment's end.
    pub age_ms: u64,
}

impl Position {
    pub fn age(self) -> f32 {
        self.age_ms as f32 / 1000.0
    }
}

impl Segment {
    /// Where its rules and choices lead. Some may repeat, as in the next.
    pub(super) fn every_edge(&self) -> impl Iterator<Item = Pick> {
        (self.rules.iter().map(|rule| rule.to)).chain(self.choices.iter().copied())
    }

    /// The same, without the rules that go by the age.
    pub(super) fn lasting_edges(&self) -> impl Iterator<Item = Pick> {
        let rules = self.rules.iter().filter(|rule| !rule.goes_by_age());
        (rules.map(|rule| rule.to)).chain(self.choices.iter().copied())
    }
}

impl Rule {
    pub fn holds(&self, observation: &Observation) -> bool {
        self.holds_for(|signal| Some(observation[signal]))
    }

    /// Whether the age, which is public, leaves it a chance.
    fn may_hold(&self, at: Position) -> bool {
        self.holds_for(|signal| (signal == Signal::Age).then_some(at.age()))
    }

    fn holds_for(&self, value: impl Fn(Signal) -> Option<f32>) -> bool {
        let reaches = |&(signal, least): &_| value(signal).is_none_or(|value| value >= least);
        let stays = |&(signal, most): &_| value(signal).is_none_or(|value| value <= most);
        self.at_least.iter().all(reaches) && self.at_most.iter().all(stays)
    }

    fn goes_by_age(&self) -> bool {
        let mut bounds = self.at_least.iter().chain(&self.at_most);
        bounds.any(|bound| bound.0 == Signal::Age)
    }
}

impl Menu {
    /// In the order of the model's outputs and of a picks file's symbols.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The index of every episode's first segment.
    pub fn opening(&self) -> usize {
        self.opening
    }

    /// The width of the model's input: the observation, then its memory.
    pub fn inputs(&self) -> usize {
        self.observed + self.memory
    }

    /// The width of its output: a logit for each segment, one for stopping, then its memory.
    pub fn outputs(&self) -> usize {
        self.segments.len() + 1 + self.memory
    }

    /// Whether any edge depends on the age.
    pub(super) fn goes_by_age(&self) -> bool {
        let mut rules = self.segments.iter().flat_map(|segment| &segment.rules);
        self.stops != Stops::default() || rules.any(Rule::goes_by_age)
    }

    pub(super) fn first(&self) -> Position {
        self.position(self.opening, 0, 0)
    }

    pub(super) fn after(&self, last: Position, segment: usize) -> Position {
        let age_ms = match self.segments[segment].opens {
            true => 0,
            false => last.age_ms,
        };
        self.position(segment, last.place + 1, age_ms)
    }

    pub(super) fn position(&self, segment: usize, place: usize, age_ms: u64) -> Position {
        let longest = self.longest_ms.get(place).or(self.longest_ms.last());
        let ms = self.segments[segment].ms.min(*longest.unwrap_or(&u32::MAX));
        Position {
            segment,
            place,
            ms,
            age_ms: age_ms + u64::from(ms),
        }
    }

    /// Every pick that can follow, whatever the traffic and the model do. Some may repeat.
    pub(super) fn edges(&self, at: Position) -> impl Iterator<Item = Pick> {
        let segment = &self.segments[at.segment];
        let rules = segment.rules.iter().filter(move |rule| rule.may_hold(at));
        let all = (rules.map(|rule| rule.to)).chain(segment.choices.iter().copied());
        all.filter(move |&pick| pick != Pick::Stop || self.may_stop(at))
    }

    pub(super) fn may_stop(&self, at: Position) -> bool {
        let Some(late) = at.age_ms.checked_sub(self.stops.first_ms.into()) else {
            return false;
        };
        let since_last = late.checked_rem(self.stops.every_ms.into());
        since_last.unwrap_or(0) < at.ms.into()
    }
}
