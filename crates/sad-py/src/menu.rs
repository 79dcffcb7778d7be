//! What a `paced` model picks from.

use std::sync::Arc;

use pyo3::prelude::*;
use sad_proto::defense::{ModelId, PacedPlan};

use crate::error::refusal;

#[pyclass(frozen, from_py_object, module = "sadlab._sim")]
#[derive(Clone)]
pub struct Menu(pub Arc<PacedPlan>);

#[pymethods]
impl Menu {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let menu = serde_json::from_str(json).map_err(refusal)?;
        let model = ModelId(0);
        Ok(Self(Arc::new(PacedPlan { model, menu })))
    }

    #[getter]
    fn inputs(&self) -> usize {
        self.0.menu.inputs()
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.0.menu.outputs()
    }

    fn opening_bits(&self) -> f64 {
        self.0.menu.opening_bits()
    }
}
