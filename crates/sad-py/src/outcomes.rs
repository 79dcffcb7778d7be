//! What an observer saw of some loads, as arrays.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use sad_sim::{Frame, Outcome};

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "sadlab._sim")]
pub struct Outcomes(pub Vec<Outcome>);

#[pymethods]
impl Outcomes {
    fn frames<'py>(
        &self,
        py: Python<'py>,
    ) -> (
        Array<'py, i8>,
        Array<'py, f32>,
        Array<'py, bool>,
        Array<'py, i64>,
    ) {
        let lengths = self.0.iter().map(|outcome| outcome.frames.len());
        (
            self.column(py, |frame| frame.from.direction()),
            self.column(py, |frame| frame.time),
            self.column(py, |frame| frame.real),
            offsets(lengths).into_pyarray(py),
        )
    }

    fn symbols<'py>(&self, py: Python<'py>) -> (Array<'py, i16>, Array<'py, f32>, Array<'py, i64>) {
        let symbols = self.0.iter().flat_map(|outcome| &outcome.symbols);
        let coded = symbols.map(|&(symbol, time)| (symbol.code(), time));
        let (codes, times): (Vec<_>, Vec<_>) = coded.unzip();
        let offsets = offsets(self.0.iter().map(|outcome| outcome.symbols.len()));
        (
            codes.into_pyarray(py),
            times.into_pyarray(py),
            offsets.into_pyarray(py),
        )
    }

    fn costs<'py>(&self, py: Python<'py>) -> (Array<'py, u64>, Array<'py, f64>) {
        let costs = self.0.iter().map(Outcome::cost);
        let (data, seconds): (Vec<_>, Vec<_>) = costs.map(|cost| (cost.data, cost.seconds)).unzip();
        (data.into_pyarray(py), seconds.into_pyarray(py))
    }
}

impl Outcomes {
    fn column<'py, T: numpy::Element>(
        &self,
        py: Python<'py>,
        value: impl Fn(&Frame) -> T + Send,
    ) -> Array<'py, T> {
        let gather = move || {
            let mut values = Vec::with_capacity(self.0.iter().map(|each| each.frames.len()).sum());
            for outcome in &self.0 {
                values.extend(outcome.frames.iter().map(&value));
            }
            values
        };
        py.detach(gather).into_pyarray(py)
    }
}

/// Where each of these lengths begins when they are laid end to end, and where the last ends.
pub fn offsets(lengths: impl Iterator<Item = usize>) -> Vec<i64> {
    let ends = lengths.scan(0, |end, len| {
        *end += len as i64;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}
