//! Where pages come from: files of recorded loads, or a seeded generator.

mod almanac;
mod error;
mod files;
mod generator;
mod graph_line;
mod har;
mod limits;
mod reader;
mod saved;
mod sites;

pub use error::{PageError, Problem};
pub use generator::{generate, typical};
pub use reader::read;
