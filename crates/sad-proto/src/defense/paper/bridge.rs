//! The bridge's end of `paper`: it cuts episodes into segments and pads after each.

use std::{collections::VecDeque, time::Duration};

use rand::seq::IndexedRandom;
use rand_chacha::ChaCha20Rng;

use super::allowance::{Allowance, QUEUE_FRAMES};
use super::plan::{PaperPlan, Submodel};
use crate::defense::activity::Activity;
use crate::defense::header::{Control, Header};
use crate::defense::profile::Percent;
use crate::defense::profile_end::{ProfileEnd, Turn};
use crate::defense::question::Question;
use crate::defense::stream::{Sink, Stream};
use crate::defense::violation::Violation;

/// An episode is over after this long with nothing but lone frames.
const QUIET_SPELL: Duration = Duration::from_secs(5);
/// The load length that a head rate below 1.0 is a share of, since a live load's is unknown.
const NOMINAL_LOAD: usize = 5000;
/// With more cells than this awaiting their padding, the client gets no credit for more.
const MAX_BACKLOG: usize = 1024;

const UP: i8 = 1;
const DOWN: i8 = -1;

pub struct PaperBridge {
    plan: PaperPlan,
    rng: ChaCha20Rng,
    activity: Activity,
    allowance: Allowance,
    in_episode: bool,
    /// Cells of the episode's head that no segment has claimed.
    head_left: usize,
    /// The segment being filled; none outside an episode or past its head.
    submodel: Option<Submodel>,
    /// Its cells' directions, then those of upstream cells that came while it awaited its answer.
    directions: Vec<i8>,
    asked: bool,
    /// Downstream dummies to send, each with the number of upstream ones that answer it.
    dummies: VecDeque<u16>,
}

impl ProfileEnd for PaperBridge {
    fn queue_frames(&self) -> usize {
        QUEUE_FRAMES
    }

    fn receive(
        &mut self,
        Turn { now, .. }: Turn,
        Header { control, more, .. }: Header,
        real: usize,
    ) -> Result<(), Violation> {
        if control != Control::None || more > 0 {
            return Err(Violation::WrongControl);
        }
        if real > 0 {
            self.count_cell(now, UP);
        }
        Ok(())
    }

    fn transmit(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation> {
        self.allowance.begin_turn();
        stream.withhold_credit(self.directions.len() > MAX_BACKLOG);
        while let Some(&upstream) = self.dummies.front() {
            if !self.allowance.take(turn) {
                return Ok(());
            }
            self.dummies.pop_front();
            let control = match upstream {
                0 => Control::None,
                _ => Control::Mark(upstream),
            };
            stream.send_dummy(control, sink);
        }
        while self.full_segment().is_none()
            && (stream.waiting() > 0 || stream.has_news())
            && self.allowance.take(turn)
        {
            if stream.send(Control::None, 1, sink) > 0 {
                self.count_cell(turn.now, DOWN);
            }
        }
        Ok(())
    }

    fn question(&mut self) -> Option<Question> {
        let submodel = self.full_segment()?;
        if self.asked || !self.dummies.is_empty() {
            return None;
        }
        self.asked = true;
        let segment = &self.directions[..submodel.segment];
        Some(Question {
            model: submodel.model,
            input: segment.iter().copied().map(f32::from).collect(),
        })
    }

    fn answer(&mut self, output: &[f32]) -> Result<(), Violation> {
        let submodel = self
            .submodel
            .filter(|submodel| self.asked && output.len() == submodel.dummies)
            .ok_or(Violation::BadAnswer)?;
        self.asked = false;
        self.dummies = place_marks(output);
        self.directions.drain(..submodel.segment);
        self.next_segment();
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        self.allowance.retry()
    }

    fn is_padding(&self) -> bool {
        !self.dummies.is_empty() || self.full_segment().is_some()
    }
}

impl PaperBridge {
    pub fn new(plan: PaperPlan, rng: ChaCha20Rng) -> Self {
        Self {
            plan,
            rng,
            activity: Activity::default(),
            allowance: Allowance::default(),
            in_episode: false,
            head_left: 0,
            submodel: None,
            directions: Vec::new(),
            asked: false,
            dummies: VecDeque::new(),
        }
    }

    fn full_segment(&self) -> Option<Submodel> {
        self.submodel
            .filter(|submodel| self.directions.len() >= submodel.segment)
    }

    fn count_cell(&mut self, now: Duration, direction: i8) {
        if self.activity.idleness(now) >= QUIET_SPELL && self.full_segment().is_none() {
            self.in_episode = false;
            self.submodel = None;
            self.directions.clear();
        }
        if !self.in_episode && !self.activity.is_lone(now) {
            self.in_episode = true;
            self.head_left = match self.plan.head_rate {
                Percent::WHOLE => usize::MAX,
                share => share.of(NOMINAL_LOAD),
            };
            self.next_segment();
        }
        self.activity.note(now);
        if self.submodel.is_some() {
            self.directions.push(direction);
        }
    }

    fn next_segment(&mut self) {
        let drawn = self.plan.submodels.choose(&mut self.rng).copied();
        self.submodel = drawn.filter(|submodel| submodel.segment <= self.head_left);
        match self.submodel {
            Some(_) if self.plan.head_rate == Percent::WHOLE => {}
            Some(submodel) => self.head_left -= submodel.segment,
            None => self.directions.clear(),
        }
    }
}

/// Hangs each upstream dummy on the downstream one before it, and leading ones on the first.
fn place_marks(directions: &[f32]) -> VecDeque<u16> {
    let mut marks = VecDeque::new();
    let mut leading: u16 = 0;
    for &direction in directions {
        if direction <= 0.0 {
            marks.push_back(std::mem::take(&mut leading));
        } else {
            let mark = marks.back_mut().unwrap_or(&mut leading);
            *mark = mark.saturating_add(1);
        }
    }
    // A mark needs a frame to ride in, so with no downstream dummy one changes direction.
    if leading > 0 {
        marks.push_back(leading - 1);
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_keep_the_number_of_dummies() {
        assert_eq!(place_marks(&[-1.0, 1.0, 1.0, -1.0]), [2, 0]);
        assert_eq!(place_marks(&[1.0, -1.0, 1.0, -1.0, 1.0]), [2, 1]);
        assert_eq!(place_marks(&[1.0, 1.0, 1.0]), [2]);
    }
}
