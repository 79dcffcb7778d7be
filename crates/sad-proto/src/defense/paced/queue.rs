//! What both ends of `paced` do with tor's data outside an episode.

use crate::defense::activity::Activity;
use crate::defense::header::Control;
use crate::defense::profile_end::Turn;
use crate::defense::stream::{Sink, Stream};

/// Frames queued before the engine stops reading from tor.
pub const QUEUE_FRAMES: usize = 512;

/// On a quiet link, lets a lone frame pass. True if what waits needs an episode instead.
pub fn needs_episode(turn: Turn, activity: &mut Activity, stream: &mut Stream, sink: Sink) -> bool {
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
