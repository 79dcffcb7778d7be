//! The one exception, and the checks that several classes share.

use std::fmt::Display;
use std::time::Duration;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::{Bound, PyErr, PyResult, create_exception};

create_exception!(
    sadlab._sim,
    SimError,
    PyValueError,
    "Input that the simulator cannot use, or a run that gave no outcome."
);

pub fn refusal(cause: impl Display) -> PyErr {
    SimError::new_err(cause.to_string())
}

/// The failure of one load among many.
pub fn of_load(number: usize, cause: impl Display) -> PyErr {
    refusal(format!("load {number}: {cause}"))
}

pub fn seconds(name: &str, value: f64, most: f64) -> PyResult<Duration> {
    match (0.0..=most).contains(&value) {
        true => Ok(Duration::from_secs_f64(value)),
        false => Err(refusal(format!(
            "{name} must be from 0 to {most} seconds, not {value}"
        ))),
    }
}

pub fn one_each(name: &str, given: usize, loads: usize) -> PyResult<()> {
    match given == loads {
        true => Ok(()),
        false => Err(refusal(format!("{loads} loads have {given} {name}"))),
    }
}

/// A view of a packed record's field would be read at the wrong places.
pub fn aligned(array: &Bound<PyUntypedArray>) -> PyResult<()> {
    match array.is_aligned() {
        true => Ok(()),
        false => Err(refusal("an array is not aligned in memory; pass a copy")),
    }
}
