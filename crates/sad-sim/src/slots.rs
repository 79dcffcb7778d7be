//! A workload across a link whose defense is not ours, or that has none.

use std::collections::VecDeque;
use std::time::Duration;

use crate::error::SimError;
use crate::outcome::{Frame, Outcome};
use crate::path::{NetworkPath, Pipe};
use crate::side::Side;
use crate::workload::Workload;

/// Carries `workload` with no defense: each cell leaves as soon as it is written.
pub fn undefended(workload: impl Workload, path: NetworkPath) -> Result<Outcome, SimError> {
    let mut link = Slots::new(workload, path);
    while let Some((side, time)) = link.next_cell() {
        link.fill(side, time)?;
    }
    link.finish()
}

/// A link on which the caller decides when each side sends one cell or one dummy.
///
/// All times are those beside the client, and must not go back. Cells have no framing.
pub struct Slots<W> {
    workload: W,
    pipes: [Pipe; 2],
    /// When each unsent cell was written, indexed by the sender.
    queues: [VecDeque<Duration>; 2],
    /// When each side last wrote.
    written: [Duration; 2],
    outcome: Outcome,
    origin: f64,
}

impl<W: Workload> Slots<W> {
    /// A quiet link at time zero.
    pub fn new(workload: W, path: NetworkPath) -> Self {
        Self {
            workload,
            pipes: Pipe::pair(path),
            queues: Default::default(),
            written: Default::default(),
            outcome: Outcome::default(),
            origin: 0.0,
        }
    }

    /// Has the observer's clock show so many seconds at the start.
    pub fn with_origin(mut self, seconds: f64) -> Self {
        self.origin = seconds;
        self
    }

    /// How many cells of `side` wait at `now`.
    pub fn waiting(&mut self, side: Side, now: Duration) -> usize {
        while self
            .workload
            .next_write(side)
            .is_some_and(|time| time <= now)
        {
            self.take_next(side);
        }
        self.queues[side as usize].partition_point(|&time| time <= now)
    }

    /// Since when the first of them has waited.
    pub fn oldest(&mut self, side: Side, now: Duration) -> Option<Duration> {
        self.waiting(side, now);
        let first = self.queues[side as usize].front();
        first.copied().filter(|&time| time <= now)
    }

    /// The side whose cell is written first if nothing is sent until then, and that time.
    pub fn next_cell(&mut self) -> Option<(Side, Duration)> {
        loop {
            let next = |side: Side| Some((side, self.next_write(side, 0)?));
            let both = [Side::Bridge, Side::Client].into_iter().filter_map(next);
            let (side, time) = both.min_by_key(|&(_, time)| time)?;
            if !self.queues[side as usize].is_empty() {
                return Some((side, time));
            }
            self.take_next(side);
        }
    }

    /// When `side` may next write, beyond the first so many of its waiting cells. It may be past.
    pub fn next_write(&self, side: Side, known: usize) -> Option<Duration> {
        let queued = self.queues[side as usize].get(known).copied();
        queued.or_else(|| self.workload.next_write(side))
    }

    /// Whether the socket of `side` is full at `now`.
    pub fn is_congested(&self, side: Side, now: Duration) -> bool {
        self.pipes[side as usize].full_until(now).is_some()
    }

    /// Sends a cell of `side` if one waits at `now`, else a dummy. True if it was real.
    pub fn fill(&mut self, side: Side, now: Duration) -> Result<bool, SimError> {
        let real = self.oldest(side, now).is_some();
        self.send(side, now, real)?;
        Ok(real)
    }

    /// Sends a dummy, or a cell that was found waiting. Returns when it arrives.
    pub(crate) fn send(
        &mut self,
        side: Side,
        now: Duration,
        real: bool,
    ) -> Result<Duration, SimError> {
        let len = self.workload.cell_len();
        let arrival = self.pipes[side as usize].send(now, len);
        if real {
            self.queues[side as usize].pop_front();
            self.workload.deliver(side.peer(), arrival, len);
        }
        let seen = if side == Side::Client { now } else { arrival };
        let time = (self.origin + seen.as_secs_f64()) as f32;
        self.outcome.note(
            Frame {
                from: side,
                time,
                real,
            },
            len,
        )?;
        Ok(arrival)
    }

    /// Whether every cell has been sent by `now`. No live defense could know this.
    pub fn is_complete(&mut self, now: Duration) -> bool {
        self.waiting(Side::Client, now);
        self.workload.is_complete()
    }

    /// The outcome, once complete.
    pub fn finish(mut self) -> Result<Outcome, SimError> {
        if self.next_cell().is_some() || !self.workload.is_complete() {
            return Err(SimError::Stalled);
        }
        // A slow link shows downstream cells later than they were sent.
        self.outcome
            .frames
            .sort_by(|a, b| a.time.total_cmp(&b.time));
        self.outcome.waits = self.workload.waits();
        Ok(self.outcome)
    }

    fn take_next(&mut self, side: Side) {
        let written = &mut self.written[side as usize];
        *written = self
            .workload
            .next_write(side)
            .unwrap_or_default()
            .max(*written);
        let cells = self.workload.take(side, *written, usize::MAX) / self.workload.cell_len();
        self.queues[side as usize].extend(std::iter::repeat_n(*written, cells));
    }
}
