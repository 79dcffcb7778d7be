//! What a `paced` model picks from, as in its manifest.

use std::sync::Arc;

use pyo3::prelude::*;
use sad_proto::defense::{self, ModelId, PacedPlan, Rates};

use crate::error::refusal;

#[pyclass(frozen, module = "sadlab._sim")]
pub struct Policy(pub Arc<PacedPlan>);

#[pymethods]
impl Policy {
    #[new]
    fn new(
        rates: Vec<(u16, u16, Option<u32>)>,
        opening: usize,
        segments_ms: Vec<u32>,
        memory: usize,
    ) -> PyResult<Self> {
        let pair = |(down, up, longest_ms)| Rates {
            down,
            up,
            longest_ms,
        };
        let policy = defense::Policy {
            rates: rates.into_iter().map(pair).collect(),
            opening,
            segments_ms,
            memory,
        };
        policy.validate().map_err(refusal)?;
        let model = ModelId(0);
        Ok(Self(Arc::new(PacedPlan { model, policy })))
    }

    #[getter]
    fn inputs(&self) -> usize {
        self.0.policy.inputs()
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.0.policy.outputs()
    }
}
