//! The simulator: pages, other uses and recorded traces, across a link on virtual time.
//!
//! A [`Workload`] is what the link carries: a [`Recording`], or [`Browsing`] by a script. It crosses
//! sad-pt's own engines in a [`Simulation`], or any other defense through [`Slots`].

pub mod baselines;
mod browsing;
mod comparison;
mod error;
mod files;
mod outcome;
mod page;
pub mod pages;
mod path;
mod recording;
mod runs;
mod side;
mod simulation;
mod slots;
mod symbol;
mod workload;

pub use browsing::{Browsing, CELL_LEN, Company, LogNormal, Script, Spreads, Usage};
pub use comparison::Comparison;
pub use error::SimError;
pub use files::{FileError, PicksWriter, Trace, TraceFile, TraceWriter};
pub use outcome::{Cost, Frame, Outcome, Overhead};
pub use page::{Kind, Page, Request};
pub use path::{MAX_DELAY, NetworkPath};
pub use recording::{Cell, MAX_TIME, Recording, RoundTrips};
pub use runs::{Runs, choose_pages, engine_seed};
pub use side::Side;
pub use simulation::{Simulation, engines};
pub use slots::{Slots, undefended};
pub use symbol::Symbol;
pub use workload::Workload;
