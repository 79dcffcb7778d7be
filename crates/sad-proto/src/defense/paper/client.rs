//! The client's end of `paper`: it answers the bridge's marks with dummies.

use std::time::Duration;

use super::allowance::{Allowance, QUEUE_FRAMES};
use crate::defense::header::{Control, Header};
use crate::defense::profile_end::{ProfileEnd, Turn};
use crate::defense::stream::{Sink, Stream, WINDOW};
use crate::defense::tail::Tail;
use crate::defense::violation::Violation;

/// Dummies that may be owed. An honest bridge runs out of credit long before.
const MAX_OWED: usize = WINDOW / 16;

#[derive(Default)]
pub struct PaperClient {
    owed: usize,
    tail: Tail,
    allowance: Allowance,
}

impl ProfileEnd for PaperClient {
    fn queue_frames(&self) -> usize {
        QUEUE_FRAMES
    }

    fn receive(
        &mut self,
        Turn { now, .. }: Turn,
        Header { control, more, .. }: Header,
        real: usize,
    ) -> Result<(), Violation> {
        if real > 0 {
            self.tail.restart();
        }
        match control {
            _ if more > 0 => Err(Violation::WrongControl),
            Control::None => Ok(()),
            Control::Mark(dummies) => {
                self.owed += usize::from(dummies);
                if self.owed > MAX_OWED {
                    return Err(Violation::TailTooLong);
                }
                self.tail.request(now)
            }
            _ => Err(Violation::WrongControl),
        }
    }

    fn transmit(&mut self, turn: Turn, stream: &mut Stream, sink: Sink) -> Result<(), Violation> {
        self.allowance.begin_turn();
        while self.owed > 0 && self.allowance.take(turn) {
            self.owed -= 1;
            // A slow uplink must slow the bridge down, or the debt of dummies would only grow.
            stream.withhold_credit(self.owed > 0);
            stream.send_dummy(Control::None, sink);
        }
        while (stream.waiting() > 0 || stream.has_news()) && self.allowance.take(turn) {
            if stream.send(Control::None, 1, sink) > 0 {
                self.tail.restart();
            }
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        self.allowance.retry()
    }

    fn is_padding(&self) -> bool {
        self.owed > 0
    }
}
