//! A batch of `paced` links, which Python steps from one question to the next.

use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use sad_proto::defense::{Caps, Level, Plan, Profile};
use sad_sim::{SimError, Simulation, engine_seed, engines};

use crate::error::{aligned, of_load, one_each, refusal};
use crate::load::{AnyWorkload, Load};
use crate::menu::Menu;
use crate::outcomes::{Array, Outcomes};
use crate::path::NetworkPath;

#[pyclass(module = "sadlab._sim")]
pub struct Links {
    /// The widths of the model's input and output.
    widths: (usize, usize),
    /// None after a failure or `finish`. Never locked: Python only wants its classes to be `Sync`.
    links: Mutex<Option<Vec<Link>>>,
}

struct Link {
    simulation: Simulation<AnyWorkload>,
    /// The model's input, or None once the link is quiet for good.
    question: Option<Vec<f32>>,
}

#[pymethods]
impl Links {
    #[new]
    #[pyo3(signature = (loads, paths, menus, seed, *, frames=true))]
    fn new(
        py: Python,
        loads: Vec<Load>,
        paths: Vec<NetworkPath>,
        menus: Vec<Menu>,
        seed: u64,
        frames: bool,
    ) -> PyResult<Self> {
        one_each("paths", paths.len(), loads.len())?;
        one_each("menus", menus.len(), loads.len())?;
        let mut all_widths =
            (menus.iter()).map(|each| (each.0.menu.inputs(), each.0.menu.outputs()));
        let widths = all_widths.next().unwrap_or((1, 1));
        if all_widths.any(|other| other != widths) {
            return Err(refusal("the menus must all fit one model"));
        }
        let open = |number: usize| {
            let seed = engine_seed(seed, number);
            let link = Link::open(
                &loads[number],
                paths[number].0,
                &menus[number],
                seed,
                frames,
            );
            link.map_err(|error| of_load(number, error))
        };
        let links = py.detach(|| (0..loads.len()).map(open).collect::<PyResult<_>>())?;
        let links = Mutex::new(Some(links));
        Ok(Self { widths, links })
    }

    fn questions<'py>(
        &mut self,
        py: Python<'py>,
    ) -> PyResult<(Array<'py, i64>, Bound<'py, PyArray2<f32>>)> {
        let (mut asking, mut inputs) = (Vec::new(), Vec::<f32>::new());
        for (link, number) in self.links()?.iter().zip(0..) {
            if let Some(input) = &link.question {
                asking.push(number);
                inputs.extend(input);
            }
        }
        let inputs = inputs
            .into_pyarray(py)
            .reshape([asking.len(), self.widths.0])?;
        Ok((asking.into_pyarray(py), inputs))
    }

    fn answer(&mut self, py: Python, outputs: PyReadonlyArray2<f32>) -> PyResult<()> {
        aligned(outputs.as_untyped())?;
        let width = self.widths.1;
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
        let answer = |((number, link), output): ((usize, &mut Link), &[f32])| {
            let answered = link.simulation.answer(output).and_then(|()| link.advance());
            answered.map_err(|error| of_load(number, error))
        };
        let mut answers = asking.into_iter().zip(outputs.chunks(width));
        let answered = py.detach(|| answers.try_for_each(answer));
        if answered.is_err() {
            // Some have moved on and some have not.
            *self.slot() = None;
        }
        answered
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
}

impl Link {
    fn open(
        load: &Load,
        path: sad_sim::NetworkPath,
        menu: &Menu,
        seed: [u8; 32],
        frames: bool,
    ) -> Result<Self, SimError> {
        // A level only names a plan, and the plan is given.
        let profile = Profile::Paced(Level::Standard);
        let engines = engines(profile, Plan::Paced(menu.0.clone()), Caps::default(), seed);
        let simulation = Simulation::new(load.workload(path)?, engines, path);
        let simulation = simulation.with_origin(load.origin());
        let mut link = Self {
            simulation: match frames {
                true => simulation,
                false => simulation.without_frames(),
            },
            question: None,
        };
        link.advance()?;
        Ok(link)
    }

    fn advance(&mut self) -> Result<(), SimError> {
        let question = self.simulation.next_question()?;
        self.question = question.map(|question| question.input);
        Ok(())
    }
}
