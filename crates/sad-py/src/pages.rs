//! Page graphs, read or generated.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use sad_sim::{Page, Request, choose_pages, pages};

use crate::error::refusal;

const MAX_GENERATED: i32 = 100_000;

/// A request as a page graph's line has it.
type Fields = (u32, i64, f64, u64, String, u8);

/// Never empty.
#[pyclass(frozen, module = "sadlab._sim")]
pub struct Pages(pub Arc<[Page]>);

#[pymethods]
impl Pages {
    #[staticmethod]
    fn read(py: Python, paths: Vec<PathBuf>) -> PyResult<Self> {
        Self::of(py.detach(|| pages::read(&paths).map_err(refusal))?)
    }

    #[staticmethod]
    #[pyo3(signature = (sites, seed=0))]
    fn generate(py: Python, sites: i32, seed: u64) -> PyResult<Self> {
        if sites > MAX_GENERATED {
            return Err(refusal(format!("generate at most {MAX_GENERATED} sites")));
        }
        Self::of(py.detach(|| (0..sites).map(|site| pages::generate(seed, site)).collect()))
    }

    #[pyo3(signature = (sites=None, years=Vec::new()))]
    fn choose(&self, sites: Option<u32>, years: Vec<u16>) -> PyResult<Self> {
        let sites = sites.map(|sites| sites as usize);
        Self::of(choose_pages(self.0.to_vec(), &years, sites).map_err(refusal)?)
    }

    fn without(&self, sites: Vec<i32>) -> PyResult<Self> {
        let sites: HashSet<_> = sites.into_iter().collect();
        let others = self.0.iter().filter(|page| !sites.contains(&page.site));
        Self::of(others.cloned().collect())
    }

    #[getter]
    fn sites(&self) -> Vec<i32> {
        self.0.iter().map(|page| page.site).collect()
    }

    fn requests(&self) -> Vec<Vec<Fields>> {
        let fields = |request: &Request| {
            (
                request.origin,
                request.parent.map_or(-1, |parent| parent as i64),
                request.think.as_nanos() as f64 / 1e6,
                request.bytes,
                format!("{:?}", request.kind).to_lowercase(),
                u8::from(request.counts),
            )
        };
        let graph = |page: &Page| page.requests.iter().map(fields).collect();
        self.0.iter().map(graph).collect()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }
}

impl Pages {
    fn of(pages: Vec<Page>) -> PyResult<Self> {
        match pages.is_empty() {
            true => Err(refusal("there must be at least one page")),
            false => Ok(Self(pages.into())),
        }
    }
}
