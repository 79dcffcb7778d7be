//! The `paced` profile: both ends send at the rates of one path through a menu.
//!
//! Real data takes the slots that the path provides and padding fills the rest. So the wire is a
//! function of the path, episode starts, lone frames and ticks skipped on a full link, and of
//! nothing else. Nothing in here may let the queue's contents decide whether a slot is used.

mod bound;
mod bridge;
mod capacity;
mod client;
mod congestion;
mod delay;
mod menu;
mod menu_file;
mod observation;
mod picking;
mod policy;
mod quiet;
mod ticker;

pub use bound::Bound;
pub use bridge::PacedBridge;
pub use client::PacedClient;
pub use menu::{Menu, PacedPlan, Segment};
pub use menu_file::MenuError;
pub use policy::{Policy, Rates};
pub use quiet::BEAT;
pub use ticker::TICK;
