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
mod ticker;

use std::time::Duration;

pub use bridge::PacedBridge;
pub use client::PacedClient;
pub use policy::{Pick, Policy, PolicyError, Rates};
pub use ticker::TICK;

use super::{
    Control,
    activity::Activity,
    engine::Turn,
    stream::{Sink, Stream},
};

/// The lowest rate in an episode, in frames a second: picks, reports and credit need frames.
pub const MIN_RATE: u32 = 8;
/// The highest rate that either end can ask of the other: 114 Mbit/s.
pub const MAX_RATE: u32 = 25_000;
/// Frames queued before the engine stops reading from tor.
pub const QUEUE_FRAMES: usize = 512;
/// The bridge ends an episode after this long with nothing but lone frames, whatever the model
/// picks or the client reports.
const BRIDGE_TAIL_CAP: Duration = Duration::from_secs(30);

/// On a quiet link, lets a lone frame pass. True if what waits needs an episode instead.
fn needs_episode(
    turn: Turn,
    activity: &mut Activity,
    stream: &mut Stream,
    sink: &mut impl Sink,
) -> bool {
    if stream.waiting() == 0 && !stream.has_news() {
        return false;
    }
    if stream.waiting() > 1 || turn.link_full || !activity.is_lone(turn.now) {
        return true;
    }
    stream.send(Control::None, sink);
    activity.note(turn.now);
    false
}
