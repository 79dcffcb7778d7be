//! The `paced` profile: both ends send at rates that a model picks, segment by segment.
//!
//! Real data takes the slots that the picks provide and padding fills the rest. So the wire is a
//! function of the picks, episode starts, lone frames and ticks skipped on a full link, and of
//! nothing else. Nothing in here may let the queue's contents decide whether a slot is used.

mod bridge;
mod client;
mod congestion;
mod observation;
mod policy;
mod queue;
mod ticker;

pub use bridge::PacedBridge;
pub use client::PacedClient;
pub use policy::{PacedPlan, Policy, PolicyError, Rates};
pub use ticker::TICK;
