//! How the next segment is picked. Every rule that a model must not break is here.

use rand::{Rng, distr::weighted::WeightedIndex};

use super::menu::{Menu, Position};
use super::observation::{Observation, Signal};
use crate::defense::question::Pick;
use crate::defense::violation::Violation;

/// After so many seconds with nothing but lone frames, the episode takes the shortest way to a
/// stop, whatever the model picks or the client reports.
const LONGEST_IDLENESS: f32 = 30.0;

/// What the traffic leaves to the model at a segment's end.
#[derive(Clone, Copy)]
pub enum Offer {
    Settled(Pick),
    Choices { may_stop: bool },
}

impl Menu {
    /// Whether the model is asked. That is public, so the time that it takes tells nothing.
    pub(super) fn asks(&self, at: Position) -> bool {
        self.segments[at.segment].choices.len() > 1
    }

    pub(super) fn offer(&self, at: Position, observation: &Observation) -> Offer {
        let segment = &self.segments[at.segment];
        let is_drained = observation[Signal::DownQueue] + observation[Signal::UpQueue] == 0.0;
        let may_stop = is_drained && self.may_stop(at);
        let settled = if observation[Signal::Idleness] >= LONGEST_IDLENESS {
            self.edges(at).min_by_key(|&pick| match pick {
                Pick::Segment(next) => (self.picks_to_stop[next], self.segments[next].opens),
                Pick::Stop => (0, false),
            })
        } else {
            let holding = segment.rules.iter().filter(|rule| rule.holds(observation));
            let mut picks = holding.map(|rule| rule.to);
            picks.find(|&pick| may_stop || pick != Pick::Stop)
        };
        match settled.or((!self.asks(at)).then_some(segment.choices[0])) {
            Some(pick) => Offer::Settled(pick),
            None => Offer::Choices { may_stop },
        }
    }

    /// The pick if no answer comes in time: the same segment if it is a choice, or else the first.
    pub(super) fn unaided(&self, at: Position, offer: Offer) -> Pick {
        let (choices, same) = (
            &self.segments[at.segment].choices,
            Pick::Segment(at.segment),
        );
        match offer {
            Offer::Settled(pick) => pick,
            Offer::Choices { .. } if choices.contains(&same) => same,
            Offer::Choices { .. } => choices[usize::from(choices[0] == Pick::Stop)],
        }
    }

    /// Samples the softmax of the logits of what is offered. The others are never read.
    pub(super) fn draw(
        &self,
        at: Position,
        offer: Offer,
        logits: &[f32],
        rng: &mut impl Rng,
    ) -> Result<Pick, Violation> {
        let may_stop = match offer {
            Offer::Settled(pick) => return Ok(pick),
            Offer::Choices { may_stop } => may_stop,
        };
        let mut offered = self.segments[at.segment].choices.clone();
        offered.retain(|&pick| may_stop || pick != Pick::Stop);
        let logit = |&pick: &Pick| match pick {
            Pick::Segment(index) => logits[index],
            Pick::Stop => logits[self.segments.len()],
        };
        let top = offered.iter().map(logit).fold(f32::MIN, f32::max);
        let weights = WeightedIndex::new(offered.iter().map(|pick| (logit(pick) - top).exp()));
        Ok(offered[rng.sample(weights.or(Err(Violation::BadAnswer))?)])
    }
}
