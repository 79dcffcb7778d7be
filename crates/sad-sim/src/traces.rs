//! The trace file: page loads end to end in a NumPy `.npz`.

use std::path::Path;

use super::{
    Defended, FileError, Side,
    npz::{Reader, Writer},
};

/// The version of the layout. A file without a `format` array has this one.
const FORMAT: i32 = 1;
/// Beyond this many seconds, a float32 cannot tell one tick from the next.
const MAX_TIME: f64 = 50_000.0;

/// A recorded cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// Who sent it.
    pub from: Side,
    /// Seconds, as seen beside the client.
    pub time: f32,
}

/// A frame on a defended link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    /// Who sent it.
    pub from: Side,
    /// Seconds, as seen beside the client.
    pub time: f32,
    /// False for a dummy.
    pub real: bool,
}

/// One recorded page load.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// Its cells, with rising times.
    pub cells: Vec<Cell>,
    /// Its site, or -1 for an unmonitored one.
    pub label: i32,
}

/// Reads and checks a file of undefended traces.
pub fn read_traces(path: &Path) -> Result<Vec<Trace>, FileError> {
    let whole = |value: f64| (value.fract() == 0.0).then_some(value as i64);
    let mut file = Reader::open(path)?;
    if file.has("format") {
        let known = "1: a later release wrote this file";
        file.array("format", known, |value| {
            (value == f64::from(FORMAT)).then_some(())
        })?;
    }
    let sides = file.array("direction", "+1 or -1", |value| match whole(value)? {
        1 => Some(Side::Client),
        -1 => Some(Side::Bridge),
        _ => None,
    })?;
    if !file.has("time") {
        return Err(FileError::new(
            path,
            "the set has no times, and a replay needs them",
        ));
    }
    let seconds = format!("seconds from the load's start, at most {MAX_TIME}");
    let times = file.array("time", &seconds, |value| {
        (value.abs() <= MAX_TIME).then_some(value as f32)
    })?;
    let offsets = file.array("offsets", "an index", |value| {
        usize::try_from(whole(value)?).ok()
    })?;
    let labels = file.array("label", "a site's number or -1", |value| {
        i32::try_from(whole(value)?)
            .ok()
            .filter(|&label| label >= -1)
    })?;
    if file.has("real") {
        let undefended = "no dummy: give the undefended set";
        file.array("real", undefended, |value| (value != 0.0).then_some(()))?;
    }
    assemble(&sides, &times, &offsets, &labels).map_err(|cause| FileError::new(path, cause))
}

fn assemble(
    sides: &[Side],
    times: &[f32],
    offsets: &[usize],
    labels: &[i32],
) -> Result<Vec<Trace>, String> {
    if times.len() != sides.len() {
        return Err("`direction` and `time` differ in length".into());
    }
    if offsets.len() != labels.len() + 1 {
        return Err("`offsets` must have one value more than `label`".into());
    }
    if offsets[0] != 0 || offsets[labels.len()] != sides.len() || !offsets.is_sorted() {
        return Err("`offsets` must rise from 0 to the number of cells".into());
    }
    let trace = |(index, &label): (usize, &i32)| {
        let span = offsets[index]..offsets[index + 1];
        if !times[span.clone()].is_sorted() {
            return Err(format!("time runs backwards in trace {index}"));
        }
        let cell = |at: usize| Cell {
            from: sides[at],
            time: times[at],
        };
        let cells = span.map(cell).collect();
        Ok(Trace { cells, label })
    };
    labels.iter().enumerate().map(trace).collect()
}

/// Writes the defended form of each of `traces`.
pub fn write_defended(
    path: &Path,
    traces: &[Trace],
    defended: &[Defended],
) -> Result<(), FileError> {
    let frames = || defended.iter().flat_map(|load| &load.frames);
    let direction = |frame: &Frame| match frame.from {
        Side::Client => 1_i8,
        Side::Bridge => -1,
    };
    let mut file = Writer::create(path)?;
    file.array("direction", frames().map(direction))?;
    file.array("time", frames().map(|frame| frame.time))?;
    file.array("real", frames().map(|frame| frame.real))?;
    write_index(
        &mut file,
        traces,
        defended.iter().map(|load| load.frames.len()),
    )?;
    file.finish()
}

pub(super) fn write_index(
    file: &mut Writer,
    traces: &[Trace],
    lengths: impl Iterator<Item = usize> + Clone,
) -> Result<(), FileError> {
    let offsets = [0].into_iter().chain(lengths).scan(0, |end, len| {
        *end += len as i64;
        Some(*end)
    });
    file.array("offsets", offsets)?;
    file.array("label", traces.iter().map(|trace| trace.label))
}
