//! The padding engine: what each end of a link sends, and when.
//!
//! One [`Engine`] serves the proxy, the simulator and the tests. It counts bytes and never sees
//! them; an [`Endpoint`] adds the bytes for a live link.

mod activity;
mod budget;
mod caps;
mod closing;
mod endpoint;
mod engine;
mod header;
mod jitter;
mod paced;
mod paper;
mod plan;
mod profile;
mod profile_end;
mod question;
mod ration;
mod stream;
mod tail;
mod violation;

pub use budget::{Budget, Company};
pub use caps::{Caps, MAX_RATE, MIN_RATE};
pub use closing::{FIN_TIMEOUT, STALL_TIMEOUT};
pub use endpoint::Endpoint;
pub use engine::Engine;
pub use header::{Control, HEADER_LEN, Header, MAX_PAYLOAD, MAX_RECORD};
pub use jitter::Alarm;
pub use paced::{BEAT, Bound, Menu, MenuError, PacedPlan, Policy, Rates, Segment, TICK};
pub use paper::{PaperPlan, Submodel};
pub use plan::Plan;
pub use profile::{Level, NotAPercent, Percent, Profile, ProfileError};
pub use question::{ModelId, Pick, Question};
pub use ration::{MAX_SAVED, RATION};
pub use stream::WINDOW;
pub use violation::Violation;
