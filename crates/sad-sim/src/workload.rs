//! What a link is asked to carry.

use std::time::Duration;

use crate::side::Side;

/// The tor at each end of a link, and all that lies behind the two.
///
/// The two sides hear of each other only through [`deliver`](Self::deliver), so each may run on a
/// clock of its own. Sockets can carry a workload as well as the simulator can.
pub trait Workload {
    /// Bytes of tor's stream in one cell.
    fn cell_len(&self) -> usize;

    /// The next moment at which `side` may write, which may be past. None if it waits for its peer.
    fn next_write(&self, side: Side) -> Option<Duration>;

    /// Takes at most `room` of the bytes that `side` has written by `now`.
    fn take(&mut self, side: Side, now: Duration, room: usize) -> usize;

    /// The next `len` bytes from its peer reach `side` at `time`.
    fn deliver(&mut self, side: Side, time: Duration, len: usize);

    /// Whether every byte has been written and delivered.
    fn is_complete(&self) -> bool;

    /// Once complete: how long its user waited for each page, transfer or message.
    fn waits(&self) -> Vec<Duration>;
}

impl<W: Workload + ?Sized> Workload for Box<W> {
    fn cell_len(&self) -> usize {
        (**self).cell_len()
    }

    fn next_write(&self, side: Side) -> Option<Duration> {
        (**self).next_write(side)
    }

    fn take(&mut self, side: Side, now: Duration, room: usize) -> usize {
        (**self).take(side, now, room)
    }

    fn deliver(&mut self, side: Side, time: Duration, len: usize) {
        (**self).deliver(side, time, len);
    }

    fn is_complete(&self) -> bool {
        (**self).is_complete()
    }

    fn waits(&self) -> Vec<Duration> {
        (**self).waits()
    }
}
