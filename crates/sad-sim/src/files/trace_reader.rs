//! Reads and checks undefended traces, holding one at a time.

use std::path::{Path, PathBuf};

use super::error::FileError;
use super::npz_reader::{Archive, Array};
use crate::outcome::{Cost, Frame};
use crate::recording::{Cell, MAX_TIME};
use crate::side::Side;

/// The version of the layout. A file without a `format` array has this one.
const FORMAT: f64 = 1.0;
/// A playback takes about 36 bytes a cell, which a system that overcommits would not refuse.
const MAX_CELLS: u64 = 250_000_000;
const OFFSETS: &str = "`offsets` must rise from 0 to the number of cells";

/// One recorded page load.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// Its cells, with rising times.
    pub cells: Vec<Cell>,
    /// Its site, or -1 for an unmonitored one.
    pub label: i32,
}

impl Trace {
    /// The time of its first cell.
    pub fn start(&self) -> f32 {
        self.cells.first().map_or(0.0, |cell| cell.time)
    }

    /// What it costs as recorded.
    pub fn cost(&self) -> Cost {
        let frame = |&Cell { from, time }| Frame {
            from,
            time,
            real: true,
        };
        Cost::of_trace(self.start(), self.cells.iter().map(frame))
    }
}

/// An open trace file.
pub struct TraceFile {
    path: PathBuf,
    /// One for each array that is read in step with the others.
    archives: [Archive; 4],
}

struct Traces<'a> {
    direction: Array<'a>,
    time: Array<'a>,
    offsets: Array<'a>,
    label: Array<'a>,
}

impl TraceFile {
    /// Checks the whole file, so that a fault in its last trace does not wait for the work on the rest.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let open = || Archive::open(path).map_err(|cause| FileError::new(path, cause));
        let mut file = Self {
            path: path.into(),
            archives: [open()?, open()?, open()?, open()?],
        };
        check_extras(&mut file.archives[0]).map_err(|cause| FileError::new(path, cause))?;
        file.traces()?.try_for_each(|trace| trace.map(drop))?;
        Ok(file)
    }

    /// Its traces, in order.
    pub fn traces(&mut self) -> Result<impl Iterator<Item = Result<Trace, FileError>>, FileError> {
        let failed = |cause| FileError::new(&self.path, cause);
        let mut traces = Traces::open(&mut self.archives).map_err(failed)?;
        Ok((0..traces.label.len()).map(move |number| traces.read(number).map_err(failed)))
    }
}

fn check_extras(archive: &mut Archive) -> Result<(), String> {
    let mut check = |name, expected, is_right: fn(f64) -> bool| {
        if !archive.has(name) {
            return Ok(());
        }
        let mut array = archive.array(name)?;
        (0..array.len())
            .try_for_each(|_| array.read(expected, |value| is_right(value).then_some(())))
    };
    check("format", "1: a later release wrote this file", |value| {
        value == FORMAT
    })?;
    check("real", "no dummy: give the undefended set", |value| {
        value != 0.0
    })
}

impl<'a> Traces<'a> {
    fn open([direction, time, offsets, label]: &'a mut [Archive; 4]) -> Result<Self, String> {
        let direction = direction.array("direction")?;
        if !time.has("time") {
            return Err("the set has no times, and a playback needs them".into());
        }
        let mut traces = Self {
            direction,
            time: time.array("time")?,
            offsets: offsets.array("offsets")?,
            label: label.array("label")?,
        };
        if traces.time.len() != traces.direction.len() {
            return Err("`direction` and `time` differ in length".into());
        }
        if traces.offsets.len() != traces.label.len() + 1 {
            return Err("`offsets` must have one value more than `label`".into());
        }
        traces.next_offset(0)?;
        Ok(traces)
    }

    /// The next of `offsets`, which must be at most `most`.
    fn next_offset(&mut self, most: u64) -> Result<u64, String> {
        let offset = self
            .offsets
            .read("an index", |value| u64::try_from(whole(value)?).ok())?;
        let is_last = self.offsets.position() == self.offsets.len();
        let least = if is_last {
            self.time.len()
        } else {
            self.time.position()
        };
        (least..=most)
            .contains(&offset)
            .then_some(offset)
            .ok_or(OFFSETS.into())
    }

    fn read(&mut self, number: u64) -> Result<Trace, String> {
        let len = self.next_offset(self.time.len())? - self.time.position();
        let site = |value| {
            i32::try_from(whole(value)?)
                .ok()
                .filter(|&label| label >= -1)
        };
        let label = self.label.read("a site's number or -1", site)?;
        let mut cells: Vec<Cell> = Vec::new();
        if len > MAX_CELLS || cells.try_reserve_exact(len as usize).is_err() {
            return Err(format!(
                "trace {number} has {len} cells and does not fit in memory; cut it up"
            ));
        }
        let seconds = format!("seconds from the load's start, at most {MAX_TIME}");
        for _ in 0..len {
            let from = self
                .direction
                .read("+1 or -1", |value| Side::of_direction(whole(value)?))?;
            let time = self.time.read(&seconds, |value| {
                (value.abs() <= MAX_TIME).then_some(value as f32)
            })?;
            if cells.last().is_some_and(|last| time < last.time) {
                return Err(format!("time runs backwards in trace {number}"));
            }
            cells.push(Cell { from, time });
        }
        Ok(Trace { cells, label })
    }
}

fn whole(value: f64) -> Option<i64> {
    Some(value as i64).filter(|&whole| whole as f64 == value)
}
