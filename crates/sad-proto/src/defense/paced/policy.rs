//! Format 1 of a manifest: a list of rates, which is a menu with every edge allowed.

use serde::Deserialize;

use super::menu::{Menu, Segment, Stops};
use super::menu_file::{MAX_SEGMENTS, MenuError, checked, is_length};
use super::observation::Signal;
use crate::defense::question::Pick;

/// What a format 1 manifest says of a model.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The rates that a segment can have.
    pub rates: Vec<Rates>,
    /// The index in `rates` of every episode's first segment.
    pub opening: usize,
    /// The length of each segment of an episode. The last repeats.
    pub segments_ms: Vec<u32>,
    /// Values that the model hands to itself, from one pick of an episode to the next.
    pub memory: usize,
}

/// Frames a second in each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    /// From the bridge.
    pub down: u16,
    /// From the client.
    pub up: u16,
    /// Cuts a segment at these rates short of its length in [`Policy::segments_ms`].
    pub longest_ms: Option<u32>,
}

impl TryFrom<Policy> for Menu {
    type Error = MenuError;

    fn try_from(policy: Policy) -> Result<Self, MenuError> {
        let longest = policy.segments_ms.iter().max().copied();
        let longest = longest.filter(|_| policy.segments_ms.iter().all(is_length));
        let longest = longest.ok_or(MenuError::Lengths)?;
        if policy.opening >= policy.rates.len() {
            return Err(MenuError::Opening);
        }
        // Checked before the edges are made, which grow as the square.
        if policy.rates.len() > MAX_SEGMENTS {
            return Err(MenuError::Size);
        }
        let every_edge = (0..policy.rates.len())
            .map(Pick::Segment)
            .chain([Pick::Stop]);
        let segment = |(index, rates): (usize, &Rates)| Segment {
            name: format!("rates[{index}]"),
            down: rates.down,
            up: rates.up,
            ms: rates.longest_ms.unwrap_or(longest),
            opens: false,
            rules: Vec::new(),
            choices: every_edge.clone().collect(),
        };
        checked(Self {
            segments: policy.rates.iter().enumerate().map(segment).collect(),
            opening: policy.opening,
            stops: Stops::default(),
            longest_ms: policy.segments_ms,
            observed: Signal::UpTotal as usize + 1,
            memory: policy.memory,
            picks_to_stop: Vec::new(),
        })
    }
}
