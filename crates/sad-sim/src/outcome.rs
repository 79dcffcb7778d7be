//! What an observer saw of one workload, and what it cost.

use std::collections::TryReserveError;
use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::time::Duration;

use crate::side::Side;
use crate::symbol::Symbol;

/// A frame on a link, or a cell on one without frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    /// Who sent it.
    pub from: Side,
    /// Seconds, as seen beside the client.
    pub time: f32,
    /// False for a dummy.
    pub real: bool,
}

/// One workload after it crossed a link.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Every frame, in the order that an observer beside the client sees them.
    pub frames: Vec<Frame>,
    /// In `paced`, all that the frames depend on, each with its time.
    pub symbols: Vec<(Symbol, f32)>,
    /// Every byte that the two ends wrote, until the link was quiet again.
    pub bytes: u64,
    /// How long the user waited for each page, transfer or message.
    pub waits: Vec<Duration>,
}

impl Outcome {
    /// Its bytes and its summed waits.
    pub fn cost(&self) -> Cost {
        Cost {
            data: self.bytes,
            seconds: self.waits.iter().sum::<Duration>().as_secs_f64(),
        }
    }

    /// Adds a cell or a dummy. One load can be longer than the memory, which must not abort the process.
    pub(crate) fn note(&mut self, frame: Frame, len: usize) -> Result<(), TryReserveError> {
        self.frames.try_reserve(1)?;
        self.frames.push(frame);
        self.bytes += len as u64;
        Ok(())
    }
}

/// Data and time, which add up over a set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// Bytes; for traces, cells and dummies.
    pub data: u64,
    /// Seconds of waiting.
    pub seconds: f64,
}

impl Cost {
    /// As papers count a trace: its frames, and the time from `start` to its last real one.
    pub fn of_trace(start: f32, frames: impl IntoIterator<Item = Frame>) -> Self {
        let (mut data, mut end) = (0, start);
        for frame in frames {
            data += 1;
            end = if frame.real { frame.time } else { end };
        }
        let seconds = f64::from(end) - f64::from(start);
        Self { data, seconds }
    }

    /// How much more this is than `undefended`. Sum each over the set first.
    pub fn over(self, undefended: Self) -> Overhead {
        let more = |ours: f64, plain: f64| if plain > 0.0 { ours / plain - 1.0 } else { 0.0 };
        Overhead {
            data: more(self.data as f64, undefended.data as f64),
            time: more(self.seconds, undefended.seconds),
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            data: self.data + other.data,
            seconds: self.seconds + other.seconds,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// What a defense adds; 0.4 means 40% more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overhead {
    /// To [`Cost::data`].
    pub data: f64,
    /// To [`Cost::seconds`].
    pub time: f64,
}

impl fmt::Display for Overhead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (data, time) = (self.data * 100.0, self.time * 100.0);
        write!(f, "data {data:+.1}%, time {time:+.1}%")
    }
}
