//! The padding engine: what each end of a link sends, and when.
//!
//! One [`Engine`] serves the proxy, the simulator and the tests. It has no sockets and no clock:
//! time, randomness and the models' answers are passed in.

mod activity;
mod engine;
mod header;
mod paced;
mod paper;
mod plan;
mod profile;
mod stream;
mod violation;

pub use engine::Engine;
pub use header::{Control, HEADER_LEN, Header, MAX_PAYLOAD};
pub use paced::{MAX_RATE, MIN_RATE, Pick, Policy, PolicyError, Rates, TICK};
pub use plan::{Caps, ModelId, PacedPlan, PaperPlan, Plan, Question, Submodel};
pub use profile::{Level, NotAPercent, Percent, Profile, ProfileError};
pub use stream::WINDOW;
pub use violation::Violation;
