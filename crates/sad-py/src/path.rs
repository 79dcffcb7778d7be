//! The network between client and bridge.

use std::num::NonZeroU64;

use pyo3::prelude::*;
use sad_proto::defense::MIN_RATE;
use sad_proto::link::FRAME_LEN;
use sad_sim::MAX_DELAY;

use crate::error::{refusal, seconds};

const MIN_BITS: u64 = MIN_RATE as u64 * FRAME_LEN as u64 * 8;

#[pyclass(frozen, from_py_object, module = "sadlab._sim")]
#[derive(Clone, Copy, Default)]
pub struct NetworkPath(pub sad_sim::NetworkPath);

#[pymethods]
impl NetworkPath {
    #[new]
    #[pyo3(signature = (round_trip=None, down_rate=None, up_rate=None, queue=None))]
    fn new(
        round_trip: Option<f64>,
        down_rate: Option<f64>,
        up_rate: Option<f64>,
        queue: Option<f64>,
    ) -> PyResult<Self> {
        let usual = sad_sim::NetworkPath::default();
        let delay = |name, value: Option<f64>, usual| {
            value.map_or(Ok(usual), |value| seconds(name, value, MAX_DELAY))
        };
        Ok(Self(sad_sim::NetworkPath {
            round_trip: delay("the link's round trip", round_trip, usual.round_trip)?,
            rates: [
                up_rate.map(bits).transpose()?,
                down_rate.map(bits).transpose()?,
            ],
            queue: delay("the link's queue", queue, usual.queue)?,
        }))
    }
}

fn bits(rate: f64) -> PyResult<NonZeroU64> {
    let usable = NonZeroU64::new(rate as u64).filter(|bits| bits.get() >= MIN_BITS);
    usable.ok_or_else(|| refusal(format!("a link needs {MIN_BITS} bit/s or more, not {rate}")))
}
