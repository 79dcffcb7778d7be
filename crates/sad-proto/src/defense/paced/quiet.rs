//! What both ends of `paced` do with tor's data outside an episode: it waits for a public beat.

use std::time::Duration;

use rand::Rng;

use crate::defense::activity::Activity;
use crate::defense::header::Control;
use crate::defense::profile_end::Turn;
use crate::defense::stream::{Sink, Stream};

/// Frames queued before the engine stops reading from tor.
pub const QUEUE_FRAMES: usize = 1024;
/// A lone frame leaves, and an episode begins, only on a grid of this step. A keystroke and its
/// echo each wait for it.
pub const BEAT: Duration = Duration::from_millis(100);
/// A cell in a record of TLS 1.2, which is a little more than a frame holds.
const LONGEST_CELL: usize = 543;

pub struct Quiet {
    /// Random, so that the beats of a bridge's links, or of a simulated one, favour nothing.
    phase: Duration,
    awaited: Option<Duration>,
    /// The frames that a lone cell takes. It never falls, so it tells nothing of a later one.
    lone_frames: usize,
}

impl Quiet {
    pub fn new(rng: &mut impl Rng) -> Self {
        Self {
            phase: BEAT.mul_f64(rng.random()),
            awaited: None,
            lone_frames: 1,
        }
    }

    /// The beat for which something waits.
    pub fn deadline(&self) -> Option<Duration> {
        self.awaited
    }

    /// An episode began, and takes what waits.
    pub fn end(&mut self) {
        self.awaited = None;
    }

    /// At a beat, lets a lone frame pass. True if what waits needs an episode instead.
    pub fn needs_episode(
        &mut self,
        turn: Turn,
        activity: &mut Activity,
        stream: &mut Stream,
        sink: Sink,
    ) -> bool {
        if stream.waiting() == 0 && !stream.has_news() {
            self.awaited = None;
            return false;
        }
        let past = (turn.now + self.phase).as_nanos() % BEAT.as_nanos();
        let next = turn.now + BEAT - Duration::from_nanos(past as u64);
        if turn.now < *self.awaited.get_or_insert(next) {
            return false;
        }
        self.awaited = None;
        if stream.waiting_bytes() > LONGEST_CELL || turn.link_full || !activity.is_lone(turn.now) {
            return true;
        }
        self.lone_frames = self.lone_frames.max(stream.waiting());
        stream.send(Control::None, self.lone_frames, sink);
        activity.note(turn.now);
        false
    }
}
