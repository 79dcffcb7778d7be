//! Maybenot machines, which are read once and run on many loads.

use std::sync::Arc;

use pyo3::prelude::*;
use sad_sim::baselines;

use crate::error::refusal;

#[pyclass(frozen, from_py_object, module = "sadlab._sim")]
#[derive(Clone)]
pub struct Machines(pub Arc<baselines::Machines>);

#[pymethods]
impl Machines {
    #[new]
    fn new(texts: Vec<String>) -> PyResult<Self> {
        let machines = baselines::Machines::parse(&texts).map_err(refusal)?;
        Ok(Self(Arc::new(machines)))
    }
}
