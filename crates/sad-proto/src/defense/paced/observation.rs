//! What a `paced` model is told at a segment's end. Scaling is the model's own business.

use std::time::Duration;

/// Values in an observation.
pub const OBSERVED: usize = 14;

/// Frames that passed in one direction.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    frames: u64,
    real: u64,
    real_in_episode: u64,
}

impl Tally {
    pub fn count(&mut self, real: bool) {
        self.frames += 1;
        self.real += u64::from(real);
        self.real_in_episode += u64::from(real);
    }

    /// The tally since the last observation, and a fresh start for the next.
    pub fn take(&mut self) -> Self {
        let next = Self {
            real_in_episode: self.real_in_episode,
            ..Self::default()
        };
        std::mem::replace(self, next)
    }
}

pub struct Observation {
    /// The ending segment's place in its episode, from 0.
    pub segment: usize,
    /// Its index in the policy's rates.
    pub rates: usize,
    /// Time since the episode began.
    pub age: Duration,
    /// Time that the tallies cover.
    pub span: Duration,
    /// Time since the last real frame.
    pub silence: Duration,
    /// The same, leaving out lone frames.
    pub idleness: Duration,
    pub down_queue: usize,
    /// As last reported, so half a round trip old.
    pub up_queue: u16,
    /// Fewer frames than the rate provides mean a full link or a cap.
    pub down: Tally,
    pub up: Tally,
}

impl Observation {
    pub fn values(&self) -> [f32; OBSERVED] {
        [
            self.segment as f32,
            self.rates as f32,
            self.age.as_secs_f32(),
            self.span.as_secs_f32(),
            self.silence.as_secs_f32(),
            self.idleness.as_secs_f32(),
            self.down_queue as f32,
            self.down.frames as f32,
            self.down.real as f32,
            self.down.real_in_episode as f32,
            self.up_queue.into(),
            self.up.frames as f32,
            self.up.real as f32,
            self.up.real_in_episode as f32,
        ]
    }
}
