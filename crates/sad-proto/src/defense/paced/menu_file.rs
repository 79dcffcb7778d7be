//! A menu as a manifest writes it, and the checks that make it one.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use serde::Deserialize;

use super::menu::{Menu, Rule, Segment, Stops};
use super::observation::{OBSERVED, Signal};
use crate::defense::caps::{MAX_RATE, MIN_RATE};
use crate::defense::question::Pick;

const STOP: &str = "stop";
pub const MAX_SEGMENTS: usize = 256;
const MAX_MEMORY: usize = 1024;
const SEGMENT_MS: RangeInclusive<u32> = 50..=10_000;
const MS_STEP: u32 = 5;
/// Any later, and an episode could outlast the client's patience with padding.
const LATEST_STOPS: Stops = Stops {
    first_ms: 45_000,
    every_ms: 15_000,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MenuFile {
    /// An episode begins with the first.
    segments: Vec<SegmentEntry>,
    #[serde(default)]
    stops: Stops,
    #[serde(default)]
    memory: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SegmentEntry {
    name: String,
    down: u16,
    up: u16,
    ms: u32,
    #[serde(default)]
    opens: bool,
    #[serde(default)]
    rules: Vec<RuleEntry>,
    choices: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleEntry {
    to: String,
    #[serde(default)]
    at_least: BTreeMap<Signal, f32>,
    #[serde(default)]
    at_most: BTreeMap<Signal, f32>,
}

/// What makes a menu unusable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum MenuError {
    #[error("a menu needs 1 to {MAX_SEGMENTS} segments")]
    Size,
    #[error("the name {0:?} is taken")]
    Taken(String),
    #[error("no segment is called {0:?}")]
    Unknown(String),
    #[error("the rates of {0:?} must be from {MIN_RATE} to {MAX_RATE}")]
    Rate(String),
    #[error("the length of {0:?} must be a multiple of {MS_STEP} ms in {SEGMENT_MS:?}")]
    Length(String),
    #[error("{0:?} needs a segment among its choices, for when data waits")]
    NoChoice(String),
    #[error("{0:?} lists a choice twice")]
    Repeated(String),
    #[error("no path leads from {0:?} to a stop, but for rules that go by the age")]
    Endless(String),
    #[error(
        "{0:?} cannot wait for an age in `stops`: it needs an edge to a segment that can stop and \
         does not open, such as itself"
    )]
    CannotWait(String),
    #[error(
        "the first stop must come within {} ms, and later ones every {} ms or less",
        LATEST_STOPS.first_ms,
        LATEST_STOPS.every_ms
    )]
    Stops,
    #[error("memory must be at most {MAX_MEMORY}")]
    Memory,
    #[error("opening must be an index into rates")]
    Opening,
    #[error("segments_ms must list multiples of {MS_STEP} in {SEGMENT_MS:?}")]
    Lengths,
}

impl TryFrom<MenuFile> for Menu {
    type Error = MenuError;

    fn try_from(file: MenuFile) -> Result<Self, MenuError> {
        let mut picks = HashMap::from([(STOP, Pick::Stop)]);
        for (index, SegmentEntry { name, .. }) in file.segments.iter().enumerate() {
            if picks.insert(name, Pick::Segment(index)).is_some() {
                return Err(MenuError::Taken(name.clone()));
            }
        }
        let find = |name: &String| {
            let pick = picks.get(name.as_str()).copied();
            pick.ok_or_else(|| MenuError::Unknown(name.clone()))
        };
        let rule = |entry: &RuleEntry| {
            Ok(Rule {
                to: find(&entry.to)?,
                at_least: entry.at_least.clone().into_iter().collect(),
                at_most: entry.at_most.clone().into_iter().collect(),
            })
        };
        let segment = |entry: &SegmentEntry| {
            Ok(Segment {
                name: entry.name.clone(),
                down: entry.down,
                up: entry.up,
                ms: entry.ms,
                opens: entry.opens,
                rules: entry.rules.iter().map(rule).collect::<Result<_, _>>()?,
                choices: entry.choices.iter().map(find).collect::<Result<_, _>>()?,
            })
        };
        let segments = file.segments.iter().map(segment);
        checked(Self {
            segments: segments.collect::<Result<_, MenuError>>()?,
            opening: 0,
            stops: file.stops,
            longest_ms: Vec::new(),
            observed: OBSERVED,
            memory: file.memory,
            picks_to_stop: Vec::new(),
        })
    }
}

pub fn is_length(ms: &u32) -> bool {
    SEGMENT_MS.contains(ms) && ms.is_multiple_of(MS_STEP)
}

/// Checks what an engine relies on, and fills in `picks_to_stop`.
pub fn checked(mut menu: Menu) -> Result<Menu, MenuError> {
    let Stops { first_ms, every_ms } = menu.stops;
    if !(1..=MAX_SEGMENTS).contains(&menu.segments.len()) {
        return Err(MenuError::Size);
    } else if menu.memory > MAX_MEMORY {
        return Err(MenuError::Memory);
    } else if first_ms > LATEST_STOPS.first_ms || every_ms > LATEST_STOPS.every_ms {
        return Err(MenuError::Stops);
    }
    menu.segments.iter().try_for_each(check_segment)?;
    menu.picks_to_stop = picks_to_stop(&menu.segments)?;
    if menu.stops != Stops::default() {
        check_waiting(&menu)?;
    }
    Ok(menu)
}

/// An idle episode must be able to stay where it can stop, or it could miss every age for that.
fn check_waiting(menu: &Menu) -> Result<(), MenuError> {
    let can_stop = |segment: usize| menu.picks_to_stop[segment] == 1;
    let waits =
        |pick| matches!(pick, Pick::Segment(next) if can_stop(next) && !menu.segments[next].opens);
    for (index, segment) in menu.segments.iter().enumerate() {
        if can_stop(index) && !segment.lasting_edges().any(waits) {
            return Err(MenuError::CannotWait(segment.name.clone()));
        }
    }
    Ok(())
}

fn check_segment(segment: &Segment) -> Result<(), MenuError> {
    let is_rate = |rate: u16| (MIN_RATE..=MAX_RATE).contains(&rate.into());
    let mut distinct = segment.choices.clone();
    distinct.sort();
    distinct.dedup();
    let fault = if !is_rate(segment.down) || !is_rate(segment.up) {
        MenuError::Rate
    } else if !is_length(&segment.ms) {
        MenuError::Length
    } else if distinct.iter().all(|&pick| pick == Pick::Stop) {
        MenuError::NoChoice
    } else if distinct.len() < segment.choices.len() {
        MenuError::Repeated
    } else {
        return Ok(());
    };
    Err(fault(segment.name.clone()))
}

fn picks_to_stop(segments: &[Segment]) -> Result<Vec<usize>, MenuError> {
    let mut fewest = vec![None; segments.len()];
    for picks in 1..=segments.len() {
        let is_nearer = |pick: Pick| match pick {
            Pick::Segment(next) => fewest[next].is_some(),
            Pick::Stop => true,
        };
        let reach = |(segment, known): (&Segment, &Option<usize>)| {
            known.or_else(|| segment.lasting_edges().any(is_nearer).then_some(picks))
        };
        fewest = segments.iter().zip(&fewest).map(reach).collect();
    }
    let endless = |segment: &Segment| MenuError::Endless(segment.name.clone());
    let found = fewest.into_iter().zip(segments);
    found
        .map(|(picks, segment)| picks.ok_or_else(|| endless(segment)))
        .collect()
}

#[cfg(test)]
mod tests;
