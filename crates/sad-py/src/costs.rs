//! The simulator's own arithmetic of what a defense adds.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use sad_sim::{Cost, Frame, Side};

use crate::error::{one_each, refusal};

/// A set's times, which of its cells are real, and its offsets.
type Set<'py> = (
    PyReadonlyArray1<'py, f32>,
    PyReadonlyArray1<'py, bool>,
    PyReadonlyArray1<'py, i64>,
);

#[pyfunction]
pub fn trace_overhead(original: Set, defended: Set) -> PyResult<(f64, Option<f64>)> {
    let (original, defended) = (traces(&original)?, traces(&defended)?);
    one_each("defended traces", defended.len(), original.len())?;
    let cost = |start: f32, &(time, real): &(&[f32], &[bool])| {
        // A cost does not ask who sent a frame.
        let from = Side::Client;
        let frame = |(&time, &real)| Frame { from, time, real };
        Cost::of_trace(start, time.iter().zip(real).map(frame))
    };
    let (mut before, mut after) = (Cost::default(), Cost::default());
    for (plain, ours) in original.iter().zip(&defended) {
        let start = plain.0[0];
        // Dummies that were recorded with the original are overhead too.
        let data = plain.1.iter().filter(|&&real| real).count() as u64;
        let seconds = cost(start, plain).seconds;
        before = before + Cost { data, seconds };
        after = after + cost(start, ours);
    }
    let more = after.over(before);
    Ok((more.data, (before.seconds > 0.0).then_some(more.time)))
}

fn traces<'a>((time, real, offsets): &'a Set) -> PyResult<Vec<(&'a [f32], &'a [bool])>> {
    let (time, real) = (time.as_slice()?, real.as_slice()?);
    let trace = |ends: &[i64]| {
        let span = usize::try_from(ends[0]).ok()?..usize::try_from(ends[1]).ok()?;
        Some((time.get(span.clone())?, real.get(span)?)).filter(|(time, _)| !time.is_empty())
    };
    let traces: Option<_> = offsets.as_slice()?.windows(2).map(trace).collect();
    traces.ok_or_else(|| refusal("the offsets must rise, within the cells"))
}
