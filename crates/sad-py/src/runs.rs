//! Numbered visits to pages, and runs of the other uses.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sad_sim::{Company, LogNormal, Usage};

use crate::error::{refusal, seconds};
use crate::load::{Load, Source};
use crate::pages::Pages;

const MAX_BYTES: u64 = 10_000_000_000;
const MAX_LENGTH: f64 = 36_000.0;

#[pyclass(frozen, from_py_object, module = "sadlab._sim")]
#[derive(Clone, Copy, Default)]
pub struct Spreads(sad_sim::Spreads);

#[pymethods]
impl Spreads {
    #[new]
    #[pyo3(signature = (*, circuits_alike=false, drop_chance=None, **log_normals))]
    fn new(
        circuits_alike: bool,
        drop_chance: Option<f64>,
        log_normals: Option<&Bound<PyDict>>,
    ) -> PyResult<Self> {
        let mut spreads = sad_sim::Spreads::default();
        for (name, value) in log_normals.into_iter().flatten() {
            let spread = match name.extract()? {
                "circuit_delay" => &mut spreads.circuit_delay,
                "circuit_rate" => &mut spreads.circuit_rate,
                "think_scale" => &mut spreads.think_scale,
                "size_scale" => &mut spreads.size_scale,
                "connect_wait" => &mut spreads.connect_wait,
                "server_wait" => &mut spreads.server_wait,
                _ => return Err(refusal(format!("no spread is called {name}"))),
            };
            let (median, sigma) = value.extract()?;
            *spread = LogNormal { median, sigma };
        }
        spreads.drop_chance = drop_chance.unwrap_or(spreads.drop_chance);
        if circuits_alike {
            spreads = spreads.with_circuits_alike();
        }
        spreads.validate().map_err(refusal)?;
        Ok(Self(spreads))
    }
}

#[pyclass(frozen, module = "sadlab._sim")]
pub struct Runs(sad_sim::Runs);

#[pymethods]
impl Runs {
    #[staticmethod]
    #[pyo3(signature = (pages, seed, spreads=Spreads::default(), company="alone"))]
    fn visits(pages: &Pages, seed: u64, spreads: Spreads, company: &str) -> PyResult<Self> {
        let company = match company {
            "alone" => Company::Alone,
            "following" => Company::Following,
            "overlapping" => Company::Overlapping,
            _ => return Err(refusal("company is alone, following or overlapping")),
        };
        let usage = Usage::Pages(pages.0.clone(), company);
        Ok(Self::of(usage, spreads, seed))
    }

    #[staticmethod]
    #[pyo3(signature = (kind, size, seed, spreads=Spreads::default()))]
    fn transfers(kind: &str, size: u64, seed: u64, spreads: Spreads) -> PyResult<Self> {
        let usage = match kind {
            _ if size > MAX_BYTES => return Err(refusal("a transfer has at most 10 GB")),
            "download" => Usage::Download(size),
            "upload" => Usage::Upload(size),
            _ => return Err(refusal("a transfer is a download or an upload")),
        };
        Ok(Self::of(usage, spreads, seed))
    }

    #[staticmethod]
    #[pyo3(signature = (kind, length, seed, spreads=Spreads::default()))]
    fn lasting(kind: &str, length: f64, seed: u64, spreads: Spreads) -> PyResult<Self> {
        let length = seconds("the length", length, MAX_LENGTH)?;
        let usage = match kind {
            _ if length.is_zero() => return Err(refusal("the length must be above 0")),
            "video" => Usage::Video(length),
            "poll" => Usage::Poll(length),
            "chat" => Usage::Chat(length),
            "idle" => Usage::Idle(length),
            _ => return Err(refusal("a lasting use is video, poll, chat or idle")),
        };
        Ok(Self::of(usage, spreads, seed))
    }

    fn load(&self, run: usize) -> Load {
        Load(Arc::new(Source::Scripted(self.0.script(run))))
    }

    fn label(&self, run: usize) -> i32 {
        self.0.usage.label(run)
    }
}

impl Runs {
    fn of(usage: Usage, Spreads(spreads): Spreads, seed: u64) -> Self {
        Self(sad_sim::Runs {
            usage,
            spreads,
            seed,
        })
    }
}
