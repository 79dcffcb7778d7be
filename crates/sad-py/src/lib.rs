//! The simulator as a Python module. `lab/src/sadlab/_sim.pyi` describes it to its users.
//!
//! It runs no model: Python answers the engine's questions.

mod baseline;
mod costs;
mod error;
mod links;
mod load;
mod machines;
mod menu;
mod outcomes;
mod pages;
mod paper;
mod path;
mod runs;

#[pyo3::pymodule]
mod _sim {
    #[pymodule_export]
    use crate::{
        baseline::{Schedule, carry},
        costs::trace_overhead,
        error::SimError,
        links::Links,
        load::Load,
        machines::Machines,
        menu::Menu,
        outcomes::Outcomes,
        pages::Pages,
        paper::paper_segments,
        path::NetworkPath,
        runs::{Runs, Spreads},
    };

    #[pymodule_export]
    const FRAME_LEN: usize = sad_proto::link::FRAME_LEN;
}
