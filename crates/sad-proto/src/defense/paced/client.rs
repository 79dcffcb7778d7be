//! The client's end of `paced`: it sends at the rate that the bridge last named.

use std::time::Duration;

use rand::Rng;

use super::{
    congestion::Congestion,
    quiet::{QUEUE_FRAMES, Quiet},
    ticker::{Ticker, records},
};
use crate::defense::activity::Activity;
use crate::defense::caps::{MAX_RATE, MIN_RATE};
use crate::defense::header::{Control, Header};
use crate::defense::profile_end::{ProfileEnd, Turn};
use crate::defense::stream::{Sink, Stream};
use crate::defense::tail::Tail;
use crate::defense::violation::Violation;

/// The rate of an episode that the client opens, until the bridge's first frame arrives.
const OPENING_RATE: u32 = 40;

pub struct PacedClient {
    activity: Activity,
    tail: Tail,
    quiet: Quiet,
    episode: Option<FollowedEpisode>,
}

struct FollowedEpisode {
    ticker: Ticker,
    congestion: Congestion,
    rate: u32,
    /// False until the bridge has been told of an episode that began here.
    announced: bool,
}

impl ProfileEnd for PacedClient {
    fn queue_frames(&self) -> usize {
        QUEUE_FRAMES
    }

    fn receive(&mut self, turn: Turn, header: Header, real: usize) -> Result<(), Violation> {
        let now = turn.now;
        if real > 0 {
            self.activity.note(now);
            self.tail.restart();
        }
        match header.control {
            Control::None => {}
            Control::End => self.episode = None,
            Control::Pace(rate) => {
                let rate = u32::from(rate).clamp(MIN_RATE, MAX_RATE);
                match &mut self.episode {
                    Some(episode) => {
                        episode.rate = rate;
                        (episode.ticker).set_rate(now, episode.congestion.limit(turn, rate));
                        episode.announced = true;
                        episode.congestion.acknowledge(turn, header);
                    }
                    None => self.begin(turn, rate, true),
                }
                self.tail.request(now)?;
            }
            _ => return Err(Violation::WrongControl),
        }
        Ok(())
    }

    fn transmit(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation> {
        if self.episode.is_none()
            && (self.quiet).needs_episode(turn, &mut self.activity, stream, sink)
        {
            self.begin(turn, OPENING_RATE, false);
        }
        let Some(episode) = &mut self.episode else {
            return Ok(());
        };
        let rate = episode.congestion.limit(turn, episode.rate);
        episode.ticker.set_rate(turn.now, rate);
        let due = episode.ticker.take_slots(turn.now);
        for frames in records(episode.congestion.admit(turn, due, stream.sent())?) {
            let left_waiting = stream.waiting().saturating_sub(frames) as u16;
            let control = match std::mem::replace(&mut episode.announced, true) {
                true => Control::Report(left_waiting),
                false => Control::Open(left_waiting),
            };
            if stream.send(control, frames, sink) > 0 {
                self.activity.note(turn.now);
                self.tail.restart();
            }
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        match &self.episode {
            Some(episode) => Some(episode.ticker.deadline()),
            None => self.quiet.deadline(),
        }
    }

    fn is_padding(&self) -> bool {
        self.episode.is_some()
    }
}

impl PacedClient {
    pub fn new(rng: &mut impl Rng) -> Self {
        Self {
            activity: Activity::default(),
            tail: Tail::default(),
            quiet: Quiet::new(rng),
            episode: None,
        }
    }

    fn begin(&mut self, turn: Turn, rate: u32, announced: bool) {
        let Turn { now, max_rate, .. } = turn;
        self.quiet.end();
        self.activity.note_episode(now);
        self.tail.restart();
        self.episode = Some(FollowedEpisode {
            ticker: Ticker::start(now, rate.min(max_rate)),
            congestion: Congestion::new(turn),
            rate,
            announced,
        });
    }
}
