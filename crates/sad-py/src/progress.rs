//! How far a load has come, against the same load with no defense. Training is charged by this.

use std::time::Duration;

use sad_sim::{NetworkPath, Side, SimError, Workload, undefended};

use crate::load::{AnyWorkload, Load, Source};

/// Values in a [`Metered::foresight`].
pub const FORESEEN: usize = 9;

/// A workload whose nth cell each way is held against the nth with no defense.
///
/// Times are seconds from the load's start, beside the client.
pub struct Metered {
    workload: AnyWorkload,
    round_trip: Duration,
    /// When each cell passes with no defense, by its sender.
    plain_times: [Vec<f32>; 2],
    /// When the labelled page begins with no defense.
    plain_start: f32,
    /// The summed waits with no defense.
    pub plain_wait: f32,
    /// Bytes, by their sender.
    delivered: [usize; 2],
    /// How late the last cell was.
    pub delay: f32,
    /// When the labelled page's first cell passed.
    pub began: Option<f32>,
}

impl Metered {
    pub fn new(load: &Load, path: NetworkPath) -> Result<Self, SimError> {
        let mut plain_times = <[Vec<f32>; 2]>::default();
        let (start, plain_wait) = match &*load.0 {
            Source::Recorded { cells, start, .. } => {
                for cell in cells {
                    plain_times[cell.from as usize].push(cell.time - cells[0].time);
                }
                (*start, cells[cells.len() - 1].time - cells[0].time)
            }
            Source::Scripted(script) => {
                let plain = undefended(load.workload(path)?, path)?;
                for frame in &plain.frames {
                    plain_times[frame.from as usize].push(frame.time);
                }
                (script.last_start(&plain.waits), plain.cost().seconds as f32)
            }
        };
        Ok(Self {
            workload: load.workload(path)?,
            round_trip: path.round_trip,
            plain_times,
            plain_start: start.as_secs_f32(),
            plain_wait,
            delivered: [0; 2],
            delay: 0.0,
            began: None,
        })
    }

    /// The cells that it takes with no defense.
    pub fn plain_cells(&self) -> usize {
        self.plain_times.iter().map(Vec::len).sum()
    }

    /// Down and then up, the cells due within one and three seconds and in all. Then the seconds
    /// to the last cell, to the labelled page, and since it began.
    pub fn foresight(&self, now: f32) -> [f32; FORESEEN] {
        let (mut values, mut last) = ([0.0; FORESEEN], 0.0_f32);
        let plain_now = now - self.delay;
        for (values, from) in values.chunks_mut(3).zip([Side::Bridge, Side::Client]) {
            let times = &self.plain_times[from as usize];
            let coming = times.get(self.cells(from)..).unwrap_or_default();
            let within = |seconds| coming.partition_point(|&time| time < plain_now + seconds);
            values.copy_from_slice(&[within(1.0), within(3.0), coming.len()].map(|n| n as f32));
            last = coming.last().map_or(last, |&time| time.max(last));
        }
        values[6] = (last - plain_now).max(0.0);
        values[7] = (self.plain_start - plain_now).max(0.0);
        values[8] = self.began.map_or(0.0, |began| (now - began).max(0.0));
        values
    }

    fn cells(&self, from: Side) -> usize {
        self.delivered[from as usize] / self.workload.cell_len()
    }
}

impl Workload for Metered {
    fn cell_len(&self) -> usize {
        self.workload.cell_len()
    }

    fn next_write(&self, side: Side) -> Option<Duration> {
        self.workload.next_write(side)
    }

    fn take(&mut self, side: Side, now: Duration, room: usize) -> usize {
        self.workload.take(side, now, room)
    }

    fn deliver(&mut self, side: Side, time: Duration, len: usize) {
        self.workload.deliver(side, time, len);
        let from = side.peer();
        self.delivered[from as usize] += len;
        let passed = match from {
            Side::Client => time.saturating_sub(self.round_trip),
            Side::Bridge => time,
        };
        let last = self.cells(from).checked_sub(1);
        if let Some(&plain) = last.and_then(|last| self.plain_times[from as usize].get(last)) {
            self.delay = passed.as_secs_f32() - plain;
            if plain >= self.plain_start {
                self.began.get_or_insert(passed.as_secs_f32());
            }
        }
    }

    fn is_complete(&self) -> bool {
        self.workload.is_complete()
    }

    fn waits(&self) -> Vec<Duration> {
        self.workload.waits()
    }
}
