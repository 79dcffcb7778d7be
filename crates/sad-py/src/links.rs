//! A batch of `paced` links, which Python steps from one question to the next.

use std::sync::{Arc, Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use sad_proto::defense::{Caps, Level, PacedPlan, Pick, Plan, Profile};
use sad_sim::{SimError, Simulation, Workload, engine_seed, engines};

use crate::error::{aligned, of_load, one_each, refusal};
use crate::load::Load;
use crate::outcomes::{Array, Outcomes, offsets};
use crate::path::NetworkPath;
use crate::policy::Policy;
use crate::progress::{FORESEEN, Metered};

type Table<'py> = Bound<'py, PyArray2<f32>>;

#[pyclass(module = "sadlab._sim")]
pub struct Links {
    plan: Arc<PacedPlan>,
    /// None after a failure or `finish`. Never locked: Python only wants its classes to be `Sync`.
    links: Mutex<Option<Vec<Link>>>,
}

struct Link {
    simulation: Simulation<Metered>,
    origin: f32,
    /// The model's input, or None once the link is quiet for good.
    question: Option<Vec<f32>>,
    frames: usize,
    dummies: usize,
}

#[pymethods]
impl Links {
    #[new]
    fn new(
        py: Python,
        loads: Vec<Load>,
        paths: Vec<NetworkPath>,
        policy: &Policy,
        seed: u64,
    ) -> PyResult<Self> {
        one_each("paths", paths.len(), loads.len())?;
        let plan = policy.0.clone();
        let open = |(number, (load, path)): (usize, (&Load, &NetworkPath))| {
            let link = Link::open(load, path.0, &plan, engine_seed(seed, number));
            link.map_err(|error| of_load(number, error))
        };
        let numbered = loads.iter().zip(&paths).enumerate();
        let links = py.detach(|| numbered.map(open).collect::<PyResult<_>>())?;
        let links = Mutex::new(Some(links));
        Ok(Self { plan, links })
    }

    fn questions<'py>(&mut self, py: Python<'py>) -> PyResult<(Array<'py, i64>, Table<'py>)> {
        let width = self.plan.policy.inputs();
        let (mut asking, mut inputs) = (Vec::new(), Vec::new());
        for (link, number) in self.links()?.iter().zip(0..) {
            if let Some(input) = &link.question {
                asking.push(number);
                inputs.extend(input);
            }
        }
        Ok((asking.into_pyarray(py), table(py, inputs, width)?))
    }

    fn answer<'py>(
        &mut self,
        py: Python<'py>,
        outputs: PyReadonlyArray2<f32>,
    ) -> PyResult<Array<'py, i64>> {
        aligned(outputs.as_untyped())?;
        let (stop, width) = (self.plan.policy.rates.len(), self.plan.policy.outputs());
        let numbered = self.links()?.iter_mut().enumerate();
        let asking: Vec<_> = numbered
            .filter(|(_, link)| link.question.is_some())
            .collect();
        if outputs.shape() != [asking.len(), width] {
            let (wanted, given) = ([asking.len(), width], outputs.shape());
            return Err(refusal(format!(
                "the outputs must have the shape {wanted:?}, not {given:?}"
            )));
        }
        let outputs: Vec<f32> = outputs.as_array().iter().copied().collect();
        let answer = |((number, link), output): ((usize, &mut Link), &[f32])| match link
            .answer(output)
            .map_err(|error| of_load(number, error))?
        {
            Some(Pick::Rates(index)) => Ok(index as i64),
            _ => Ok(stop as i64),
        };
        let answered = asking.into_iter().zip(outputs.chunks(width)).map(answer);
        let picks: PyResult<Vec<_>> = py.detach(|| answered.collect());
        if picks.is_err() {
            // Some have moved on and some have not.
            *self.slot() = None;
        }
        Ok(picks?.into_pyarray(py))
    }

    fn spent<'py>(&mut self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.rows(py, |link| {
            let symbols = link.simulation.so_far().symbols.len();
            [link.dummies as f32, link.delay(), symbols as f32]
        })
    }

    fn undefended<'py>(&mut self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.rows(py, |link| {
            let load = link.simulation.workload();
            [load.plain_cells() as f32, load.plain_wait]
        })
    }

    fn foresight<'py>(&mut self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.rows::<FORESEEN>(py, |Link { simulation, .. }| {
            let now = simulation.now().as_secs_f32();
            simulation.workload().foresight(now)
        })
    }

    fn symbols<'py>(&mut self, py: Python<'py>) -> PyResult<(Table<'py>, Array<'py, i64>)> {
        let (mut rows, mut lengths) = (Vec::new(), Vec::new());
        for link in self.links()? {
            let seen = link.simulation.so_far();
            let before = |time: f32| seen.frames.partition_point(|frame| frame.time < time) as f32;
            let began = link.origin + link.simulation.workload().began.unwrap_or(0.0);
            for &(symbol, time) in &seen.symbols {
                let frames = before(time) - before(began);
                rows.extend([symbol.code().into(), time - began, frames]);
            }
            lengths.push(seen.symbols.len());
        }
        let offsets = offsets(lengths.into_iter()).into_pyarray(py);
        Ok((table(py, rows, 3)?, offsets))
    }

    fn finish(&mut self) -> PyResult<Outcomes> {
        if self.links()?.iter().any(|link| link.question.is_some()) {
            return Err(refusal("some links still await an answer"));
        }
        let finish = |(number, link): (usize, Link)| {
            let outcome = link.simulation.finish();
            outcome.map_err(|error| of_load(number, error))
        };
        let links = self.slot().take().into_iter().flatten().enumerate();
        Ok(Outcomes(links.map(finish).collect::<PyResult<_>>()?))
    }
}

impl Links {
    fn slot(&mut self) -> &mut Option<Vec<Link>> {
        self.links.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn links(&mut self) -> PyResult<&mut Vec<Link>> {
        let links = self.slot().as_mut();
        links.ok_or_else(|| refusal("these links have finished or failed"))
    }

    fn rows<'py, const N: usize>(
        &mut self,
        py: Python<'py>,
        row: impl Fn(&Link) -> [f32; N],
    ) -> PyResult<Table<'py>> {
        table(py, self.links()?.iter().flat_map(row).collect(), N)
    }
}

fn table(py: Python<'_>, values: Vec<f32>, width: usize) -> PyResult<Table<'_>> {
    let rows = values.len() / width;
    values.into_pyarray(py).reshape([rows, width])
}

impl Link {
    fn open(
        load: &Load,
        path: sad_sim::NetworkPath,
        plan: &Arc<PacedPlan>,
        seed: [u8; 32],
    ) -> Result<Self, SimError> {
        // A level only names a plan, and the plan is given.
        let profile = Profile::Paced(Level::Standard);
        let engines = engines(profile, Plan::Paced(plan.clone()), Caps::default(), seed);
        let simulation = Simulation::new(Metered::new(load, path)?, engines, path);
        let mut link = Self {
            simulation: simulation.with_origin(load.origin()),
            origin: load.origin() as f32,
            question: None,
            frames: 0,
            dummies: 0,
        };
        link.advance()?;
        Ok(link)
    }

    fn answer(&mut self, output: &[f32]) -> Result<Option<Pick>, SimError> {
        let pick = self.simulation.answer(output)?;
        self.advance()?;
        Ok(pick)
    }

    fn advance(&mut self) -> Result<(), SimError> {
        let question = self.simulation.next_question()?;
        self.question = question.map(|question| question.input);
        let new = &self.simulation.so_far().frames[self.frames..];
        self.dummies += new.iter().filter(|frame| !frame.real).count();
        self.frames += new.len();
        Ok(())
    }

    /// Seconds added: at the end to the user's waits, and until then to the last cell.
    fn delay(&self) -> f32 {
        let load = self.simulation.workload();
        match self.question {
            Some(_) => load.delay,
            None => {
                load.waits()
                    .iter()
                    .map(|wait| wait.as_secs_f32())
                    .sum::<f32>()
                    - load.plain_wait
            }
        }
    }
}
