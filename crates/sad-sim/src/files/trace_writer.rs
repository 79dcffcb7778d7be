//! Writes what an observer saw, one load at a time.

use std::io;
use std::path::{Path, PathBuf};

use sad_proto::defense::Menu;

use super::error::FileError;
use super::npz_writer::{Column, Finished, pack};
use crate::outcome::Frame;
use crate::symbol::Symbol;

/// A trace file with a `real` array. Nothing appears at its path before [`finish`](Self::finish).
pub struct TraceWriter {
    loads: Loads,
    direction: Column<i8>,
    real: Column<bool>,
}

/// A picks file, which is laid out as a trace file with `symbol` for `direction`.
pub struct PicksWriter {
    loads: Loads,
    symbol: Column<i16>,
    /// `down` and `up`, the rates of the menu's segments, and the index of its `opening`.
    menu: [Finished; 3],
}

/// The arrays that both have.
struct Loads {
    path: PathBuf,
    time: Column<f32>,
    offsets: Column<i64>,
    label: Column<i32>,
    end: i64,
}

impl TraceWriter {
    /// Begins a file with no loads.
    pub fn create(path: &Path) -> Result<Self, FileError> {
        at(path, || {
            Ok(Self {
                loads: Loads::new(path)?,
                direction: Column::new(path, "direction")?,
                real: Column::new(path, "real")?,
            })
        })
    }

    /// Adds a load.
    pub fn push(&mut self, label: i32, frames: &[Frame]) -> Result<(), FileError> {
        at(&self.loads.path.clone(), || {
            self.direction
                .extend(frames.iter().map(|frame| frame.from.direction()))?;
            self.real.extend(frames.iter().map(|frame| frame.real))?;
            self.loads
                .push(label, frames.iter().map(|frame| frame.time))
        })
    }

    /// Puts the file in its place.
    pub fn finish(self) -> Result<(), FileError> {
        at(&self.loads.path.clone(), || {
            self.loads
                .pack([self.direction.finish()?, self.real.finish()?])
        })
    }
}

impl PicksWriter {
    /// Begins a file with no loads.
    pub fn create(path: &Path, menu: &Menu) -> Result<Self, FileError> {
        let segments = menu.segments().iter();
        at(path, || {
            Ok(Self {
                loads: Loads::new(path)?,
                symbol: Column::new(path, "symbol")?,
                menu: [
                    whole(path, "down", segments.clone().map(|each| each.down))?,
                    whole(path, "up", segments.map(|each| each.up))?,
                    whole(path, "opening", [menu.opening() as u16])?,
                ],
            })
        })
    }

    /// Adds a load.
    pub fn push(&mut self, label: i32, symbols: &[(Symbol, f32)]) -> Result<(), FileError> {
        at(&self.loads.path.clone(), || {
            self.symbol
                .extend(symbols.iter().map(|(symbol, _)| symbol.code()))?;
            self.loads
                .push(label, symbols.iter().map(|&(_, time)| time))
        })
    }

    /// Puts the file in its place.
    pub fn finish(self) -> Result<(), FileError> {
        at(&self.loads.path.clone(), || {
            self.loads
                .pack([self.symbol.finish()?].into_iter().chain(self.menu))
        })
    }
}

impl Loads {
    fn new(path: &Path) -> io::Result<Self> {
        let mut offsets = Column::new(path, "offsets")?;
        offsets.extend([0])?;
        Ok(Self {
            path: path.into(),
            time: Column::new(path, "time")?,
            offsets,
            label: Column::new(path, "label")?,
            end: 0,
        })
    }

    fn push(&mut self, label: i32, times: impl ExactSizeIterator<Item = f32>) -> io::Result<()> {
        self.end += times.len() as i64;
        self.time.extend(times)?;
        self.offsets.extend([self.end])?;
        self.label.extend([label])
    }

    fn pack(self, others: impl IntoIterator<Item = Finished>) -> io::Result<()> {
        let own = [
            self.time.finish()?,
            self.offsets.finish()?,
            self.label.finish()?,
        ];
        pack(&self.path, others.into_iter().chain(own))
    }
}

fn whole(
    path: &Path,
    name: &'static str,
    values: impl IntoIterator<Item = u16>,
) -> io::Result<Finished> {
    let mut column = Column::new(path, name)?;
    column.extend(values)?;
    column.finish()
}

fn at<T>(path: &Path, work: impl FnOnce() -> io::Result<T>) -> Result<T, FileError> {
    work().map_err(|error| FileError::new(path, error))
}
