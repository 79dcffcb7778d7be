//! A model of a browser and of Tor, which turns pages and other uses into a workload.

mod browser;
mod circuit;
mod live;
mod script;
mod spreads;
mod tour;
mod usage;
mod vegas;
mod visit;

pub use live::Browsing;
pub use script::{CELL_LEN, Script};
pub use spreads::{LogNormal, Spreads};
pub use usage::{Company, Usage};
