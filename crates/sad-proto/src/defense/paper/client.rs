//! The client's end of `paper`: it answers the bridge's marks with dummies.

use std::time::Duration;

use super::allowance::Allowance;
use crate::defense::{
    Control, Violation,
    activity::{Activity, CLIENT_TAIL_CAP},
    engine::Turn,
    stream::{Sink, Stream, WINDOW},
};

/// Dummies that may be owed. An honest bridge runs out of credit long before.
const MAX_OWED: usize = WINDOW / 16;

#[derive(Default)]
pub struct PaperClient {
    owed: usize,
    activity: Activity,
    allowance: Allowance,
}

impl PaperClient {
    pub fn receive(
        &mut self,
        now: Duration,
        control: Control,
        real: bool,
    ) -> Result<(), Violation> {
        if real {
            self.activity.note(now);
        }
        match control {
            Control::None => Ok(()),
            Control::Mark(dummies) => {
                self.owed += usize::from(dummies);
                if self.owed > MAX_OWED || self.activity.silence(now) > CLIENT_TAIL_CAP {
                    return Err(Violation::TailTooLong);
                }
                Ok(())
            }
            _ => Err(Violation::WrongControl),
        }
    }

    pub fn transmit(&mut self, turn: Turn, stream: &mut Stream, sink: &mut impl Sink) {
        self.allowance.begin_turn();
        while self.owed > 0 && self.allowance.take(turn) {
            self.owed -= 1;
            // A slow uplink must slow the bridge down, or the debt of dummies would only grow.
            stream.withhold_credit(self.owed > 0);
            stream.send_dummy(Control::None, sink);
        }
        while (stream.waiting() > 0 || stream.has_news()) && self.allowance.take(turn) {
            if stream.send(Control::None, sink) {
                self.activity.note(turn.now);
            }
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.allowance.retry()
    }

    pub fn is_padding(&self) -> bool {
        self.owed > 0
    }
}
