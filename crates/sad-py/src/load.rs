//! What one link carries.

use std::sync::Arc;
use std::time::Duration;

use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use sad_sim::{
    Browsing, Cell, MAX_DELAY, MAX_TIME, NetworkPath, Recording, RoundTrips, Script, Side,
    SimError, Workload,
};

use crate::error::{aligned, refusal, seconds};

pub type AnyWorkload = Box<dyn Workload + Send>;

#[pyclass(frozen, from_py_object, module = "sadlab._sim")]
#[derive(Clone)]
pub struct Load(pub Arc<Source>);

pub enum Source {
    Recorded {
        cells: Vec<Cell>,
        circuit_rtt: Duration,
    },
    Scripted(Script),
}

#[pymethods]
impl Load {
    #[staticmethod]
    #[pyo3(signature = (direction, time, *, circuit_rtt=0.4))]
    fn recorded(
        direction: PyReadonlyArray1<i8>,
        time: PyReadonlyArray1<f32>,
        circuit_rtt: f64,
    ) -> PyResult<Self> {
        aligned(time.as_untyped())?;
        let (direction, time) = (direction.as_array(), time.as_array());
        if direction.is_empty() || direction.len() != time.len() {
            return Err(refusal("a load needs cells, and a time for each direction"));
        }
        let cell = |(&direction, &time): (&i8, &f32)| {
            let from = Side::of_direction(direction.into());
            let from = from.ok_or_else(|| refusal("a direction is neither +1 nor -1"))?;
            Ok(Cell { from, time })
        };
        let cells: Vec<_> = (direction.iter().zip(&time).map(cell)).collect::<PyResult<_>>()?;
        let length = f64::from(time[time.len() - 1]) - f64::from(time[0]);
        seconds("a load's length", length, MAX_TIME)?;
        if !cells.is_sorted_by(|a, b| a.time <= b.time) {
            return Err(refusal("a load's times must be numbers that never fall"));
        }
        Ok(Self(Arc::new(Source::Recorded {
            cells,
            circuit_rtt: seconds("circuit_rtt", circuit_rtt, MAX_DELAY)?,
        })))
    }
}

impl Load {
    /// What the observer's clock shows at the start.
    pub fn origin(&self) -> f64 {
        match &*self.0 {
            Source::Recorded { cells, .. } => cells[0].time.into(),
            Source::Scripted(_) => 0.0,
        }
    }

    pub fn workload(&self, path: NetworkPath) -> Result<AnyWorkload, SimError> {
        Ok(match &*self.0 {
            Source::Recorded { cells, circuit_rtt } => {
                // A circuit runs through the link.
                let round_trips = RoundTrips {
                    link: path.round_trip,
                    circuit: path.round_trip.max(*circuit_rtt),
                };
                Box::new(Recording::new(cells, round_trips)?)
            }
            Source::Scripted(script) => Box::new(Browsing::new(script.clone())),
        })
    }
}
