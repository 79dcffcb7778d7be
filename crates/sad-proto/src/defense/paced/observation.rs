//! What a menu's rules and its model are told at a segment's end. Scaling is the model's business.

use std::ops::Index;
use std::time::Duration;

use serde::Deserialize;

use super::menu::{Position, Segment};
use crate::defense::activity::Activity;

/// Values in an observation.
pub const OBSERVED: usize = Signal::Reply as usize + 1;
/// Tor acknowledges 31 cells with one. They fill 30 frames, or a little less.
const FRAMES_PER_SENDME: f32 = 29.7;
/// The seconds over which recent frames fade to 1/e.
const FADES: [f32; 3] = [0.3, 1.0, 4.0];

/// A place in an observation. docs/paced.md says what each holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Place,
    Segment,
    Age,
    Span,
    Silence,
    Idleness,
    DownQueue,
    DownSent,
    DownReal,
    DownTotal,
    UpQueue,
    UpSent,
    UpReal,
    UpTotal,
    DownUse,
    DownPeak,
    UpUse,
    UpPeak,
    DownNow,
    DownRecent,
    DownLately,
    Requests,
    RequestsNow,
    RequestsRecent,
    RequestsLately,
    Reply,
}

pub struct Observation(pub [f32; OBSERVED]);

impl Index<Signal> for Observation {
    type Output = f32;

    fn index(&self, signal: Signal) -> &f32 {
        &self.0[signal as usize]
    }
}

/// Frames that passed in one direction.
#[derive(Default)]
pub struct Tally {
    /// Since the last observation, as are the next two.
    sent: usize,
    real: usize,
    peak: usize,
    /// What the last record left waiting.
    pub queue: usize,
    /// Since the last opening.
    total: usize,
    first_real: Option<Duration>,
    fading: [f32; FADES.len()],
    faded_at: Duration,
}

impl Tally {
    /// A record of `frames` passed, and left `queue` waiting.
    pub fn count(&mut self, now: Duration, frames: usize, real: usize, queue: usize) {
        self.sent += frames;
        self.queue = queue;
        self.peak = self.peak.max(real + queue);
        if real > 0 {
            self.real += real;
            self.total += real;
            self.first_real.get_or_insert(now);
            self.fading = self.faded(now).map(|frames| frames + real as f32);
            self.faded_at = now;
        }
    }

    fn faded(&self, now: Duration) -> [f32; FADES.len()] {
        let gone = now.saturating_sub(self.faded_at).as_secs_f32();
        std::array::from_fn(|index| self.fading[index] * (-gone / FADES[index]).exp())
    }
}

/// All that the bridge knows of an episode's real traffic.
pub struct Watch {
    pub down: Tally,
    pub up: Tally,
    opened_at: Duration,
    observed_at: Duration,
}

impl Watch {
    pub fn new(now: Duration) -> Self {
        Self {
            down: Tally::default(),
            up: Tally::default(),
            opened_at: now,
            observed_at: now,
        }
    }

    /// A new use of the link begins.
    pub fn open(&mut self, now: Duration) {
        self.opened_at = now;
        for tally in [&mut self.down, &mut self.up] {
            (tally.total, tally.first_real) = (0, None);
        }
    }

    /// The observation at the end of a segment. The next one's tallies begin here.
    pub fn observe(
        &mut self,
        now: Duration,
        at: Position,
        segment: &Segment,
        activity: &Activity,
    ) -> Observation {
        let span = (now - std::mem::replace(&mut self.observed_at, now)).as_secs_f32();
        let (down, up) = (&mut self.down, &mut self.up);
        let share =
            |real: usize, rate: u16| real as f32 * 1000.0 / (f32::from(rate) * at.ms as f32);
        let requests = |up: f32, down: f32| (up - down / FRAMES_PER_SENDME).max(0.0);
        let (fading_down, fading_up) = (down.faded(now), up.faded(now));
        let replied_at = down.first_real.unwrap_or(now);
        let observation = Observation([
            at.place as f32,
            at.segment as f32,
            at.age(),
            span,
            activity.silence(now).as_secs_f32(),
            activity.idleness(now).as_secs_f32(),
            down.queue as f32,
            down.sent as f32,
            down.real as f32,
            down.total as f32,
            up.queue as f32,
            up.sent as f32,
            up.real as f32,
            up.total as f32,
            share(down.real, segment.down),
            down.peak as f32,
            share(up.real, segment.up),
            up.peak as f32,
            fading_down[0],
            fading_down[1],
            fading_down[2],
            requests((up.total + up.queue) as f32, down.total as f32),
            requests(fading_up[0], fading_down[0]),
            requests(fading_up[1], fading_down[1]),
            requests(fading_up[2], fading_down[2]),
            replied_at.saturating_sub(self.opened_at).as_secs_f32(),
        ]);
        for tally in [down, up] {
            (tally.sent, tally.real, tally.peak) = (0, 0, 0);
        }
        observation
    }
}
