//! Recorded page loads, replayed through the engine on virtual time.

mod dependency;
mod link;
mod load;
mod npz;
mod overhead;
mod page;
pub mod pages;
mod picks;
mod traces;

pub use link::{Event, Side, VirtualLink};
pub use load::{Defended, ReplayError, RoundTrips, replay};
pub use npz::FileError;
pub use overhead::Overhead;
pub use page::{Kind, Page, Request};
pub use picks::{Symbol, write_picks};
pub use traces::{Cell, Frame, Trace, read_traces, write_defended};
