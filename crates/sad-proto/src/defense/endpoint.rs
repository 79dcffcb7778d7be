//! An engine, and the bytes that it counts.

use std::collections::VecDeque;
use std::time::Duration;

use super::engine::Engine;
use super::header::Header;
use super::stream::WINDOW;
use super::violation::Violation;

/// What a queue keeps through an episode, however little it holds.
const SPARE: usize = 8 * 1024;

/// Turns tor's stream into frames and frames into tor's stream.
pub struct Endpoint {
    /// For all that involves no bytes. Those go through the methods here.
    pub engine: Engine,
    from_tor: VecDeque<u8>,
    for_tor: VecDeque<u8>,
}

impl Endpoint {
    /// An end with nothing queued.
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            from_tor: VecDeque::new(),
            for_tor: VecDeque::new(),
        }
    }

    /// Queues one read from tor, of at most [`Engine::room`] bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        let most = self.from_tor.len() + self.engine.room();
        self.engine.push(bytes.len());
        append(&mut self.from_tor, bytes, most);
    }

    /// Hands `send` each record that is due.
    pub fn transmit(
        &mut self,
        now: Duration,
        mut send: impl FnMut(Header, &[u8]),
    ) -> Result<(), Violation> {
        self.engine.transmit(now, |header, len| {
            match self.from_tor.as_slices() {
                (front, _) if len <= front.len() => send(header, &front[..len]),
                (front, back) => send(header, &[front, &back[..len - front.len()]].concat()),
            }
            self.from_tor.drain(..len);
        })
    }

    /// Takes a record from the link.
    pub fn receive(
        &mut self,
        now: Duration,
        header: Header,
        payload: &[u8],
    ) -> Result<(), Violation> {
        self.engine.receive(now, header, payload.len())?;
        append(&mut self.for_tor, payload, WINDOW);
        Ok(())
    }

    /// The next bytes that wait for tor. There may be more behind them.
    pub fn for_tor(&self) -> &[u8] {
        self.for_tor.as_slices().0
    }

    /// Tor took the first `len` bytes of [`for_tor`](Self::for_tor).
    pub fn delivered(&mut self, len: usize) {
        self.engine.delivered(len);
        self.for_tor.drain(..len);
    }

    /// Bytes that wait for a frame, and for tor.
    pub fn queued(&self) -> (usize, usize) {
        (self.from_tor.len(), self.for_tor.len())
    }

    /// The memory that each of those takes up.
    pub fn capacity(&self) -> (usize, usize) {
        (self.from_tor.capacity(), self.for_tor.capacity())
    }

    /// Frees what has drained. How long that takes depends on the data, so it is no part of a tick.
    pub fn shrink(&mut self) {
        let spare = if self.engine.awaits_timer() { SPARE } else { 0 };
        for queue in [&mut self.from_tor, &mut self.for_tor] {
            if queue.len() <= queue.capacity() / 4 {
                queue.shrink_to(spare.max(2 * queue.len()));
            }
        }
    }
}

/// Doubles the queue's memory when it must, but not past the `most` that it can come to hold.
fn append(queue: &mut VecDeque<u8>, bytes: &[u8], most: usize) {
    let needed = queue.len() + bytes.len();
    if needed > queue.capacity() {
        queue.reserve_exact(needed.next_power_of_two().min(most).max(needed) - queue.len());
    }
    queue.extend(bytes);
}
